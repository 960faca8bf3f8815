"""Choose the fit for many rows of inputs that have tails.

One split of the rows shows the error where they are dense. That can be a millionth of the error past the last few.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polylevel._types import Array, IntArray, keep_going
from polylevel.least_squares.continued import Continued, Function, outer_runs
from polylevel.least_squares.estimator import Data
from polylevel.least_squares.fit import Fit, solve
from polylevel.least_squares.re_expansion import re_expand
from polylevel.least_squares.rivalry import size_of, spread_of
from polylevel.least_squares.system import System
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.reach import cut_sides
from polylevel.polynomials.space import Space
from polylevel.tables.path import Selection, path_of, residuals_of
from polylevel.tables.unseen_errors import error_between_values, validation_of

#: The folds of the jackknife.
_PARTS = 3
#: Higher degrees in an input with tails mostly chase its last rows, so a fit without them is tried too.
_TAME_DEGREE = 14


class _Trial(NamedTuple):
    fit: Fit
    slope: Array
    continued: Continued
    #: Each held-out row's, and their root mean square where rows are dense.
    residuals: Array
    within: Array

    @property
    def error(self) -> Array:
        return np.hypot(self.within, self.continued.error)


def select_with_tails(data: Data, held_out: np.ndarray, place: IntArray) -> Selection:
    """`place` numbers the different points in a random order."""
    importance = 1 / spread_of(data.difference)
    has_tails = cut_sides(data.inputs).any(axis=0)
    trials = list(_trials(data, held_out, place, importance))
    if trials[-1].fit.space.indices[:, has_tails].max() > _TAME_DEGREE:
        highest = np.minimum(data.highest, np.where(has_tails, _TAME_DEGREE, np.inf))
        trials += _trials(replace(data, highest=highest), held_out, place, importance)
    best = min(trials, key=lambda trial: size_of(trial.error, importance))
    polynomial: Expansion = best.fit
    error = best.error
    if not best.continued.is_the_fit:
        aim = np.minimum(error, 0.1 / importance) / 5 + 1e-100
        polynomial, distance = re_expand(best.continued, data.inputs, aim, np.full_like(aim, np.inf), keep_going)
        error = np.hypot(error, distance)
    validation = validation_of(polynomial, data.less(best.slope), error, len(np.unique(place[held_out])))
    return Selection(polynomial, best.fit, best.slope, validation, best.residuals)


def _trials(data: Data, held_out: np.ndarray, place: IntArray, importance: Array) -> Iterator[_Trial]:
    is_inner = (data.z == np.clip(data.z, *outer_runs(data.inputs, data.z)[0])).all(axis=1)
    kept = [place % _PARTS != fold for fold in range(_PARTS)]
    paths = [path_of(data.of_rows(rows & ~held_out)) for rows in kept]
    for chosen, *others in zip(path_of(data.of_rows(~held_out)), *paths, strict=True):
        plain = replace(data, difference=data.less(chosen.slope), control=None)
        residuals = np.full_like(plain.difference, np.nan)
        residuals[held_out] = residuals_of(chosen, data.of_rows(held_out))
        within = np.sqrt(np.nanmean(residuals[is_inner] ** 2, axis=0))
        fit = _solve(plain, chosen.indices)
        parts = [_solve(plain.of_rows(rows), other.indices) for rows, other in zip(kept, others, strict=True)]
        function, *functions = map(_in_standard_variables, [fit, *parts])
        continued = Continued(function, functions, data.inputs, data.z, plain.difference)
        within = np.maximum(within, error_between_values(fit, data.z, plain.difference))
        yield _Trial(fit, chosen.slope, continued, residuals, within)
        # Further terms would gain little where the rows are, and be wilder where they are not.
        if size_of(within, importance) < size_of(continued.error, importance):
            return


def _solve(data: Data, indices: IntArray) -> Fit:
    return solve(System(Space(data.inputs, indices), data.z, data.weights), data.difference)


def _in_standard_variables(fit: Fit) -> Function:
    return lambda z: fit.space.products.apply(z, fit.coefficients)
