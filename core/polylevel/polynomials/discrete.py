"""Inputs that take only certain values: counts, and constants."""

from numbers import Real
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.families import MAX_DEGREE, TAIL_PROBABILITY, stieltjes
from polylevel.polynomials.marginal import Marginal
from polylevel.polynomials.transforms import Transform

MAX_VALUES = 100_000


def is_discrete(distribution: Any) -> bool:
    from scipy import stats

    lineage = {base.__name__ for base in type(distribution).__mro__}
    return (
        isinstance(getattr(distribution, "dist", distribution), stats.rv_discrete) or "DiscreteDistribution" in lineage
    )


def constant(name: str, value: Real) -> Marginal:
    if not np.isfinite(float(value)):
        raise ValueError(f"Input {name!r} is {value}. A fixed input must be a finite number.")
    return on_values(np.array([float(value)]), np.ones(1))


def discrete_marginal(name: str, distribution: Any) -> Marginal:
    """Of a discrete SciPy distribution. A side that it all but never reaches is cut off, as for a continuous one."""
    family = getattr(distribution, "dist", distribution)
    if hasattr(family, "xk"):
        is_possible = family.pk > 0
        values = family.xk + (distribution.support()[0] - family.xk.min())
        return on_values(values[is_possible].astype(float), family.pk[is_possible])
    if family is distribution and getattr(family, "numargs", False):
        raise ValueError(f"Input {name!r} lacks its parameters: write stats.{family.name}({family.shapes}).")
    support = distribution.support()
    if np.ndim(support[0]) or np.ndim(support[1]):
        raise ValueError(f"Input {name!r} has array parameters. Give each input a distribution of its own.")
    if not support[0] <= support[1]:
        raise ValueError(f"Input {name!r} has invalid parameters. Check them against the SciPy documentation.")

    # SciPy's own quantiles of a heavy tail add up its probabilities one at a time, for as long as that takes.
    median = float(distribution.median())
    values = np.arange(max(support[0], median - MAX_VALUES), min(support[1], median + MAX_VALUES) + 1)
    masses = np.nan_to_num(distribution.pmf(values))
    is_inside = (np.cumsum(masses) > TAIL_PROBABILITY) & (np.cumsum(masses[::-1])[::-1] > TAIL_PROBABILITY)
    if is_inside.sum() > MAX_VALUES or masses.sum() < 1 - 1e-6:
        raise ValueError(
            f"Input {name!r} takes more than {MAX_VALUES:,} values. Give it a continuous distribution, and round it "
            "in your model."
        )
    kept = is_inside & (masses > 0)
    in_tails = ~is_inside & (masses > 1e-60)
    return on_values(values[kept], masses[kept], (values[in_tails], masses[in_tails]), support)


def on_values(
    values: Array,
    masses: Array,
    tails: tuple[Array, Array] = (np.empty(0), np.empty(0)),
    support: tuple[float, float] | None = None,
) -> Marginal:
    """The law with these masses at these increasing values. `tails` are the values and masses that are cut off."""
    lower = float(values[0])
    upper = float(values[-1])
    transform = Transform("linear", (lower + upper) / 2, (upper - lower) / 2 or abs(lower) or 1.0)
    z = transform.standardise(values)
    masses = masses / masses.sum()
    # As a histogram, it has a cell of no width at each value, and empty ones in between.
    cells = np.column_stack([masses, np.zeros_like(masses)]).ravel()[:-1]
    low, high = support or (lower, upper)
    tail_points = transform.standardise(tails[0])
    a, b = _recurrence(z, masses)
    return Marginal(
        transform,
        lower,
        upper,
        a,
        b,
        z.repeat(2),
        cells,
        tail_points,
        tails[1],
        (float(low), float(high)),
        atoms=values,
    )


def _recurrence(z: Array, masses: Array) -> tuple[Array, Array]:
    """As far as it gives orthonormal polynomials: n values have n, of which the last may lose their digits."""
    with np.errstate(all="ignore"):
        a, b = stieltjes(z, masses, min(len(z) - 1, MAX_DEGREE))
    roots = np.sqrt(masses)
    rows = [roots]
    for k in range(len(a) - 1):
        following = ((z - a[k]) * rows[k] - b[k] * rows[k - 1]) / b[k + 1]
        if not np.abs([row @ following for row in rows[:4]]).max() < 1e-10:
            break
        rows.append(following)
    return a[: len(rows)], b[: len(rows)]
