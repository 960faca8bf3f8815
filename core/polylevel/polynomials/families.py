"""Orthonormal polynomials for any continuous law, by the discretised Stieltjes procedure."""

import warnings
from dataclasses import replace

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.distributions import Law
from polylevel.polynomials.marginal import Marginal, chebyshev_edges, uniform
from polylevel.polynomials.transforms import Transform

#: The probability left out on each unbounded side. The optimal measure would otherwise run models so far
#: into the tails that, say, a normal radius turns negative.
TAIL_PROBABILITY = 1e-9
MAX_DEGREE = 256


def marginal_of(name: str, law: Law, transform: Transform | None = None) -> Marginal:
    """Without a `transform`, the one that suits the law's tails."""
    if _is_uniform(law):
        return uniform(law.lower, law.upper)
    # SciPy's formulas overflow harmlessly far out in the tails; what matters is checked below.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        marginal = _tabulate(law, transform or _choose_transform(law))
    if not (np.isfinite(marginal.b).all() and np.isfinite(marginal.masses).all()):
        raise ValueError(
            f"Input {name!r} has a density or quantiles that SciPy cannot evaluate between the probabilities "
            f"{TAIL_PROBABILITY:g} and 1 - {TAIL_PROBABILITY:g}. Truncate it with scipy.stats.truncate."
        )
    return marginal


def _is_uniform(law: Law) -> bool:
    width = law.upper - law.lower
    if not np.isfinite(width):
        return False
    inside = law.lower + width * (np.arange(257) + 0.5) / 257
    return bool(np.allclose(law.pdf(inside) * width, 1, rtol=1e-9, atol=0))


def _tabulate(law: Law, transform: Transform) -> Marginal:
    probabilities = np.concatenate([np.geomspace(TAIL_PROBABILITY, 0.01, 15), np.linspace(0.02, 0.5, 49)])
    quantiles = np.concatenate([law.quantile(probabilities), law.upper_quantile(probabilities[-2::-1])])
    # A finite end that the law all but never approaches is cut off too.
    reach = (quantiles[-1] - quantiles[0]) / 4
    cut_below = quantiles[0] - law.lower > reach or (transform.kind == "log" and law.lower <= transform.origin)
    cut_above = law.upper - quantiles[-1] > reach
    lower = float(quantiles[0]) if cut_below else law.lower
    upper = float(quantiles[-1]) if cut_above else law.upper

    ends = transform.standardise(np.array([lower, upper]))
    transform = replace(transform, shift=float(ends.mean()), scale=float(np.diff(ends)[0] / 2))
    edges = np.concatenate([chebyshev_edges(-1.0, 1.0), transform.standardise(quantiles)])
    edges = np.unique(np.clip(edges, -1, 1).round(14))
    x = np.clip(transform.physical(edges), lower, upper)
    x[0] = lower
    x[-1] = upper
    below = law.cdf(x)
    above = law.survival(x)
    masses = np.maximum(np.where(below[1:] < 0.5, np.diff(below), -np.diff(above)), 0)
    masses /= masses.sum()

    a, b = stieltjes(*_quadrature(law, transform, edges, masses), MAX_DEGREE)
    cuts = []
    if cut_below:
        cuts.append(law.quantile)
    if cut_above:
        cuts.append(law.upper_quantile)
    steps = np.geomspace(TAIL_PROBABILITY, 1e-60, 205)
    tail_points = np.array([transform.standardise(cut(np.sqrt(steps[1:] * steps[:-1]))) for cut in cuts]).ravel()
    tail_masses = np.tile(-np.diff(steps), len(cuts))
    known = np.isfinite(tail_points)
    tails = tail_points[known], tail_masses[known]
    return Marginal(transform, lower, upper, a, b, edges, masses, *tails, (law.lower, law.upper), exact=law)


def _choose_transform(law: Law) -> Transform:
    """The logarithm where it makes the law symmetric, asinh for other heavy tails, else a linear map."""
    far_low, low, quartile, median = law.quantile(np.array([TAIL_PROBABILITY, 1e-3, 0.25, 0.5]))
    far_high, high, upper_quartile = law.upper_quantile(np.array([TAIL_PROBABILITY, 1e-3, 0.25]))

    def skew(points: Array) -> float:
        return float((points[0] + points[2] - 2 * points[1]) / (points[2] - points[0]))

    body = np.array([low, median, high])
    for origin in (law.lower, 0.0):
        if -np.inf < origin <= law.lower:
            plain = skew(body)
            logarithmic = abs(skew(np.log(body - origin)))
            if (plain > 0.05 and logarithmic < 1e-3) or (plain > 0.8 and logarithmic < 0.25):
                return Transform("log", float(origin), float(median - origin))
    # The exponential law, the heaviest that polynomials of x suit, scores 3.2 on this ratio.
    heavy = max((far_high - median) / (high - median), (median - far_low) / (median - low)) > 4
    return Transform("asinh" if heavy else "linear", float(median), float(upper_quartile - quartile))


def _quadrature(law: Law, transform: Transform, edges: Array, masses: Array) -> tuple[Array, Array]:
    """Gauss points in each cell, scaled to its exact mass so that kinks and poles of the density do no harm."""
    nodes, weights = np.polynomial.legendre.leggauss(3)
    z = edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2
    x = transform.physical(z)
    shape = weights * law.pdf(x) / transform.slope(x)
    total = shape.sum(axis=1, keepdims=True)
    shape = np.where(np.isfinite(total) & (total > 0), shape / total, weights / 2)
    return z.ravel(), (shape * masses[:, None]).ravel()


def stieltjes(z: Array, weights: Array, degree: int) -> tuple[Array, Array]:
    """The recurrence of the polynomials that are orthonormal for these points and weights."""
    a = np.zeros(degree + 1)
    b = np.zeros(degree + 2)
    previous = np.zeros_like(z)
    current = np.sqrt(weights)
    for k in range(degree + 1):
        following = z * current - b[k] * previous
        a[k] = following @ current
        following -= a[k] * current
        b[k + 1] = np.sqrt(following @ following)
        previous = current
        current = following / b[k + 1]
    return a, b[:-1]
