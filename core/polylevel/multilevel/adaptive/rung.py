"""One level of the adaptive method: its runs, its fit, and the bound on that fit's error."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from polylevel._types import Array, Checkpoint, IntArray
from polylevel.least_squares.diagnostics import deviation
from polylevel.least_squares.system import System
from polylevel.multilevel.adaptive.level_fit import Data, LevelFit, reselect
from polylevel.multilevel.bounds import inflation, root_mean_square
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.products import products_of
from polylevel.polynomials.space import Space
from polylevel.sampling.greedy import choose_rows
from polylevel.sampling.mixture import Mixture

#: Greedy points are picked from this many times as many draws.
_POOL = 8
#: Scouts are picked from this many draws for each point so far.
_SCOUTING_POOL = 20


@dataclass(frozen=True, eq=False)
class Batch:
    """Points that were run on one level and on every level in use below it."""

    z: Array
    mixture: Mixture
    values: dict[int, Array]
    #: False for points that were picked, not drawn, which cannot estimate an error.
    independent: bool


class Record(NamedTuple):
    """One of a level's fits."""

    points: int
    degree: int
    terms: int
    estimate: Array


class Rung:
    """Fits f_level − f_below, with f_below − f_further as the control. Missing levels count as zero."""

    fit: LevelFit
    #: The estimate of the fit's L2 error for each output, and the upper bound made from it.
    estimate: Array
    bound: Array

    def __init__(self, inputs: Inputs, measure: str, levels: tuple[int, ...]) -> None:
        self.inputs, self.levels, self.level = inputs, levels, levels[-1]
        self.batches: list[Batch] = []
        self.mixture = self._fresh_mixture = Mixture.empty(inputs, measure)
        self._indices = self.mixture.indices
        self._margin = np.concatenate([degree * np.eye(len(inputs), dtype=np.int64) for degree in (1, 2)])
        # Batches up to this one had a say in the choice of terms; later ones can judge it.
        self._first_fresh = 0
        self.history: list[Record] = []

    @property
    def size(self) -> int:
        return self.mixture.size

    @property
    def fresh(self) -> int:
        return self._fresh_mixture.size

    @property
    def is_stale(self) -> bool:
        """Whether enough points have arrived since the last fit for a new one to be worth its time."""
        fitted = self.history[-1].points if self.history else 0
        return self.size > fitted * (1.1 if fitted > 500 else 1)

    def add(self, batch: Batch) -> None:
        self.batches.append(batch)
        self.mixture += batch.mixture
        if batch.independent:
            self._fresh_mixture += batch.mixture

    def take_over(self, other: "Rung") -> None:
        """Fit the runs of `other`, which has all of this one's."""
        for batch in other.batches[len(self.batches) :]:
            self.add(batch)
        self.refit()

    def rate(self, span: float = 3) -> Array:
        """p in error ∝ points^−p, since there were `span` times fewer points."""
        then = next((fit for fit in reversed(self.history) if fit.points * span <= self.size), self.history[0])
        if then.points == self.size:
            return np.ones_like(self.estimate)
        fall = np.log(then.estimate + 1e-300) - np.log(self.estimate + 1e-300)
        return fall / np.log(self.size / then.points)

    def data(self) -> Data:
        z = np.concatenate([batch.z for batch in self.batches])
        values = [np.concatenate([batch.values[level] for batch in self.batches]) for level in self.levels[-3:]]
        *lower, difference = [values[0], *(fine - coarse for coarse, fine in itertools.pairwise(values))]
        return Data(self.inputs, z, self.mixture.weights(z), difference, lower[-1] if lower else None)

    def refit(self) -> None:
        """Fit all points, and judge the fit by those that had no say in the choice of its terms."""
        self.fit = LevelFit.of(self.data(), self._indices)
        data, residuals = self.fit.data, self.fit.leave_one_out
        self.fit.release_columns()
        is_fresh = [batch.independent and number >= self._first_fresh for number, batch in enumerate(self.batches)]
        fresh = np.repeat(is_fresh, [len(batch.z) for batch in self.batches])
        checked = root_mean_square(residuals[fresh], self._fresh_mixture.weights(data.z[fresh]))
        # The other points' leave-one-out error is too low on average, so it serves only as a floor.
        self.estimate = np.maximum(checked, root_mean_square(residuals, data.weights))
        free = self.size - len(self._indices) - (data.control is not None)
        evidence = min(self.fresh + 0.25 * max(free - self.fresh, 0), free)
        self.bound = self.estimate * inflation(residuals, data.weights, evidence)
        self.history.append(Record(self.size, int(self._indices.sum(axis=1).max()), len(self._indices), self.estimate))

    def reselect(self, importance: Array, hints: IntArray, checkpoint: Checkpoint) -> bool:
        """Choose the terms anew from the points of the last fit, and say whether they changed."""
        chosen, runners_up = reselect(self.fit.with_columns(), importance, hints, checkpoint)
        chosen.release_columns()
        if len(runners_up):
            self._margin = runners_up[: max(len(chosen.indices), 2 * len(self.inputs))]
        if np.array_equal(chosen.indices, self._indices):
            return False
        self.fit, self._indices = chosen, chosen.indices
        fitted = np.cumsum([len(batch.z) for batch in self.batches]) <= len(chosen.data.z)
        self._first_fresh = int(fitted.sum())
        unseen = [batch.mixture for batch in self.batches[self._first_fresh :] if batch.independent]
        self._fresh_mixture = sum(unseen, Mixture.empty(self.inputs, self.mixture.measure))
        return True

    def proposal(self, size: int) -> Mixture:
        """The optimal measure of the terms, mixed with that of the likely next ones, where the residual lives,
        and with the inputs' own law, which bounds the weights."""
        K, margin = len(self._indices), len(self._margin)
        shares = np.concatenate([np.full(K, 0.4 / K), np.full(margin, 0.35 / margin)])
        shares[0] += 0.25
        return self.mixture.batch(np.vstack([self._indices, self._margin]), shares, size)

    def chosen_points(self, proposal: Mixture, rng: np.random.Generator) -> Array:
        """`proposal.size` points, picked greedily from a larger draw."""
        pool = proposal.draw(rng, _POOL * proposal.size, stratified=True)
        roots = np.sqrt((self.mixture + proposal).weights(pool) / len(self.fit.data.z))
        rows = products_of(self.inputs, self._indices).matrix(pool, roots)
        return pool[choose_rows(self.fit.basis.inverse, rows, proposal.size)]

    def scouts(self, count: int, importance: Array, rng: np.random.Generator) -> Array:
        """Points where the smallest terms pile up. The omitted terms do so there too, in a region, such as the corner
        of a peak, that may be too small for independent points to hit."""
        coefficients = self.fit.coefficients * importance
        output = int(np.argmax(self.estimate * importance))
        smallest = np.argsort(np.abs(coefficients[:, output]), kind="stable")[: len(coefficients) // 2]
        proposal = self.proposal(min(_SCOUTING_POOL * self.size, 2_000_000 // max(len(self.inputs), 50)))
        pool = proposal.draw(rng)
        pile = products_of(self.inputs, self._indices[smallest]).combine(pool, coefficients[smallest, output])
        return pool[np.argsort(-(pile**2) * proposal.weights(pool), kind="stable")[:count]]

    def leading_terms(self, importance: Array) -> IntArray:
        return self.fit.indices[np.argsort(-self.fit.sizes(importance), kind="stable")]

    def gram_deviation(self) -> Callable[[], float]:
        """‖G − I‖ of the present fit, to be computed if anyone asks."""
        return partial(_gram_deviation, self.inputs, self.fit.data.z, self.fit.data.weights, self.fit.indices)


def _gram_deviation(inputs: Inputs, z: Array, weights: Array, indices: IntArray) -> float:
    return deviation(*np.linalg.eigvalsh(System(Space(inputs, indices), z, weights).gram())[[0, -1]])
