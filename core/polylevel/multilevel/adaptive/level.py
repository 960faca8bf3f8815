"""One level of the adaptive method: its runs, its fit, and where to draw next."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from polylevel import constants
from polylevel._types import Array, Checkpoint, IntArray
from polylevel.engine.estimate import Term
from polylevel.least_squares.cells import error_in_unseen_cells, unseen_cells
from polylevel.least_squares.diagnostics import deviation
from polylevel.least_squares.estimator import Data, LevelFit, reselect
from polylevel.least_squares.rivalry import chosen_anew, is_exact, prefers_terms, size_of, spread_of, with_tails
from polylevel.least_squares.shrinkage.average import Borrowed
from polylevel.least_squares.shrinkage.shrunk import MOST_TUNING_RUNS, Shrinkage, Shrunk
from polylevel.least_squares.system import System
from polylevel.least_squares.validation import Validation
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.products import products_of
from polylevel.polynomials.reach import Reach
from polylevel.polynomials.space import Space
from polylevel.sampling.greedy import choose_rows
from polylevel.sampling.mixture import Mixture

#: Chosen points are picked from this many times as many draws.
_POOL = 8


@dataclass(frozen=True, eq=False)
class Sample:
    """Points that were run on a level and on those below it, and the measure that they count towards."""

    z: Array
    mixture: Mixture
    values: dict[int, Array]
    #: False for points that were picked, not drawn, which cannot estimate an error.
    is_drawn: bool


class Record(NamedTuple):
    """One of a level's fits."""

    points: int
    degree: int
    terms: int
    estimate: Array


class AdaptiveLevel:
    """Fits the last of `levels` less the one before, with the correction before that as the control."""

    fit: LevelFit
    validation: Validation

    def __init__(self, inputs: Inputs, measure: str, levels: tuple[int, ...], shrinkage: Shrinkage) -> None:
        self.inputs = inputs
        self.shrinkage = shrinkage
        #: The shrunk fit of the same runs as `fit`, if one has been made.
        self.shrunk: Shrunk | None = None
        #: Whether chosen terms have won with more runs than a prior can learn from.
        self.has_outgrown_shrinkage = False
        #: The values of one run, before any field is compressed.
        self.run_size = 1
        self.levels = levels
        self.number = levels[-1]
        self.samples: list[Sample] = []
        self.history: list[Record] = []
        self.mixture = Mixture.empty(inputs, measure)
        self._indices = self.mixture.indices
        self._next_terms = np.concatenate([degree * np.eye(len(inputs), dtype=np.int64) for degree in (1, 2)])
        # The points up to this one had a say in the choice of terms. Later ones can validate it.
        self._first_fresh = 0

    @property
    def size(self) -> int:
        return self.mixture.size

    @property
    def is_stale(self) -> bool:
        """A few more points are not worth a large fit's time, and wait for its next one."""
        fitted = self.history[-1].points if self.history else 0
        return self.size > fitted * (1.1 if fitted > 500 else 1)

    def add(self, sample: Sample) -> None:
        self.samples.append(sample)
        self.mixture += sample.mixture

    def rate(self, span: float = 3, outputs: int | slice = slice(None)) -> Array:
        """p in error ∝ points^−p for these outputs, since there were `span` times fewer points."""
        then = next((fit for fit in reversed(self.history) if fit.points * span <= self.size), self.history[0])
        if then.points == self.size:
            return np.ones_like(then.estimate[outputs])
        fall = np.log(then.estimate[outputs] + 1e-300) - np.log(self.validation.estimate[outputs] + 1e-300)
        return fall / np.log(self.size / then.points)

    def data(self, levels: tuple[int, ...]) -> Data:
        z = np.concatenate([sample.z for sample in self.samples])
        values = [np.concatenate([sample.values[level] for sample in self.samples]) for level in levels[-3:]]
        *earlier, correction = [values[0], *(fine - coarse for coarse, fine in itertools.pairwise(values))]
        return Data(self.inputs, z, self.mixture.weights(z), correction, earlier[-1] if earlier else None)

    def refit(self) -> None:
        self.fit = LevelFit.of(self.data(self.levels), self._indices)
        data = self.fit.data
        sizes = [len(sample.z) for sample in self.samples]
        self.shrunk = None
        self.validation = self._validation(self.fit.leave_one_out, self._first_fresh, len(self._indices))
        self._cell_error = error_in_unseen_cells(self.fit)
        self.validation = replace(self.validation, further=self._cell_error)
        self.fit.release_columns()
        degree = int(self._indices.sum(axis=1).max())
        self.history.append(Record(self.size, degree, len(self._indices), self.validation.estimate))
        self._term = Term(
            self.number,
            self.fit.polynomial,
            self.fit.slope,
            data.z,
            self.validation,
            self.size,
            sum(size for size, sample in zip(sizes, self.samples, strict=True) if sample.is_drawn),
            0.0,
            partial(_gram_deviation, data, self._indices),
            partial(_held_out, data, self.fit.slope, self.validation.residuals),
        )

    def refit_with_new_terms(self, checkpoint: Checkpoint) -> None:
        """For runs that came all at once. The last third have no say in the terms, and so can show the error."""
        if self.size >= 2:
            data = self.data(self.levels)
            first = data.of_rows(slice(math.ceil(2 * self.size / 3)))
            if len(first.z) > 2 * len(self._indices):
                importance = 1 / spread_of(first.difference)
                self.take_terms(chosen_anew(LevelFit.of(first, self._indices), importance, checkpoint))
            self.refit()

    @property
    def slope(self) -> Array:
        return self._term.slope

    def shrink(self, borrowed: Borrowed | None, importance: Array, allowed: Array, is_chosen: bool) -> None:
        """Think harder about the runs of the last fit, and take the best of its terms, new terms and a shrunk fit.

        `allowed` is the error that the tolerance leaves this level. `is_chosen` says that too few points are drawn to
        weigh the residuals by, so that the prior has to.
        """
        self.shrunk = shrunk = self.shrinkage.fit(self.fit.data, borrowed, may_fold=is_chosen)
        validation = shrunk.validation
        if not is_chosen:
            drawn = self._validation(shrunk.residuals, shrunk.first_fresh, 1)
            validation = replace(drawn, expected_weights=validation.weights)
        present = validation.of(self.fit.leave_one_out, len(self._indices)) if is_chosen else self.validation
        sparse = chosen_anew(self.fit.with_columns(), importance, self.shrinkage.checkpoint)
        rival = with_tails(self.fit, present.estimate)
        if prefers_terms(sparse, shrunk, validation.weights, importance):
            best = min(validation, present, key=lambda own: size_of(own.bound, importance))
            if is_exact(sparse):
                best = validation.of(sparse.leave_one_out, len(sparse.indices))
            self._adopt(sparse.polynomial, sparse.slope, replace(best, further=error_in_unseen_cells(sparse)))
        elif is_chosen or size_of(validation.estimate, importance) < size_of(rival, importance):
            polynomial, distance = self.shrinkage.expand(shrunk, validation.estimate, allowed)
            self._adopt(polynomial, shrunk.fit.slope, replace(validation, further=distance))
            self._term = replace(self._term, resolved=self._indices)
        self.has_outgrown_shrinkage = self.size > MOST_TUNING_RUNS and self._term.resolved is None

    def _adopt(self, polynomial: Expansion, slope: Array, validation: Validation) -> None:
        self.validation = validation
        self.history[-1] = self.history[-1]._replace(estimate=validation.estimate)
        held_out = partial(_held_out, self.fit.data, slope, validation.residuals)
        self._term = replace(self._term, polynomial=polynomial, slope=slope, validation=validation, held_out=held_out)

    def _validation(self, residuals: Array, first_fresh: int, terms: int) -> Validation:
        """The drawn points from this row on had no say in the choices behind these residuals."""
        data = self.fit.data
        is_fresh = np.zeros(len(data.z), dtype=bool)
        mixtures = []
        end = 0
        for sample in self.samples:
            start = max(end, first_fresh)
            end += len(sample.z)
            if sample.is_drawn and start < end <= len(data.z):
                is_fresh[start:end] = True
                mixtures.append(sample.mixture.resized(end - start))
        weights = Mixture.joined(mixtures).weights(data.z[is_fresh]) if mixtures else np.empty(0)
        return Validation(residuals, data.weights, is_fresh, weights, terms + (data.control is not None))

    def term(self, work: float) -> Term:
        return replace(self._term, work=work)

    def reselect(self, importance: Array, hints: IntArray, checkpoint: Checkpoint) -> LevelFit:
        """Choose the terms anew from the points of the last fit."""
        chosen, runners_up = reselect(self.fit.with_columns(), importance, hints, checkpoint)
        if len(runners_up):
            self._next_terms = runners_up[: max(len(chosen.indices), 2 * len(self.inputs))]
        if not np.array_equal(chosen.indices, self._indices):
            self.take_terms(chosen)
        return chosen

    def take_terms(self, fit: LevelFit) -> None:
        self.fit = fit
        self._indices = fit.indices
        self._first_fresh = len(fit.data.z)

    def leading_terms(self, importance: Array) -> IntArray:
        return self.fit.indices[np.argsort(-self.fit.sizes(importance), kind="stable")]

    def proposal(self, size: int, importance: Array | None = None) -> Mixture:
        """The optimal measure of the terms, mixed with that of the likely next ones, where the residual lives, and with
        the inputs' own law, which bounds the weights. Where few points hold the error, part of it lies around them."""
        terms = np.full(len(self._indices), constants.TERMS_SHARE / len(self._indices))
        terms[0] += 1 - constants.TERMS_SHARE - constants.NEXT_TERMS_SHARE
        next_terms = np.full(len(self._next_terms), constants.NEXT_TERMS_SHARE / len(self._next_terms))
        mixture = self.mixture.batch(np.vstack([self._indices, self._next_terms]), np.append(terms, next_terms), size)
        if importance is None:
            return mixture
        squares = self.validation.weights * np.sum((self.validation.residuals * importance) ** 2, axis=1)
        worst = np.flatnonzero(squares > constants.CONCENTRATED * squares.sum())
        if not len(worst):
            return mixture
        shares = constants.FOCUS_SHARE * squares[worst] / squares[worst].sum()
        return mixture.focused(self.fit.data.z[worst], shares, constants.FOCUS_CORRELATION, constants.FOCUS_RADIUS)

    def lacking_cells(self, most: int) -> Array:
        """Points in the unseen cells, if those hold most of the error. Draws may take thousands to get there."""
        if not (2 * self._cell_error > self.validation.estimate).any():
            return np.empty((0, len(self.inputs)))
        return unseen_cells(self.inputs, np.concatenate([sample.z for sample in self.samples]))[0][:most]

    def chosen_points(self, count: int, rng: np.random.Generator, reach: Reach) -> Array:
        """Points picked greedily from a larger draw, to lower the fit's variance."""
        proposal = self.proposal(count)
        pool = reach.clip(proposal.draw(rng, _POOL * count, stratified=True))
        roots = np.sqrt((self.mixture + proposal).weights(pool) / len(self.fit.data.z))
        rows = products_of(self.inputs, self._indices).matrix(pool, roots)
        images = rows @ self.fit.basis.inverse
        return pool[choose_rows(images, lambda pick: rows @ images[pick], np.vecdot(images, rows), 1, count)]


def _gram_deviation(data: Data, indices: IntArray) -> float:
    gram = System(Space(data.inputs, indices), data.z, data.weights).gram()
    return deviation(*np.linalg.eigvalsh(gram)[[0, -1]])


def _held_out(data: Data, slope: Array, residuals: Array) -> tuple[Array, Array]:
    return data.z, data.less(slope) - residuals
