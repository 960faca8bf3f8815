"""Chosen terms against a shrunk fit of the same runs. The first win by far where f is sparse, and else lose."""

import numpy as np

from polylevel import constants
from polylevel._types import Array, Checkpoint
from polylevel.least_squares.cells import error_in_unseen_cells
from polylevel.least_squares.estimator import LevelFit, reselect
from polylevel.least_squares.shrinkage.shrunk import Shrunk
from polylevel.least_squares.validation import ROUND_OFF, root_mean_square
from polylevel.polynomials.reach import Beyond, Reach


def chosen_anew(fit: LevelFit, importance: Array, checkpoint: Checkpoint) -> LevelFit:
    """With all runs having a say in the terms."""
    for _ in range(8):
        terms = len(fit.indices)
        fit, _ = reselect(fit, importance, fit.indices[:0], checkpoint)
        if len(fit.indices) <= 1.1 * terms:
            break
    return fit


def prefers_terms(sparse: LevelFit, shrunk: Shrunk, weights: Array, importance: Array) -> bool:
    """Both have seen all runs. Choosing terms flatters the residuals far more than tuning a prior does."""
    own, other = (root_mean_square(fit.leave_one_out, weights) for fit in (sparse, shrunk))
    own = with_tails(sparse, constants.SPARSE_ADVANTAGE * own)
    return is_exact(sparse) or size_of(own, importance) < size_of(other, importance)


def with_tails(fit: LevelFit, error: Array) -> Array:
    """Chosen terms can follow the runs and yet be wild just past them or in other cells, which no residual shows."""
    beyond = Beyond(Reach.of_points(fit.data.inputs, fit.data.z), fit.polynomial, error)
    return np.hypot.reduce([error, beyond.error, error_in_unseen_cells(fit)])


def is_exact(fit: LevelFit) -> bool:
    """No choice among terms leaves only round-off by chance. Very many can, but those are wild in the tails."""
    data = fit.data
    has_spare_runs = len(data.z) > len(fit.indices) + (data.control is not None)
    errors = with_tails(fit, root_mean_square(fit.leave_one_out, data.weights))
    return has_spare_runs and bool((errors <= 1e3 * ROUND_OFF * np.abs(data.difference).max(axis=0)).all())


def spread_of(values: Array) -> Array:
    """Each output's standard deviation, kept above round-off."""
    return np.maximum(values.std(axis=0), 1e-12 * np.abs(values).max(axis=0) + 1e-100)


def size_of(errors: Array, importance: Array) -> float:
    return float(np.linalg.norm(errors * importance))
