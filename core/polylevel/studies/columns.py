"""Tell which columns of a table of earlier runs are the inputs, the outputs and the level, or refuse to guess."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from polylevel.polynomials.labels import match, plain
from polylevel.tables.table import Table

_PREDICTED = "predicted "
#: The other columns of `Result.runs`, and the row numbers that pandas writes and reads back.
_NOTES = re.compile(r"id|level|seconds|outcome|use|index|(unnamed:\d+)?")


class Columns(NamedTuple):
    """Positions in the table."""

    inputs: list[int]
    outputs: list[int]
    level: int | None
    seconds: int | None
    use: int | None
    #: Whether the outputs have names of their own, which nobody has stated.
    are_named: bool


def columns_of(table: Table, inputs: Sequence[str], outputs: Sequence[str] | None) -> Columns:
    """Without the outputs' names, it goes by those of `Result.runs`, or takes the only column that is left."""
    is_stated = outputs is not None
    if outputs is None:
        outputs = [name.removeprefix(_PREDICTED) for name in table.names if name.startswith(_PREDICTED)]
        # A column of the user's own may begin in the same way.
        if not {"outcome", "use"} <= set(map(plain, table.names)) or not set(outputs) <= set(table.names):
            outputs = []
    used = match([*inputs, *outputs], table.names)
    rest = {position: plain(name) for position, name in enumerate(table.names) if position not in used}

    def named(name: str) -> int | None:
        found = [position for position, label in rest.items() if label == name]
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are named {name!r}. Rename all but one.")
        return found[0] if found else None

    found = used[len(inputs) :]
    if not found:
        numbered = itertools.takewhile(
            lambda position: position is not None, (named(f"f{q}") for q in itertools.count(1))
        )
        found = [position for position in (named("f"), *numbered) if position is not None]
        others = [position for position, label in rest.items() if not _NOTES.fullmatch(label)]
        is_clear = len(found) == sum(bool(re.fullmatch(r"f\d*", label)) for label in rest.values())
        if len(others) == 1:
            found = others
        elif not found or not is_clear or (len(found) > 1 and named("f") is not None):
            listed = ", ".join(repr(table.names[position]) for position in others[:20])
            cause = (
                f"Any of the columns {listed} could be an output." if others else "No column is left for the output."
            )
            raise ValueError(
                f"{cause} In runs=, name the output f, or the outputs f1, f2, ... in the order that the model returns "
                "them."
            )
    are_named = not is_stated and len(outputs) > 1 and not all(re.fullmatch(r"f\d+_*", name) for name in outputs)
    return Columns(used[: len(inputs)], found, named("level"), named("seconds"), named("use"), are_named)
