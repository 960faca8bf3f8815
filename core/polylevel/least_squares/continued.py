"""A fit past its last runs in an input's tail, where no residual shows what it does and polynomials can be wild.

Fits to parts of the runs show how far it can be trusted there. On a side where their departures from their tangents
scatter by more than the fit's own departure, the tangent takes the fit's place.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.reach import cut_sides
from polylevel.sampling.mixture import Mixture

Function = Callable[[Array], Array]
_QUADRATURE_POINTS = 3000
#: The tangent is a secant over this share of the distance past the runs, so that it steadies as that grows.
_STEP = 0.1
_DEPTHS = (16, 8, 4, 2, 1)


class Continued:
    """`parts` each leave out one fold of the runs at `z`, whose values are (M, Q). With none, it is the fit."""

    def __init__(self, fit: Function, parts: Sequence[Function], inputs: Inputs, z: Array, values: Array) -> None:
        self._fit = fit
        self._inputs = inputs
        self._medians = inputs.physical(np.median(z, axis=0, keepdims=True))
        #: (2, N): the fit itself is used between these.
        self._trusted = _unlimited(inputs)
        #: The L2 error past the innermost of the outer runs.
        self.error = np.zeros(values.shape[1])
        if not parts:
            return
        ends = outer_runs(inputs, z)
        far, weights = _quadrature_past(inputs, ends[0])
        raw = np.array([function(far) for function in (fit, *parts)])
        importance = 1 / (np.ptp(values, axis=0) + 1e-100) ** 2

        for side, column in np.argwhere(cut_sides(inputs)):
            outward = 1 if side else -1
            for inner, outer in itertools.pairwise([*ends[:, side, column], outward * np.inf]):
                rows = outward * far[:, column] > outward * inner
                if not rows.any():
                    break
                one_end = _unlimited(inputs)
                one_end[side, column] = inner
                departure, *others = (
                    own[rows] - self._along_tangent(function, far[rows], one_end)
                    for function, own in zip((fit, *parts), raw, strict=True)
                )
                scatter = np.sum((np.array(others) - departure) ** 2, axis=0)
                gains = weights[rows] * ((scatter - departure**2) @ importance)
                # The tangent has to gain in all, and already before the next place at which it could begin.
                if gains.sum() > 0 and gains[outward * far[rows, column] <= outward * outer].sum() > 0:
                    self._trusted[side, column] = inner
                    break

        used = self(far)
        # The jackknife's variance, or what the tangent gives up.
        squares = np.maximum(np.sum((raw[1:] - raw[0]) ** 2, axis=0), (used - raw[0]) ** 2)
        self.error = np.sqrt(weights @ np.minimum(squares, self._doubts(far, used, ends) ** 2))

    @property
    def is_the_fit(self) -> bool:
        return bool(np.isinf(self._trusted).all())

    def __call__(self, z: Array) -> Array:
        return self._along_tangent(self._fit, z, self._trusted)

    def is_on_tangent(self, z: Array) -> np.ndarray:
        return (z != np.clip(z, *self._trusted)).any(axis=1)

    def _doubts(self, z: Array, values: Array, ends: Array) -> Array:
        """Where the parts say nothing, the truth is taken to be no further off than the tangent or the last value."""
        last = np.clip(self._trusted, *ends[-1])
        doubts = self._change_past(z, values, last)
        is_among_runs = (z == np.clip(z, *last)).all(axis=1, keepdims=True)
        return np.where(is_among_runs, self._change_past(z, values, ends[0]), doubts) if len(ends) > 1 else doubts

    def _change_past(self, z: Array, values: Array, ends: Array) -> Array:
        tangent = self._along_tangent(self._fit, z, ends)
        return np.maximum(np.abs(values - tangent), np.abs(values - self._fit(np.clip(z, *ends))))

    def _along_tangent(self, fit: Function, z: Array, ends: Array) -> Array:
        """In the inputs' own units, in which a model is more often straight than in the standard variables."""
        inside = np.clip(z, *ends)
        values = fit(inside)
        is_past = (inside != z).any(axis=1)
        if is_past.any():
            edge = self._inputs.physical(inside[is_past])
            outward = self._inputs.physical(z[is_past]) - edge
            room = np.abs(edge - self._medians) / (2 * np.abs(outward) + 1e-300)
            steps = np.clip(np.min(room, axis=1, keepdims=True, where=outward != 0, initial=_STEP), 1e-6, _STEP)
            before = fit(self._inputs.standardise(edge - steps * outward))
            values[is_past] += (values[is_past] - before) / steps
        return values


def outer_runs(inputs: Inputs, z: Array) -> Array:
    """(depths, 2, N): from the inside out, the places on each cut side where the tangent may begin.

    The last are the furthest runs. Of many runs, the last few lie so far apart that a fit can swing between them.
    """
    ordered = np.sort(z, axis=0)
    depths = [depth for depth in _DEPTHS if depth == 1 or depth**2 <= len(z) / 8]
    return np.where(cut_sides(inputs), [ordered[[depth - 1, -depth]] for depth in depths], _unlimited(inputs))


def _unlimited(inputs: Inputs) -> Array:
    return np.outer([-np.inf, np.inf], np.ones(len(inputs)))


def _quadrature_past(inputs: Inputs, ends: Array) -> tuple[Array, Array]:
    """Points and weights for the inputs' law outside these ends. High degrees lead far into the tails."""
    columns = np.eye(len(inputs), dtype=np.int64)[cut_sides(inputs).any(axis=0)]
    indices = np.vstack([0 * columns[:1], *(degree * columns for degree in (1, 2, 4, 8))])
    indices = np.minimum(indices, inputs.max_degrees).astype(np.int64)
    shares = np.append(len(columns), np.ones(len(indices) - 1))
    mixture = Mixture.empty(inputs, "optimal").batch(indices, shares, _QUADRATURE_POINTS)
    z = mixture.draw(np.random.default_rng(0), stratified=True)
    is_past = (z != np.clip(z, *ends)).any(axis=1)
    # One point is kept in any case, so that every fit has something to evaluate.
    kept = is_past | (np.arange(len(z)) == 0)
    return z[kept], (mixture.weights(z) * is_past / len(z))[kept]
