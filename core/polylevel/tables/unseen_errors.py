"""What a fit to given rows gets wrong where no held-out row shows it."""

import numpy as np

from polylevel import constants
from polylevel._types import Array
from polylevel.least_squares.fit import Fit
from polylevel.least_squares.validation import Validation
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.marginal import Marginal
from polylevel.polynomials.products import products_of
from polylevel.tables.path import MAX_SELECTING

_FEW_VALUES = 8


def validation_of(fit: Expansion, target: Array, error: Array, count: int) -> Validation:
    """The error is more than its residuals by now, so their scatter is no guide."""
    error = np.hypot(error, _error_beyond_values(fit, target, error))
    return Validation(np.tile(error, (count, 1)), np.ones(count), np.ones(count, dtype=bool), np.ones(count), 0)


def _error_beyond_values(fit: Expansion, target: Array, error: Array) -> Array:
    """Where the fit goes past all values seen, it extrapolates, and is that much less accurate than among them."""
    inputs = fit.inputs
    y = inputs.quantile(np.random.default_rng(0).random((2048, len(inputs))), tabulated=True)
    values = fit.space.products.apply(inputs.standardise(y), fit.coefficients)
    excess = np.sqrt(np.mean((values - np.clip(values, target.min(axis=0), target.max(axis=0))) ** 2, axis=0))
    return excess * np.minimum(constants.EXTRAPOLATION_LOSS * error / (target.std(axis=0) + 1e-300), 1)


def _has_all_values(law: Marginal, z: Array) -> bool:
    """Whether a discrete input has no value between these."""
    return law.is_discrete and np.count_nonzero((z[0] - 1e-9 < law.edges) & (law.edges < z[-1] + 1e-9)) == 2 * len(z)


def error_between_values(fit: Fit, z: Array, target: Array) -> Array:
    """Where an input takes few values, a held-out row shares its value with others. So hold out each inner value."""
    error = np.zeros(target.shape[1])
    for j, column in enumerate(z.T):
        distinct = np.unique(column)
        if (
            2 * len(distinct) > len(z)
            or len(distinct) > _FEW_VALUES
            or _has_all_values(fit.inputs.marginals[j], distinct)
        ):
            continue
        indices = fit.space.indices[fit.space.indices[:, j] <= len(distinct) - 2]
        basis = products_of(fit.inputs, indices).matrix(z[:MAX_SELECTING])
        residuals = []
        for value in distinct[1:-1]:
            rows = column[:MAX_SELECTING] == value
            coefficients = np.linalg.lstsq(basis[~rows], target[:MAX_SELECTING][~rows], rcond=1e-8)[0]
            residuals.append(target[:MAX_SELECTING][rows] - basis[rows] @ coefficients)
        if sum(map(len, residuals)):
            error = np.maximum(error, np.sqrt(np.mean(np.concatenate(residuals) ** 2, axis=0)))
    return error
