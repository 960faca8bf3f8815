"""A surrogate from a table of runs, on one level or several."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.engine.driver import as_far_as_values_reach
from polylevel.engine.goal import Goal
from polylevel.engine.loop import Context
from polylevel.engine.probes import Probes
from polylevel.engine.result import Result
from polylevel.models.budget import Budget
from polylevel.models.model import Model
from polylevel.models.runs import Batch, Runs
from polylevel.models.simulator import made_elsewhere
from polylevel.polynomials.inputs import Inputs, InputsLike, as_inputs
from polylevel.polynomials.labels import match, present
from polylevel.polynomials.marginal import Marginal
from polylevel.polynomials.outputs import Outputs, OutputsLike
from polylevel.tables.coverage import require_within_reach
from polylevel.tables.grading import Grade, grades
from polylevel.tables.method import TableMethod
from polylevel.tables.reading import read_table
from polylevel.tables.table import Table

#: A value may pass its input's range by this much of that range, as a rounded end point does.
_ROUNDING = 1e-3


def fit_table(
    runs: Any,
    inputs: InputsLike,
    output: OutputsLike,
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
        A row for each run, with a column for each input's name. Fixed inputs may be left out.
    inputs : dict or list of distributions
        The law that the error and the statistics refer to.
    output : str, Field, or a list of them
        The column to fit, or several. A field has one for each of its values.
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
        Its `error` is NaN, with the reason, where the rows are too few or do not cover the inputs' law.

    Examples
    --------
    >>> from scipy import stats
    >>> x = np.linspace(0, 1, 30)
    >>> round(float(pl.fit_table({"x": x, "f": x**2}, {"x": stats.uniform(0, 1)}, "f").surrogate.mean), 4)
    0.3333
    """
    named = as_inputs(inputs)
    if mesh_size is not None and level is not None:
        raise ValueError("Give mesh_size= or level=, not both.")
    declared = Outputs(output)
    outputs = declared.columns
    grading = mesh_size or level
    if order is not None and not grading:
        raise ValueError("order= lists the values of a column. Name that column with level=.")
    wanted = [str(name) for name in (*named.names, *outputs, *([grading] if grading else []))]
    table = read_table(runs, decimal, wanted, names=names, sheet=sheet, encoding=encoding)
    given = present(named.names, named.fixed, table.names)
    is_field = any(f"{name}_0" in table.names for name in outputs[:10])
    remedy = " For a field, pass Field(name, coordinates) as the output." * is_field
    used = match([*given, *wanted[len(named) :]], table.names, remedy=remedy)
    if len(set(used)) < len(used) or not outputs:
        raise ValueError("Each input, each of at least one output, and the level need a column of their own.")
    y = points_in(table, named, used[: len(given)])
    values = np.column_stack([table.numbers_at(column) for column in used[len(given) :][: len(outputs)]])
    levels = grades(table, used[-1], mesh_size is not None, order) if grading else [Grade("", np.arange(len(table)))]

    labels = [label for label, _ in levels]
    budget = Budget(Model([made_elsewhere] * len(levels), named, [1] * len(levels), labels=labels.__getitem__))
    own = Runs(named, "table", outputs=declared)
    own.output_shape = () if isinstance(output, str) else (len(outputs),)
    batches = []
    for number, (_, rows) in enumerate(levels):
        # One order of the rows makes the result the same however the table is sorted.
        rows = rows[np.lexsort(np.hstack([y[rows], values[rows, :1000]]).T[::-1])]
        batches.append(Batch((number,), y[rows], {"use": "given"}))
        batches[-1].fill(number, np.arange(len(rows)), values[rows], 0.0)
        budget.count(number, len(rows), 0.0, reused=True)
    method = TableMethod(Context(Goal(), budget, own, 0, Probes(named, 0)), batches, table.notes)
    return method.report(as_far_as_values_reach(method))


def points_in(table: Table, inputs: Inputs, columns: list[int]) -> Array:
    """The points in these columns, unless the inputs cannot take them. A fixed input need not have one."""
    places = dict(zip(present(inputs.names, inputs.fixed, table.names), columns, strict=True))
    y = np.empty((len(table), len(inputs)))
    for j, (name, law) in enumerate(zip(inputs.names, inputs.marginals, strict=True)):
        y[:, j] = table.numbers_at(places[name]) if name in places else law.lower
        if law.is_discrete and name in places:
            y[:, j] = _possible_values(table, places[name], law, y[:, j])
    if outside := inputs.find_outside(y, _ROUNDING):
        row, j = outside
        low, high = inputs.marginals[j].support
        raise ValueError(
            f"{table.where(row, places[inputs.names[j]])} is {y[row, j]:g}, outside its distribution's range "
            f"[{low:g}, {high:g}]. Check the units and the distribution; stats.uniform(a, w) covers [a, a + w]."
        )
    require_within_reach(inputs, y)
    return y


def _possible_values(table: Table, column: int, law: Marginal, x: Array) -> Array:
    """With the digits that rounding has taken."""
    nearest = law.physical(law.transform.standardise(x))
    is_in_a_tail = ((x < law.lower) | (x > law.upper)) & (law.support[0] <= x) & (x <= law.support[1])
    is_rounded = (np.abs(x - nearest) <= _ROUNDING * np.abs(nearest)) & (nearest != nearest.round())
    if (is_off := ~(np.isclose(x, nearest, rtol=1e-7, atol=0) | is_rounded | is_in_a_tail)).any():
        row = int(is_off.argmax())
        raise ValueError(
            f"{table.where(row, column)} is {x[row]:g}, which that input cannot take: its nearest value is "
            f"{nearest[row]:g}. Check the row, or give the input a distribution that has this value."
        )
    return np.where(is_in_a_tail, x, nearest)
