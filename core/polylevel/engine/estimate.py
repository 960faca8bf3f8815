"""What a method has made of its runs, in the form that the certificate judges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from polylevel import constants
from polylevel._types import Array, IntArray
from polylevel.engine.corrections import Correction, Pool
from polylevel.least_squares.validation import ROUND_OFF, Validation, blind_spot, root_mean_square, support
from polylevel.polynomials.expansion import Expansion, add, rough_size
from polylevel.polynomials.index_sets import contains, keys_of
from polylevel.polynomials.reach import Beyond, Reach
from polylevel.polynomials.tails import Tail, assess_tails

#: A cut tail that moves a moment by less than this much of the standard deviation only widens the intervals.
_NEGLIGIBLE_SHIFT = 1e-5


class Total(NamedTuple):
    """The sum over the levels. Arrays have an entry for each output."""

    #: What each level adds to the error, their sum, and that with the bias and the tails.
    errors: Sequence[Array]
    sampling_error: Array
    error: Array
    #: What a relative tolerance refers to, and the size of the values.
    size: Array
    norm: Array
    surrogate: Expansion | None = None
    multipliers: Sequence[Array] = ()
    tails: Sequence[Tail] = ()
    tail_error: Array = np.zeros(1)
    #: What each level may miss between its runs' reach and the cuts, and their sum, which is part of `tail_error`.
    beyond: Sequence[Beyond] = ()
    reach_error: Array = np.zeros(1)

    def pooled(self, pool: Pool, loss: Array) -> "Total":
        """With a field's sizes in its own norm, and with what its modes leave out."""
        return self._replace(
            errors=list(map(pool, self.errors)),
            sampling_error=np.hypot(pool(self.sampling_error), loss),
            error=np.hypot(pool(self.error), loss),
            size=pool(self.size),
            norm=pool(self.norm),
            tail_error=pool(self.tail_error),
            reach_error=pool(self.reach_error),
        )


class Estimate(Protocol):
    #: The levels whose runs the sum uses, and the drawn points behind each of its terms, by level.
    levels: Sequence[int]
    points: dict[int, int]
    #: The last corrections between evenly spaced levels, and how many levels apart those are.
    corrections: Sequence[Correction]
    stride: int
    #: The ratio that the model's rates promise from one level to the next, or 0.
    declared_ratio: float
    extrapolates: bool

    @property
    def scale(self) -> Array: ...
    def total(self, richardson: Array, bias: Array) -> Total: ...


@dataclass(frozen=True, eq=False)
class Term:
    """One level's fit: its correction ≈ slope × the correction before + polynomial. Coefficients are (K, Q)."""

    level: int
    polynomial: Expansion
    slope: Array
    #: The points of the validation's residuals, in the standard variables.
    z: Array
    validation: Validation
    #: The points in the fit, the drawn points in all, and the cost of the level's runs.
    samples: int
    points: int
    work: float
    #: Computed only if asked for: ‖G − I‖; and the points, with the polynomial's value at each when it is left out.
    gram_deviation: Callable[[], float]
    held_out: Callable[[], tuple[Array, Array]] | None = None
    #: The terms that its points determine, if the polynomial is a shrunk fit, which has more.
    resolved: IntArray | None = None

    def reach(self, allowed: Reach) -> Reach:
        """Draws follow chosen terms into the tails, but not a shrunk fit, for which only its runs can vouch."""
        if self.resolved is None:
            return allowed.covering(self.z)
        return Reach.of_points(allowed.inputs, self.z, allowed.probability)

    @property
    def blind_spot(self) -> float:
        """A region gets fewest points where the weights are largest."""
        return blind_spot(self.points / max(self.validation.weights.max(), 1))


@dataclass(eq=False)
class PolynomialSum:
    """With d_ℓ = c_ℓ d_{ℓ−1} + r_ℓ, the target Σ t_ℓ d_ℓ is Σ a_ℓ r_ℓ, where a_ℓ = t_ℓ + c_{ℓ+1} a_{ℓ+1}.

    That holds for any slopes c, so they can only change the work. Each t is 1, but for the last under extrapolation.
    """

    terms: Sequence[Term]
    levels: Sequence[int]
    corrections: Sequence[Correction] = ()
    stride: int = 1
    declared_ratio: float = 0.0
    extrapolates: bool = False
    #: The probability on each cut side that its points were kept out of.
    beyond_reach: float = 0.0
    points: dict[int, int] = field(init=False)

    def __post_init__(self) -> None:
        self.points = {term.level: term.points for term in self.terms}

    @property
    def scale(self) -> Array:
        return np.hypot(rough_size(self.terms[0].polynomial).norm, self.terms[0].validation.estimate)

    def total(self, richardson: Array, bias: Array) -> Total:
        multipliers = multipliers_of([term.slope for term in self.terms], richardson)
        parts = [term.polynomial * multiplier for term, multiplier in zip(self.terms, multipliers, strict=True)]
        errors = [bound * np.abs(multiplier) for bound, multiplier in zip(self._bounds(), multipliers, strict=True)]
        surrogate = add(parts)
        _, std, norm = rough_size(surrogate)
        # Round-off is in proportion to the coefficients.
        largest = np.max([np.linalg.norm(own.coefficients, axis=0) for own in (surrogate, *parts)], axis=0)
        sampling_error = np.maximum(np.hypot.reduce(errors), ROUND_OFF * largest)
        reach = Reach.of(surrogate.inputs, self.beyond_reach)
        beyond = [
            Beyond(term.reach(reach), part, error * (not term.validation.covers_tails))
            for term, part, error in zip(self.terms, parts, errors, strict=True)
        ]
        reach_error = np.hypot.reduce([part.error for part in beyond])
        tails = assess_tails(surrogate.space, surrogate.coefficients, np.hypot(sampling_error, reach_error))
        tail_error = np.hypot.reduce([reach_error, *(error_of(tail, surrogate) for tail in tails)])
        error = np.hypot.reduce([bias, sampling_error, tail_error])
        # An early fit may have found none of the variance yet, which then shows in its error.
        size = np.maximum(std, sampling_error / 4)
        far_out = tails, tail_error, beyond, reach_error
        return Total(errors, sampling_error, error, size, norm, surrogate, multipliers, *far_out)

    def _bounds(self) -> list[Array]:
        """Each term's bound, and no less than what it may have inherited unseen from the term before.

        Where a kink moves with the level, what a correction's few terms cannot follow lies in a strip. From level to
        level the strip's height and its probability both fall as the corrections do. Until a level has the points to
        hit that strip, they say nothing of it.
        """
        bounds = [term.validation.bound for term in self.terms]
        hidden = np.zeros_like(bounds[0])
        probability = np.ones_like(hidden)
        for back in range(min(len(self.corrections), len(self.terms) - 1) - 1, 0, -1):
            term = self.terms[-back]
            norm, strip = _beyond(self.terms[-back - 1], self.corrections[-back - 1], term)
            ratio = np.minimum(self.corrections[-back].size / (self.corrections[-back - 1].size + 1e-300), 1)
            probability = np.where(hidden > norm, probability, strip) * np.maximum(ratio, constants.LEAST_NARROWING)
            is_unseen = probability < blind_spot(term.points)
            hidden = is_unseen * np.maximum(hidden, norm) * ratio**1.5
            bounds[-back] = np.maximum(bounds[-back], hidden)
        return bounds


def _beyond(earlier: Term, correction: Correction, term: Term) -> tuple[Array, Array]:
    """What a fit like `term` would miss of the earlier correction: its norm, and the probability that it sits on."""
    resolved = term.polynomial.space.indices if term.resolved is None else term.resolved
    is_further = ~contains(keys_of(resolved), keys_of(earlier.polynomial.space.indices))
    further = earlier.polynomial.coefficients * is_further[:, None]
    values = earlier.polynomial.space.products.apply(earlier.z, further) + earlier.validation.residuals
    norm = root_mean_square(values, earlier.validation.weights)
    probability = support(values, earlier.validation.weights)
    if correction.regression is None:
        return norm, probability
    # Beside many terms, a slope can be far from the one that suits few, and the terms then make up for it everywhere.
    rest = correction.regression
    return np.minimum(norm, rest.rest), np.where(rest.rest < norm, rest.support, probability)


def multipliers_of(slopes: Sequence[Array], richardson: Array) -> list[Array]:
    """a_ℓ for each level."""
    multipliers = [1 + richardson]
    for slope in slopes[:0:-1]:
        multipliers.append(1 + slope * multipliers[-1])
    return multipliers[::-1]


def error_of(tail: Tail, surrogate: Expansion) -> Array:
    return np.maximum(tail.error, tail.shift * (tail.shift > _NEGLIGIBLE_SHIFT * rough_size(surrogate).std))
