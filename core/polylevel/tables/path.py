"""Fits of given rows with ever more terms, of which cross-validation picks one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from polylevel._types import Array, IntArray, keep_going
from polylevel.least_squares.estimator import Data, LevelFit, reselect
from polylevel.least_squares.fit import Fit
from polylevel.least_squares.rivalry import spread_of
from polylevel.least_squares.validation import Validation
from polylevel.polynomials.expansion import Expansion, rough_size
from polylevel.polynomials.products import products_of

#: The evidence that a term needs, from much to little. Cross-validation decides where to stop.
STRICTNESS = (9, 3, 1)
#: Terms are chosen from at most this many rows, and then fitted to all.
MAX_SELECTING = 6000
_MAX_TERMS = 800


@dataclass(frozen=True, eq=False)
class Selection:
    """values ≈ slope × control + polynomial."""

    polynomial: Expansion
    #: The terms that the rows determine by themselves. This is the polynomial, unless a shrunk fit does better.
    fit: Fit
    slope: Array
    validation: Validation
    #: Each row's residual while it was held out; NaN if it never was.
    residuals: Array
    #: Each input's, if a prior was tuned.
    importance: Array | None = None


def path_of(data: Data) -> Iterator[LevelFit]:
    """One fit for each strictness, each grown from the last."""
    M = len(np.unique(data.z, axis=0))
    if M < 4:
        data = replace(data, control=None)
    most = min(max(M // 2, min(M - 1 - (data.control is not None), 6), 1), _MAX_TERMS)
    none: IntArray = np.zeros((0, len(data.inputs)), dtype=np.int64)
    fit = LevelFit.of(data, np.zeros((1, len(data.inputs)), dtype=np.int64))
    for strictness in STRICTNESS:
        for _ in range(4):
            terms = len(fit.indices)
            fit, _ = reselect(fit, 1 / spread_of(data.difference), none, keep_going, strictness, most)
            if not 1.3 * terms < len(fit.indices) < 0.9 * most:
                break
        yield fit


def distance_between(one: LevelFit, other: LevelFit) -> Array:
    """In the L2 norm of the inputs' law."""
    return rough_size(one.polynomial - other.polynomial).norm


def residuals_of(fit: LevelFit, data: Data) -> Array:
    predicted = products_of(data.inputs, fit.indices).apply(data.z, fit.coefficients)
    return data.less(fit.slope) - predicted
