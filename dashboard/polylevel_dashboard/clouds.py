"""The arrays behind the sample clouds. This runs in a worker thread."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import polylevel as pl

Array = NDArray[np.floating]

MEASURES = {"optimal": "Optimal", "arcsine": "Arcsine", "input": "Uniform"}
INDEX_SETS: dict[str, Callable[[int, int], NDArray[np.int64]]] = {
    "Total degree": pl.total_degree,
    "Hyperbolic cross": pl.hyperbolic_cross,
    "Anisotropic": lambda N, degree: pl.anisotropic(range(1, N + 1), degree),
    "Tensor": pl.tensor,
}
MAX_TERMS = 1100
_PIXELS = 96


@dataclass(frozen=True)
class Cloud:
    #: (M, 2): the chosen pair of coordinates. With one input, the second is random, only to spread the points.
    points: Array
    weights: Array
    #: The pair's density relative to the uniform one, on a grid whose rows follow the second coordinate.
    density: Array
    eigenvalues: Array


@dataclass(frozen=True)
class Clouds:
    #: The degree in use, which is lower than the one asked for where that has too many terms.
    degree: int
    terms: int
    grid: Array
    by_measure: dict[str, Cloud]


def draw_clouds(N: int, index_set: str, degree: int, M: int, pair: tuple[int, int], seed: int) -> Clouds:
    used = 1
    while used < degree and len(INDEX_SETS[index_set](N, used + 1)) <= MAX_TERMS:
        used += 1
    space = pl.Space(pl.Inputs.uniform(N), INDEX_SETS[index_set](N, used))
    rng, grid = np.random.default_rng(seed), (np.arange(_PIXELS) + 0.5) * 2 / _PIXELS - 1

    line = pl.Space(pl.Inputs.uniform(1), pl.total_degree(1, used))
    squares, arcsine = line.basis(grid[:, None]) ** 2, 1 / pl.weights(line, grid[:, None], "arcsine")
    first, second = space.indices[:, pair[0]], space.indices[:, pair[1]] * (N > 1)
    densities = {
        "optimal": squares[:, second] @ squares[:, first].T / len(space),
        "arcsine": np.outer(arcsine ** (N > 1), arcsine),
        "input": np.ones((_PIXELS, _PIXELS)),
    }
    clouds = {}
    for measure in MEASURES:
        y, weights = pl.sample(space, M, measure, rng=rng)
        points = y[:, list(pair)] if N > 1 else np.column_stack([y, rng.uniform(-1, 1, M)])
        clouds[measure] = Cloud(
            points, weights, densities[measure], np.linalg.eigvalsh(pl.gram_matrix(space, y, weights))
        )
    return Clouds(used, len(space), grid, clouds)
