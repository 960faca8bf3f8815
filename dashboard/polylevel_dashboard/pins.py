"""The tuner's pinned runs. Each keeps the setting that it was made in, and its letter."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

#: (level, degree, oversampling), as they were typed.
Rows: TypeAlias = tuple[tuple[Any, Any, Any], ...]
#: By letter. Each reads on white and on dark grey, and none is that of the plan in the table.
COLOURS = dict(
    zip(
        "ABCDEFGH",
        ["#E69F00", "#009E73", "#CC79A7", "#D55E00", "#9467bd", "#a38f00", "#17becf", "#a0705a"],
        strict=True,
    )
)


class Pin(NamedTuple):
    rows: Rows
    measure: str
    #: The problem's key, and the values of its controls.
    problem: str
    values: tuple[int, ...]
    seed: int
    letter: str = ""


def free_letters(pins: Iterable[Pin]) -> list[str]:
    return sorted(COLOURS.keys() - {pin.letter for pin in pins})
