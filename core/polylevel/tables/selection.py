"""Choose the fit for given rows by cross-validation of the whole selection, not just of its last fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from polylevel import constants
from polylevel._types import Array, IntArray, keep_going
from polylevel.least_squares.estimator import Data, LevelFit, reselect
from polylevel.least_squares.fit import Fit, solve
from polylevel.least_squares.rivalry import is_exact, prefers_terms, size_of, spread_of
from polylevel.least_squares.shrinkage.average import Borrowed
from polylevel.least_squares.shrinkage.shrunk import MOST_RUNS, Shrinkage, can_shrink
from polylevel.least_squares.system import System
from polylevel.least_squares.validation import Validation
from polylevel.polynomials.expansion import Expansion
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
    """values ≈ slope × control + polynomial."""

    polynomial: Expansion
    #: The terms that the rows determine by themselves. This is the polynomial, unless a shrunk fit does better.
    fit: Fit
    slope: Array
    validation: Validation
    #: Each row's residual while it was held out; NaN if it never was.
    residuals: Array
    #: Each input's, if a prior was tuned.
    importance: Array | None = None


def select(inputs: Inputs, z: Array, values: Array, control: Array | None, borrowed: Borrowed | None) -> Selection:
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
    best = int(np.argmin(np.sum((errors / spread_of(values)) ** 2, axis=1)))

    chosen = path[best]
    target = data(place >= 0).less(chosen.slope)
    fit = solve(System(Space(inputs, chosen.indices), z, np.ones(len(z))), target)
    error = np.maximum(errors[best], _error_between_values(fit, z, target))
    # Repeats of a point are no more evidence.
    count = min(points, int(np.count_nonzero(~np.isnan(residuals[best, :, 0]))) or points)
    selection = Selection(fit, fit, chosen.slope, _validation(fit, target, error, count), residuals[best])
    # A prior would be free to guess what lies between the values of a grid.
    if len(z) > MOST_RUNS or is_exact(chosen) or (2 * counts <= points).any():
        return selection
    means = _at_points(chosen.data, place)
    return _or_shrunk(selection, chosen, means, place, borrowed) if can_shrink(means) else selection


def _at_points(data: Data, place: IntArray) -> Data:
    """One row for each place, with the mean of its repeats."""
    repeats = np.bincount(place)

    def mean(values: Array) -> Array:
        sums = np.zeros((len(repeats), values.shape[1]))
        np.add.at(sums, place, values)
        return sums / repeats[:, None]

    control = None if data.control is None else mean(data.control)
    return Data(data.inputs, mean(data.z), np.ones(len(repeats)), mean(data.difference), control)


def _or_shrunk(
    selection: Selection, chosen: LevelFit, means: Data, place: IntArray, borrowed: Borrowed | None
) -> Selection:
    shrinkage = Shrinkage(keep_going, {})
    shrunk = shrinkage.fit(means, borrowed)
    rows = chosen.data
    importance = 1 / spread_of(rows.difference)
    residuals = shrunk.residuals[place] + rows.difference - means.difference[place]
    error = np.maximum(shrunk.validation.estimate, np.sqrt(np.mean(residuals**2, axis=0)))
    is_sparse = len(place) == len(means.z) and prefers_terms(chosen, shrunk, means.weights, importance)
    # A prior that has seen only some rows does worse, beside the final one, than a fold's terms do.
    if is_sparse or 2 * size_of(selection.validation.estimate, importance) < size_of(error, importance):
        return replace(selection, importance=shrunk.fit.importance)
    polynomial, distance = shrinkage.expand(shrunk, error, np.zeros_like(error))
    target = rows.less(shrunk.fit.slope)
    validation = _validation(polynomial, target, np.hypot(error, distance), round(shrunk.validation.evidence))
    return Selection(polynomial, selection.fit, shrunk.fit.slope, validation, residuals, shrunk.fit.importance)


def _validation(fit: Expansion, target: Array, error: Array, count: int) -> Validation:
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
            fit, _ = reselect(fit, 1 / spread_of(data.difference), none, keep_going, strictness, most)
            if not 1.3 * terms < len(fit.indices) < 0.9 * most:
                break
        yield fit


def _distance(one: LevelFit, other: LevelFit) -> Array:
    """In the L2 norm of the inputs' law."""
    return np.linalg.norm(merge([(one.indices, one.coefficients), (other.indices, -other.coefficients)])[1], axis=0)


def _residuals(fit: LevelFit, data: Data) -> Array:
    predicted = products_of(data.inputs, fit.indices).apply(data.z, fit.coefficients)
    return data.less(fit.slope) - predicted
