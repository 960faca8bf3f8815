"""Read the table that `runs=` names, and hand a study the rows that it does not have yet."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.engine.compression import MOST_MODES
from polylevel.engine.earlier import most_points
from polylevel.models.model import Model
from polylevel.models.runs import Runs
from polylevel.models.store import SOLVER_RUN, Run, StoreError
from polylevel.polynomials.labels import present
from polylevel.polynomials.outputs import Outputs
from polylevel.studies.columns import Columns, columns_of
from polylevel.studies.telling import are_same, values_in
from polylevel.tables.fit import points_in
from polylevel.tables.pairing import pair_rows
from polylevel.tables.reading import read_table
from polylevel.tables.table import Table


@dataclass(frozen=True, eq=False)
class GivenTable:
    """The finished runs of a table, each once, and what messages call their rows."""

    runs: list[Run]
    rows: list[Any]
    #: The outputs' names, if only the table has them.
    outputs: Outputs = field(default_factory=Outputs)

    @classmethod
    def read(cls, source: Any, model: Model, method: str) -> "GivenTable":
        if source is None:
            return cls([], [])
        if method != "adaptive":
            raise ValueError(
                f"method={method!r} weights each run by the measure that it was drawn from, so it cannot take runs=. "
                "Leave out method=, or fit those runs alone with fit_table."
            )
        inputs = model.inputs
        outputs = model.outputs.columns
        table = read_table(source, expected=[*inputs.names, *outputs])
        columns = columns_of(table, present(inputs.names, inputs.fixed, table.names), outputs or None)
        values = values_in(table, columns.outputs)
        is_left_out = np.asarray(np.isnan(values).any(axis=1))
        if columns.use is not None:
            is_left_out |= np.array(table.cells[columns.use], dtype=str) == "repeat"
        if is_left_out.all():
            raise ValueError("No row of runs= has a value for every output. Check the columns of the outputs.")
        table = table._without(np.flatnonzero(is_left_out).tolist(), ())
        # Rounding may have carried a point just past the end of its range.
        y = np.clip(points_in(table, inputs, columns.inputs), *np.transpose([law.support for law in inputs.marginals]))
        _require_within_cuts(table, model, y)
        levels = _levels(table, columns, model.max_level)
        runs = map(Run, levels, y, values[~is_left_out], _seconds(table, columns))
        given = cls._each_once(list(runs), table.row_labels)
        points = len({run.point.tobytes() for run in given.runs})
        width = sum(min(size, MOST_MODES) for size in model.outputs.sizes) or len(columns.outputs)
        if points > (most := most_points(len(inputs), width)):
            raise ValueError(f"runs= has {points:,} points, past the limit of {most:,}. Pass fewer, or use fit_table.")
        return replace(given, outputs=Outputs(table.names[j] for j in columns.outputs if columns.are_named))

    def add_to(self, own: Runs) -> None:
        """All rows that are new to the store or, if any is at odds with it, none."""
        if not self.runs:
            return
        Q = len(self.runs[0].values)
        if (own.output_shape is not None or own.given.outputs) and own.output_count != Q:
            raise StoreError(f"runs= has {Q} outputs a run, and the store has {own.output_count}. Check its columns.")
        if self.outputs and own.outputs and list(self.outputs) != own.outputs.columns:
            raise StoreError(
                f"runs= has the outputs {self.outputs[:20]}, and the store {own.outputs}. Check its columns."
            )
        own.outputs = own.outputs or self.outputs
        new = []
        for level in sorted({run.level for run in self.runs}):
            positions = [position for position, run in enumerate(self.runs) if run.level == level]
            known = set(self._known(own, level, positions))
            new += [self.runs[position] for position in positions if position not in known]
        own.give(new)
        own.keep_outputs()

    def _known(self, own: Runs, level: int, positions: list[int]) -> list[int]:
        """Those of these runs that the store has, perhaps with other digits, as in a CSV of its own runs."""
        y = np.array([self.runs[position].point for position in positions])
        stored = own.store.runs(SOLVER_RUN, level, level) if own.store else ()
        candidates = itertools.chain(own.given.on(level).values(), stored)
        known = []
        # A store may hold millions of runs.
        while block := list(itertools.islice(candidates, 2**20 // (y.shape[1] + own.output_count) + 1)):
            rows, partners, _ = pair_rows(y, np.array([run.point for run in block]))
            for row, partner in zip(rows, partners, strict=True):
                run = self.runs[positions[row]]
                if are_same(run.values, block[partner].values):
                    known.append(positions[row])
                elif np.array_equal(run.point, block[partner].point):
                    raise StoreError(
                        f"Row {self.rows[positions[row]]} of runs= has {run.values[:4].tolist()}, but the store has "
                        f"{block[partner].values[:4].tolist()} at that point. Remove the row, or use a new store."
                    )
        return known

    @classmethod
    def _each_once(cls, runs: list[Run], rows: Sequence[Any]) -> "GivenTable":
        firsts: dict[tuple[int, bytes], int] = {}
        for position, run in enumerate(runs):
            first = firsts.setdefault((run.level, run.point.tobytes()), position)
            if first != position and not are_same(run.values, runs[first].values):
                raise ValueError(
                    f"Rows {rows[first]} and {rows[position]} have the same point and level, but different values. "
                    "Keep one of them, or add the input or the level in which they differ."
                )
        return cls([runs[position] for position in firsts.values()], [rows[position] for position in firsts.values()])


def _require_within_cuts(table: Table, model: Model, y: Array) -> None:
    """The polynomials end at the cuts, and a fit would give a run past them all but no weight."""
    for name, law, x in zip(model.inputs.names, model.inputs.marginals, y.T, strict=True):
        slack = 1e-3 * (law.upper - law.lower)
        if (is_past := (x < law.lower - slack) | (x > law.upper + slack)).any():
            raise ValueError(
                f"{table.where(int(is_past.argmax()), table.find(name))} is {x[is_past][0]:g}, where {name!r} all "
                f"but never lies: models run from {law.lower:g} to {law.upper:g}. "
                "Check the units, or leave out the row."
            )


def _levels(table: Table, columns: Columns, max_level: int) -> list[int]:
    if columns.level is None:
        if max_level:
            raise ValueError(
                f"The model has the levels 0 to {max_level}, so runs= needs a column 'level' with each run's number."
            )
        return [0] * len(table)
    levels = table.numbers_at(columns.level)
    if (is_unknown := ~np.isin(levels, np.arange(max_level + 1))).any():
        has = f"the levels 0 to {max_level}" if max_level else "only level 0"
        raise ValueError(
            f"{table.where(int(is_unknown.argmax()), columns.level)} is {levels[is_unknown][0]:g}, but the model has "
            f"{has}. Number the levels from 0, coarse to fine, and leave out the rows of any others."
        )
    return [int(level) for level in levels]


def _seconds(table: Table, columns: Columns) -> list[float]:
    if columns.seconds is None:
        return [0.0] * len(table)
    return [max(float(seconds), 0.0) for seconds in np.nan_to_num(table.numbers_at(columns.seconds, blanks=True))]
