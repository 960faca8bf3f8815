"""The adaptive method: take whichever step buys the most error for its cost."""

import math
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np

from polylevel import constants
from polylevel._types import Array
from polylevel.engine.certificate import Certificate
from polylevel.engine.loop import Context, Method, Standing, Steps
from polylevel.engine.reporting import observed_rates, result_of
from polylevel.engine.result import Result
from polylevel.least_squares.estimator import LevelFit
from polylevel.least_squares.shrinkage.shrunk import Shrunk
from polylevel.models.runs import Batch
from polylevel.multilevel.adaptive.allocation import LEAST_POINTS, MOST_CHOSEN, first_sizes
from polylevel.multilevel.adaptive.design import first_points, next_points
from polylevel.multilevel.adaptive.fidelities import Fidelities, cancels
from polylevel.multilevel.adaptive.level import AdaptiveLevel
from polylevel.multilevel.adaptive.levels import Levels
from polylevel.multilevel.adaptive.moves import BATCH_UNIT, Move, Moves
from polylevel.multilevel.adaptive.noise import Noise
from polylevel.multilevel.adaptive.reach import needed_reach, runs_further_out
from polylevel.polynomials.reach import Reach
from polylevel.sampling.mixture import Mixture


class AdaptiveMethod(Method[Result]):
    """A study that is replayed passes the same `memo` each time, so that no prior is tuned twice."""

    def __init__(
        self, context: Context, measure: str, extrapolate: bool, min_batch: int, memo: dict[Hashable, Any]
    ) -> None:
        super().__init__(context)
        self._levels = Levels(context, measure, extrapolate, memo)
        self._fidelities = Fidelities(self._levels, self.budget)
        self._noise = Noise(context)
        self._moves = Moves(context, self._levels, self._noise, min_batch)

    def steps(self) -> Steps:
        certificate = None
        # Its points depend on its fits, so earlier calls' rounds are taken up in their order, with the same choices.
        rounds = self.context.stored_rounds() + self._given_rounds()
        for batches in rounds:
            with self.budget.overtime():
                for batch in batches:
                    self._choose_again(batch, certificate)
            yield batches
            with self.budget.overtime():
                self._take(batches)
            self.is_replaying = batches is not rounds[-1]
            if self._levels.can_be_fitted:
                certificate = yield partial(self.budget.overtime()(self._levels.estimate), certificate)
        while True:
            batches = self._next_round(certificate) if certificate else self._first_round()
            yield batches
            self._take(batches)
            certificate = yield partial(self._levels.estimate, certificate)

    def report(self, standing: Standing) -> Result:
        certificate = standing.certificate
        if certificate is None:
            return result_of(self.context, standing, "adaptive")
        growth = [(fit.degree, fit.terms, float(fit.estimate.max())) for fit in self._levels[0].history]
        return result_of(
            self.context,
            standing,
            "adaptive",
            observed_rates=observed_rates(self.budget, certificate.L, certificate.estimate.corrections, growth),
            dropped_levels=tuple(sorted(set(range(certificate.L)) - set(certificate.estimate.levels))),
            saving=self._saving(certificate),
        )

    def _given_rounds(self) -> list[list[Batch]]:
        """Earlier runs are taken to follow the inputs' law, but cannot vouch for a fit as drawn ones do."""
        batches = self.context.earlier_runs()
        if not self.budget.covers(batches):
            # Rather than lose the finest runs for want of their coarser twins, do without the coarser levels.
            finest = batches[-1].levels[-1:]
            batches = [Batch(finest, batch.y, batch.role) for batch in batches if batch.levels[-1:] == finest]
        for batch in batches:
            batch.density = Mixture.of_the_inputs(self.model.inputs, self._levels.measure, len(batch.y))
        return [batches] if batches else []

    def _first_round(self) -> list[Batch]:
        finest = self._levels[-1]
        if self._levels.seeks_least_error:
            return self._first_design()
        probes = self.context.probes.fixed(finest.levels)
        # A small budget is better spent on drawn points.
        if 4 * self.budget.cost_of(probes) > self.budget.remaining_work:
            probes = []
        size = self._moves.batch_size(finest, constants.FIRST_POINTS, LEAST_POINTS)
        if size > constants.FIRST_POINTS and self.context.capacity:
            size = max(size - sum(len(batch.y) for batch in probes), constants.FIRST_POINTS)
        reach = needed_reach(finest.inputs, None)
        return [self._draw(finest, size, None, reach, chosen=0, reselected=False, rng=self._stream()), *probes]

    def _first_design(self) -> list[Batch]:
        """One sequence of chosen points, of which the finer levels run the first few."""
        sizes = first_sizes(self.budget, self._levels[-1].levels, self.context.capacity)
        reach = needed_reach(self.model.inputs, None)
        z = first_points(self.model.inputs, sizes[0], self._stream(), reach)
        parts = zip(self._levels, [*sizes[1:], 0], sizes, strict=True)
        lacking = [(level, z[start:end]) for level, start, end in parts if start + level.size < end]
        return [_chosen_batch(level, points, reach) for level, points in reversed(lacking)]

    def _next_round(self, certificate: Certificate) -> list[Batch]:
        further = runs_further_out(self._levels, certificate, self._stream())
        if further and self.budget.covers(further) and not self._moves.awaits_terms:
            return further
        if batches := self._without_an_idle_level(certificate):
            return batches
        move = self._moves.best(certificate)
        level = move.level
        if level is None:
            return self._moves.probes_of_a_new_level()
        importance = self._moves.importance(certificate, level)
        repeats = [] if self._moves.awaits_terms else self._noise.test(level, 1 / importance)
        if repeats and BATCH_UNIT * self.budget.cost_of(repeats) <= self.budget.remaining_work:
            return repeats
        if level.shrunk and self._levels.seeks_least_error and level.size + move.size <= MOST_CHOSEN:
            self._reselect(level, importance).release_columns()
            return [self._choose(level, level.shrunk, move.size, certificate)]
        if not self.model.is_hierarchy or not self.context.goal.has_tolerance or self.budget.is_capped:
            return [self._refine(move, certificate, 0)]
        # What convergence needs in any case saves a round by coming now.
        moves = [move, *self._moves.unavoidable(certificate, beside=level)]
        batches = [self._refine(own, certificate, place) for place, own in enumerate(moves)]
        return batches + self._moves.probes_of_a_new_level() if certificate.lacks_levels else batches

    def _refine(self, move: Move, certificate: Certificate, place: int) -> Batch:
        """`place` is the batch's within its round."""
        level = move.level
        assert level is not None
        importance = self._moves.importance(certificate, level)
        chosen = 0
        reselects = move.reselects or (not self.model.is_hierarchy and cancels(level))
        if reselects:
            terms = level.fit.indices
            fit = self._reselect(level, importance)
            if self._fidelities.does_as_well_alone(level, fit, importance):
                self._fidelities.drop_below(level, importance)
            fit.release_columns()
            K = len(level.fit.indices)
            # At least half of a batch, and a dozen points, are drawn, since only those can validate the fit.
            spare = max(min(move.size // 2, move.size - constants.IRREGULAR_POINTS), 0)
            is_cheap = self._moves.cost_of_operations(40 * K * (K + 2 * spare)) < move.work / move.size
            # The choice updates G⁻¹ many times over, which a G that is close to singular does not bear.
            is_sound = np.abs(level.fit.basis.inverse).max() < 1e6
            chosen = spare if is_cheap and is_sound and level.fit.indices is not terms else 0
        reach = needed_reach(level.inputs, certificate)
        return self._draw(level, move.size, importance, reach, chosen, reselects, self._stream(place))

    def _choose(self, level: AdaptiveLevel, shrunk: Shrunk, size: int, certificate: Certificate) -> Batch:
        reach = needed_reach(level.inputs, certificate)
        return _chosen_batch(level, next_points(shrunk.fit.leader, size, self._stream(), reach), reach, reselected=True)

    def _without_an_idle_level(self, certificate: Certificate) -> list[Batch]:
        """Under a small budget this is asked before any move, lest runs go to a level that is then given up."""
        for level in self._levels[1:] if self._levels.seeks_least_error else ():
            importance = self._moves.importance(certificate, level)
            size = self._moves.batch_size(level, math.ceil(constants.MOST_GROWTH * level.size), least=0)
            if size and (alone := self._fidelities.shrunk_alone(level, importance)):
                self._reselect(level, importance)
                self._fidelities.drop_below(level, importance)
                return [self._choose(level, alone, size, certificate)]
        return []

    def _draw(
        self,
        level: AdaptiveLevel,
        size: int,
        importance: Array | None,
        reach: Reach,
        chosen: int,
        reselected: bool,
        rng: np.random.Generator,
    ) -> Batch:
        picked = [level.chosen_points(chosen, rng, reach)] if chosen else []
        if importance is not None and len(lacking := level.lacking_cells(size // 2)):
            picked = [lacking]
            chosen = len(lacking)
        density = level.proposal(size, importance)
        z = np.concatenate([*picked, reach.clip(density.draw(rng, size - chosen, stratified=True))])
        role = {"chosen": chosen, "reselected": bool(reselected), "reach": reach.probability}
        return Batch(level.levels, level.inputs.physical(z), role, density)

    def _stream(self, place: int = 0) -> np.random.Generator:
        """Each batch has its own, so that a study draws the same points however often it is resumed."""
        return np.random.default_rng([self.context.seed, len(self.context.runs.batches) + place])

    def _take(self, batches: list[Batch]) -> None:
        for batch in batches:
            if batch.is_repeat and (level := self._levels.numbered(batch.levels[0])):
                self._noise.take(batch, level)
            elif batch.density:
                self._levels.take(batch)

    def _choose_again(self, batch: Batch, certificate: Certificate | None) -> None:
        """Make the choices that came before a stored batch."""
        level = self._levels.numbered(batch.levels[-1])
        if certificate is None or level is None or batch.density is None or batch.is_given:
            return
        importance = self._moves.importance(certificate, level)
        if batch.role["reselected"]:
            self._reselect(level, importance).release_columns()
        if level.levels[-2:-1] and level.levels[-2] not in batch.levels:
            self._fidelities.drop_below(level, importance)
        self._levels.drop(set(level.levels) - set(batch.levels))

    def _reselect(self, level: AdaptiveLevel, importance: Array) -> LevelFit:
        # Every output that misses its tolerance gets an equal say, so that a hopeless one cannot drown the rest.
        importance = importance / np.maximum(importance * level.validation.estimate, 1)
        position = self._levels.index(level)
        hints = self._levels[position - 1].leading_terms(importance) if position else level.fit.indices[:0]
        return level.reselect(importance, hints, self.budget.checkpoint)

    def _saving(self, certificate: Certificate) -> float | None:
        """A prediction, not a measurement. It supposes that a fine level needs as many points as the coarsest did to
        reach the same error, on the first mesh whose bias without extrapolation is within that error."""
        limit = certificate.limit
        base = self._levels[0]
        allowed = np.maximum(certificate.tolerance, certificate.error) / np.sqrt(2)
        if len(self._levels) == 1 or not np.isfinite([allowed, limit.plain_bias]).all():
            return None
        multiplier = np.abs(certificate.total.multipliers[0])
        enough = (fit.points for fit in base.history if (fit.estimate * multiplier <= allowed).all())
        points = max(min(enough, default=base.size), constants.BASE_POINTS)
        cost = self.budget.cost(certificate.L)
        if self.model.is_hierarchy:
            with np.errstate(divide="ignore"):
                further = np.log(limit.plain_bias / allowed) / -np.log(np.clip(limit.ratio, 1e-3, 0.98))
            cost *= (cost / self.budget.cost(certificate.L - 1)) ** np.clip(np.ceil(further.max()), -certificate.L, 40)
        return float(points * cost / (self.budget.work + self.budget.reused_work))


def _chosen_batch(level: AdaptiveLevel, z: Array, reach: Reach, reselected: bool = False) -> Batch:
    role = {"chosen": len(z), "reselected": reselected, "reach": reach.probability}
    return Batch(level.levels, level.inputs.physical(z), role, level.proposal(len(z)))
