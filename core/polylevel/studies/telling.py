"""Check told values against the runs that were asked for, and put them in the store."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from polylevel._types import Array
from polylevel.models.runs import Batch, Runs
from polylevel.models.simulator import MAX_VALUE
from polylevel.polynomials.labels import match
from polylevel.tables.pairing import is_rounding
from polylevel.tables.table import Table

#: The store's fact that lists the ids of failed runs.
FAILED = "failed runs"
#: Rounding may change a value by this much of itself, and a point by this much of its input's range.
_VALUE_ROUNDING = 1e-3
_POINT_ROUNDING = 0.02


def record(runs: Runs, table: Table, outputs: Sequence[str], id_name: str, level_name: str) -> None:
    """All rows or, if any is at fault, none."""
    store = runs.store
    assert store is not None
    id_column, *columns = match([id_name, *outputs], table.names)
    ids = table.numbers_at(id_column)
    values = values_in(table, columns)
    asked = {
        number: (batch, level, row)
        for batch in runs.stored
        for level in batch.levels
        for row, number in enumerate(batch.ids(level).tolist())
    }
    if unknown := [row for row, number in enumerate(ids) if number not in asked]:
        raise ValueError(
            f"{table.where(unknown[0], id_column)} is {ids[unknown[0]]:g}, which this study has not asked for. Check "
            "that the file and the store belong together."
        )
    told = [asked[number] for number in ids]
    _check_points(runs, table, told, level_name, outputs)

    failed = set(store.fact(FAILED) or [])
    new: defaultdict[tuple[Batch, int], list[int]] = defaultdict(list)
    for batch, level in dict.fromkeys((batch, level) for batch, level, _ in told):
        runs.look_up(batch, level)
    for line, (number, (batch, level, row), own) in enumerate(zip(ids, told, values, strict=True)):
        if np.isnan(own).any():
            failed.add(int(number))
        elif np.isnan(batch.seconds[level][row]):
            batch.fill(level, np.array([row]), own[None], 0.0)
            new[batch, level].append(row)
        elif not are_same(own, known := batch.values[level][row]):
            raise ValueError(
                f"Row {table.row_labels[line]} gives the id {number:g} the value {own.tolist()}, but it already has "
                f"{known.tolist()}. Remove the row that is wrong. If the solver has changed, use a new store."
            )
    for (batch, level), rows in new.items():
        store.add_runs(level, batch.is_repeat, batch.y[rows], batch.values[level][rows], 0.0)
        # No fingerprint vouches for these runs.
        store.set_fact(f"solvers {level}", None)
    done = {number for number, (batch, level, row) in zip(ids, told, strict=True) if batch.seconds[level][row] >= 0}
    store.set_fact(FAILED, sorted(failed - done))


def values_in(table: Table, columns: Sequence[int]) -> Array:
    """(M, Q) values, which are NaN where a cell is empty."""
    values = np.column_stack([table.numbers_at(column, blanks=True) for column in columns])
    if (too_large := np.abs(values) > MAX_VALUE).any():
        row, q = np.argwhere(too_large)[0]
        raise ValueError(
            f"{table.where(row, columns[q])} is too large to square. Rescale it, or leave it empty if it failed."
        )
    return values


def are_same(first: Array, second: Array) -> bool:
    """Whether these could be the values of one run, written with different digits."""
    return bool((is_rounding(first, second) & np.isclose(first, second, rtol=_VALUE_ROUNDING, atol=0)).all())


def _check_points(
    runs: Runs, table: Table, told: Sequence[tuple[Batch, int, int]], level_name: str, outputs: Sequence[str]
) -> None:
    """Where the table has them, the level and the inputs show whether its ids are this study's."""
    inputs = runs.inputs
    y = np.array([batch.y[row] for batch, _, row in told])
    low, high = inputs.independent.quantile(np.outer([0.01, 0.99], np.ones(len(inputs))))
    widths = np.where(high > low, high - low, np.abs(high))
    expected = {level_name: (np.array([level for _, level, _ in told], dtype=float), 0.0)}
    expected |= {name: (y[:, j], _POINT_ROUNDING * widths[j]) for j, name in enumerate(inputs.names)}
    labels = set(table.names)
    for name, (wanted, slack) in expected.items():
        others = [other for other in (*expected, *outputs) if other != name and other in labels]
        try:
            column = match([name, *others], table.names)[0]
            given = table.numbers_at(column, blanks=True)
        except ValueError:
            continue
        if (is_off := np.abs(given - wanted) > slack).any():
            row = int(is_off.argmax())
            raise ValueError(
                f"{table.where(row, column)} is {given[row]:g}, but that id was given {wanted[row]:g}. Check that the "
                "ids have stayed with their rows, and write the inputs with more digits."
            )
