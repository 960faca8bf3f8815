"""A surrogate from a table of runs, on one level or several."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from polylevel._types import Array, PerOutput
from polylevel.least_squares.system import RankError
from polylevel.multilevel.bounds import ROUND_OFF
from polylevel.multilevel.result import Level, Result
from polylevel.polynomials.expansion import Expansion, add
from polylevel.polynomials.inputs import Inputs, InputsLike, as_inputs
from polylevel.polynomials.labels import match
from polylevel.tables.coverage import dependence, require_within_reach, uncovered, worst_mismatch
from polylevel.tables.grading import Grade, grades
from polylevel.tables.pairing import pair_rows
from polylevel.tables.reading import read_table
from polylevel.tables.selection import Selection, select
from polylevel.tables.table import Table

#: A value may pass its input's range by this much of that range, as a rounded end point does.
_ROUNDING = 1e-3


@dataclass(frozen=True, eq=False)
class _Part:
    """One level's rows and fit. The surrogate holds `multiplier` times that fit."""

    number: int
    label: str
    y: Array
    values: Array
    selection: Selection
    multiplier: Array

    @property
    def correction(self) -> Expansion:
        return self.selection.fit * self.multiplier


def fit_table(
    runs: Any,
    inputs: InputsLike,
    output: str | Sequence[str],
    *,
    mesh_size: str | None = None,
    level: str | None = None,
    order: Sequence[Any] | None = None,
    decimal: str | None = None,
    names: Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Result:
    """Fit runs that exist already.

    Rows are not weighted, and the terms are chosen by cross-validation.

    Parameters
    ----------
    runs : path, DataFrame, or anything else that `read_table` takes
        A row for each run, with a column for each input's name.
    inputs : dict or list of distributions
        The law that the error and the statistics refer to.
    output : str or sequence of str
        The column to fit, or several.
    mesh_size, level : str, optional
        For runs on several levels, the column in which smaller is finer, or the one in which larger is.
        The target is the finest level.
    order : sequence, optional
        That column's values from coarse to fine, such as ["low", "high"].
    decimal, names, sheet, encoding : optional
        As in `read_table`.

    Returns
    -------
    Result
        Its `error` is an estimate, not a bound, and NaN where the rows do not cover the inputs' law.
    """
    started, named = time.perf_counter(), as_inputs(inputs)
    if mesh_size is not None and level is not None:
        raise ValueError("Give mesh_size= or level=, not both.")
    outputs, grading = [output] if isinstance(output, str) else list(output), mesh_size or level
    if order is not None and not grading:
        raise ValueError("order= lists the values of a column. Name that column with level=.")
    wanted = [str(name) for name in (*named.names, *outputs, *([grading] if grading else []))]
    table = read_table(runs, decimal, wanted, names=names, sheet=sheet, encoding=encoding)
    used = match(wanted, table.names)
    if len(set(used)) < len(used) or not outputs:
        raise ValueError("Each input, each of at least one output, and the level need a column of their own.")
    y = _points(table, named, used[: len(named)])
    values = np.column_stack([table.numbers_at(column) for column in used[len(named) :][: len(outputs)]])
    levels = grades(table, used[-1], mesh_size is not None, order) if grading else [Grade("", np.arange(len(table)))]

    parts: list[_Part] = []
    error: Array = np.zeros(len(outputs))
    for number, (label, rows) in enumerate(levels):
        # One order of the rows makes the result the same however the table is sorted.
        rows = rows[np.lexsort(np.hstack([y[rows], values[rows]]).T[::-1])]
        try:
            parts, error = _with_level(named, parts, error, number, label, y[rows], values[rows])
        except RankError as cause:
            raise ValueError(f"These rows do not determine a polynomial. {worst_mismatch(named, y[rows])}") from cause
    result = _result(named, parts, error, isinstance(output, str), len(table), time.perf_counter() - started)
    return replace(result, message=" ".join([result.message, *table.notes, *dependence(named, y)]))


def _points(table: Table, inputs: Inputs, columns: list[int]) -> Array:
    y = np.column_stack([table.numbers_at(column) for column in columns])
    if outside := inputs.find_outside(y, _ROUNDING):
        row, j = outside
        low, high = inputs.marginals[j].support
        raise ValueError(
            f"{table.where(row, columns[j])} is {y[row, j]:g}, outside its distribution's range "
            f"[{low:g}, {high:g}]. Check the units and the distribution; stats.uniform(a, w) covers [a, a + w]."
        )
    require_within_reach(inputs, y)
    return y


def _with_level(
    inputs: Inputs, parts: list[_Part], error: Array, number: int, label: str, y: Array, values: Array
) -> tuple[list[_Part], Array]:
    """The parts and the error of this level's surrogate: built on the one below, or alone if that does better."""
    ones = np.ones(values.shape[1])
    alone = select(inputs, inputs.standardise(y), values, None)
    if not parts:
        return [_Part(number, label, y, values, alone, ones)], alone.error

    # The level below is known exactly at paired points, and by its surrogate elsewhere.
    rows, coarse_rows, exact = pair_rows(y, parts[-1].y)
    points = y.copy()
    points[rows] = exact
    z, surrogate = inputs.standardise(points), add([part.correction for part in parts])
    below = surrogate.space.products.apply(z, surrogate.coefficients)
    below[rows] = parts[-1].values[coarse_rows]
    step = select(inputs, z, values - below, below)
    scale = 1 + step.slope
    # Unpaired rows have met the lower surrogate's error already; paired ones have not.
    combined = np.hypot(step.error, np.abs(scale) * error * np.sqrt(len(rows) / len(y)))
    if (alone.error < combined).all():
        return [_Part(number, label, y, values, alone, ones)], alone.error
    scaled = [replace(part, multiplier=part.multiplier * scale) for part in parts]
    return [*scaled, _Part(number, label, points, values, step, ones)], combined


def _result(inputs: Inputs, parts: list[_Part], error: Array, is_scalar: bool, rows: int, seconds: float) -> Result:
    def shaped(array: Array) -> PerOutput:
        return array[..., 0][()] if is_scalar else array

    total, finest = add([part.correction for part in parts]), parts[-1]
    gaps = ((part, uncovered(inputs, part.y, part.selection.fit.space.indices, part is parts[0])) for part in parts)
    gap = next((f"{f'at {part.label}, ' * bool(part.label)}{text}" for part, text in gaps if text), None)
    gap = gap or ("a level has fewer than three points" if np.isnan(error).any() else None)
    error = np.maximum(error, ROUND_OFF * total.norm) * (np.nan if gap else 1)
    condition = max(part.selection.fit.diagnostics.condition_number for part in parts)
    message = (
        f"Fitted {rows:,} rows{f', taking {finest.label} as the finest level' * bool(finest.label)}; the condition "
        f"number is {condition:.3g}. "
    ) + (
        f"There is no error estimate: {gap}. Add runs there, or narrow the distribution."
        if gap
        else "The error is a cross-validation estimate, not a bound."
    )
    levels = tuple(
        Level(
            part.number,
            part.label,
            Expansion(part.correction.space, shaped(part.correction.coefficients)),
            len(part.y),
            shaped(part.selection.error * np.abs(part.multiplier) * (np.nan if gap else 1)),
            len(part.y),
            partial(float, part.selection.fit.diagnostics.gram_deviation),
        )
        for part in parts
    )
    surrogate = Expansion(total.space, shaped(total.coefficients), None if gap else shaped(error))
    unknown, zero = shaped(error * np.nan), shaped(np.zeros_like(error))
    return Result(
        surrogate, shaped(error), unknown, not gap, message, "table", 0, seconds, zero, shaped(error), zero, levels,
        dropped_levels=tuple(range(parts[0].number)), reused_work=rows,
    )  # fmt: skip
