"""Recognise a run that cannot succeed, so that it ends and says why."""

import numpy as np

from polylevel._types import Array
from polylevel.multilevel.adaptive.ladder import Ladder
from polylevel.multilevel.adaptive.level_fit import MAX_DESIGN, MAX_TERMS
from polylevel.multilevel.adaptive.limit import Limit
from polylevel.multilevel.adaptive.rung import Rung
from polylevel.multilevel.assessment import Assessment
from polylevel.multilevel.bias import exhausted_levels, hopeless_levels
from polylevel.multilevel.bounds import ROUND_OFF

MAX_POINTS = 100_000
_REPEATS = 4
_ROUND_OFF = "The error is down to round-off in the model's values. Loosen the tolerance."


def spare_points(rung: Rung) -> int:
    """How many more points this level may take."""
    width = max(len(rung.fit.indices), 4 * len(rung.estimate), 2 * len(rung.inputs))
    return min(MAX_POINTS, MAX_DESIGN // width) - rung.size


def _is_exact(rung: Rung) -> np.ndarray:
    return rung.estimate <= ROUND_OFF * np.abs(rung.batches[-1].values[rung.level]).mean(axis=0)


class Obstacles:
    def __init__(self, ladder: Ladder) -> None:
        self._ladder = ladder
        self._reasons: dict[Rung, dict[int, str | None]] = {}
        self._noise: dict[Rung, Array] = {}
        #: Why further levels are not worth adding, once that is clear.
        self.hierarchy: str | None = None

    def of(self, rung: Rung, output: int) -> str | None:
        """Why more points will not help this output on this level."""
        reason = self._reasons.get(rung, {}).get(output)
        # Points from finer levels can refute a fit that looked exact.
        return None if reason == _ROUND_OFF and not _is_exact(rung)[output] else reason

    def review(self, rung: Rung, goal: Array) -> None:
        """Look afresh at a level that has just been refined. Alone, its fit would have to meet `goal`."""
        stalled = (rung.estimate > goal / 2) & (rung.rate(span=2) < 0.4)
        if rung not in self._noise and rung.size >= 48 and stalled.any():
            self._noise[rung] = self._measure_noise(rung)
        noise = self._noise.get(rung, np.zeros_like(goal))
        exact = _is_exact(rung)
        # The error with ten times the most points allowed, if it fell twice as fast as it has.
        projected = rung.estimate * (rung.size / (10 * MAX_POINTS)) ** (2 * np.clip(rung.rate(span=8), 0, 20))
        self._reasons[rung] = {
            output: self._reason(rung, output, goal[output], noise[output], exact[output], projected[output])
            for output in range(len(goal))
        }

    def review_hierarchy(self, state: Assessment, limit: Limit) -> None:
        """Give up on further levels once the hierarchy has shown that they cannot bring the bias down far enough."""
        output, ladder = int(np.argmax(limit.bias / state.goal)), self._ladder
        if not self.hierarchy and limit.bias[output] > state.goal[output]:
            # Extrapolation lets the differences themselves stay that much larger.
            gain = limit.plain_bias[output] / limit.bias[output] if limit.reach[output] else 1
            goal = gain * state.goal[output]
            self.hierarchy = hopeless_levels(limit.norms[:, output], goal, ladder.runner, ladder.top.level)

    def explain(self, state: Assessment, limit: Limit) -> str:
        """The reason behind the largest part of the worst output's error, when no step is left."""
        ladder, output = self._ladder, int(np.argmax(state.error / state.goal))
        parts = zip(ladder.rungs, state.parts, strict=True)
        causes = [(part.error[output], self.of(rung, output)) for rung, part in parts]
        if ladder.model.is_hierarchy and (self.hierarchy or ladder.is_full):
            causes.append(
                (limit.bias[output], self.hierarchy or exhausted_levels(ladder.top.level, limit.bias[output]))
            )
        if state.tails:
            causes.append((state.tail[output] / 3, state.blame_tails()))
        reason = max([(size, text) for size, text in causes if text and size > 0], default=(0, _ROUND_OFF))[1]
        if len(state.goal) == 1:
            return reason
        missed = np.flatnonzero(state.error > state.goal)
        return (
            f"{len(missed)} of {len(state.goal)} outputs miss the tolerance, output {output} by most. {reason} If that "
            "output is negligible, give an absolute tol= above its size."
        )

    def _reason(self, rung: Rung, output: int, goal: float, noise: float, exact: bool, projected: float) -> str | None:
        error, M, K = rung.estimate[output], rung.size, len(rung.fit.indices)
        where = f" on level {rung.level}" if self._ladder.model.max_level else ""
        if noise > 1.5 * goal and error < 2.5 * noise:
            return (
                f"The model is noisy{where}: runs at the same point differ by about {noise:.1e}, so no smaller error "
                "can be confirmed. Fix the solver's seed, tighten its own tolerance, or loosen this one."
            )
        if exact:
            return _ROUND_OFF
        if K >= 0.97 * MAX_TERMS or spare_points(rung) < 0.05 * M:
            return (
                f"The fit{where} has reached the size limit, with {K:,} terms and {M:,} points. Loosen the "
                "tolerance, or fix the inputs whose Sobol indices are small."
            )
        exhausted = np.flatnonzero(rung.fit.indices.max(axis=0) >= rung.inputs.max_degrees - 1)
        if len(exhausted) and M >= 20 * K and rung.rate()[output] < 0.2:
            return (
                f"The fit{where} has reached the highest degree in input {rung.inputs.names[exhausted[0]]!r}. "
                "Truncate that input to the range that matters, or loosen the tolerance."
            )
        if M >= 2000 + 40 * len(rung.inputs) and projected > goal:
            return (
                f"The error{where} falls too slowly: it is {error:.1e} after {M:,} points. The model may have a jump, "
                "a kink, numerical noise or many strong interactions, which polynomials fit badly. Loosen the "
                "tolerance, or split the inputs' range at the jump."
            )
        return None

    def _measure_noise(self, rung: Rung) -> Array:
        """The standard deviation between runs at the same point, from a few repeats."""
        runner, batch = self._ladder.runner, rung.batches[-1]
        y = rung.inputs.physical(batch.z[:_REPEATS])
        if len(y) * runner.cost(rung.level) > 0.1 * runner.remaining_work:
            return np.zeros_like(rung.estimate)
        change = runner.run(y, [rung.level], {"repeat": True})[rung.level] - batch.values[rung.level][:_REPEATS]
        return np.sqrt(np.mean(change**2, axis=0) / 2)
