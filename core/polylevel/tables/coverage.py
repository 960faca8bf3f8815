"""Whether given rows say anything about the whole of the inputs' law. Cross-validation alone cannot tell."""

import itertools
import math

import numpy as np

from polylevel._types import Array, IntArray
from polylevel.polynomials.inputs import Inputs

#: A gap counts once it holds this much probability, and independent draws would leave one so rarely.
_LEAST_GAP, _CHANCE = 0.02, 1e-3
#: So much left at one end counts from seven rows on, and on the coarsest level however few they are.
_HALF = 0.45
_MAX_PAIRED = 40


def uncovered(inputs: Inputs, y: Array, indices: IntArray, is_coarsest: bool) -> str | None:
    """The first way in which these rows, fitted with these terms, fall short."""
    y = np.unique(y, axis=0)
    u = inputs.probability(y)
    for j, name in enumerate(inputs.names):
        values, first = np.unique(y[:, j], return_index=True)
        n, gaps = len(values), np.diff(u[first, j], prepend=0, append=1)
        ends = np.isin(np.arange(n + 1), [0, n])
        unlikely = (1 - gaps) ** n * np.where(ends, 1, n) < _CHANCE / len(inputs)
        wide = gaps * ((unlikely & (gaps > _LEAST_GAP)) | (ends & (gaps >= _HALF) & (is_coarsest or n >= 7)))
        if wide.any():
            k = int(wide.argmax())
            side = f"above {values[-1]:g}" if k == n else f"below {values[0]:g}"
            place = side if ends[k] else f"between {values[k - 1]:g} and {values[k]:g}"
            return f"no row has {name!r} {place}, where {gaps[k]:.0%} of its distribution lies"
        if 2 * n <= len(y) and indices[:, j].max() >= n - 1:
            return f"{name!r} takes only {n} values, too few to check the fit between them"
    if len(inputs) > 1 and len(y) >= 8 and np.ptp(u, axis=0).all():
        correlation = np.abs(np.corrcoef(u.T) - np.eye(len(inputs)))
        if correlation.max() > max(0.6, min(4.5 / np.sqrt(len(y)), 0.98)):
            first_name, second_name = (
                inputs.names[j] for j in np.unravel_index(correlation.argmax(), correlation.shape)
            )
            return f"{first_name!r} and {second_name!r} move together in the rows, but are declared independent"
    return _empty_region(inputs, u)


def _empty_region(inputs: Inputs, u: Array) -> str | None:
    """Two inputs whose combinations the rows leave out, as sweeps of one input at a time do."""
    pairs = list(itertools.combinations(range(min(len(inputs), _MAX_PAIRED)), 2))
    for side in (3, 4, 6):
        cell = np.minimum((u.T * side).astype(int), side - 1)
        for i, j in pairs:
            filled = np.bincount(cell[i] * side + cell[j], minlength=side**2).reshape(side, side) > 0
            # Empty strips are gaps in one input, which have been judged already.
            filled = filled[filled.any(axis=1)][:, filled.any(axis=0)]
            empty = int(filled.size - filled.sum())
            if empty and math.comb(filled.size, empty) * (1 - empty / side**2) ** len(u) < _CHANCE / len(pairs):
                both = f"{inputs.names[i]!r} and {inputs.names[j]!r}"
                return f"the rows leave out {empty / side**2:.0%} of the combinations of {both}"
    return None
