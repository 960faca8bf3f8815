"""Numbers as people write them. Every figure on the page comes through here."""

import math
import re

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
#: A figure is never broken across lines.
_TIMES = "\u202f×\u202f"
_SPANS = {"days": 86_400, "hours": 3600, "minutes": 60}


def number(value: float, digits: int = 3) -> str:
    """Such as 88, 19,200, 0.0124, 6.1 × 10⁶ or 10⁻⁴. What is unknown is a dash."""
    if not math.isfinite(value):
        return "–"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    power = int(exponent)
    if -3 <= power < 7:
        text = _without_zeros(f"{float(mantissa) * 10.0**power + 0.0:,.{max(digits - 1 - power, 0)}f}")
    else:
        text = f"{_without_zeros(mantissa)}{_TIMES}10{str(power).translate(_SUPERSCRIPTS)}".removeprefix(f"1{_TIMES}")
    return text.replace("-", "−")


def rough(value: float) -> str:
    """For an error, of which two digits are all that is known."""
    return number(value, 2)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def percent(share: float) -> str:
    if not math.isfinite(share):
        return "–"
    return f"{rough(100 * share)}%" if 1e-4 < abs(share) < 0.01 else f"{round(100 * share):,}%"


def duration(seconds: float) -> str:
    for unit, length in _SPANS.items():
        if seconds >= 2 * length:
            return f"{rough(seconds / length)}\u00a0{unit}"
    return f"{rough(max(seconds, 0.001))}\u00a0s"


def mesh(label: str) -> str:
    """A level's label with its power written out, since 2² beside a level's number reads as one figure."""
    return re.sub(r"(\d+)([²³])", lambda found: "×".join([found[1]] * (2 if found[2] == "²" else 3)), label)


def _without_zeros(text: str) -> str:
    return text.rstrip("0").removesuffix(".") if "." in text else text
