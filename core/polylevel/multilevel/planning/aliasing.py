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

#: A larger fit is rehearsed at a lower degree. That matters little, except for points from the inputs' own law.
_REHEARSED_TERMS = {"optimal": 500, "arcsine": 500, "input": 2000}
#: A fit with more points than eight for each of those terms is rehearsed with fewer.
_REHEARSED_POINTS = 8
_RESIDUALS = 16
_OMITTED_TERMS = 100


def rehearsed_degree(N: int, degree: int, measure: str) -> int:
    return max(m for m in range(degree + 1) if math.comb(m + N, N) <= _REHEARSED_TERMS[measure])


def aliasing(inputs: Inputs, step: Step, measure: str, seed: int) -> float:
    """The squared error that the fit adds, over the squared best error; infinite if the points determine no fit.

    It fits random sums of the next terms, at the very points that a run with this seed will draw.
    """
    N = len(inputs)
    rng = row_stream(seed, step.level)
    space = Space(inputs, total_degree(N, rehearsed_degree(N, step.degree, measure)))
    wanted = max(round(step.samples * len(space) / step.terms), len(space) + 1)
    most = _REHEARSED_POINTS * _REHEARSED_TERMS[measure]
    mixture = Mixture.empty(inputs, measure).top_up(space.indices, min(wanted, most))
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
