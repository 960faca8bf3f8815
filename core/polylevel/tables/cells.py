"""What a cell holds: a number in some spelling, or something else."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

NUMBER = re.compile(r"[-+−]?[\d.,]*\d\.?([eEdD][-+−]?\d+)?")
#: How tools write a value that is missing.
BLANKS = ("", "nan", "-nan", "none", "<na>", "na", "n/a", "#n/a", "null")
#: A mark in such a number could separate thousands just as well.
_UNDECIDED = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_THOUSANDS_GAP = re.compile(r"(?<=\d)[\s'’](?=\d{3}\b)")
#: As in accounts: (1.5) and 1.5-.
_NEGATIVE = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_ASCII = str.maketrans("−０１２３４５６７８９．－", "-0123456789.-")


def looks_numeric(cell: Any) -> bool:
    """Whether the cell was meant as a number, though perhaps not as a usable one."""
    if not isinstance(cell, str):
        return isinstance(cell, int | float)
    text = cell.strip()
    if NUMBER.fullmatch(text) or NUMBER.fullmatch(_respelt(text)):
        return True
    return text.lower().lstrip("+-") in ("nan", "inf")


def is_empty(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The decimal mark of most numbers that leave no doubt, or None if there are commas and no such number."""
    texts = (_respelt(cell) for cell in cells if isinstance(cell, str))
    marked = [text for text in texts if NUMBER.fullmatch(text) and ("." in text or "," in text)]
    votes: Counter[str] = Counter()
    for text in marked:
        if not _UNDECIDED.fullmatch(text):
            last = max(".,", key=text.rfind)
            votes[last if text.count(last) == 1 else ".,".replace(last, "")] += 1
    if votes:
        return votes.most_common(1)[0][0]
    return None if any("," in text for text in marked) else "."


def read_number(cell: Any, mark: str | None) -> float:
    """The cell's finite value. The text of a ValueError goes on from the cell's place: "is empty. ..."."""
    text = _respelt(str(cell))
    if text.lower() in BLANKS:
        shown = f" ({text})" if text else ""
        raise ValueError(f"is empty{shown}. Fill it in: leaving out a run that failed would bias the answer.")
    if isinstance(cell, complex | np.complexfloating):
        if cell.imag:
            raise ValueError(f"is the complex number {text}. Give its real and imaginary parts a column each.")
        text = str(cell.real)
    if not isinstance(cell, str):
        mark = "."
    if mark is None and "," in text:
        raise ValueError(
            f"is {cell!r}, where the comma may mark decimals or thousands. Pass decimal=',' or decimal='.'."
        )
    mark = mark or "."
    other = "." if mark == "," else ","
    if _GROUPED[mark].fullmatch(text):
        text = text.replace(other, "")
    if NUMBER.fullmatch(text) and other not in text and text.count(mark) <= 1:
        value = float(re.sub("[dD]", "e", text.replace(",", ".")))
        if np.isfinite(value):
            return value
    raise ValueError(
        f"is {str(cell)!r}, which is not a finite real number with the decimal mark {mark!r}. Correct it, or remove "
        "the row if it holds no run."
    )


def _respelt(text: str) -> str:
    """With a leading ASCII minus, ASCII digits, and no gaps between thousands."""
    text = _THOUSANDS_GAP.sub("", text.strip().translate(_ASCII))
    negative = _NEGATIVE.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text
