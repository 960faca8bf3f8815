"""Points that are chosen, one after another, to lower the variance of a shrunk fit over the inputs' law."""

import numpy as np
from scipy.special import ndtr, ndtri

from polylevel._types import Array
from polylevel.least_squares.cells import unseen_cells
from polylevel.least_squares.estimator import Data
from polylevel.least_squares.shrinkage.average import untuned
from polylevel.least_squares.shrinkage.conditioned import Conditioned
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.reach import Reach
from polylevel.sampling.greedy import choose_rows

#: The candidates that points are chosen from.
_POOL = 1000


def first_points(inputs: Inputs, count: int, rng: np.random.Generator, reach: Reach) -> Array:
    """Before any value is known. Each leading part of them is a good design too."""
    start = reach.clip(_candidates(inputs, 1, rng))
    nothing = Data(inputs, start, np.ones(1), np.zeros((1, 1)), None)
    return np.vstack([start, next_points(Conditioned(untuned(inputs), nothing), count - 1, rng, reach)])


def next_points(fit: Conditioned, count: int, rng: np.random.Generator, reach: Reach) -> Array:
    pool = reach.clip(_candidates(reach.inputs, max(_POOL, 2 * count), rng))
    if reach.inputs.is_discrete.all():
        # A point that has been run has nothing more to say, so it only fills up a batch.
        unseen = unseen_cells(reach.inputs, fit.z)[0][: len(pool)]
        if len(unseen) <= count:
            return np.vstack([unseen, pool])[:count]
        pool = unseen
    there = fit.uncertainty(pool)
    everywhere, weights = fit.everywhere(rng)
    images = there.covariance(everywhere) * np.sqrt(weights)
    return pool[choose_rows(images, there.covariance(there).__getitem__, there.variances, there.noise, count)]


def _candidates(inputs: Inputs, count: int, rng: np.random.Generator) -> Array:
    """Draws from the inputs' law, most of them spread outwards as the optimal measure is."""
    shares = rng.random((count, len(inputs)))
    shares = ndtr(ndtri(shares) * rng.uniform(1, 1.7, (count, 1)))
    return inputs.standard_quantile(shares)
