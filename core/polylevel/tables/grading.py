"""Which level each row is on, and which level is the finest."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from polylevel._types import Array, IntArray
from polylevel.polynomials.labels import plain
from polylevel.tables.cells import looks_numeric
from polylevel.tables.table import Table

MAX_LEVELS = 20
#: Mesh sizes this close are one size, rounded twice.
_SAME_SIZE = 0.005
_WORDS = ("coarsest", "very coarse", "coarser", "coarse", "medium", "fine", "finer", "very fine", "finest")
_COUNT = re.compile(r"(n|num|number|no)?(of)?(cells|elements|elems|nodes|dofs?|points|steps|unknowns)|.*count")


class Grade(NamedTuple):
    """A level's name in messages, and its rows."""

    label: str
    rows: IntArray


def grades(table: Table, column: int, is_mesh_size: bool, order: Sequence[Any] | None) -> list[Grade]:
    """The levels, coarsest first."""
    name = table.names[column]
    cells = table.cells[column]
    if order is not None and (isinstance(order, str) or len(set(order)) != len(order)):
        raise ValueError(
            f"order must list each level once, from coarse to fine, such as ['low', 'high'], not {order!r}."
        )
    if not all(looks_numeric(str(value)) for value in (cells[:1] if order is None else order)):
        return _by_word(table, column, order)

    values = table.numbers_at(column)
    if order is not None:
        listed = np.array(order, dtype=float)
        nearest = np.abs(values[:, None] - listed).argmin(axis=1)
        is_listed = np.abs(values - listed[nearest]) <= _SAME_SIZE * np.abs(values)
        _require_listed(table, column, is_listed)
        levels = [(value, np.flatnonzero(nearest == k)) for k, value in enumerate(listed)]
    else:
        levels = _by_value(values, is_mesh_size)
        _check_direction(name, levels, is_mesh_size)
    return [Grade(f"{name} = {value:g}", rows) for value, rows in levels if len(rows)]


def _by_word(table: Table, column: int, order: Sequence[Any] | None) -> list[Grade]:
    cells = table.cells[column]
    words = np.array([plain(cell) for cell in cells])
    listed = list(map(plain, _WORDS if order is None else order))
    _require_listed(table, column, np.isin(words, listed))
    levels = (np.flatnonzero(words == word) for word in listed)
    return [Grade(f"{table.names[column]} = {str(cells[rows[0]]).strip()}", rows) for rows in levels if len(rows)]


def _require_listed(table: Table, column: int, is_listed: np.ndarray) -> None:
    if not is_listed.all():
        row = int(is_listed.argmin())
        raise ValueError(
            f"{table.where(row, column)} is {str(table.cells[column][row])!r}, whose place among the levels is not "
            "known. List them all from coarse to fine, as in order=['low', 'high']."
        )


def _by_value(values: Array, is_mesh_size: bool) -> list[tuple[float, IntArray]]:
    distinct, which = np.unique(values, return_inverse=True)
    is_new = np.diff(distinct) > (_SAME_SIZE * np.abs(distinct[1:]) if is_mesh_size else 0)
    group = np.concatenate([[0], np.cumsum(is_new)])
    if group[-1] >= MAX_LEVELS:
        raise ValueError(
            f"The level column has {group[-1] + 1} different values; at most {MAX_LEVELS} are allowed. Check its name."
        )
    levels = [(float(distinct[group == g][0]), np.flatnonzero(group[which] == g)) for g in range(group[-1] + 1)]
    return levels[::-1] if is_mesh_size else levels


def _check_direction(name: str, levels: list[tuple[float, IntArray]], is_mesh_size: bool) -> None:
    """Counts given as mesh sizes, or sizes given as levels, would make the coarsest level the target."""
    (coarsest, coarse_rows) = levels[0]
    (finest, fine_rows) = levels[-1]
    are_whole = all(value == round(value) for value, _ in levels)
    if len(levels) == 1 or are_whole != is_mesh_size:
        return
    is_named_otherwise = _COUNT.fullmatch(plain(name)) if is_mesh_size else plain(name) in ("h", "dx", "dt", "meshsize")
    if is_named_otherwise or len(fine_rows) > len(coarse_rows):
        kind, other = ("counts", "level") if is_mesh_size else ("mesh sizes", "mesh_size")
        raise ValueError(
            f"The column {name!r} looks like {kind}, but as given its finest level would be {finest:g}, with "
            f"{len(fine_rows):,} rows, and its coarsest {coarsest:g}, with {len(coarse_rows):,}. Pass {other}={name!r} "
            f"if that is the wrong way round, or else order=[{', '.join(f'{value:g}' for value, _ in levels)}]."
        )
