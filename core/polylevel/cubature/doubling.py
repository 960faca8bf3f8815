"""The loop behind `integrate` and `expectation`: double whichever level buys the most for its cost.

One integral is the case of a single level.
"""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from polylevel._types import Array
from polylevel.cubature.differences import allow_for_the_unseen, blurred_level, estimate_bias, lacks_levels
from polylevel.cubature.result import Cubature, CubatureLevel
from polylevel.cubature.rule import Options, Rule
from polylevel.models.budget import Halt
from polylevel.models.runner import Runner
from polylevel.multilevel.bias import NOISE_FLOOR, exhausted_levels, hopeless_levels
from polylevel.multilevel.tolerance import Tolerance

#: The first points of the coarsest level, of a finer fidelity of a list, and of a finer level of a hierarchy.
BASE_POINTS, _FIDELITY_POINTS, _PILOT_POINTS = 256, 32, 16
#: Values that are all equal, or vary at a few points only, are not believed before there are this many.
SCEPTICAL_POINTS = 2**16
#: Sobol' points keep a byte for each coordinate, and every design eight for each value.
_MAX_BYTES = 2**30


class Doubling:
    def __init__(
        self, runner: Runner, tolerance: Tolerance, options: Options, max_n: int, rng: np.random.Generator
    ) -> None:
        self._runner, self._model, self._tolerance = runner, runner.model, tolerance
        self._options, self._max_n, self._rng = options, max_n, rng
        self._rules: list[Rule] = []
        #: The points that earlier calls have asked for on each level.
        self._stored: Counter[int] = Counter()

    def steps(self) -> Iterator[Cubature]:
        self._seed, stored = self._runner.resume(f"{self._options.design}, {self._options.map}", self._rng)
        for batch in stored:
            self._stored[batch.levels[-1]] = max(self._stored[batch.levels[-1]], batch.role["n"])
        for _ in range(1 if self._model.is_hierarchy else self._model.max_level + 1):
            self._add_level()
        for level in range(min(max(self._stored, default=0), self._model.max_level) + 1):
            if level == len(self._rules):
                self._add_level()
            while 2 * self._rules[level].n <= min(self._stored[level], self._max_n):
                self._double(level)
        while True:
            rules, goal = self._rules, self._goal()
            bias, norms = estimate_bias(rules, self._model)
            statistical = np.hypot.reduce([rule.half_width for rule in rules])
            doubtful, young = self._is_doubtful(), rules[0].n < self._base_points
            shallow = lacks_levels(rules, self._model)
            half_width = statistical + bias + (np.inf if doubtful else 0)
            yield self._result(
                half_width, goal, bias, converged=not (shallow or young) and bool((half_width <= goal).all())
            )

            output = int(np.argmax((statistical + bias) / goal))
            if doubtful or young:
                self._double(0)
            elif (
                not shallow
                and bias[output] > goal[output] / 2
                and (blurred := blurred_level(rules, output, goal[output], self._max_n))
            ):
                self._double(blurred)
            elif shallow or self._deepens(norms[:, output], bias[output], statistical[output], goal[output]):
                self._add_level()
            else:
                self._double(self._best_level(output, goal[output] - bias[output]))

    def _deepens(self, norms: Array, bias: float, statistical: float, goal: float) -> bool:
        """Whether the bias calls for another level, and there is one. Halts where one is needed but cannot help."""
        L = len(norms)
        if bias <= max(goal, statistical) / 2:
            return False
        if bias >= goal and (reason := hopeless_levels(norms, goal, self._runner, L)):
            raise Halt(reason)
        if bias >= goal and self._model.max_level == L:
            raise Halt(exhausted_levels(L, bias))
        return self._model.max_level > L

    def _best_level(self, output: int, allowed: float) -> int:
        rules = self._rules
        open_levels = [level for level, rule in enumerate(rules) if self._can_double(rule, output)]
        stuck = [rule for level, rule in enumerate(rules) if level not in open_levels]
        immovable = math.hypot(*(rule.half_width[output] for rule in stuck))
        movable = math.hypot(*(rules[level].half_width[output] for level in open_levels))
        if not open_levels or (immovable > allowed and movable < immovable):
            raise Halt(self._explain(max(stuck, key=lambda rule: rule.half_width[output]), output))

        def merit(level: int) -> tuple[bool, float]:
            work = rules[level].n * self._cost(level)
            return work <= self._runner.remaining_work, rules[level].half_width[output] / math.sqrt(work)

        return max(open_levels, key=merit)

    def _can_double(self, rule: Rule, output: int) -> bool:
        fits = 2 * rule.n <= self._max_n and 2 * rule.n * (rule.design.d + 32 * len(rule.values)) <= _MAX_BYTES
        return fits and bool(rule.half_width[output] > 1e-15 * rule.norm[output])

    def _explain(self, rule: Rule, output: int) -> str:
        if rule.half_width[output] <= 1e-15 * rule.norm[output]:
            return "The interval is down to round-off in the values. Loosen the tolerance."
        remedy = "Raise max_n, try the other design, or loosen the tolerance."
        if self._tolerance.absolute is None and abs(rule.estimate[output]) <= rule.half_width[output]:
            remedy = "The mean may be zero, which no relative tolerance can confirm: give tol= as well."
        return f"The limit of {rule.n:,} points was reached. {remedy}"

    def _is_doubtful(self) -> bool:
        base = self._rules[0]
        return bool((base.is_constant | base.rests_on_few).any()) and base.n < SCEPTICAL_POINTS

    def _add_level(self) -> None:
        level = len(self._rules)
        n = BASE_POINTS if level == 0 else _PILOT_POINTS if self._model.is_hierarchy else _FIDELITY_POINTS
        # Under a small budget, a wide interval is better than none.
        while n > _PILOT_POINTS and (n > self._max_n or self._unpaid(level, 0, n) > self._runner.remaining_work):
            n //= 2
        if level == 0:
            # Under a time budget the first points come in small steps, so that some result is there when it ends.
            self._base_points, n = n, n if self._runner.max_time == np.inf else _PILOT_POINTS
        self._rules.append(
            Rule(
                partial(self._difference, level),
                len(self._model.inputs),
                self._options,
                np.random.default_rng([self._seed, level]),
            )
        )
        self._extend(level, n)

    def _double(self, level: int) -> None:
        if 2 * self._rules[level].n > self._max_n:
            raise Halt(
                f"The {self._rules[level].n:,} values are all equal, or vary at a few points only, so a narrow feature "
                f"may lie between them. Raise max_n to {SCEPTICAL_POINTS:,} or more."
            )
        self._extend(level, 2 * self._rules[level].n)

    def _extend(self, level: int, n: int) -> None:
        rule = self._rules[level]
        self._runner.require(self._unpaid(level, rule.n, n))
        rule.extend(n)
        goal = self._goal() if 2 * n <= self._max_n and rule.posteriors else np.inf
        rule.assess(goal, NOISE_FLOOR * self._rules[0].norm if level else 0.0)
        if level:
            allow_for_the_unseen(self._rules, level, self._model, np.random.default_rng([self._seed, level, 1]))

    def _difference(self, level: int, probabilities: Array, n: int) -> Array:
        y, levels = self._model.inputs.quantile(probabilities), range(max(level - 1, 0), level + 1)
        values = self._runner.run(
            y, levels, {"n": n}, lambda: {"design": self._options.design, "map": self._options.map}
        )
        return values[level] - values[level - 1] if level else values[0]

    def _unpaid(self, level: int, start: int, stop: int) -> float:
        return max(stop - max(start, self._stored[level]), 0) * self._cost(level)

    def _cost(self, level: int) -> float:
        return self._runner.cost(level) + (self._runner.cost(level - 1) if level else 0)

    def _goal(self) -> Array:
        return self._tolerance.goal(np.abs(sum(rule.estimate for rule in self._rules)), self._rules[0].norm)

    def _result(self, half_width: Array, goal: Array, bias: Array, converged: bool) -> Cubature:
        runner, shaped = self._runner, self._runner.shaped
        levels = tuple(
            CubatureLevel(
                level,
                self._model.label(level),
                rule.n,
                shaped(rule.estimate),
                shaped(rule.half_width),
                rule.n * self._cost(level),
                tuple((posterior.order, posterior.shape) for posterior in rule.posteriors),
                tuple(posterior.check for posterior in rule.posteriors),
            )
            for level, rule in enumerate(self._rules)
        )
        message = "Converged: the 99% interval meets the tolerance." if converged else "Still running."
        if converged and all(rule.is_constant.all() for rule in self._rules):
            message = f"Converged: all {levels[0].n:,} values are equal. A feature finer than that would be missed."
        estimate = shaped(np.sum([rule.estimate for rule in self._rules], axis=0))
        return Cubature(
            estimate,
            shaped(half_width),
            shaped(goal),
            converged,
            message,
            self._options.design,
            runner.work,
            runner.elapsed,
            shaped(bias),
            levels,
            runner.reused_work,
            finished=converged,
        )
