"""Laws from data: a 1-D array of measurements, or a kernel density estimate."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from polylevel._types import Array, unmasked
from polylevel.polynomials.discrete import on_values
from polylevel.polynomials.distributions import Law, read_law
from polylevel.polynomials.families import marginal_of
from polylevel.polynomials.marginal import Marginal
from polylevel.polynomials.transforms import Transform

LEAST_MEASUREMENTS = 5
_WIDEST_COUNTS = 100
#: A kernel estimate is tabulated at so many points, out to so many bandwidths past its data.
_POINTS = 4096
_BANDWIDTHS = 12


def measured_marginal(name: str, measurements: Any) -> Marginal:
    """A law with the mean, the variance and the range of the measurements. Small whole numbers are counts."""
    data = _read(name, measurements)
    values, counts = np.unique(data, return_counts=True)
    if len(values) <= 2 or ((values == values.round()).all() and np.ptp(values) <= _WIDEST_COUNTS):
        return on_values(values, counts.astype(float))
    from scipy import stats

    edges, masses = _smoothed(values, counts / len(data), _half_widths(data, values))
    law = read_law(name, stats.rv_histogram((masses, edges), density=False))
    return marginal_of(name, law, Transform("linear", float(data.mean()), float(data.std())))


def kde_law(name: str, kde: Any) -> Law:
    """The law of a `gaussian_kde`, whose normal score is tabulated and continues as a straight line."""
    if kde.d != 1:
        raise ValueError(
            f"Input {name!r} is a gaussian_kde of {kde.d} variables. Give each its own, and use correlated()."
        )
    width = float(np.sqrt(kde.covariance[0, 0]))
    data = kde.dataset[0]
    # Kernels that are a hundredth of a bandwidth apart act as one.
    _, group = np.unique(np.round((data - data.min()) / width * 100), return_inverse=True)
    weights = np.bincount(group, kde.weights)
    centres = np.bincount(group, kde.weights * data)[weights > 0] / weights[weights > 0]
    weights = weights[weights > 0]
    even = np.linspace(centres[0] - _BANDWIDTHS * width, centres[-1] + _BANDWIDTHS * width, _POINTS)
    x = np.unique(np.append(even, np.quantile(data, np.linspace(0, 1, _POINTS // 4))))
    below, above = (np.array([ndtr(sign * (point - centres) / width) @ weights for point in x]) for sign in (1, -1))
    scores = np.maximum.accumulate(np.where(below < 0.5, ndtri(below), -ndtri(above)))
    x = np.concatenate([[x[0] - 100 * width], x, [x[-1] + 100 * width]])
    scores = np.concatenate([[scores[0] - 100], scores, [scores[-1] + 100]])

    def pdf(points: Array) -> Array:
        cell = np.clip(np.searchsorted(x, points) - 1, 0, len(x) - 2)
        normal = np.exp(-(np.interp(points, x, scores) ** 2) / 2) / np.sqrt(2 * np.pi)
        return normal * np.diff(scores)[cell] / np.diff(x)[cell]

    return Law(
        -np.inf,
        np.inf,
        pdf,
        lambda points: ndtr(np.interp(points, x, scores)),
        lambda points: ndtr(-np.interp(points, x, scores)),
        lambda probability: np.interp(ndtri(probability), scores, x),
        lambda probability: np.interp(-ndtri(probability), scores, x),
    )


def _read(name: str, measurements: Any) -> Array:
    try:
        given = unmasked(measurements)
        data = given.astype(float) if given.dtype.kind in "biufO" else None
    except (TypeError, ValueError):
        data = None
    if data is None or data.ndim != 1:
        raise ValueError(f"Input {name!r} must be one flat array of measurements, all real numbers.")
    if len(data) < LEAST_MEASUREMENTS:
        raise ValueError(
            f"Input {name!r} has {len(data)} measurements, and a law takes at least {LEAST_MEASUREMENTS}. For a range, "
            "write stats.uniform(lower, width); for a few possible values, stats.rv_discrete(values=(values, masses))."
        )
    if not np.isfinite(data).all():
        row = int(np.isfinite(data).argmin())
        raise ValueError(f"Measurement {row} of input {name!r} is {data[row]}. Leave out the missing ones.")
    return data


def _half_widths(data: Array, values: Array) -> Array:
    """Of boxes with the variance of Silverman's kernel, but over few neighbours, lest they blur a steep side."""
    between_quartiles = float(np.diff(np.quantile(data, [0.25, 0.75]))[0])
    spread = min(data.std(), between_quartiles / 1.34 or np.inf)
    reach = math.ceil(np.sqrt(len(values)) / 4)
    padded = np.pad(values, reach, constant_values=(-np.inf, np.inf))
    to_neighbours = np.minimum(values - padded[: -2 * reach], padded[2 * reach :] - values)
    return np.minimum(np.sqrt(3) * 0.9 * spread * len(data) ** -0.2, to_neighbours)


def _smoothed(values: Array, weights: Array, widest: Array) -> tuple[Array, Array]:
    """The edges and masses of a histogram that spreads each value over a box.

    Boxes add variance, so their centres move towards the mean by as much as takes that out again.
    """
    from scipy.optimize import brentq

    mean = weights @ values
    deviations = values - mean
    variance = weights @ deviations**2

    def half_widths(shrinkage: float) -> Array:
        centres = shrinkage * deviations
        return np.minimum(widest, np.minimum(centres - deviations[0], deviations[-1] - centres))

    def excess(shrinkage: float) -> float:
        return float(shrinkage**2 + weights @ half_widths(shrinkage) ** 2 / (3 * variance) - 1)

    # Where nearly all the data lie at their two ends, only boxes of no width keep the variance.
    shrinkage = brentq(excess, 0, most) if excess(most := 1 - 1e-6) > 0 else most
    halves = half_widths(shrinkage)
    ends = mean + np.concatenate([shrinkage * deviations - halves, shrinkage * deviations + halves])
    edges, place = np.unique(np.clip(ends, values[0], values[-1]), return_inverse=True)
    steps = np.bincount(place, np.concatenate([weights, -weights]) / np.tile(2 * halves, 2))
    return edges, np.maximum(np.cumsum(steps)[:-1], 0) * np.diff(edges)
