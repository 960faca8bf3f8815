"""The polynomial of a function that is cheap to run, such as a fit of a mapped output."""

from collections.abc import Callable

import numpy as np

from polylevel._types import Array, Checkpoint, IntArray
from polylevel.least_squares import candidates
from polylevel.least_squares.cells import has_cells
from polylevel.least_squares.estimator import MAX_TERMS, Data, LevelFit, reselect, sketch
from polylevel.least_squares.system import System
from polylevel.least_squares.validation import root_mean_square
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.products import products_of
from polylevel.polynomials.space import Space
from polylevel.sampling.mixture import Mixture

_POINTS_PER_TERM = 6
_MOST_ROUNDS = 14
#: What the terms leave out sits far out, where few points are.
_MARGIN = 1.3
#: A coefficient is told from zero once it is this many times its standard error.
_SIGNIFICANCE = 3


class _Runs:
    def __init__(self, function: Callable[[Array], Array], inputs: Inputs, outputs: int) -> None:
        self._function = function
        self._rng = np.random.default_rng(0)
        self.mixture = Mixture.empty(inputs, "optimal")
        self.z: Array = np.empty((0, len(inputs)))
        self.values: Array = np.empty((0, outputs))

    def draw(self, indices: IntArray, count: int) -> Mixture:
        """So many more, from the optimal measure of these terms and the inputs' law."""
        shares = np.ones(len(indices))
        shares[0] += len(indices) / 2
        batch = self.mixture.batch(indices, shares, count)
        new = batch.draw(self._rng, stratified=True)
        self.mixture += batch
        self.z = np.vstack([self.z, new])
        self.values = np.vstack([self.values, self._function(new)])
        return batch


def re_expand(
    function: Callable[[Array], Array], inputs: Inputs, aim: Array, enough: Array, checkpoint: Checkpoint
) -> tuple[Expansion, Array]:
    """Add terms by matching pursuit until the L2 error of each output is within `aim`. Also returns a bound on it.

    It stops at the usual limit on terms if the error is within `enough` by then, and else at three times as many.
    """
    runs = _Runs(function, inputs, len(aim))
    if inputs.copula or has_cells(inputs):
        return _by_stepwise_choice(runs, aim, enough, checkpoint)
    indices = inputs.linear_terms
    coefficients = np.zeros((len(indices), len(aim)))
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        wanted = _POINTS_PER_TERM * (len(indices) + 100)
        if wanted > len(runs.z):
            runs.draw(indices, wanted - len(runs.z))
        z = runs.z
        values = runs.values
        system = System(Space(inputs, indices), z, runs.mixture.weights(z), checkpoint, is_drawn=True, accuracy=1e-3)
        coefficients = coefficients + system.solve(values - system.evaluate(coefficients)).coefficients
        residuals = values - system.evaluate(coefficients)
        # Generalised cross-validation.
        error = root_mean_square(residuals, system.weights) / (1 - len(indices) / len(z))
        if (error <= aim).all() or not rounds_left:
            break
        sizes = np.linalg.norm(coefficients / aim, axis=1)
        further = _further_terms(system, sizes, residuals / aim)
        is_kept = sizes > np.linalg.norm(error / aim) / np.sqrt(len(z))
        is_kept[0] = True
        further = further[: max(MAX_TERMS * (1 if (error <= enough).all() else 3) - is_kept.sum(), 0)]
        if len(further) <= len(indices) // 20:
            break
        indices = np.vstack([indices[is_kept], further])
        coefficients = np.vstack([coefficients[is_kept], np.zeros((len(further), len(aim)))])
    return Expansion(system.space, coefficients), _MARGIN * error


def _by_stepwise_choice(runs: _Runs, aim: Array, enough: Array, checkpoint: Checkpoint) -> tuple[Expansion, Array]:
    """For terms that are far from orthogonal at the points: those of correlated inputs, or of rare cells.

    Their correlations with the residuals say little of what they would gain, and a fit's own points little of its
    error, so each fit is tried on the points of the next.
    """
    inputs = runs.mixture.inputs
    indices = inputs.linear_terms
    runs.draw(indices, _POINTS_PER_TERM * (len(indices) + 100))
    best: tuple[Expansion, Array] | None = None
    most = len(indices) + 20
    while True:
        fit = LevelFit.of(Data(inputs, runs.z, runs.mixture.weights(runs.z), runs.values, None), indices)
        fit, _ = reselect(fit, 1 / aim, indices[:0], checkpoint, most=most)
        indices = fit.indices
        batch = runs.draw(indices, len(runs.z) // 2)
        z = runs.z[-batch.size :]
        misses = runs.values[-batch.size :] - products_of(inputs, indices).apply(z, fit.coefficients)
        error = _MARGIN * root_mean_square(misses, batch.weights(z))
        if best is None or np.max(error / aim) < np.max(best[1] / aim):
            best = fit.polynomial, error
        most = most * 3 // 2
        if (error <= _MARGIN * aim).all() or most > MAX_TERMS / (8 if (best[1] <= enough).all() else 2):
            return best


def _further_terms(system: System, sizes: Array, residuals: Array) -> IntArray:
    """Those whose correlation with the residuals is more than chance, the largest first."""
    space = system.space
    count = 8 * len(space) + 20 * len(space.inputs)
    lists = [candidates.neighbours(space.indices, sizes, count)]
    if len(space) < MAX_TERMS / 8:
        lists += candidates.wide_search(space.indices, sizes, count)
    # A chance hit at a far higher degree would hardly show in the error, but would ripple through the gradient.
    highest = np.minimum(space.inputs.max_degrees, space.indices.max(axis=0) + 4)
    indices, _ = candidates.ranked([(part, np.zeros(len(part))) for part in lists], space.indices, highest)
    if not len(indices):
        return indices
    products = products_of(space.inputs, indices)
    weighted = sketch(residuals) * system.roots[:, None] ** 2
    squares = np.sum([products.project(system.z, column) ** 2 for column in weighted.T], axis=0)
    chance = np.sum(weighted**2) / np.mean(system.weights)
    best = np.argsort(-squares, kind="stable")[: len(space) + 100]
    return indices[best[squares[best] > _SIGNIFICANCE**2 / 2 * chance]]
