"""The state as the query of a URL, and back. A bad value is reported and left out; the others still count."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlencode

import param

from polylevel_dashboard.compute.tuning import MAX_ROWS
from polylevel_dashboard.pins import COLOURS, Pin, Rows, free_letters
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
    known = store.defaults()
    values: dict[str, Any] = {}
    complaints = []
    # A pin that names no setting has that of the rest of the address.
    for name, text in sorted(query.items(), key=lambda item: item[0] == "pins"):
        if name in known:
            form = _form(store, name, known | values)
            try:
                values[name] = form.read(text)
            except ValueError:
                complaints.append(f"{name} must be {form.expected}, not “{text[:40]}”.")
        elif name not in APPEARANCE:
            complaints.append(f"There is no setting “{name[:40]}”.")
    return values, complaints


def _form(store: Store, name: str, state: dict[str, Any] | None = None) -> _Form:
    parameter = store.param[name]
    if name == "pins":
        expected = f"up to {len(COLOURS)} plans, such as 0:8:4,1:4:4@optimal_2:6:3@arcsine"
        return _Form(_write_pins, partial(_read_pins, store, state or {}), expected)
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


def _write_pins(pins: tuple[Pin, ...]) -> str:
    def write(pin: Pin) -> str:
        setup = ":".join([pin.problem, *map(str, pin.values)])
        return f"{_write_rows(pin.rows)}@{pin.measure}@{setup}@{pin.seed}@{pin.letter}"

    return "_".join(map(write, pins))


def _read_pins(store: Store, state: dict[str, Any], text: str) -> tuple[Pin, ...]:
    pins: list[Pin] = []
    for rows, *rest in _list(text, "_", len(COLOURS), lambda pin: pin.split("@")):
        if len(rest) == 1:
            controls = store.problems[state["problem"]].controls
            setup = ":".join(str(state[name]) for name in ("problem", *controls))
            rest += [setup, str(state["seed"]), free_letters(pins)[0]]
        measure, setup, seed, letter = rest
        problem, *values = setup.split(":")
        problem = _form(store, "problem").read(problem)
        named = zip(store.problems[problem].controls, values, strict=True)
        numbers = tuple(_form(store, name).read(value) for name, value in named)
        setting = problem, numbers, _form(store, "seed").read(seed)
        pins.append(
            Pin(_read_rows(rows), _chosen(measure, list(MEASURES)), *setting, _chosen(letter, free_letters(pins)))
        )
    return tuple(pins)


def _write_numbers(numbers: tuple[float, ...]) -> str:
    return ",".join(map(_plain, numbers))


_FORMS = {
    "measured": _Form(lambda value: str(int(value)), lambda text: bool(_chosen_number(text, 0, 1)), "0 or 1"),
    "rows": _Form(_write_rows, _read_rows, "rows of level:degree:oversampling, such as 0:8:4,1:4:4"),
    "rates": _Form(_write_numbers, lambda text: _numbers(text, 5, ","), "the five numbers α,βs,βw,γ,σ"),
    "point": _Form(
        _write_numbers,
        lambda text: _list(text, ",", 1000, lambda part: _chosen_number(part, 0, 100)),
        "a percentile for each input, such as 50,75",
    ),
}
