"""Fit a polynomial to values at given points."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array, unmasked
from polylevel.least_squares.diagnostics import Diagnostics, deviation
from polylevel.least_squares.iteration import Solution
from polylevel.least_squares.system import RankError, System
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.labels import require_same_rows
from polylevel.polynomials.space import Space

MAX_TERMS = 50_000


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Expansion):
    """An expansion that remembers the least-squares problem behind it. `fit` returns one.

    Attributes
    ----------
    space, coefficients, error, held, modes
        As for `Expansion`. `fit` leaves `error` as None, so there are no intervals.
    diagnostics : Diagnostics
        Figures that are computed when first asked for. Of the Gram matrix G: `gram_deviation` (‖G − I‖, for which
        the stability theorem asks at most ½), `condition_number`, `eigenvalues` and `extremes`. Of the data:
        `samples`, `residuals`, `leave_one_out_residuals` and `leave_one_out_error`, which is an estimate of the
        L2 error, not a bound.
    """

    diagnostics: Diagnostics = field(kw_only=True)


def fit(
    space: Space, y: ArrayLike, values: ArrayLike, weights: ArrayLike | None = None, *, conditioned: bool = False
) -> Fit:
    """Fit by weighted least squares: find the v in `space` that minimises (1/M) Σ w_i (values_i − v(y_i))².

    Two to four optimal points a term are usually enough; the result's `diagnostics` tells.

    Parameters
    ----------
    space : Space
        With at most 50,000 terms.
    y : (M, N) array or labelled data
        The points, in physical units and within the inputs' ranges.
    values : (M,) or (M, Q) array
        The finite values at those points.
    weights : (M,) array, optional
        Pass those that `sample` returned with the points. By default all are 1.
    conditioned : bool
        Whether to use the estimator of the theorem's bound in expectation, which is zero whenever ‖G − I‖ > ½,
        as it is at two to four points a term.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If the points do not determine all the terms.

    Examples
    --------
    >>> import polylevel as pl
    >>> space = pl.Space(pl.Inputs.uniform(2), pl.total_degree(2, 3))
    >>> y, w = pl.sample(space, 40, rng=0)
    >>> s = pl.fit(space, y, y[:, 0] ** 2 + y[:, 1], w)
    >>> print(f"{s([0.5, 0.5]):.3f} {s.mean:.3f}")
    0.750 0.333
    """
    require_same_rows(y=y, values=values, weights=weights)
    system = _checked_system(space, y, weights)
    data = unmasked(values)
    M = len(system.z)
    K = len(space)
    if data.ndim not in (1, 2) or len(data) != M or data.size == 0 or data.dtype.kind not in "biuf":
        raise ValueError(
            f"values must be real numbers of shape ({M},) or ({M}, Q), a row for each point, "
            f"not {data.dtype} of shape {data.shape}."
        )
    if not np.isfinite(data).all():
        row = np.argwhere(~np.isfinite(data))[0, 0]
        raise ValueError(
            f"The value in row {row} is {data[row]}, at y = {space.inputs.points(y)[row].tolist()}. "
            "Repair that run: leaving it out would bias the fit."
        )
    usable = np.count_nonzero(system.weights)
    if usable < K:
        raise RankError(
            f"{usable} runs cannot determine {K} terms. Use at least {K} runs, better {2 * K} or more, "
            "or lower the degree."
        )
    if K > MAX_TERMS:
        raise ValueError(f"A fit may have {MAX_TERMS:,} terms, and this space has {K:,}. Lower the degree.")
    return solve(system, data.astype(float), conditioned)


def solve(system: System, values: Array, conditioned: bool = False) -> Fit:
    """`fit`, for arguments that are known to be sound."""
    columns = values.reshape(len(values), -1)
    if conditioned and deviation(*np.linalg.eigvalsh(system.gram())[[0, -1]]) > 0.5:
        solution = Solution(np.zeros((len(system.space), columns.shape[1])))
    elif system.space.indices[0].any():
        solution = system.solve(columns)
    else:
        # Taking a typical value out first keeps a large mean's round-off out of the other coefficients.
        offset = np.median(columns, axis=0)
        solution = system.solve(columns - offset)
        solution.coefficients[0] += offset
    coefficients = solution.coefficients.reshape(len(system.space), *values.shape[1:])
    return Fit(system.space, coefficients, diagnostics=Diagnostics(system, values, solution))


def gram_matrix(space: Space, y: ArrayLike, weights: ArrayLike | None = None) -> Array:
    """G[j, k] = (1/M) Σ w_i φ_j(y_i) φ_k(y_i), whose expectation is the identity for the output of `sample`.

    Parameters
    ----------
    space : Space
        With at most 8,000 terms.
    y, weights
        As for `fit`.

    Returns
    -------
    (K, K) array
    """
    require_same_rows(y=y, weights=weights)
    return _checked_system(space, y, weights).gram()


def _checked_system(space: Space, y: ArrayLike, weights: ArrayLike | None) -> System:
    points = space.inputs.points(y)
    if complaint := space.inputs.first_outside(points):
        raise ValueError(f"{complaint} Check the order of the columns, and the inputs' distributions.")
    w = np.ones(len(points)) if weights is None else np.array(weights, dtype=float)
    if w.shape != (len(points),) or not (np.isfinite(w) & (w >= 0)).all():
        raise ValueError(f"weights must be {len(points)} finite numbers of at least 0, one for each point.")
    return System(space, space.inputs.standardise(points), w)
