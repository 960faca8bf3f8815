"""Measured work against error, and its slope."""

import math
from collections.abc import Sequence

import numpy as np

from polylevel_dashboard.compute.experiment import Point


def frontier(points: Sequence[Point], unit: str) -> dict[str, list[float]]:
    """The steps that lowered the error, and the last, with the true error where it is known."""
    curve: dict[str, list[float]] = {"error": [], "work": [], "fill": []}
    for point in points:
        known = math.isfinite(point.true_error)
        error = point.true_error if known else point.estimate
        if 0 < error < (math.inf if point is points[-1] else 0.9 * min(curve["error"], default=math.inf)):
            for key, value in zip(curve, (error, getattr(point, unit), float(known)), strict=True):
                curve[key].append(value)
    return curve


def fitted_exponent(curve: dict[str, list[float]]) -> float:
    """λ in work ∝ ε^−λ, from the last two decades of ε but at least three points; NaN with fewer."""
    error = np.log(curve["error"])
    work = np.log(curve["work"])
    if len(error) < 3:
        return math.nan
    count = max(3, int(np.sum(error <= error.min() + math.log(100))))
    return -float(np.polyfit(error[-count:], work[-count:], 1)[0])
