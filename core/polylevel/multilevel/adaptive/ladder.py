"""The levels in use, the runs that they share, and the surrogate that they add up to.

With d_ℓ = c_ℓ d_{ℓ−1} + r_ℓ, the target Σ t_ℓ d_ℓ equals Σ a_ℓ r_ℓ, where a_ℓ = t_ℓ + c_{ℓ+1} a_{ℓ+1}. That holds for
any slopes c, so they can only change the work, never the target. Each t is 1, but for the last under extrapolation.
"""

from collections import deque

import numpy as np

from polylevel._types import Array
from polylevel.models.runner import Runner
from polylevel.multilevel.adaptive.limit import Limit, assess_limit
from polylevel.multilevel.adaptive.rung import Batch, Rung
from polylevel.multilevel.assessment import Part
from polylevel.multilevel.bias import UNSETTLED
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.space import Space
from polylevel.sampling.mixture import Mixture

#: The first points of the coarsest level or of a list of fidelities, and those of each finer level of a hierarchy.
FIRST_POINTS, PILOT_POINTS = 16, 5
#: Larger batches are multiples of this, which keeps 2, 4 or 8 workers busy with no choice depending on their number.
_ROUND_BATCH = 8
#: Of a batch, at least this many points, and at least half, are independent draws that can judge the fit.
_LEAST_INDEPENDENT = 12
#: A fit with many terms sends this many of a batch's points to where its error is likely to hide.
_SCOUTS, _SCOUTED_TERMS = 2, 50
#: The arithmetic operations that a second, or one run on the coarsest level, is taken to be worth.
_OPERATIONS_PER_SECOND, _OPERATIONS_PER_RUN = 2e10, 2e6


class Ladder:
    """Building one makes the first runs."""

    def __init__(
        self, runner: Runner, measure: str, extrapolate: bool, min_batch: int, rng: np.random.Generator
    ) -> None:
        self.runner, self.model = runner, runner.model
        self._measure, self._extrapolate, self._min_batch = measure, extrapolate, min_batch
        self.dropped: tuple[int, ...] = ()
        seed, stored = runner.resume(f"adaptive, {measure}", rng)
        # Stored batches are replayed in their order, each once. New draws get a stream of their own.
        first_records = {batch.y.tobytes(): batch for batch in stored[::-1] if "chosen" in batch.role}
        self._stored = deque(batch for batch in stored if first_records.get(batch.y.tobytes()) is batch)
        self._rng = np.random.default_rng([seed, len(stored)])
        count = 1 if self.model.is_hierarchy else self.model.max_level + 1
        self.rungs = [self.new_rung(tuple(range(level + 1))) for level in range(count)]
        self._extend(self.top, self.affordable(self.top, FIRST_POINTS, least=PILOT_POINTS), reselected=False)

    def next_stored(self) -> tuple[Rung | None, bool] | None:
        """The rung of the next stored batch, None for a new one, and whether terms were chosen anew before it."""
        while self._stored:
            level, reselected = self._stored[0].levels[-1], self._stored[0].role["reselected"]
            if rung := next((rung for rung in self.rungs if rung.level == level), None):
                return rung, reselected
            if level == self.top.level + 1 <= self.model.max_level:
                return None, False
            self._stored.popleft()
        return None

    @property
    def top(self) -> Rung:
        return self.rungs[-1]

    @property
    def is_full(self) -> bool:
        return self.top.level == self.model.max_level

    def new_rung(self, levels: tuple[int, ...]) -> Rung:
        return Rung(self.model.inputs, self._measure, levels)

    def point_cost(self, levels: tuple[int, ...]) -> float:
        return sum(self.runner.cost(level) for level in levels)

    def affordable(self, rung: Rung, size: int, least: int) -> int:
        """About `size` points, or as many as the budget still covers, but no fewer than `least`."""
        size = max(size, least, self._min_batch)
        if size > _ROUND_BATCH / 2 + 1 or len(rung.levels) == 1:
            size += -size % _ROUND_BATCH
        return max(int(min(size, self.runner.remaining_work / self.point_cost(rung.levels))), least)

    def cost_of_operations(self, count: float) -> float:
        """Arithmetic is weighed against runs by counting it, so that no choice depends on a clock."""
        per_unit = _OPERATIONS_PER_RUN / self.runner.cost(0)
        return count / max(per_unit, _OPERATIONS_PER_SECOND * self.runner.costs_are_seconds)

    def add_level(self) -> None:
        self.rungs.append(self.new_rung((*self.top.levels, self.top.level + 1)))
        self._extend(self.top, self.affordable(self.top, PILOT_POINTS, least=PILOT_POINTS), reselected=False)
        # An unstable coarse level can be further from the solution than zero is. That shows once the levels settle.
        values = self.top.batches[-1].values
        size = np.linalg.norm(values[self.top.level], axis=0)
        away = {level: np.linalg.norm(values[level] - values[self.top.level], axis=0) for level in self.top.levels}
        if (away[self.top.levels[-2]] <= UNSETTLED * size).all():
            wild = [
                level for level in self.top.levels if (away[level] > 4 * size).any() and (away[level] >= size).all()
            ]
            self.drop([level for level in self.top.levels if level <= max(wild, default=-1)])

    def drop(self, levels: list[int]) -> None:
        self.dropped = tuple(sorted((*self.dropped, *levels)))
        self.rungs = [rung for rung in self.rungs if rung.level not in levels]
        for rung in self.rungs:
            if set(levels) & set(rung.levels):
                rung.levels = tuple(level for level in rung.levels if level not in levels)
                rung.history.clear()
                rung.refit()

    def refine(self, rung: Rung, size: int, importance: Array | None) -> None:
        """Add `size` points. Given the outputs' `importance`, first choose the terms anew from the runs so far."""
        position = self.rungs.index(rung)
        chosen: list[Array] = [np.empty((0, len(self.model.inputs)))]
        if importance is not None:
            # Every output that misses its goal gets an equal say, so that a hopeless one cannot drown the rest.
            importance = importance / np.maximum(importance * rung.estimate, 1)
            hints = self.rungs[position - 1].leading_terms(importance) if position else rung.fit.indices[:0]
            has_new_terms = rung.reselect(importance, hints, self.runner.checkpoint)
            spare, K = min(size // 2, size - _LEAST_INDEPENDENT), len(rung.fit.indices)
            if has_new_terms and K >= _SCOUTED_TERMS and spare >= _SCOUTS:
                chosen.append(rung.scouts(_SCOUTS, importance, self._rng))
                spare -= _SCOUTS
            worth_choosing = self.cost_of_operations(40 * K * (K + 2 * spare)) < self.point_cost(rung.levels)
            if has_new_terms and worth_choosing and spare > 0:
                chosen.append(rung.chosen_points(rung.proposal(spare), self._rng))
        self._extend(rung, size, importance is not None, np.concatenate(chosen))

    def _extend(self, rung: Rung, size: int, reselected: bool, picked: Array | None = None) -> None:
        """Run a batch on the rung's level and all below it, each of which keeps it. It starts with `picked`."""
        inputs = self.model.inputs
        if self._stored:
            stored = self._stored.popleft()
            y, chosen, mixture = stored.y, stored.role["chosen"], Mixture.from_description(inputs, stored.density)
        else:
            mixture, first = rung.proposal(size), [] if picked is None else [picked]
            chosen = sum(map(len, first))
            y = inputs.physical(np.concatenate([*first, mixture.draw(self._rng, size - chosen, stratified=True)]))
        values = self.runner.run(y, rung.levels, {"chosen": chosen, "reselected": reselected}, mixture.described)

        z = inputs.standardise(y)
        for rows, independent in ((slice(chosen), False), (slice(chosen, None), True)):
            if len(z[rows]):
                share = mixture.batch(mixture.indices, mixture.counts, len(z[rows]))
                batch = Batch(z[rows], share, {level: part[rows] for level, part in values.items()}, independent)
                for other in self.rungs[: self.rungs.index(rung) + 1]:
                    other.add(batch)
        for other in self.rungs:
            # A few more points are not worth a large fit's time; they wait for its next one.
            if other is rung or other.is_stale:
                other.refit()

    def limit(self) -> Limit:
        base = self.rungs[0].fit
        scale = np.sqrt(np.sum(base.coefficients**2, axis=0) + np.sum(base.residuals**2, axis=0))
        if not self.model.is_hierarchy:
            zero = np.zeros_like(scale)
            return Limit(zero, zero, zero, zero, np.empty((0, len(scale))))
        declared = 2**-self.model.rates.beta_w if self.model.rates else 0.0
        return assess_limit(
            [rung.fit.data for rung in self.rungs[1:]], scale, declared, self._extrapolate, self.is_full
        )

    def multipliers(self, limit: Limit) -> list[Array]:
        """a_ℓ for each rung."""
        multipliers = [1 + limit.reach]
        for above in self.rungs[:0:-1]:
            multipliers.append(1 + above.fit.slope * multipliers[-1])
        return multipliers[::-1]

    def parts(self, limit: Limit) -> list[Part]:
        return [
            Part(
                rung.level,
                Expansion(Space(self.model.inputs, rung.fit.indices), rung.fit.coefficients * multiplier),
                len(rung.fit.data.z),
                rung.gram_deviation(),
                rung.bound * np.abs(multiplier),
                self.runner.work_on(rung.level),
            )
            for rung, multiplier in zip(self.rungs, self.multipliers(limit), strict=True)
        ]
