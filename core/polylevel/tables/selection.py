"""Choose the terms for given rows by cross-validation of the whole selection, not just of its last fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from polylevel import constants
from polylevel._types import Array, IntArray, keep_going
from polylevel.least_squares.estimator import Data, LevelFit, reselect
from polylevel.least_squares.fit import Fit, solve
from polylevel.least_squares.system import System
from polylevel.least_squares.validation import Validation
from polylevel.polynomials.index_sets import merge
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.products import products_of
from polylevel.polynomials.space import Space

#: The evidence that a term needs, from much to little. Cross-validation decides where to stop.
_STRICTNESS = (9, 3, 1)
#: Up to this many points every one is held out once. Beyond, one split serves.
_FOLDS = 5
_MAX_FOLDED = 1500
#: Terms are chosen from at most this many rows, and then fitted to all.
_MAX_SELECTING = 6000
_MAX_TERMS = 800
_FEW_VALUES = 8


@dataclass(frozen=True, eq=False)
class Selection:
    """values ≈ slope × control + fit."""

    fit: Fit
    slope: Array
    validation: Validation
    #: Each row's residual while it was held out; NaN if it never was.
    residuals: Array


def select(inputs: Inputs, z: Array, values: Array, control: Array | None) -> Selection:
    # Repeats of a point stay together, or each would vouch for the other.
    _, point = np.unique(z, axis=0, return_inverse=True)
    points = int(point.max()) + 1
    place = np.random.default_rng(0).permutation(points)[point.ravel()]
    # On a grid, a held-out row shares its values with others, so only spare values show the error between them.
    counts = np.array([len(np.unique(column)) for column in z.T])
    highest = np.where(
        2 * counts > len(z), counts - 1, np.maximum(np.minimum(counts - 1, 2), np.ceil(0.6 * (counts - 1)))
    )

    def data(rows: np.ndarray) -> Data:
        return Data(
            inputs, z[rows], np.ones(rows.sum()), values[rows], None if control is None else control[rows], highest
        )

    folds = points if points <= 4 * _FOLDS else _FOLDS
    held_out = [place % folds == fold for fold in range(folds)] if points >= 3 else []
    if points > _MAX_FOLDED:
        held_out = [place >= min(0.8 * points, _MAX_SELECTING * points / len(z))]
    paths = [list(_path(data(~rows))) for rows in held_out]
    path = paths[0] if len(paths) == 1 else list(_path(data(place >= 0)))
    residuals = np.full((len(_STRICTNESS), *values.shape), np.nan)
    errors = np.zeros((len(_STRICTNESS), values.shape[1]))
    for stage, whole in enumerate(path if held_out else ()):
        for fold, rows in zip(paths, held_out, strict=True):
            residuals[stage, rows] = _residuals(fold[stage], data(rows))
        errors[stage] = np.sqrt(np.nanmean(residuals[stage] ** 2, axis=0))
        if control is None:
            # Beyond the last rows nothing can be held out, but there the folds' fits part ways.
            parting = np.sqrt(np.mean([_distance(fold[stage], whole) ** 2 for fold in paths], axis=0))
            errors[stage] = np.maximum(errors[stage], parting)
    best = int(np.argmin(np.sum((errors * _importance(values)) ** 2, axis=1)))

    chosen = path[best]
    target = values if control is None else values - chosen.slope * control
    fit = solve(System(Space(inputs, chosen.indices), z, np.ones(len(z))), target)
    error = np.maximum(errors[best], _error_between_values(fit, z, target))
    error = np.hypot(error, _error_beyond_values(fit, target, error))
    # The error is more than its residuals now, so their scatter is no guide. Repeats of a point are no more evidence.
    count = min(points, int(np.count_nonzero(~np.isnan(residuals[best, :, 0]))) or points)
    validation = Validation(np.tile(error, (count, 1)), np.ones(count), np.ones(count, dtype=bool), np.ones(count), 0)
    return Selection(fit, chosen.slope, validation, residuals[best])


def _error_beyond_values(fit: Fit, target: Array, error: Array) -> Array:
    """Where the fit goes past all values seen, it extrapolates, and is that much less accurate than among them."""
    inputs = fit.inputs
    y = inputs.quantile(np.random.default_rng(0).random((2048, len(inputs))), tabulated=True)
    values = fit.space.products.apply(inputs.standardise(y), fit.coefficients)
    excess = np.sqrt(np.mean((values - np.clip(values, target.min(axis=0), target.max(axis=0))) ** 2, axis=0))
    return excess * np.minimum(constants.EXTRAPOLATION_LOSS * error / (target.std(axis=0) + 1e-300), 1)


def _error_between_values(fit: Fit, z: Array, target: Array) -> Array:
    """Where an input takes few values, a held-out row shares its value with others. So hold out each inner value."""
    error = np.zeros(target.shape[1])
    for j, column in enumerate(z.T):
        distinct = np.unique(column)
        if 2 * len(distinct) > len(z) or len(distinct) > _FEW_VALUES:
            continue
        indices = fit.space.indices[fit.space.indices[:, j] <= len(distinct) - 2]
        basis = products_of(fit.inputs, indices).matrix(z[:_MAX_SELECTING])
        residuals = []
        for value in distinct[1:-1]:
            rows = column[:_MAX_SELECTING] == value
            coefficients = np.linalg.lstsq(basis[~rows], target[:_MAX_SELECTING][~rows], rcond=1e-8)[0]
            residuals.append(target[:_MAX_SELECTING][rows] - basis[rows] @ coefficients)
        if sum(map(len, residuals)):
            error = np.maximum(error, np.sqrt(np.mean(np.concatenate(residuals) ** 2, axis=0)))
    return error


def _path(data: Data) -> Iterator[LevelFit]:
    """One fit for each strictness, each grown from the last."""
    M = len(np.unique(data.z, axis=0))
    if M < 4:
        data = replace(data, control=None)
    most = min(max(M // 2, min(M - 1 - (data.control is not None), 6), 1), _MAX_TERMS)
    none: IntArray = np.zeros((0, len(data.inputs)), dtype=np.int64)
    fit = LevelFit.of(data, np.zeros((1, len(data.inputs)), dtype=np.int64))
    for strictness in _STRICTNESS:
        for _ in range(4):
            terms = len(fit.indices)
            fit, _ = reselect(fit, _importance(data.difference), none, keep_going, strictness, most)
            if not 1.3 * terms < len(fit.indices) < 0.9 * most:
                break
        yield fit


def _importance(values: Array) -> Array:
    return 1 / np.maximum(values.std(axis=0), 1e-12 * np.abs(values).max(axis=0) + 1e-100)


def _distance(one: LevelFit, other: LevelFit) -> Array:
    """In the L2 norm of the inputs' law."""
    return np.linalg.norm(merge([(one.indices, one.coefficients), (other.indices, -other.coefficients)])[1], axis=0)


def _residuals(fit: LevelFit, data: Data) -> Array:
    predicted = products_of(data.inputs, fit.indices).apply(data.z, fit.coefficients)
    return data.difference - predicted - (0 if data.control is None else fit.slope * data.control)
