"""Choose the fit for given rows by cross-validation of the whole selection, not just of its last fit."""

from dataclasses import replace

import numpy as np

from polylevel._types import Array, IntArray, keep_going
from polylevel.least_squares.cells import error_in_unseen_cells
from polylevel.least_squares.estimator import Data, LevelFit, terms_of_every_cell
from polylevel.least_squares.fit import solve
from polylevel.least_squares.rivalry import is_exact, prefers_terms, size_of, spread_of, with_tails
from polylevel.least_squares.shrinkage.average import Borrowed
from polylevel.least_squares.shrinkage.shrunk import MOST_RUNS, Shrinkage, can_shrink
from polylevel.least_squares.system import System
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.reach import cut_sides
from polylevel.polynomials.space import Space
from polylevel.tables.path import MAX_SELECTING, STRICTNESS, Selection, distance_between, path_of, residuals_of
from polylevel.tables.tails import select_with_tails
from polylevel.tables.unseen_errors import error_between_values, validation_of

#: Up to this many points every one is held out once. Beyond, one split serves.
_FOLDS = 5
_MAX_FOLDED = 1500


def select(inputs: Inputs, z: Array, values: Array, control: Array | None, borrowed: Borrowed | None) -> Selection:
    # Repeats of a point stay together, or each would vouch for the other.
    _, point = np.unique(z, axis=0, return_inverse=True)
    points = int(point.max()) + 1
    if (indices := terms_of_every_cell(inputs, z)) is not None:
        return _interpolated(Space(inputs, indices), z, values)
    place = np.random.default_rng(0).permutation(points)[point.ravel()]
    # On a grid, a held-out row shares its values with others, so only spare values show the error between them.
    counts = np.array([len(np.unique(column)) for column in z.T])
    highest = np.where(
        (2 * counts > len(z)) | inputs.is_discrete,
        counts - 1,
        np.maximum(np.minimum(counts - 1, 2), np.ceil(0.6 * (counts - 1))),
    )

    def data(rows: np.ndarray) -> Data:
        return Data(
            inputs, z[rows], np.ones(rows.sum()), values[rows], None if control is None else control[rows], highest
        )

    folds = points if points <= 4 * _FOLDS else _FOLDS
    held_out = [place % folds == fold for fold in range(folds)] if points >= 3 else []
    if points > _MAX_FOLDED:
        held_out = [place >= min(0.8 * points, MAX_SELECTING * points / len(z))]
        if cut_sides(inputs).any():
            return select_with_tails(data(place >= 0), held_out[0], place)
    paths = [list(path_of(data(~rows))) for rows in held_out]
    path = paths[0] if len(paths) == 1 else list(path_of(data(place >= 0)))
    residuals = np.full((len(STRICTNESS), *values.shape), np.nan)
    errors = np.zeros((len(STRICTNESS), values.shape[1]))
    for stage, whole in enumerate(path if held_out else ()):
        for fold, rows in zip(paths, held_out, strict=True):
            residuals[stage, rows] = residuals_of(fold[stage], data(rows))
        errors[stage] = np.sqrt(np.nanmean(residuals[stage] ** 2, axis=0))
        if control is None:
            # Beyond the last rows nothing can be held out, but there the folds' fits part ways.
            parting = np.sqrt(np.mean([distance_between(fold[stage], whole) ** 2 for fold in paths], axis=0))
            errors[stage] = np.maximum(errors[stage], parting)
    best = int(np.argmin(np.sum((errors / spread_of(values)) ** 2, axis=1)))

    chosen = path[best]
    target = data(place >= 0).less(chosen.slope)
    fit = solve(System(Space(inputs, chosen.indices), z, np.ones(len(z))), target)
    error = np.maximum(errors[best], error_between_values(fit, z, target))
    if held_out:
        # The folds may agree on terms that are all wrong past the last rows, as a parabola is for |x|.
        error = np.maximum(error, with_tails(chosen, np.sqrt(np.nanmean(residuals[best] ** 2, axis=0))))
    # Repeats of a point are no more evidence.
    count = min(points, int(np.count_nonzero(~np.isnan(residuals[best, :, 0]))) or points)
    selection = Selection(fit, fit, chosen.slope, validation_of(fit, target, error, count), residuals[best])
    # A prior would be free to guess what lies between the values of a grid.
    if len(z) > MOST_RUNS or is_exact(chosen) or (2 * counts <= points)[~inputs.is_discrete].any():
        return selection
    means = _at_points(chosen.data, place)
    return _or_shrunk(selection, chosen, means, place, borrowed) if can_shrink(means) else selection


def _interpolated(space: Space, z: Array, values: Array) -> Selection:
    """The rows have every combination of the inputs' values, so nothing is left to predict."""
    fit = solve(System(space, z, np.ones(len(z))), values)
    error = np.sqrt(np.mean(fit.diagnostics.residuals**2, axis=0))
    return Selection(fit, fit, np.zeros_like(error), validation_of(fit, values, error, len(z)), values * np.nan)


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
    at_points = shrunk.residuals.copy()
    # A row that the tangent passes over is left out of it already, and that is what has to predict it.
    if (is_past := shrunk.continued.is_on_tangent(means.z)).any():
        at_points[is_past] = means.less(shrunk.fit.slope)[is_past] - shrunk.continued(means.z[is_past])
    residuals = at_points[place] + rows.difference - means.difference[place]
    error = np.maximum(replace(shrunk.validation, residuals=at_points).estimate, np.sqrt(np.mean(residuals**2, axis=0)))
    is_sparse = len(place) == len(means.z) and prefers_terms(chosen, shrunk, means.weights, importance)
    error = np.hypot(error, error_in_unseen_cells(chosen))
    # A prior that has seen only some rows does worse, beside the final one, than a fold's terms do.
    whole_error = np.hypot(error, shrunk.continued.error)
    own, other = (size_of(part, importance) for part in (selection.validation.estimate, whole_error))
    if own < other * (2 if is_sparse else 1 / 2):
        return replace(selection, importance=shrunk.fit.importance)
    polynomial, distance = shrinkage.expand(shrunk, error, np.zeros_like(error))
    target = rows.less(shrunk.fit.slope)
    validation = validation_of(polynomial, target, np.hypot(error, distance), round(shrunk.validation.evidence))
    return Selection(polynomial, selection.fit, shrunk.fit.slope, validation, residuals, shrunk.fit.importance)
