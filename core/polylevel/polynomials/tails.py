"""What a surrogate can miss beyond the range in which models run, for inputs whose tails are cut off."""

from typing import NamedTuple

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.families import TAIL_PROBABILITY
from polylevel.polynomials.index_sets import keys_of
from polylevel.polynomials.marginal import Marginal
from polylevel.polynomials.space import Space


class Tail(NamedTuple):
    """One input's tails. Arrays have an entry for each output."""

    column: int
    #: Whether holding the value at the end of the range is safer than continuing the polynomial.
    hold: bool
    #: The estimated L2 error out there.
    error: Array
    #: How far the cut can move the mean or the standard deviation; infinite if the variance seems to be.
    shift: Array


def assess_tails(space: Space, coefficients: Array, error: Array) -> list[Tail]:
    """Judge each cut input, for (K, Q) coefficients whose L2 error within the range is `error`."""
    return [
        _assess(column, law, overlap_by_degree(space, coefficients, column), error)
        for column, law in enumerate(space.inputs.marginals)
        if len(law.tail_points)
    ]


def overlap_by_degree(space: Space, coefficients: Array, column: int) -> Array:
    """(Q, degrees, degrees): the inner products of the factors on this input's polynomials, less the mean."""
    indices = space.indices
    others = indices.copy()
    others[:, column] = 0
    _, group = np.unique(keys_of(others), return_inverse=True)
    table = np.zeros((coefficients.shape[1], group.max() + 1, indices[:, column].max() + 1))
    table[:, group, indices[:, column]] = coefficients.T * indices.any(axis=1)
    return table.transpose(0, 2, 1) @ table


def energy(law: Marginal, overlap: Array, z: Array, masses: Array, less: float | None = None) -> Array:
    """Σ masses × E[(s − mean)² | z], or the same for the change in s from z = `less`."""
    degree = overlap.shape[1] - 1
    basis = np.array(list(law.polynomials(z, degree)))
    if less is not None:
        basis -= np.array(list(law.polynomials(np.array([less]), degree)))
    return np.maximum(np.einsum("qjk,jk->q", overlap, (basis * masses) @ basis.T), 0)


def _assess(column: int, law: Marginal, overlap: Array, error: Array) -> Tail:
    degree = overlap.shape[1] - 1
    variance = np.einsum("qkk->q", overlap)

    def unseen(z: Array, masses: Array) -> Array:
        """The squared error out there, if the error within the range is that of the next degrees."""
        with np.errstate(over="ignore", invalid="ignore"):
            *_, following = law.polynomials(z, min(degree + 2, law.max_degree))
            return np.nan_to_num(error**2 * (masses @ following**2), nan=np.inf, posinf=np.inf)

    continued, held, omitted = np.zeros((3, len(error)))
    for end in np.unique(np.sign(law.tail_points)):
        z, masses = (array[law.tail_points * end > 0] for array in (law.tail_points, law.tail_masses))
        # The last four decades of probability within the range, from the outside in.
        steps = np.geomspace(1, 1e4, 33) * TAIL_PROBABILITY
        inner = np.sqrt(steps[1:] * steps[:-1]) - TAIL_PROBABILITY
        near = law.standard_quantile(inner if end < 0 else 1 - inner)
        weights = np.diff(steps)
        last, *earlier = (energy(law, overlap, near[k : k + 8], weights[k : k + 8]) for k in range(0, 32, 8))
        # An output that oscillates can be small in one decade by accident.
        before = np.max([earlier[0], earlier[1] / 10, earlier[2] / 100, variance * weights[8:16].sum()], axis=0)
        # The energy beyond is a geometric series. A bounded output has the ratio 0.1, which is also assumed where
        # the fit's own ripples hide the trend. Only a tail that holds much of the variance can be a divergent one.
        holds_much = last > 1e-2 * variance
        # Of an input whose own variance diverges, such a tail is to be expected, and is never put down to ripples.
        squares = weights * (law.physical(near) - law.physical(law.standard_quantile(np.array(0.5)))) ** 2
        is_trend = (last > 4 * error**2) | (holds_much & (squares[:8].sum() >= 0.9 * squares[8:16].sum()))
        ratio = np.where(is_trend, last / np.maximum(before, 1e-300), 0.1)
        ratio = np.clip(ratio, 0.1, np.where(holds_much, 0.9, 0.7))
        beyond = np.where(ratio < 0.9, last * ratio / (1 - ratio), np.inf)
        omitted += beyond

        slope_squared = energy(law, overlap, near[3:4], np.ones(1), less=end) / max((near[3] - end) ** 2, 1e-300)
        # An output that grows faster than a straight line looks alike from decade to decade, so holding it at the cut
        # costs what holding it four decades earlier would, scaled down by the ratio of each.
        held_early = energy(law, overlap, near, weights, less=near[-1]) + 2 * beyond
        drift = np.where(ratio > 0.3, 2 * ratio**4 * held_early, 4 * slope_squared * (masses @ (z - end) ** 2))
        held += np.minimum(drift, 2 * (beyond + energy(law, overlap, np.array([end]), masses.sum(keepdims=True))))
        continued += unseen(z, masses)

    scale = np.maximum(variance, 1e-300)
    hold = bool((np.sqrt(held) / np.sqrt(scale)).sum() < (np.sqrt(continued) / np.sqrt(scale)).sum())
    shift = np.maximum(omitted / np.sqrt(scale), 2 * np.sqrt(omitted * TAIL_PROBABILITY))
    return Tail(column, hold, np.sqrt(held if hold else continued), shift)
