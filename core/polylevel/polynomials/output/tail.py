"""One side of one output's distribution: from an even sample where that is enough, and from rare events beyond."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.output.rare_events import Decade, effective_points, sample_decade
from polylevel.polynomials.output.scores import ScoreMap

LEAST_PROBABILITY = 1e-12
#: An answer needs this many effective points beyond it, which makes two standard errors about a tenth of it.
LEAST_POINTS = 300
#: The even sample answers where this many of its points lie beyond. A quantile is less sensitive than a probability.
EVEN_POINTS = 2560
_EVEN_POINTS_FOR_QUANTILES = 1024
_STARTS = 4


class Sample(NamedTuple):
    """Values in falling order, with weights that add up to about 1."""

    values: Array
    weights: Array

    def count_above(self, threshold: float) -> int:
        return len(self.values) - int(np.searchsorted(self.values[::-1], threshold, side="right"))

    def effective_points(self, count: int) -> float:
        """Of the first `count` values."""
        return effective_points(self.weights[:count])

    def least_count(self) -> int:
        """The fewest of the first values that make up enough effective points for an answer."""
        return int(np.argmax(np.cumsum(self.weights) ** 2 > LEAST_POINTS * np.cumsum(self.weights**2))) + 1


class Tail:
    """The upper tail of the polynomial with these coefficients.

    `even` holds its values at evenly spread points, and `scores_of` gives the scores of the points at some positions.
    """

    def __init__(
        self,
        scores: ScoreMap,
        coefficients: Array,
        even: Array,
        scores_of: Callable[[np.ndarray], Array],
        rng: np.random.Generator,
    ) -> None:
        self._scores = scores
        self._coefficients = coefficients
        self._rng = rng
        self._even = even
        self._scores_of = scores_of
        self._body = Sample(np.sort(even)[::-1], np.broadcast_to(1 / len(even), even.shape))
        self._decades: list[Decade] = []

    def around_threshold(self, threshold: float) -> Sample:
        """The best sample for this threshold. Ask for thresholds in rising order."""
        if self._body.count_above(threshold) >= EVEN_POINTS:
            return self._body
        return self._sample_until(lambda decade: decade.deeper().values[-1] >= threshold)

    def around_probability(self, probability: float) -> Sample:
        """The best sample for the value that is passed with this probability. Ask in falling order."""
        if probability * len(self._even) >= _EVEN_POINTS_FOR_QUANTILES:
            return self._body
        return self._sample_until(lambda decade: decade.probability <= 12 * probability)

    @cached_property
    def maximum(self) -> float:
        """The largest value, by local searches from the best points; infinite if it lies out in an input's tail."""
        from scipy.optimize import minimize

        scores = self._scores
        deepest = self._decades[-1] if self._decades else self._start()
        steps = 1e-6 * np.vstack([np.zeros(scores.N), np.eye(scores.N), -np.eye(scores.N)])
        scale = np.ptp(self._even) or 1.0

        def objective(z: Array) -> tuple[float, Array]:
            values = -scores.products.combine(z + steps, self._coefficients) / scale
            return values[0], (values[1 : scores.N + 1] - values[scores.N + 1 :]) / 2e-6

        starts = scores.standard(deepest.scores[:: len(deepest.scores) // _STARTS + 1])
        options = {"ftol": 1e-15, "gtol": 1e-12}
        # A discrete input stays at the value that it starts from.
        boxes = np.where(scores.inputs.is_discrete[:, None], starts[:, :, None], scores.box)
        found = (
            minimize(objective, z, jac=True, bounds=box, options=options).x
            for z, box in zip(starts, boxes, strict=True)
        )
        best = min(found, key=lambda z: objective(z)[0])
        if scores.is_cut_off(best):
            return np.inf
        return max(float(scores.products.combine(best[None], self._coefficients)[0]), deepest.values[0])

    def _function(self, scores: Array) -> Array:
        return self._scores.products.combine(self._scores.standard(scores), self._coefficients)

    def _start(self) -> Decade:
        rows = np.argpartition(-self._even, EVEN_POINTS)[:EVEN_POINTS]
        scores = self._scores_of(rows)
        return Decade.of(scores, self._function(scores), self._body.weights[:EVEN_POINTS])

    def _sample_until(self, is_deep_enough: Callable[[Decade], bool]) -> Sample:
        decades = self._decades
        while not (decades and (is_deep_enough(decades[-1]) or self._is_exhausted(decades[-1]))):
            start = decades[-1].deeper() if decades else self._start()
            decades.append(sample_decade(self._function, start, is_deep_enough, self._rng))
        # Each part serves from its own threshold up to the next one's.
        values = []
        weights = []
        limit = np.inf
        for part in [*(Sample(decade.values, decade.weights) for decade in decades[::-1]), self._body]:
            rows = part.values < limit
            values.append(part.values[rows])
            weights.append(part.weights[rows])
            limit = min(limit, part.values[-1])
        return Sample(np.concatenate(values), np.concatenate(weights))

    def _is_exhausted(self, decade: Decade) -> bool:
        """Whether the limit is reached, or the values have stopped rising."""
        is_flat = decade.deeper().values[-1] == decade.values[-1]
        return is_flat or decade.probability < 10 * LEAST_PROBABILITY or len(self._decades) > 20
