"""Weighted samples of a function's upper tail, a decade of probability at a time, by adaptive importance sampling.

Each decade's points shape the density for the next, as in the cross-entropy method. The estimates of different decades
are independent, so their errors do not pile up as those of subset simulation do.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from polylevel._types import Array
from polylevel.polynomials.output.proposal import Proposal

#: The effective number of points beyond a decade's far end: for a decade on the way, and for one with an answer in it.
ROUGH = 800
PRECISE = 4000
_DRAW = 2**13
_ROUGH_DRAWS = 4
_MARKOV_STEPS = 8
#: For each attempt at a decade: the points that its density is fitted to, and the most draws from it.
_ATTEMPTS = ((2400, 16), (12_000, 32), (24_000, 64))


@dataclass(frozen=True, eq=False)
class Decade:
    """Points whose values pass a threshold, in falling order of value. Their weights add up to its probability."""

    scores: Array
    values: Array
    weights: Array

    @classmethod
    def of(cls, scores: Array, values: Array, weights: Array) -> "Decade":
        order = np.argsort(-values)
        return cls(scores[order], values[order], weights[order])

    def deeper(self) -> "Decade":
        """The points beyond the value that leaves a tenth of the probability."""
        masses = np.cumsum(self.weights)
        count = int(np.searchsorted(masses, masses[-1] / 10)) + 1
        return Decade(self.scores[:count], self.values[:count], self.weights[:count])

    @property
    def probability(self) -> float:
        return float(self.weights.sum())

    def resampled(self, count: int, rng: np.random.Generator) -> Array:
        """No one point gets more than a few copies, lest a single large weight leave the fit nothing else."""
        shares = np.minimum(self.weights, self.probability / 50)
        masses = np.cumsum(shares)
        return self.scores[np.searchsorted(masses, (np.arange(count) + rng.random()) / count * masses[-1])]


def effective_points(weights: Array) -> float:
    """As many points with equal weights would give the same variance."""
    return float(1 / np.sum((weights / weights.sum()) ** 2)) if len(weights) else 0.0


def sample_decade(
    function: Callable[[Array], Array], start: Decade, is_precise: Callable[[Decade], bool], rng: np.random.Generator
) -> Decade:
    """A new and larger sample of the event that `start` is a sample of."""
    threshold = start.values[-1]
    width = max(-0.8 * float(ndtri(start.probability)), 1.5)
    decade = start
    for attempt, (count, most_draws) in enumerate(_ATTEMPTS, 1):
        sources = [start, start.deeper()] if attempt == 1 else [start, decade, decade.deeper(), decade.deeper()]
        points = np.vstack([_spread_out(function, source, count // len(sources), rng) for source in sources])
        proposal = Proposal.around(points, width, rng)
        found: list[tuple[Array, Array, Array]] = []
        draws = 1
        while draws > len(found):
            found += [_draw(function, proposal, threshold, rng) for _ in range(draws - len(found))]
            scores, values, weights = map(np.concatenate, zip(*found, strict=True))
            decade = Decade.of(scores, values, weights / (draws * _DRAW)) if len(values) else start
            is_wanted = is_precise(decade)
            worth = min(effective_points(decade.weights), effective_points(decade.deeper().weights))
            shortfall = (PRECISE if is_wanted else ROUGH) / worth
            if shortfall <= 1:
                return decade
            draws = min(int(draws * min(1.1 * shortfall, 4)) + 1, most_draws if is_wanted else _ROUGH_DRAWS)
        if not is_wanted or worth > PRECISE / 3:
            break
    return decade


def _spread_out(function: Callable[[Array], Array], decade: Decade, count: int, rng: np.random.Generator) -> Array:
    """Points of the event with equal weights. Markov steps that keep the event's law part the copies of each."""
    scores = decade.resampled(count, rng)
    scale = np.minimum(scores.std(axis=0), 1)
    step = 0.6
    for _ in range(_MARKOV_STEPS):
        jump = np.minimum(step * scale, 1)
        moved = np.sqrt(1 - jump**2) * scores + jump * rng.standard_normal(scores.shape)
        accepted = function(moved) >= decade.values[-1]
        scores[accepted] = moved[accepted]
        step *= np.exp(2 * (accepted.mean() - 0.4))
    return scores


def _draw(
    function: Callable[[Array], Array], proposal: Proposal, threshold: float, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    scores = proposal.draw(_DRAW, rng)
    values = function(scores)
    hits = values >= threshold
    return scores[hits], values[hits], proposal.weights(scores[hits])
