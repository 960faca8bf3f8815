"""A table as a study that gets no new runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polylevel import constants
from polylevel._types import Array
from polylevel.engine.estimate import PolynomialSum, Term
from polylevel.engine.loop import Context, Method, Standing, Steps
from polylevel.engine.reporting import result_of
from polylevel.engine.result import Result
from polylevel.least_squares.shrinkage.average import Borrowed
from polylevel.least_squares.system import RankError
from polylevel.least_squares.validation import ROUND_OFF, Validation
from polylevel.models.runs import Batch
from polylevel.models.status import Halt, Status
from polylevel.polynomials.expansion import Expansion, add, rough_size
from polylevel.tables.coverage import dependence, uncovered, worst_mismatch
from polylevel.tables.pairing import pair_rows
from polylevel.tables.path import Selection
from polylevel.tables.selection import select


@dataclass(frozen=True, eq=False)
class _Part:
    """One level's rows and fit. The sum holds `multiplier` times that fit."""

    batch: Batch
    y: Array
    selection: Selection
    multiplier: Array

    @property
    def polynomial(self) -> Expansion:
        return self.selection.polynomial * self.multiplier

    @property
    def validation(self) -> Validation:
        own = self.selection.validation
        return replace(own, residuals=own.residuals * self.multiplier)


class TableMethod(Method[Result]):
    """`batches` hold each level's rows, coarsest first. `notes` go into the message."""

    is_fixed = True

    def __init__(self, context: Context, batches: list[Batch], notes: Sequence[str]) -> None:
        super().__init__(context)
        self._batches = batches
        self._notes = notes
        self._inputs = self.model.inputs
        self._parts: list[_Part] = []
        #: Each row's prediction by a fit that had not seen it, by level.
        self._predictions: dict[int, Array] = {}

    def steps(self) -> Steps:
        yield self._batches
        for batch in self._batches:
            try:
                self._add_level(batch)
            except RankError as error:
                mismatch = worst_mismatch(self._inputs, batch.y)
                raise ValueError(f"These rows do not determine a polynomial. {mismatch}") from error
        certificate = yield self._estimate
        if gap := next(filter(None, map(self._gap, self._parts)), None):
            raise Halt(
                Status.NO_ESTIMATE, f"There is no error estimate: {gap}.", "Add runs there, or narrow the distribution."
            )
        finest = self._batches[-1]
        spread = np.maximum(finest.columns[finest.levels[0]].std(axis=0), rough_size(certificate.total.surrogate).std)
        spread = certificate.compression.pooled(spread)
        if (
            is_idle := (certificate.total.sampling_error >= spread)
            & (spread > 100 * ROUND_OFF * certificate.total.norm)
        ).any():
            name = certificate.compression.label(int(is_idle.argmax()))
            cause = f"The fit of {name} may explain nothing: its error could be as large as its spread."
            raise Halt(
                Status.NO_FIT, cause, "Add runs, or check that no input is missing and that the values are not noise."
            )
        raise Halt(Status.ESTIMATED, "The error is a cross-validation estimate, raised by its sampling error.")

    def report(self, standing: Standing) -> Result:
        finest = self.model.label(self.model.max_level)
        condition = max(part.selection.fit.diagnostics.condition_number for part in self._parts)
        y = np.vstack([batch.y for batch in self._batches])
        fitted = f"Fitted {len(y):,} rows{f', taking {finest} as the finest level' * bool(finest)}"
        cause = f"{fitted}; the condition number is {condition:.3g}. {standing.cause}"
        remedy = " ".join(filter(None, [standing.remedy, *self._notes, *dependence(self._inputs, y)]))
        dropped = tuple(range(self._parts[0].batch.levels[0]))
        result = result_of(self.context, standing._replace(cause=cause, remedy=remedy), "table", dropped_levels=dropped)
        predict = partial(_prediction, self._predictions)
        result = replace(
            result, _runs=replace(result._runs, batches=self._batches, predict=predict), _differences=tuple
        )
        if standing.status is not Status.NO_ESTIMATE:
            return result
        unknown = result.error * np.nan
        levels = tuple(replace(level, error=unknown) for level in result.levels)
        surrogate = replace(result.surrogate, error=None)
        return replace(result, surrogate=surrogate, error=unknown, polynomial_error=unknown, levels=levels)

    def _add_level(self, batch: Batch) -> None:
        """Build on the level below, or fit alone if that does better."""
        (level,) = batch.levels
        values = batch.columns[level]
        ones = np.ones(values.shape[1])
        parts = [
            _Part(batch, batch.y, select(self._inputs, self._inputs.standardise(batch.y), values, None, None), ones)
        ]
        if self._parts:
            # The level below is known exactly at paired points, and by its surrogate elsewhere.
            coarse = self._parts[-1]
            rows, coarse_rows, exact = pair_rows(batch.y, coarse.y)
            y = batch.y.copy()
            y[rows] = exact
            z = self._inputs.standardise(y)
            surrogate = add([part.polynomial for part in self._parts])
            below = surrogate.space.products.apply(z, surrogate.coefficients)
            below[rows] = coarse.batch.columns[level - 1][coarse_rows]
            importance = coarse.selection.importance
            borrowed = None if importance is None else Borrowed(importance, surrogate)
            step = select(self._inputs, z, values - below, below, borrowed)
            built = [replace(part, multiplier=part.multiplier * (1 + step.slope)) for part in self._parts]
            built.append(_Part(batch, y, step, ones))
            if not (parts[0].validation.estimate < np.hypot.reduce([part.validation.estimate for part in built])).all():
                parts = built
        self._parts = parts
        self._predictions[level] = values - parts[-1].selection.residuals

    def _estimate(self) -> PolynomialSum:
        terms = [
            Term(
                part.batch.levels[0],
                part.polynomial,
                np.zeros_like(part.multiplier),
                part.selection.fit.diagnostics.system.z,
                part.validation,
                len(part.y),
                len(part.y),
                len(part.y),
                partial(float, part.selection.fit.diagnostics.gram_deviation),
            )
            for part in self._parts
        ]
        return PolynomialSum(terms, [term.level for term in terms])

    def _gap(self, part: _Part) -> str | None:
        """Why this level's rows cannot vouch for its fit."""
        label = self.model.label(part.batch.levels[0])
        fit = part.selection.fit
        gap = uncovered(self._inputs, part.y, fit.space.indices, part is self._parts[0])
        points = len(np.unique(part.y, axis=0))
        size = np.abs(part.batch.columns[part.batch.levels[0]]).max(axis=0)
        is_exact = points >= 3 and (part.selection.validation.estimate <= 1e4 * ROUND_OFF * size).all()
        least = max(len(fit.space) + constants.SPARE_ROWS, constants.LEAST_ROWS * (part is self._parts[0]))
        if not gap and not is_exact and points < least:
            gap = f"{points} different points are too few to check a fit"
        return gap and f"{f'at {label}, ' * bool(label)}{gap}"


def _prediction(predictions: dict[int, Array], level: int, y: Array) -> Array:
    return predictions[level]
