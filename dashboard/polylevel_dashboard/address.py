"""The state as the query of a URL, and back. A bad value is reported and left out; the others still count."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlencode

import param

from polylevel_dashboard.compute.tuning import MAX_PINS, MAX_ROWS, Rows
from polylevel_dashboard.settings import MEASURES
from polylevel_dashboard.store import Store

#: These say how the page looks, not what it shows.
APPEARANCE = ("theme", "alone")


class _Form(NamedTuple):
    write: Callable[[Any], str]
    read: Callable[[str], Any]
    expected: str


def to_query(store: Store, appearance: dict[str, str]) -> str:
    """Only what differs from the defaults."""
    changed = {
        name: _form(store, name).write(value)
        for name, default in store.defaults(store.problem).items()
        if (value := getattr(store, name)) != default
    }
    return urlencode(changed | appearance, safe=":,@")


def from_query(store: Store, query: dict[str, str]) -> tuple[dict[str, Any], list[str]]:
    """The values that `store` can load, and a sentence on each of the others."""
    known, values, complaints = store.defaults(), {}, []
    for name, text in query.items():
        if name in known:
            form = _form(store, name)
            try:
                values[name] = form.read(text)
            except ValueError:
                complaints.append(f"{name} must be {form.expected}, not “{text[:40]}”.")
        elif name not in APPEARANCE:
            complaints.append(f"There is no setting “{name[:40]}”.")
    return values, complaints


def _form(store: Store, name: str) -> _Form:
    parameter = store.param[name]
    if isinstance(parameter, param.Selector):
        choices = list(parameter.objects)
        return _Form(_plain, lambda text: _chosen(text, choices), f"one of {', '.join(map(_plain, choices))}")
    if isinstance(parameter, param.Integer):
        low, high = parameter.bounds
        return _Form(str, lambda text: _chosen_number(text, low, high), f"a whole number from {low} to {high}")
    return _FORMS[name]


def _plain(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"


def _chosen(text: str, choices: list[Any]) -> Any:
    spelt = [_plain(choice).casefold() for choice in choices]
    return choices[spelt.index(text.casefold() if isinstance(choices[0], str) else _plain(float(text)))]


def _chosen_number(text: str, low: int, high: int) -> int:
    _require(low <= int(text) <= high)
    return int(text)


def _numbers(text: str, count: int, separator: str) -> tuple[float, ...]:
    numbers = [float(part) for part in text.split(separator)]
    _require(len(numbers) == count and all(math.isfinite(number) and abs(number) <= 1e6 for number in numbers))
    return tuple(int(number) if number.is_integer() else number for number in numbers)


def _list(text: str, separator: str, most: int, read: Callable[[str], Any]) -> tuple[Any, ...]:
    _require(text.count(separator) < most)
    return tuple(map(read, text.split(separator)))


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def _write_rows(rows: Rows) -> str:
    return ",".join(":".join(map(_plain, row)) for row in rows)


def _read_rows(text: str) -> Any:
    return _list(text, ",", MAX_ROWS, lambda row: _numbers(row, 3, ":"))


def _read_pin(text: str) -> tuple[Rows, str]:
    rows, measure = text.split("@")
    return _read_rows(rows), _chosen(measure, list(MEASURES))


def _write_numbers(numbers: tuple[float, ...]) -> str:
    return ",".join(map(_plain, numbers))


_FORMS = {
    "measured": _Form(lambda value: str(int(value)), lambda text: bool(_chosen_number(text, 0, 1)), "0 or 1"),
    "rows": _Form(_write_rows, _read_rows, "rows of level:degree:oversampling, such as 0:8:4,1:4:4"),
    "rates": _Form(_write_numbers, lambda text: _numbers(text, 5, ","), "the five numbers α,βs,βw,γ,σ"),
    "pins": _Form(
        lambda pins: "_".join(f"{_write_rows(rows)}@{measure}" for rows, measure in pins),
        lambda text: _list(text, "_", MAX_PINS, _read_pin),
        f"up to {MAX_PINS} plans, such as 0:8:4,1:4:4@optimal_2:6:3@arcsine",
    ),
    "point": _Form(
        _write_numbers,
        lambda text: _list(text, ",", 1000, lambda part: _chosen_number(part, 0, 100)),
        "a percentile for each input, such as 50,75",
    ),
}
