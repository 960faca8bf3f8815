"""From an uploaded table and a visitor's choices to a fit and its downloads."""

import io
import math
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import polylevel as pl
from polylevel_dashboard.spreadsheet import to_csv

MAX_BYTES, MAX_COLUMNS = 30 * 2**20, 60
TOO_LARGE = f"The file is past the limit of {MAX_BYTES // 2**20} MB. Fit it in Python, with fit_table."
IGNORED, OUTPUT, MESH_SIZE, LEVEL = "Not used", "Output", "Mesh size", "Level"
#: Any spelling of a number, but no date or time of day.
_NUMBER = re.compile(r"(?!\d\d?\.\d\d?\.\d+$)[-+−(]?[.,]?\d[\d.,\s'’]*([ed][-+−]?\d+)?[-)]?")


class Law(NamedTuple):
    parameters: tuple[str, str]
    build: Callable[[float, float], Any]
    guess: Callable[[np.ndarray], tuple[float, float]]


def _log_moments(values: np.ndarray) -> tuple[float, float]:
    logs = np.log(values[values > 0] if (values > 0).any() else [1.0])
    return logs.mean(), logs.std()


LAWS = {
    "Uniform input": Law(("From", "To"), lambda a, b: stats.uniform(a, b - a), lambda v: (v.min(), v.max())),
    "Normal input": Law(("Mean", "Std"), stats.norm, lambda v: (v.mean(), v.std())),
    "Lognormal input": Law(("Mean of log", "Std of log"), lambda m, s: stats.lognorm(s, scale=np.exp(m)), _log_moments),
}
ROLES = [*LAWS, OUTPUT, MESH_SIZE, LEVEL, IGNORED]


class Choice(NamedTuple):
    name: str
    role: str
    first: float
    second: float


def example() -> bytes:
    """Runs of the borehole model: 300 of its crude formula, and 40 of them again with the exact one."""
    model = pl.problems.borehole(two_fidelities=True)
    y = model.inputs.quantile(np.random.default_rng(0).random((300, len(model.inputs))))
    inputs = dict(zip(model.inputs.names, np.vstack([y, y[:40]]).T, strict=True))
    return to_csv(inputs | {"level": [0] * 300 + [1] * 40, "flow": [*model(y, 0), *model(y[:40], 1)]}).encode()


def read_upload(contents: bytes) -> pl.Table:
    if len(contents) > MAX_BYTES:
        raise ValueError(TOO_LARGE)
    table = pl.read_table(contents)
    if len(table.names) > MAX_COLUMNS:
        raise ValueError(f"The table is past the limit of {MAX_COLUMNS} columns. Fit it in Python, with fit_table.")
    return table


def first_roles(table: pl.Table) -> dict[str, str]:
    """A guess: the last column of numbers is the output, and the others are inputs, unless they count the rows."""
    roles = {name: _first_role(name, cells) for name, cells in zip(table.names, table.cells, strict=True) if name}
    return roles | dict.fromkeys([name for name, role in roles.items() if role in LAWS][-1:], OUTPUT)


def _first_role(name: str, cells: Sequence[Any] | np.ndarray) -> str:
    # A workbook's whole numbers are floats.
    sample = [str(cell).strip().removesuffix(".0").lower() for cell in cells[:200]]
    counts_rows = any(sample == [str(i + start) for i in range(len(sample))] for start in (0, 1))
    if counts_rows or len(set(cells)) == 1:
        return IGNORED
    grading = {"h": MESH_SIZE, "meshsize": MESH_SIZE, "level": LEVEL}.get("".join(filter(str.isalpha, name.lower())))
    if any(map(_NUMBER.fullmatch, sample)):
        return grading or next(iter(LAWS))
    # Were this column left out, its levels would be fitted as one.
    return LEVEL if grading or {"coarse", "fine"} <= {str(cell).strip().lower() for cell in cells} else IGNORED


def guess_parameters(table: pl.Table, name: str, role: str) -> tuple[float, float]:
    """From the rows, to three digits of their spread. A range is rounded outwards."""
    values = table.numbers(name)
    first, second = LAWS[role].guess(values)
    is_range = LAWS[role].parameters[0] == "From"
    digits = 2 - math.floor(math.log10((second - first if is_range else second) or 1)) - is_range
    if is_range:
        first, second = math.floor(first * 10**digits) / 10**digits, math.ceil(second * 10**digits) / 10**digits
    return round(float(first), digits), round(float(second), digits)


def fit_upload(table: pl.Table, choices: list[Choice]) -> pl.Result:
    def named(*roles: str) -> list[str]:
        return [choice.name for choice in choices if choice.role in roles]

    if len(named(OUTPUT)) != 1 or not named(*LAWS) or len(named(MESH_SIZE, LEVEL)) > 1:
        raise ValueError("Choose one output, at least one input, and at most one mesh size or level.")
    inputs = {c.name: LAWS[c.role].build(c.first, c.second) for c in choices if c.role in LAWS}
    mesh_size, level = (next(iter(named(role)), None) for role in (MESH_SIZE, LEVEL))
    return pl.fit_table(table, inputs, named(OUTPUT)[0], mesh_size=mesh_size, level=level)


def sobol_indices(surrogate: pl.Expansion) -> list[tuple[str, float, float]]:
    """Each input's name with its first-order and total index; none for a constant."""
    if surrogate.std <= 1e-12 * surrogate.norm:
        return []
    return list(
        zip(surrogate.inputs.names, surrogate.sobol_first.tolist(), surrogate.sobol_total.tolist(), strict=True)
    )


def surrogate_file(result: pl.Result) -> io.BytesIO:
    with tempfile.TemporaryDirectory() as folder:
        result.surrogate.save(path := Path(folder) / "surrogate.npz")
        return io.BytesIO(path.read_bytes())


def statistics_file(result: pl.Result) -> io.BytesIO:
    s = result.surrogate
    rows = [("mean", "", float(s.mean)), ("standard deviation", "", float(s.std))]
    rows.append(("cross-validation error", "", float(result.error)))
    for name, first, total in sobol_indices(s):
        rows += [("first-order Sobol index", name, first), ("total Sobol index", name, total)]
    return io.BytesIO(to_csv(dict(zip(("statistic", "input", "value"), zip(*rows, strict=True), strict=True))).encode())
