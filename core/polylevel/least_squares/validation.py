"""A fit's L2 error, from its residuals at runs that it has not seen."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from polylevel import constants
from polylevel._types import Array

#: Values agree only to about this much of their size, so no error is ever reported below it.
ROUND_OFF = 1e-14
CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False)
class Validation:
    """(M, Q) residuals, each from coefficients that were fitted without its run, and the weights dμ/dν."""

    residuals: Array
    weights: Array
    #: The independent draws that had no say in the choice of terms either, and their weights among themselves.
    is_fresh: np.ndarray
    fresh_weights: Array
    #: The numbers that were fitted to these runs.
    parameters: int
    #: An error that is known, and that the residuals do not show.
    further: Array | float = 0.0
    #: One over the square that a prior expects of each residual, up to a factor; of very many, for the first.
    expected_weights: Array | None = None

    #: Whether it speaks for what lies beyond the reach of the runs too.
    covers_tails = False

    def of(self, residuals: Array, parameters: int) -> "Validation":
        """Of another fit to the same runs."""
        return replace(self, residuals=residuals, parameters=parameters, expected_weights=None)

    @cached_property
    def estimate(self) -> Array:
        return np.hypot(self._seen, self.further)

    @cached_property
    def _seen(self) -> Array:
        """The other runs' residuals are too low on average, but they include the probes, so they set a floor."""
        fresh = root_mean_square(self.residuals[self.is_fresh], self.fresh_weights)
        return np.maximum(fresh, root_mean_square(self.residuals, self.weights))

    @cached_property
    def bound(self) -> Array:
        return np.hypot(self._seen * self._margin, self.further)

    @property
    def evidence(self) -> float:
        fresh = len(self.fresh_weights)
        spare = len(self.weights) - self.parameters
        return min(fresh + constants.STALE_EVIDENCE * max(spare - fresh, 0), spare)

    @property
    def _margin(self) -> Array | float:
        margin = inflation(self.residuals, self.weights, self.evidence)
        if self.expected_weights is None:
            return margin
        # A residual that rules the rest may be the edge of something larger, but not if it was foreseen, as at a
        # corner that is left out. It is then one draw of an exponential variable, which has two degrees of freedom.
        surprise = inflation(self.residuals[: len(self.expected_weights)], self.expected_weights, self.evidence)
        return np.minimum(margin, np.maximum(surprise, _chi_factor(2)))


class PriorValidation(Validation):
    """For runs that were not drawn. Their weights come from a prior, so the margin is for that being wrong."""

    covers_tails = True

    @property
    def _margin(self) -> float:
        return constants.PRIOR_MARGIN * float(_chi_factor(max(self.evidence, 1)))


def root_mean_square(values: Array, weights: Array) -> Array:
    """The estimate of each column's L2 norm."""
    return np.sqrt(weights @ values**2 / max(len(weights), 1))


def support(values: Array, weights: Array) -> Array:
    """The probability that each column sits on: about 1/kurtosis where that is small, and 1 for normal values."""
    scaled = values / (root_mean_square(values, weights) + 1e-300)
    return 1 / np.maximum(root_mean_square(scaled**2, weights) ** 2 - 2, 1)


def inflation(residuals: Array, weights: Array, count: float) -> Array:
    """The factor that turns a root mean square from `count` independent points into an upper bound.

    The mean square is treated as a scaled χ² variable. Its degrees of freedom are fewer than normal residuals give,
    and fewer still where the squares at hand scatter more, as they do when the error sits in a small region.
    """
    squares = weights[:, None] * residuals**2
    mean = squares.sum(axis=0) / len(squares)
    deviations = (squares - mean) / np.where(mean > 0, mean, 1)
    scatter = np.einsum("mq,mq->q", deviations, deviations) / len(squares)
    freedom = np.maximum(2 * count / np.maximum(constants.SCATTER_MARGIN * scatter, constants.LEAST_SCATTER), 1)
    return _chi_factor(freedom)


def _chi_factor(freedom: Array | float) -> Array:
    return np.sqrt(freedom / chdtri(freedom, CONFIDENCE))


def blind_spot(points: float) -> float:
    """The probability of a region that so many independent points all miss in one study of twenty."""
    return float(-np.expm1(np.log(1 - CONFIDENCE) / points)) if points > 0 else 1.0
