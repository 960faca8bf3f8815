"""The arrays behind the sample clouds."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

import polylevel as pl
from polylevel_dashboard.settings import MEASURES

MAX_TERMS = 1100
MAX_POINTS = 5000
MAX_DEGREE = 20
_SIZES = 12
_GRID_POINTS = 400


class IndexSet(NamedTuple):
    title: str
    build: Callable[[int, int], np.ndarray]
    code: str


INDEX_SETS = {
    "total": IndexSet("Total degree", pl.total_degree, "pl.total_degree({N}, {degree})"),
    "cross": IndexSet("Hyperbolic cross", pl.hyperbolic_cross, "pl.hyperbolic_cross({N}, {degree})"),
    "anisotropic": IndexSet(
        "Anisotropic",
        lambda N, degree: pl.anisotropic(range(1, N + 1), degree),
        "pl.anisotropic(range(1, {N} + 1), {degree})",
    ),
    "tensor": IndexSet("Tensor", pl.tensor, "pl.tensor({N}, {degree})"),
}


@dataclass(frozen=True)
class Cloud:
    #: (M, 2): the chosen pair of coordinates. With one input, the second is random, only to spread the points.
    points: np.ndarray
    weights: np.ndarray
    #: The first coordinate's density relative to the uniform one, on the grid.
    density: np.ndarray
    #: The same for the pair, where its two coordinates are equal.
    diagonal: np.ndarray
    eigenvalues: np.ndarray


@dataclass(frozen=True)
class Clouds:
    terms: int
    grid: np.ndarray
    names: tuple[str, str]
    by_measure: dict[str, Cloud]


class Trial(NamedTuple):
    M: int
    #: The fit's error over that of the best polynomial, and ‖G − I‖.
    excess: float
    deviation: float


Trials = dict[str, tuple[Trial, ...]]


def spaces(N: int, index_set: str, degree: int, max_terms: int) -> list[pl.Space]:
    """The spaces of degree 0, 1, ... up to `degree`, for as long as they have at most `max_terms` terms."""
    found: list[pl.Space] = []
    while len(found) <= degree and len(indices := INDEX_SETS[index_set].build(N, len(found))) <= max_terms:
        found.append(pl.Space(pl.Inputs.uniform(N), indices))
    return found


@cache
def highest_degree(N: int, index_set: str, max_terms: int) -> int:
    return len(spaces(N, index_set, MAX_DEGREE, max_terms)) - 1


def space_of(N: int, index_set: str, degree: int) -> pl.Space:
    return pl.Space(pl.Inputs.uniform(N), INDEX_SETS[index_set].build(N, degree))


def draw_clouds(
    N: int, index_set: str, degree: int, M: int, pair: tuple[int, int], seed: int, should_stop: Callable[[], bool]
) -> Iterator[Clouds]:
    space = space_of(N, index_set, degree)
    grid = (np.arange(_GRID_POINTS) + 0.5) * 2 / _GRID_POINTS - 1
    line = space_of(1, "total", degree)
    squares = line.basis(grid[:, None]) ** 2
    first, second = (squares[:, space.indices[:, column]] for column in pair)
    arcsine = 1 / pl.weights(line, grid[:, None], "arcsine")
    densities = {
        "optimal": (first.mean(axis=1), np.mean(first * second, axis=1)),
        "arcsine": (arcsine, arcsine**2),
        "input": (np.ones_like(grid), np.ones_like(grid)),
    }
    clouds = {}
    spread = np.random.default_rng([seed, 1]).uniform(-1, 1, M)
    for measure in MEASURES:
        if should_stop():
            return
        # The first M of one long draw, so that more points leave the earlier ones in place.
        y, weights = (part[:M] for part in pl.sample(space, MAX_POINTS, measure, rng=seed))
        points = y[:, list(pair)] if N > 1 else np.column_stack([y, spread])
        eigenvalues = np.linalg.eigvalsh(pl.gram_matrix(space, y, weights)) if M else np.zeros(len(space))
        clouds[measure] = Cloud(points, weights, *densities[measure], eigenvalues)
    names = space.inputs.names[pair[0]], space.inputs.names[pair[1]] if N > 1 else "spread at random"
    yield Clouds(len(space), grid, names, clouds)


def bump(y: np.ndarray) -> np.ndarray:
    """Runge's function, which the clouds' points are tried on."""
    return 1 / (1 + 25 * np.mean(y**2, axis=1))


def try_fits(N: int, index_set: str, degree: int, seed: int, should_stop: Callable[[], bool]) -> Iterator[Trials]:
    """Fits to the first M points of each cloud, for ever larger M."""
    space = space_of(N, index_set, degree)
    y, weights = pl.sample(space, 4 * MAX_POINTS, rng=np.random.default_rng([seed, 2]))
    best = pl.fit(space, y, bump(y), weights)
    least = np.sqrt(np.mean(weights * (best(y) - bump(y)) ** 2))
    draws = {measure: pl.sample(space, MAX_POINTS, measure, rng=seed) for measure in MEASURES}
    trials: Trials = dict.fromkeys(MEASURES, ())
    for M in np.unique(np.geomspace(1.2 * len(space) + 1, MAX_POINTS, _SIZES).round().astype(int)).tolist():
        for measure, (y, weights) in draws.items():
            if should_stop():
                return
            # Points that do not determine the terms give no fit.
            with contextlib.suppress(ValueError):
                fit = pl.fit(space, y[:M], bump(y[:M]), weights[:M])
                excess = float(np.hypot(np.linalg.norm(fit.coefficients - best.coefficients) / least, 1))
                trials = trials | {measure: (*trials[measure], Trial(M, excess, fit.diagnostics.gram_deviation))}
        yield trials
