"""The method behind `integrate` and `expectation`: double whichever level buys the most for its cost.

Each level's correction is integrated with points of its own. One integral is the case of a single level.
"""

import math
from collections import Counter
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.cubature.result import Cubature, CubatureLevel
from polylevel.cubature.rule import Options, Rule
from polylevel.cubature.sums import MeanSum
from polylevel.engine.certificate import Certificate
from polylevel.engine.loop import Context, Method, Standing, Steps
from polylevel.engine.reporting import common_fields
from polylevel.least_squares.validation import ROUND_OFF, blind_spot
from polylevel.models.runs import Batch
from polylevel.models.status import Halt, Status

#: The first points of the coarsest level, of a finer fidelity of a list, and of a finer level of a hierarchy. Stores
#: rely on these.
_FIRST_POINTS = 256
_FIDELITY_POINTS = 32
_LEAST_POINTS = 16
#: Sobol' points keep a byte for each coordinate, and every design eight for each value.
_MAX_BYTES = 2**30


class CubatureMethod(Method[Cubature]):
    def __init__(self, context: Context, options: Options, max_n: int) -> None:
        super().__init__(context)
        self._options = options
        self._max_n = max_n
        self._rules: list[Rule] = []
        #: The points that earlier calls have asked for on each level.
        self._stored: Counter[int] = Counter()
        for batch in context.runs.stored:
            self._stored[batch.levels[-1]] = max(self._stored[batch.levels[-1]], batch.role.get("n", 0))

    def steps(self) -> Steps:
        yield from self.context.stored_probes()
        last = max(+self._stored, default=0) if self.model.is_hierarchy else self.model.max_level
        for level in range(min(last, self.model.max_level) + 1):
            yield from self._add_level()
            while 2 * self._rules[level].n <= min(self._stored[level], self._max_n):
                yield from self._extend(level, 2 * self._rules[level].n)
        while True:
            certificate = yield self._estimate
            chosen = self._next_level(certificate)
            if chosen == len(self._rules):
                yield from self._add_level()
            else:
                yield from self._extend(chosen, 2 * self._rules[chosen].n)

    def report(self, standing: Standing) -> Cubature:
        runs = self.context.runs
        fields: dict[str, Any] = common_fields(self.context, standing) | {"design": self._options.design}
        certificate = standing.certificate
        if certificate is None:
            unknown = runs.filled(np.inf)
            return Cubature(estimate=runs.filled(np.nan), half_width=unknown, bias=unknown, blind_spot=1, **fields)
        assert isinstance(certificate.estimate, MeanSum)
        levels = tuple(
            CubatureLevel(
                level,
                self.model.label(level),
                mean.n,
                runs.shaped(mean.estimate),
                runs.shaped(half_width),
                mean.n * self._cost(level),
                blind_spot(mean.n),
                tuple((posterior.order, posterior.shape) for posterior in mean.posteriors),
                tuple(posterior.check for posterior in mean.posteriors),
            )
            for level, (mean, half_width) in enumerate(
                zip(certificate.estimate.means, certificate.total.errors, strict=True)
            )
        )
        return Cubature(
            estimate=runs.shaped(np.sum([mean.estimate for mean in certificate.estimate.means], axis=0)),
            half_width=runs.shaped(certificate.error),
            bias=runs.shaped(certificate.bias),
            blind_spot=levels[0].blind_spot,
            levels=levels,
            **fields,
        )

    def _estimate(self) -> MeanSum:
        return MeanSum([rule.mean for rule in self._rules], self.context.probes, self.model)

    def _next_level(self, certificate: Certificate) -> int:
        """The level to double, or the one to add."""
        output = int(np.argmax(certificate.error / certificate.tolerance))
        goal = certificate.tolerance[output]
        bias = certificate.bias[output]
        if certificate.lacks_levels:
            return len(self._rules)
        if certificate.meets_tolerance:
            return min(certificate.lacks_points)
        if bias > goal / 2 and (blurred := self._blurred_level(certificate, output)):
            return blurred
        if bias > max(goal, certificate.total.sampling_error[output]) / 2 and bias > 0:
            obstacle = certificate.levels_obstacle(output)
            if obstacle is None:
                return len(self._rules)
            if bias >= goal:
                raise obstacle
        return self._best_level(certificate, output, goal - bias)

    def _blurred_level(self, certificate: Certificate, output: int) -> int | None:
        """One of the finest two levels, if more points there would sharpen the bias for less than a new level costs."""
        for level in range(max(len(self._rules) - 2, 1), len(self._rules)):
            mean = self._rules[level].mean
            half_width = certificate.total.errors[level][output]
            is_blank = mean.is_constant[output] and half_width > certificate.tolerance[output] / 2
            is_vague = 0.1 < half_width / max(abs(mean.estimate[output]), 1e-300) < 3 and 2 * mean.n < _FIRST_POINTS
            if (is_blank or is_vague) and self._can_double(level, output):
                return level
        return None

    def _best_level(self, certificate: Certificate, output: int, allowed: float) -> int:
        widths = {level: error[output] for level, error in enumerate(certificate.total.errors)}
        movable = {level: width for level, width in widths.items() if self._can_double(level, output)}
        stuck = {level: width for level, width in widths.items() if level not in movable}
        immovable = math.hypot(*stuck.values())
        if not movable or (immovable > allowed and math.hypot(*movable.values()) < immovable):
            level = max(stuck, key=stuck.__getitem__)
            raise self._obstacle(level, output, stuck[level])

        def merit(level: int) -> tuple[bool, float]:
            work = self._rules[level].n * self._cost(level)
            return work <= self.budget.remaining_work, movable[level] / math.sqrt(work)

        return max(movable, key=merit)

    def _can_double(self, level: int, output: int) -> bool:
        rule = self._rules[level]
        fits = 2 * rule.n <= self._max_n and 2 * rule.n * (rule.design.d + 32 * len(rule.values)) <= _MAX_BYTES
        return fits and bool(
            rule.mean.is_constant[output] or rule.mean.half_width[output] > 1e-15 * rule.mean.norm[output]
        )

    def _obstacle(self, level: int, output: int, half_width: float) -> Halt:
        mean = self._rules[level].mean
        limit = f"The limit of {mean.n:,} points was reached."
        if mean.is_constant[output]:
            cause = f"The {mean.n:,} values are all equal, and a rarer event could lie between them."
            return Halt(Status.SIZE_LIMIT, cause, "Raise max_n, or loosen the tolerance.")
        if half_width == np.inf:
            cause = f"{limit} A few values are so much larger than the rest that the mean may not exist."
            return Halt(Status.HEAVY_TAILS, cause, "Remove the pole by a change of variables, or truncate the inputs.")
        if half_width <= 1e-15 * mean.norm[output]:
            return Halt(Status.ROUND_OFF, "The interval is down to round-off in the values.", "Loosen the tolerance.")
        remedy = "Raise max_n, try the other design, or loosen the tolerance."
        if self.context.goal.absolute is None and abs(mean.estimate[output]) <= half_width:
            remedy = "The mean may be zero, which no relative tolerance can confirm: give tol= as well."
        return Halt(Status.SIZE_LIMIT, limit, remedy)

    def _add_level(self) -> Steps:
        level = len(self._rules)
        n = _FIRST_POINTS if level == 0 else _LEAST_POINTS if self.model.is_hierarchy else _FIDELITY_POINTS
        # Under a small budget, a wide interval is better than none.
        while n > _LEAST_POINTS and (n > self._max_n or self._unpaid(level, 0, n) > self.budget.remaining_work):
            n //= 2
        if level == 0 and self.budget.max_time < np.inf:
            n = _LEAST_POINTS
        rng = np.random.default_rng([self.context.seed, level])
        self._rules.append(Rule(len(self.model.inputs), self._options, rng))
        yield from self._extend(level, n)

    def _extend(self, level: int, n: int) -> Steps:
        rule = self._rules[level]
        self.budget.require(self._unpaid(level, rule.n, n))
        is_first = rule.n == 0
        parts = []
        for u, slopes in rule.points(n):
            batch = Batch(tuple(range(max(level - 1, 0), level + 1)), self.model.inputs.quantile(u), {"n": n})
            yield [batch]
            parts.append(slopes * (batch.values[level] - batch.values[level - 1] if level else batch.values[0]))
        rule.add(parts)
        # While the interval is far too wide, or the points too few to decide, the kernel need not be fitted again.
        goal: Array | float = np.inf
        if 2 * n <= self._max_n and not is_first:
            total = np.abs(sum(other.estimate for other in self._rules))
            goal = self.context.compression.goal.tolerance(total, self._rules[0].mean.norm, np.zeros_like(total))
            goal = goal * (level > 0 or n >= (self.context.goal.least_points or 0))
        rule.assess(goal, 2 * ROUND_OFF * self._rules[0].mean.norm if level else 0.0)

    def _unpaid(self, level: int, start: int, stop: int) -> float:
        return max(stop - max(start, self._stored[level]), 0) * self._cost(level)

    def _cost(self, level: int) -> float:
        return self.budget.point_cost(range(max(level - 1, 0), level + 1))
