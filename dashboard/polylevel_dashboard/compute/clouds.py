"""The arrays behind the sample clouds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import polylevel as pl
from polylevel_dashboard.settings import MEASURES

MAX_TERMS, MAX_POINTS = 1100, 5000
_PIXELS = 96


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
    #: The pair's density relative to the uniform one, on a grid whose rows follow the second coordinate.
    density: np.ndarray
    eigenvalues: np.ndarray


@dataclass(frozen=True)
class Clouds:
    #: The degree in use, which is lower than the one asked for where that has too many terms.
    degree: int
    terms: int
    grid: np.ndarray
    names: tuple[str, str]
    by_measure: dict[str, Cloud]


def spaces(N: int, index_set: str, degree: int, max_terms: int) -> list[pl.Space]:
    """The spaces of degree 0, 1, ... up to `degree`, for as long as they have at most `max_terms` terms."""
    found: list[pl.Space] = []
    while len(found) <= degree and len(indices := INDEX_SETS[index_set].build(N, len(found))) <= max_terms:
        found.append(pl.Space(pl.Inputs.uniform(N), indices))
    return found


def draw_clouds(
    N: int, index_set: str, degree: int, M: int, pair: tuple[int, int], seed: int, should_stop: Callable[[], bool]
) -> Iterator[Clouds]:
    *lower, space = spaces(N, index_set, degree, MAX_TERMS)
    grid = (np.arange(_PIXELS) + 0.5) * 2 / _PIXELS - 1
    line = pl.Space(pl.Inputs.uniform(1), pl.total_degree(1, len(lower)))
    squares, arcsine = line.basis(grid[:, None]) ** 2, 1 / pl.weights(line, grid[:, None], "arcsine")
    first, second = space.indices[:, pair[0]], space.indices[:, pair[1]] * (N > 1)
    densities = {
        "optimal": squares[:, second] @ squares[:, first].T / len(space),
        "arcsine": np.outer(arcsine ** (N > 1), arcsine),
        "input": np.ones((_PIXELS, _PIXELS)),
    }
    clouds, spread = {}, np.random.default_rng([seed, 1]).uniform(-1, 1, M)
    for measure in MEASURES:
        if should_stop():
            return
        # The first M of one long draw, so that more points leave the earlier ones in place.
        y, weights = (part[:M] for part in pl.sample(space, MAX_POINTS, measure, rng=seed))
        points = y[:, list(pair)] if N > 1 else np.column_stack([y, spread])
        eigenvalues = np.linalg.eigvalsh(pl.gram_matrix(space, y, weights)) if M else np.zeros(len(space))
        clouds[measure] = Cloud(points, weights, densities[measure], eigenvalues)
    names = space.inputs.names[pair[0]], space.inputs.names[pair[1]] if N > 1 else "spread at random"
    yield Clouds(len(lower), len(space), grid, names, clouds)
