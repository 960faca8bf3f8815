"""From residuals at sampled points to a bound on an L2 norm."""

from collections.abc import Iterable

import numpy as np
from scipy.special import chdtri

from polylevel._types import Array

#: Values agree only to about this much of their size, so no error is ever reported below it.
ROUND_OFF = 1e-14
#: With n points, a feature of probability 3/n is seen in 95 runs of 100. A bound decides nothing with fewer than these
#: on the coarsest level, or on any fidelity of a list, whose target may have features that no coarser one has.
BASE_POINTS, TARGET_POINTS = 64, 24
_CONFIDENCE = 0.95
# These are empirical: benchmarks/error_bounds.py checks them.
#: A sample that has missed the largest residuals understates their scatter too.
_SCATTER_MARGIN, _LEAST_SCATTER = 2.5, 3
#: 2 would suit orthogonal errors, and 1 errors that all point the same way.
_NORM_POWER = 1.7


def root_mean_square(values: Array, weights: Array) -> Array:
    """The estimate of each column's L2 norm."""
    return np.sqrt(weights @ values**2 / len(weights))


def scatter(residuals: Array, weights: Array) -> Array:
    """The variance of the weighted squares over their squared mean: about 1/p if the error sits on probability p."""
    squares = weights[:, None] * residuals**2
    mean = squares.sum(axis=0) / len(squares)
    deviations = (squares - mean) / np.where(mean > 0, mean, 1)
    return np.einsum("mq,mq->q", deviations, deviations) / len(squares)


def inflation(residuals: Array, weights: Array, count: float) -> Array:
    """The factor that turns a root mean square from `count` independent points into an upper bound.

    The mean square is treated as a scaled χ² variable. Its degrees of freedom are fewer than normal residuals give,
    and fewer still where the squares at hand scatter more, as they do when the error sits in a small region.
    """
    freedom = np.maximum(2 * count / np.maximum(_SCATTER_MARGIN * scatter(residuals, weights), _LEAST_SCATTER), 1)
    return np.sqrt(freedom / chdtri(freedom, _CONFIDENCE))


def combine(parts: Iterable[Array]) -> Array:
    """The size of a sum of errors that are mostly, but not exactly, orthogonal."""
    return np.sum(np.power(list(parts), _NORM_POWER), axis=0) ** (1 / _NORM_POWER)
