"""The theorem's multilevel method, and its single-level baseline.

    S_L f = Σ_{ℓ=0}^{L} Π_{m(L−ℓ)} (f_ℓ − f_{ℓ−1}),    f_{−1} = 0

The schedule gives coarse levels high degrees m, and fine levels low ones. L rises until the certificate is satisfied.
"""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from polylevel.engine.estimate import PolynomialSum
from polylevel.engine.loop import Context, Method, Standing, Steps
from polylevel.engine.reporting import observed_rates, result_of
from polylevel.engine.result import Result
from polylevel.models.rates import Rates
from polylevel.models.status import Halt, Status
from polylevel.multilevel.projection import Projection, corrections_of
from polylevel.multilevel.schedules import POINTS_PER_TERM, Step


class TheoremMethod(Method[Result]):
    name = "theorem"

    def __init__(
        self, context: Context, schedule: Callable[[int], Sequence[Step]], rates: Rates, measure: str, conditioned: bool
    ) -> None:
        super().__init__(context)
        self.schedule = schedule
        self._rates = rates
        self._measure = measure
        self._conditioned = conditioned
        self._rng = np.random.default_rng(context.seed)
        self._projections: dict[tuple[int, ...], Projection] = {}
        self._growth: list[tuple[int, int, float]] = []

    def sum_for(self, stage: int, L: int) -> list[tuple[tuple[int, ...], Step]]:
        """The levels of each term of the sum, and its degree and points."""
        return [
            ((0,) if level == 0 else (level - 1, level), step)
            for level, step in enumerate(self.schedule(stage)[: L + 1])
        ]

    def steps(self) -> Steps:
        yield from self.context.stored_probes()
        # The points depend on the seed alone, so the stored one leads through all stored batches.
        stored_stage = max((batch.role.get("stage", -1) for batch in self.context.runs.stored), default=-1)
        for stage in itertools.count():
            # Once the levels run out, the degrees go on rising.
            self.L = min(stage, self.model.max_level)
            self._sum = self.sum_for(stage, self.L)
            work = [(self._projection(levels), step) for levels, step in self._sum + self.for_the_bias(stage)]
            first = work[0][1]
            if excess := first.excess(self.model.inputs):
                remedy = "Loosen the tolerance, or use the adaptive method."
                raise Halt(Status.SIZE_LIMIT, f"L = {stage} would need {excess}.", remedy)
            if stage > stored_stage:
                self.budget.require(sum(projection.work_for(step) for projection, step in work))
            for position, (projection, step) in enumerate(work):
                projection.stage = stage
                yield from projection.update(step, self._conditioned and position < len(self._sum))

            self.is_replaying = stage < stored_stage
            certificate = yield self.estimate
            self._growth.append((first.degree, first.terms, float(certificate.total.errors[0].max())))
            worst = int(np.argmax(certificate.bias / certificate.tolerance))
            is_biased = certificate.bias[worst] >= certificate.tolerance[worst]
            if obstacle := certificate.tails_obstacle() or (is_biased and certificate.levels_obstacle(worst)):
                raise obstacle

    def for_the_bias(self, stage: int) -> list[tuple[tuple[int, ...], Step]]:
        """Fits that are no part of the sum."""
        return []

    def estimate(self) -> PolynomialSum:
        in_sum = [levels for levels, _ in self._sum]
        pairs = [levels for levels in self._projections if len(levels) == 2 and self.model.is_hierarchy]
        terms = {levels: self._projections[levels].term() for levels in {*in_sum, *pairs}}
        return PolynomialSum(
            [terms[levels] for levels in in_sum],
            sorted({level for levels in in_sum + pairs[-1:] for level in levels}),
            corrections_of([terms[levels] for levels in pairs], self.context.compression),
            declared_ratio=2**-self._rates.beta_w,
        )

    def report(self, standing: Standing) -> Result:
        certificate = standing.certificate
        rates = (
            observed_rates(self.budget, certificate.L, certificate.estimate.corrections, self._growth)
            if certificate
            else {}
        )
        return result_of(self.context, standing, self.name, observed_rates=rates)

    def _projection(self, levels: tuple[int, ...]) -> Projection:
        return self._projections.setdefault(levels, Projection(self.context, levels, self._measure, self._rng))


class SingleLevelMethod(TheoremMethod):
    """Π_m f_L. It fits each correction once, with degree 2, only to estimate the bias."""

    name = "single-level"

    def sum_for(self, stage: int, L: int) -> list[tuple[tuple[int, ...], Step]]:
        return [((L,), self.schedule(stage)[0])]

    def for_the_bias(self, stage: int) -> list[tuple[tuple[int, ...], Step]]:
        terms = math.comb(len(self.model.inputs) + 2, 2)
        is_new = 0 < stage <= self.model.max_level and self.model.is_hierarchy
        return [((stage - 1, stage), Step(stage, 2, terms, POINTS_PER_TERM * terms))] if is_new else []
