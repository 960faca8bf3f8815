"""The polynomial of a function that is cheap to run, such as a fit of a mapped output."""

from collections.abc import Callable

import numpy as np

from polylevel._types import Array, Checkpoint, IntArray
from polylevel.least_squares import candidates
from polylevel.least_squares.estimator import MAX_TERMS, sketch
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


def re_expand(
    function: Callable[[Array], Array], inputs: Inputs, aim: Array, enough: Array, checkpoint: Checkpoint
) -> tuple[Expansion, Array]:
    """Add terms by matching pursuit until the L2 error of each output is within `aim`. Also returns a bound on it.

    It stops at the usual limit on terms if the error is within `enough` by then, and else at three times as many.
    """
    indices = np.eye(len(inputs) + 1, len(inputs), -1, dtype=np.int64)
    rng = np.random.default_rng(0)
    mixture = Mixture.empty(inputs, "optimal")
    z = np.empty((0, len(inputs)))
    values = np.empty((0, len(aim)))
    coefficients = np.zeros((len(indices), len(aim)))
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        wanted = _POINTS_PER_TERM * (len(indices) + 100)
        if wanted > len(z):
            shares = np.ones(len(indices))
            shares[0] += len(indices) / 2
            batch = mixture.batch(indices, shares, wanted - len(z))
            new = batch.draw(rng, stratified=True)
            mixture += batch
            z = np.vstack([z, new])
            values = np.vstack([values, function(new)])
        system = System(Space(inputs, indices), z, mixture.weights(z), checkpoint, is_drawn=True, accuracy=1e-3)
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
