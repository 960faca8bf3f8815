"""The levels in use, and the runs that they share. A point drawn for one level is run on all coarser ones too."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from polylevel import constants
from polylevel._types import Array
from polylevel.engine.certificate import Certificate
from polylevel.engine.corrections import Correction
from polylevel.engine.estimate import PolynomialSum, multipliers_of
from polylevel.engine.loop import Context
from polylevel.engine.probes import CORNER, INTERIOR, Probe
from polylevel.least_squares.rivalry import is_exact, spread_of, with_tails
from polylevel.least_squares.shrinkage.average import Borrowed
from polylevel.least_squares.shrinkage.shrunk import Shrinkage, can_shrink
from polylevel.models.runs import Batch
from polylevel.multilevel.adaptive.allocation import MOST_CHOSEN, seeks_least_error
from polylevel.multilevel.adaptive.level import AdaptiveLevel, Sample
from polylevel.sampling.mixture import Mixture


class Levels(list[AdaptiveLevel]):
    def __init__(self, context: Context, measure: str, extrapolate: bool, memo: dict[Hashable, Any]) -> None:
        self._context = context
        self._memo = memo
        self._model = context.budget.model
        self.measure = measure
        self._extrapolate = extrapolate
        self.dropped: tuple[int, ...] = ()
        #: The probes that each level has taken in, and the points of all batches.
        self._probed: set[tuple[int, Probe]] = set()
        self._seen: set[tuple[int, bytes]] = set()
        #: The least probability that a drawn batch was kept out of.
        self._beyond_reach = constants.PROBE_PROBABILITY
        for number in range(1 if self._model.is_hierarchy else self._model.max_level + 1):
            self._add(number)

    @property
    def can_be_fitted(self) -> bool:
        """Given runs may leave a level with too few."""
        return all(level.size >= 2 for level in self)

    @property
    def seeks_least_error(self) -> bool:
        """Whoever names another measure wants to see what its draws do."""
        return self.measure == "optimal" and seeks_least_error(self._context)

    def numbered(self, number: int) -> AdaptiveLevel | None:
        return next((level for level in self if level.number == number), None)

    def take(self, batch: Batch) -> None:
        """Add a batch to each level that it was run on. Its first few points may have been chosen, not drawn."""
        assert batch.density is not None
        if (batch.levels[-1], batch.y.tobytes()) in self._seen:
            return
        self._seen.add((batch.levels[-1], batch.y.tobytes()))
        while batch.levels[-1] > self[-1].number:
            self._add(self[-1].number + 1)
        if batch.is_given:
            self.drop(range(batch.levels[0]))
        # Drawn points come last, where they can validate a prior that was tuned on the first ones.
        self._take_probes()
        z = self._model.inputs.standardise(batch.y)
        chosen = batch.role["chosen"]
        if chosen < len(z):
            self._beyond_reach = min(self._beyond_reach, batch.role.get("reach", 0.0))
        # The first runs of a level tune its first prior, so given ones must not come sorted.
        order = np.random.default_rng(0).permutation(chosen) if batch.is_given else np.arange(chosen)
        for rows, is_drawn in ((order, False), (np.arange(chosen, len(z)), True)):
            if len(z[rows]):
                values = {level: part[rows] for level, part in batch.columns.items()}
                sample = Sample(z[rows], batch.density.resized(len(z[rows])), values, is_drawn)
                for level in self:
                    if set(level.levels[-3:]) <= values.keys() and level.number >= batch.role.get("new from", 0):
                        level.add(sample)
                        level.run_size = self._context.runs.output_count
        refined = self.numbered(batch.levels[-1])
        if batch.is_given:
            self._context.budget.given_work += len(z) * self._context.budget.point_cost(batch.levels)
            for level in self[: self.index(refined) + 1 if refined else 0]:
                level.refit_with_new_terms(self._context.budget.checkpoint)
        elif refined and refined.samples:
            refined.refit()

    def estimate(self, last: Certificate | None) -> PolynomialSum:
        self._take_probes()
        for level in self:
            # What a probe has found must show at once.
            if level.is_stale or (level.history[-1].points < level.size and not level.samples[-1].is_drawn):
                level.refit()
        self._drop_unstable()
        self._shrink(last)
        budget = self._context.budget
        terms = [level.term(budget.work_on(level.number)) for level in self]
        estimate = PolynomialSum(terms, self[-1].levels, extrapolates=self._extrapolate)
        estimate.beyond_reach = self._beyond_reach
        if self._model.is_hierarchy:
            estimate.corrections = self._corrections(self._context.compression.pooled(estimate.scale))
            estimate.declared_ratio = 2**-self._model.rates.beta_w if self._model.rates else 0.0
        return estimate

    def drop(self, numbers: Iterable[int]) -> None:
        gone = set(numbers)
        self.dropped = tuple(sorted(gone.union(self.dropped)))
        self[:] = [level for level in self if level.number not in gone]
        for level in self:
            if gone.intersection(level.levels):
                level.levels = tuple(number for number in level.levels if number not in gone)
                level.history.clear()
                level.shrinkage = self.new_shrinkage()
                if level.samples:
                    level.refit()

    def _add(self, number: int) -> None:
        below = self[-1].levels if self else ()
        self.append(AdaptiveLevel(self._model.inputs, self.measure, (*below, number), self.new_shrinkage()))

    def new_shrinkage(self) -> Shrinkage:
        return Shrinkage(self._context.budget.checkpoint, self._memo)

    def _shrink(self, last: Certificate | None) -> None:
        """Think harder where runs are dear or few, unless a level's error is well within the tolerance as it is."""
        context = self._context
        is_chosen = self.seeks_least_error
        if not is_chosen and not context.budget.is_dear(self[-1].levels):
            return
        size = spread_of(self[0].fit.data.difference)
        tolerance = last.tolerance if last else context.compression.goal.tolerance(size, size, size)
        allowed = tolerance * (context.goal.has_tolerance and not is_chosen)
        multipliers = multipliers_of([level.slope for level in self], np.zeros_like(size))
        for position, (level, multiplier) in enumerate(zip(self, multipliers, strict=True)):
            share = allowed / np.maximum(np.abs(multiplier), 1e-6) / np.sqrt(len(self))
            is_open = level.shrunk is None and not level.has_outgrown_shrinkage and can_shrink(level.fit.data)
            if not is_open or not (is_chosen or context.budget.is_dear(level.levels)) or is_exact(level.fit):
                continue
            if (with_tails(level.fit, level.validation.bound) > share / 2).any():
                level.shrink(self.borrowed(position), 1 / size, share, is_chosen and level.size <= MOST_CHOSEN)

    def borrowed(self, position: int) -> Borrowed | None:
        below = next((level.shrunk for level in reversed(self[:position]) if level.shrunk), None)
        return Borrowed(below.fit.importance, self[0].term(0).polynomial) if below else None

    def _take_probes(self) -> None:
        """A hierarchy's next level is in use once its corners have been run."""
        probes = self._context.probes
        while probes.on([self[-1].number + 1], CORNER):
            self._add(self[-1].number + 1)
        for level in self:
            for probe in probes.on(level.levels[-3:]):
                if (level.number, probe) not in self._probed:
                    self._probed.add((level.number, probe))
                    is_drawn = probe.kind == INTERIOR
                    kind = Mixture.of_the_inputs if is_drawn else Mixture.of_the_edges
                    level.add(Sample(probe.z, kind(level.inputs, self.measure, len(probe.z)), probe.values, is_drawn))

    def _corrections(self, scale: Array) -> Sequence[Correction]:
        corrections: list[Correction] = []
        for level in self[1:]:
            data = level.fit.data
            assert data.control is not None
            earlier_size = corrections[-1].size if corrections else scale
            mean = self._context.compression.mean
            corrections.append(Correction.beside(data.difference, data.control, data.weights, earlier_size, mean))
        return corrections

    def _drop_unstable(self) -> None:
        """Coarse levels can be further from the solution than zero is. That shows once the finer ones have settled."""
        finest = self[-1]
        if not self._model.is_hierarchy or len(self) < 3:
            return
        values = next(s.values for s in finest.samples if s.values.keys() >= set(finest.levels))
        size = np.linalg.norm(values[finest.number], axis=0)
        away = {number: np.linalg.norm(values[number] - values[finest.number], axis=0) for number in finest.levels}
        if (4 * away[finest.levels[-2]] <= size).all():
            wild = [number for number, gap in away.items() if (gap > 4 * size).any() and (gap >= size).all()]
            self.drop(number for number in finest.levels if number <= max(wild, default=-1))
