"""The lesson's one example, a heated plate with one uncertain input, and the fits that its steps make of it."""

from functools import cache
from typing import NamedTuple

import numpy as np

import polylevel as pl

FINEST = 4
GRID = np.linspace(-1, 1, 801)
#: Each figure of the lesson is that of the middle one of so many draws, so that none is a lucky one.
DRAWS = 15


class Draw(NamedTuple):
    y: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    fit: pl.Expansion
    #: From the function that was fitted.
    error: float


class Sum(NamedTuple):
    """A multilevel surrogate."""

    runs: tuple[int, ...]
    works: tuple[float, ...]
    #: On the grid: the fit of level 0, then that with each further correction added; and the errors of those.
    partial_sums: np.ndarray
    errors: np.ndarray


@cache
def model() -> pl.Model:
    """With s = 1 the output has a kink, so that both the mesh and the degree matter to the eye."""
    return pl.problems.mixed_regularity(N=1, d=2, r=1, s=1)


@cache
def exact() -> np.ndarray:
    reference = model().reference
    assert reference is not None
    return reference(GRID[:, None])


@cache
def on_level(level: int) -> np.ndarray:
    return model()(GRID[:, None], level)


def cost(level: int) -> float:
    return model().cost(level) or 0.0


def size(values: np.ndarray) -> float:
    """The L2 norm, from values on the grid."""
    return float(np.sqrt(np.trapezoid(values**2, GRID) / 2))


def space(degree: int) -> pl.Space:
    return pl.Space(model().inputs, pl.total_degree(1, degree))


@cache
def typical_draw(measure: str, degree: int, runs: int) -> Draw:
    """Of the finest level's fits."""
    draws = []
    for seed in range(DRAWS):
        y, weights = pl.sample(space(degree), runs, measure, rng=seed)
        values = model()(y, FINEST)
        fit = pl.fit(space(degree), y, values, weights)
        draws.append(Draw(y[:, 0], values, weights, fit, size(fit(GRID[:, None]) - on_level(FINEST))))
    return sorted(draws, key=lambda draw: draw.error)[DRAWS // 2]


@cache
def typical_sum(work: float, thinning: float) -> Sum:
    """The levels share this work. Each has `thinning` times fewer runs than the one before."""
    levels = range(FINEST + 1)
    costs = np.array([cost(level) + (cost(level - 1) if level else 0) for level in levels])
    shares = float(thinning) ** -np.arange(len(levels))
    runs = np.maximum(np.round(shares * work / (shares @ costs)), 2).astype(int)
    sums = []
    for seed in range(DRAWS):
        rng = np.random.default_rng(seed)
        fits = []
        for level, count in zip(levels, runs.tolist(), strict=True):
            own = space(min(count // 5, 100))
            y, weights = pl.sample(own, count, rng=rng)
            values = model()(y, level) - (model()(y, level - 1) if level else 0)
            fits.append(pl.fit(own, y, values, weights)(GRID[:, None]))
        partial_sums = np.cumsum(fits, axis=0)
        errors = np.array([size(own - exact()) for own in partial_sums])
        sums.append(Sum(tuple(runs.tolist()), tuple((runs * costs).tolist()), partial_sums, errors))
    return sorted(sums, key=lambda own: own.errors[-1])[DRAWS // 2]


@cache
def schedule_curve(method: str) -> np.ndarray:
    """(2, levels): the true error and the work of the theorem's or the single-level schedule, up to each level."""
    rates = model().rates
    assert rates is not None
    curve = []
    for L in range(FINEST + 1):
        plan = pl.Plan.from_schedule(pl.schedule(rates, L, 1, method=method))
        surrogate = pl.run_plan(model(), plan, tol=1, rng=0).surrogate
        steps = zip(plan.steps(1), plan.pairs, strict=True)
        work = sum(step.samples * sum(map(cost, pair)) for step, pair in steps)
        curve.append((size(surrogate(GRID[:, None]) - exact()), work))
    return np.transpose(curve)
