"""The loop behind `integrate` and `expectation`: double whichever level buys the most for its cost.

One integral is the case of a single level.
"""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from polylevel._types import Array
from polylevel.cubature.result import Cubature, CubatureLevel
from polylevel.cubature.rule import Options, Rule
from polylevel.models.budget import Halt
from polylevel.models.runner import Runner
from polylevel.multilevel.bias import NOISE_FLOOR, exhausted_levels, hopeless_levels, lacks_differences, remaining_bias
from polylevel.multilevel.tolerance import Tolerance

#: The first points of the coarsest level, of a finer fidelity of a list, and of a finer level of a hierarchy.
BASE_POINTS, _FIDELITY_POINTS, _PILOT_POINTS = 256, 32, 16
#: Values that are all equal, or vary at a few points only, are not believed before there are this many.
SCEPTICAL_POINTS, _SCEPTICAL_DIFFERENCES = 2**16, 2**14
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
            bias, norms = self._bias()
            statistical = np.hypot.reduce([rule.half_width for rule in rules])
            doubtful, young = self._is_doubtful(), rules[0].n < self._base_points
            shallow = self._lacks_levels()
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
                and (blurred := self._blurred_level(output, goal[output]))
            ):
                self._double(blurred)
            elif shallow or self._deepens(norms[:, output], bias[output], statistical[output], goal[output]):
                self._add_level()
            else:
                self._double(self._best_level(output, goal[output] - bias[output]))

    def _lacks_levels(self) -> bool:
        top, L = self._rules[-1], len(self._rules) - 1
        step = np.abs(top.estimate) * (np.abs(top.estimate) > top.half_width)
        size = np.abs(sum(rule.estimate for rule in self._rules))
        return self._model.max_level > L and lacks_differences(step, size, L)

    def _blurred_level(self, output: int, goal: float) -> int | None:
        """One of the finest two levels, if more points there would sharpen the bias for less than a new level costs."""
        for level in range(len(self._rules) - 2, len(self._rules)):
            rule = self._rules[level]
            is_blank = rule.is_constant[output] and rule.half_width[output] > goal / 2
            is_vague = 0.1 < rule.half_width[output] / max(abs(rule.estimate[output]), 1e-300) < 3
            if level > 0 and 2 * rule.n <= min(self._max_n, _SCEPTICAL_DIFFERENCES if is_blank else 128 * is_vague):
                return level
        return None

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

    def _allow_for_the_unseen(self, level: int) -> None:
        """Widen the interval of a difference whose values are equal, or vary at a few points only."""
        rule = self._rules[level]
        if rule.n >= _SCEPTICAL_DIFFERENCES or not (rule.is_constant | rule.rests_on_few).any():
            return
        # In a hierarchy, a constant other than zero is a plausible error, unless the points alias with the mesh.
        is_offset = rule.is_constant & (np.abs(rule.estimate) > rule.spread) & self._model.is_hierarchy
        if is_offset.any():
            rule.half_width = np.maximum(
                rule.half_width, is_offset * rule.probe(np.random.default_rng([self._seed, level, 1]))
            )
        # Otherwise there may be a region of probability 4.6/n that holds as much as the levels below have shown.
        size = rule.spread * ~rule.is_constant
        for below in self._rules[level - 1 :: -1]:
            size = np.where(size > 0, size, below.spread * ~below.is_constant)
        suspect = (rule.is_constant | rule.rests_on_few) & ~is_offset
        rule.half_width = np.maximum(rule.half_width, suspect * size * 4.6 / rule.n)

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
            self._allow_for_the_unseen(level)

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

    def _bias(self) -> tuple[Array, Array]:
        """The bias of each output, and the L2 norms of the differences."""
        scale, differences = self._rules[0].norm, self._rules[1:]
        shape = (len(differences), len(scale))
        norms = np.reshape([rule.norm for rule in differences], shape)
        if not self._model.is_hierarchy:
            return np.zeros_like(scale), norms
        means = np.reshape([rule.estimate for rule in differences], shape)
        widths = np.reshape([rule.half_width for rule in differences], shape)
        declared = 2**-self._model.rates.beta_w if self._model.rates else 0.0
        bias = np.empty_like(scale)
        for q, (mean, width, norm) in enumerate(zip(means.T, widths.T, norms.T, strict=True)):
            # The means tell the bias of the mean where their signs are known; the L2 norms bound it in any case.
            is_known = len(mean) > 0 and bool((np.abs(mean) > width)[-3:].all())
            one_signed = not is_known or abs(np.sign(mean[-3:]).sum()) == len(mean[-3:])
            sizes = np.abs(mean) if is_known else norm
            margin = 1 + width[-1] / max(sizes[-1], width[-1], 1e-300) if len(mean) else 1
            # The last ratio is only as sure as its two means, whose standard errors are under a third of their widths.
            ratio = (sizes[-1] + width[-1] / 3) / (sizes[-2] - width[-2] / 3) if is_known and len(mean) > 1 else 0
            is_finest = len(mean) == self._model.max_level
            bias[q] = margin * remaining_bias(sizes, scale[q], max(declared, ratio), one_signed, is_finest)[0]
        return bias, norms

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
