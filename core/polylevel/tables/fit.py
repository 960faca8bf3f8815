"""A surrogate from a table of runs, on one level or several."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from polylevel._types import Array, PerOutput
from polylevel.multilevel.bounds import ROUND_OFF
from polylevel.multilevel.result import Level, Result
from polylevel.polynomials.expansion import Expansion, add
from polylevel.polynomials.inputs import Inputs, InputsLike, as_inputs
from polylevel.tables.coverage import uncovered
from polylevel.tables.pairing import pair_rows
from polylevel.tables.reading import Table, read_table
from polylevel.tables.selection import Selection, select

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
    decimal: str | None = None,
) -> Result:
    """Fit runs that exist already: the path of a CSV file, or a DataFrame, with a column for each input's name.

    `output` names a column, or several. For runs on several levels, name the column `mesh_size` (smaller is finer)
    or `level` (larger is finer); the target is the finest. Rows are not weighted, and the terms are chosen by
    cross-validation. `error` is that estimate, not a bound, and NaN where the rows do not cover the inputs' law.
    """
    started, named = time.perf_counter(), as_inputs(inputs)
    table = read_table(runs, decimal, expected=named.names)
    if mesh_size is not None and level is not None:
        raise ValueError("Give mesh_size= or level=, not both.")
    outputs, grading = [output] if isinstance(output, str) else list(output), mesh_size or level
    used = [table.find(name) for name in (*named.names, *outputs, *([grading] if grading else []))]
    if len(set(used)) < len(used) or not outputs:
        raise ValueError("Each input, each of at least one output, and the level need a column of their own.")
    y, values = _points(table, named), np.column_stack([table.numbers(name) for name in outputs])
    grades = table.numbers(grading) if grading else np.zeros(len(table))

    parts: list[_Part] = []
    error: Array = np.zeros(len(outputs))
    for number, (grade, rows) in enumerate(_levels(grades, coarse_is_large=mesh_size is not None)):
        # One order of the rows makes the result the same however the table is sorted.
        rows = rows[np.lexsort(np.hstack([y[rows], values[rows]]).T[::-1])]
        label = f"{table.names[used[-1]]} = {grade:g}" if grading else ""
        parts, error = _with_level(named, parts, error, number, label, y[rows], values[rows])
    return _result(named, parts, error, isinstance(output, str), len(table), time.perf_counter() - started)


def _points(table: Table, inputs: Inputs) -> Array:
    y = np.column_stack([table.numbers(name) for name in inputs.names])
    if outside := inputs.find_outside(y, _ROUNDING):
        row, j = outside
        low, high = inputs.marginals[j].support
        raise ValueError(
            f"{table.where(row, table.find(inputs.names[j]))} is {y[row, j]:g}, outside its distribution's range "
            f"[{low:g}, {high:g}]. Check the units and the distribution; stats.uniform(a, w) covers [a, a + w]."
        )
    return y


def _levels(grades: Array, coarse_is_large: bool) -> list[tuple[float, np.ndarray]]:
    """Each level's value and rows, coarsest first. Mesh sizes within half a percent are one size, rounded twice."""
    distinct, which = np.unique(grades, return_inverse=True)
    group = np.concatenate([[0], np.cumsum(np.diff(distinct) > 0.005 * np.abs(distinct[1:]) * coarse_is_large)])
    if group[-1] >= 20:
        raise ValueError(
            f"The level column has {group[-1] + 1} different values; at most 20 are allowed. Check its name."
        )
    levels = [(float(distinct[group == g][0]), np.flatnonzero(group[which] == g)) for g in range(group[-1] + 1)]
    return levels[::-1] if coarse_is_large else levels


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
