"""How much sampling adds to the best polynomial's error, found by a rehearsal that needs no model run."""

import math

import numpy as np

from polylevel.least_squares.system import RankError, System
from polylevel.multilevel.planning.plan import row_stream
from polylevel.multilevel.schedules import Step
from polylevel.polynomials.index_sets import total_degree
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.space import Space
from polylevel.sampling.mixture import Mixture

#: A larger fit is rehearsed at a lower degree, and one with more points with fewer.
REHEARSED_TERMS, _REHEARSED_ENTRIES = 500, 2_000_000
_RESIDUALS, _OMITTED_TERMS = 16, 100


def rehearsed_degree(N: int, degree: int) -> int:
    return max(m for m in range(min(degree, REHEARSED_TERMS) + 1) if math.comb(m + N, N) <= REHEARSED_TERMS)


def aliasing(inputs: Inputs, step: Step, measure: str, seed: int) -> float:
    """The squared error that the fit adds, over the squared best error; infinite if the points determine no fit.

    It fits random sums of the next terms, at the very points that a run with this seed will draw.
    """
    N, rng = len(inputs), row_stream(seed, step.level)
    space = Space(inputs, total_degree(N, rehearsed_degree(N, step.degree)))
    wanted = max(round(step.samples * len(space) / step.terms), len(space) + 1)
    mixture = Mixture.empty(inputs, measure).top_up(space.indices, min(wanted, _REHEARSED_ENTRIES // len(space)))
    z = mixture.draw(rng)

    top = space.indices[space.indices.sum(axis=1) == space.degree]
    omitted = top[rng.integers(len(top), size=_OMITTED_TERMS)]
    for rows in (np.arange(_OMITTED_TERMS), np.arange(_OMITTED_TERMS // 2)):
        omitted[rows, rng.integers(N, size=len(rows))] += 1
    beyond = Space(inputs, np.unique(np.minimum(omitted, inputs.max_degrees), axis=0))
    directions = rng.standard_normal((len(beyond), _RESIDUALS))
    residuals = beyond.products.matrix(z) @ (directions / np.linalg.norm(directions, axis=0))
    try:
        leaked = System(space, z, mixture.weights(z)).solve(residuals).coefficients
    except RankError:
        return np.inf
    return float(np.median(np.sum(leaked**2, axis=0))) * mixture.size / wanted
