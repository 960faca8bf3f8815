"""Tell noise in the model from a poor fit, by repeating runs on a level whose error has stalled."""

import numpy as np

from polylevel import constants
from polylevel._types import Array
from polylevel.engine.loop import Context
from polylevel.models.runs import Batch
from polylevel.multilevel.adaptive.level import AdaptiveLevel
from polylevel.multilevel.adaptive.obstacles import has_stalled

#: The runs that a first test repeats.
_REPEATS = 4


class Noise:
    """A few repeats can understate the noise many times over, above all where it varies with y. So the test returns
    as the level grows, and all its repeats are pooled."""

    def __init__(self, context: Context) -> None:
        self._runs = context.runs
        #: By level: its size at the last test, and the sums of the repeats' weights and weighted variances.
        self._sizes: dict[int, int] = {}
        self._weights: dict[int, float] = {}
        self._variances: dict[int, Array] = {}

    def scatter(self, level: AdaptiveLevel, output: int) -> float:
        """The L2 norm of the noise, or 0 before any test."""
        if level.number not in self._sizes:
            return 0.0
        return float(np.sqrt(self._variances[level.number][output] / self._weights[level.number]))

    def test(self, level: AdaptiveLevel, goal: Array) -> list[Batch]:
        """The runs to repeat, if a test is due."""
        # Repeats are wasted on a model without noise, so they stay few and rare until one has differed.
        has_differed = bool(np.any(self._variances.get(level.number, 0)))
        growth = 2 if has_differed else 4
        if level.size < growth * self._sizes.get(level.number, 0) or not has_stalled(level, goal):
            return []
        count = _REPEATS * (level.size // constants.BASE_POINTS if has_differed else 1)
        # A batch's last points are drawn ones.
        return [Batch((level.number,), batch.y[-count:], {"repeat": True}) for batch in self._run_on(level)[-1:]]

    def take(self, repeats: Batch, level: AdaptiveLevel) -> None:
        number = level.number
        for batch in self._run_on(level):
            starts = np.flatnonzero(np.isclose(batch.y, repeats.y[0], rtol=1e-9, atol=0).all(axis=1))
            # With discrete inputs, one point can be in many places.
            places = (
                slice(start, start + len(repeats.y)) for start in starts if start + len(repeats.y) <= len(batch.y)
            )
            if rows := next((own for own in places if np.allclose(batch.y[own], repeats.y, rtol=1e-9, atol=0)), None):
                change = repeats.columns[number] - batch.columns[number][rows]
                weights = level.mixture.weights(level.inputs.standardise(repeats.y))
                self._sizes[number] = level.size
                self._weights[number] = self._weights.get(number, 0) + weights.sum()
                self._variances[number] = self._variances.get(number, 0) + weights @ change**2 / 2
                return

    def _run_on(self, level: AdaptiveLevel) -> list[Batch]:
        return [batch for batch in self._runs.batches if batch.density and level.number in batch.values]
