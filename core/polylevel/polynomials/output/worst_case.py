"""How far a change of given L2 norm can move a probability or a quantile.

The cheapest way to carry probability across a threshold is to move the values nearest to it, and only just across. So
these bounds are sharp. Each function takes the values on one side of `origin`, the nearest first.
"""

from collections.abc import Iterator

import numpy as np

from polylevel._types import Array


def movable_probability(values: Array, weights: Array, origin: float, norm: float) -> float:
    """The most probability that can be brought to `origin`."""
    for distances, masses in _windows(values, weights, origin):
        costs = np.cumsum(masses * distances**2)
        count = int(np.searchsorted(costs, norm**2, side="right"))
        if count < len(costs):
            left = norm**2 - (costs[count - 1] if count else 0)
            return float(masses[:count].sum() + left / distances[count] ** 2)
    return float(weights.sum())


def clearable_distance(values: Array, weights: Array, origin: float, norm: float) -> float:
    """The widest gap beside `origin` that can be emptied by moving its values away."""
    for distances, masses in _windows(values, weights, origin):
        mass, first, second = (np.cumsum(masses * distances**power) for power in range(3))
        costs = mass * distances**2 - 2 * first * distances + second
        if costs[-1] > norm**2 or len(distances) == len(values):
            last = max(int(np.searchsorted(costs, norm**2, side="right")) - 1, 0)
            centre = first[last] / mass[last]
            return float(centre + np.sqrt(max(centre**2 + (norm**2 - second[last]) / mass[last], 0)))
    return np.inf if norm else 0.0


def _windows(values: Array, weights: Array, origin: float) -> Iterator[tuple[Array, Array]]:
    """Ever more of the nearest values, since a small norm moves few."""
    count = 0
    while count < len(values):
        count = 8 * count or 512
        yield np.abs(values[:count] - origin), weights[:count]
