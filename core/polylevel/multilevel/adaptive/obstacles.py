"""Recognise a run that cannot succeed, so that it ends and says why."""

import numpy as np

from polylevel._types import Array
from polylevel.multilevel.adaptive.ladder import Ladder
from polylevel.multilevel.adaptive.level_fit import MAX_DESIGN, MAX_TERMS
from polylevel.multilevel.adaptive.limit import Limit
from polylevel.multilevel.adaptive.rung import Rung
from polylevel.multilevel.assessment import Assessment
from polylevel.multilevel.bounds import ROUND_OFF

MAX_POINTS = 100_000
_REPEATS = 4


def spare_points(rung: Rung) -> int:
    """How many more points this level may take."""
    width = max(len(rung.fit.indices), 4 * len(rung.estimate), 2 * len(rung.inputs))
    return min(MAX_POINTS, MAX_DESIGN // width) - rung.size


class Obstacles:
    def __init__(self, ladder: Ladder) -> None:
        self._ladder = ladder
        self._reasons: dict[Rung, str] = {}
        self._noise: dict[Rung, Array] = {}
        #: Why further levels are not worth adding, once that is clear.
        self.hierarchy: str | None = None

    def of(self, rung: Rung) -> str | None:
        """Why more points will not help this level."""
        return self._reasons.get(rung)

    def review(self, rung: Rung, goal: Array) -> None:
        """Look at a level that has just been refined. Alone, its fit would have to meet `goal`."""
        output = int(np.argmax(rung.bound / goal))
        error, M, K = rung.estimate[output], rung.size, len(rung.fit.indices)
        where = f" on level {rung.level}" if self._ladder.model.max_level else ""
        if rung not in self._noise and M >= 48 and error > goal[output] / 2 and rung.rate(output, span=2) < 0.4:
            self._noise[rung] = self._measure_noise(rung)
        noise = self._noise.get(rung, np.zeros_like(goal))[output]
        size = max(np.abs(rung.batches[-1].values[rung.level][:, output]).mean(), 1e-300)
        reach = (M / (10 * MAX_POINTS)) ** (2 * max(rung.rate(output, span=8), 0))

        if noise > 1.5 * goal[output] and error < 2.5 * noise:
            reason = (
                f"The model is noisy{where}: runs at the same point differ by about {noise:.1e}, so no smaller error "
                "can be confirmed. Fix the solver's seed, tighten its own tolerance, or loosen this one."
            )
        elif error < ROUND_OFF * size:
            reason = f"The error{where} is down to round-off in the model's values. Loosen the tolerance."
        elif K >= 0.97 * MAX_TERMS or spare_points(rung) < 0.05 * M:
            reason = (
                f"The fit{where} has reached the size limit, with {K:,} terms and {M:,} points. Loosen the "
                "tolerance, or fix the inputs whose Sobol indices are small."
            )
        elif 2000 + 40 * len(rung.inputs) <= M and error * reach > goal[output]:
            reason = (
                f"The error{where} falls too slowly: it is {error:.1e} after {M:,} points. The model may have a jump, "
                "a kink or numerical noise, which polynomials fit badly. Loosen the tolerance, or split the inputs' "
                "range at the jump."
            )
        else:
            return
        self._reasons[rung] = reason

    def review_hierarchy(self, state: Assessment, limit: Limit) -> None:
        """Give up on further levels once the hierarchy has shown that they cannot bring the bias down far enough."""
        L, model = len(limit.norms), self._ladder.model
        if L < 6 or self.hierarchy or model.max_level == L:
            return
        output = int(np.argmax(limit.bias / state.goal))
        norms = limit.norms[:, output]
        if limit.bias[output] <= state.goal[output]:
            return
        if norms[-3:].min() >= 0.7 * norms[-7:-3].max() or (L >= 9 and norms[-4:].max() >= 0.7 * norms[-9:-4].max()):
            self.hierarchy = (
                f"The levels do not converge: the last differences between them are still about {norms[-1]:.1e}. "
                "Check that a higher level is a finer one, and that the solver's own tolerance tightens with it."
            )
            return
        # Even if every further level did as well as the best recent one, twice over, the levels would run out.
        best = min((norms[-3:] / np.maximum(norms[-4:-1], 1e-300)).min(), 1)
        if norms[-1] * best ** (2 * (model.max_level - L)) > state.goal[output]:
            self.hierarchy = (
                f"The levels converge too slowly, by a factor of {1 / best:.2f} each, to meet the tolerance by level "
                f"{model.max_level}. Refine more from one level to the next, or loosen the tolerance."
            )

    def explain(self, state: Assessment, limit: Limit) -> str:
        """The reason behind the largest part of the error, when no step is left."""
        causes = [
            (np.max(part.error / state.goal), self.of(rung))
            for rung, part in zip(self._ladder.rungs, state.parts, strict=True)
        ]
        if self._ladder.model.is_hierarchy:
            L, bias = len(limit.norms), limit.bias.max()
            left = (
                f"leaves a discretisation error of about {bias:.1e}"
                if bias < np.inf
                else "does not yet show convergence"
            )
            exhausted = (
                f"The finest level, {L}, {left}. Raise the model's max_level, loosen the tolerance, or pass the levels "
                "as a list if the finest is your target."
            )
            causes.append(
                (
                    np.max(limit.bias / state.goal),
                    self.hierarchy or (exhausted if self._ladder.model.max_level == L else None),
                )
            )
        known = [(size, reason) for size, reason in causes if reason]
        return max(known)[1] if known else "The error is down to round-off in the model's values. Loosen the tolerance."

    def _measure_noise(self, rung: Rung) -> Array:
        """The standard deviation between runs at the same point, from a few repeats."""
        runner, batch = self._ladder.runner, rung.batches[-1]
        y = rung.inputs.physical(batch.z[:_REPEATS])
        if len(y) * runner.cost(rung.level) > 0.1 * runner.remaining_work:
            return np.zeros_like(rung.estimate)
        change = runner.run(y, rung.level) - batch.values[rung.level][:_REPEATS]
        return np.sqrt(np.mean(change**2, axis=0) / 2)
