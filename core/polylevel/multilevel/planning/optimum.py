"""The levels and degrees that reach an error with the least work."""

import math
from collections.abc import Sequence

import numpy as np

from polylevel.engine import probes
from polylevel.models.model import Model
from polylevel.multilevel.planning.outlook import Outlook
from polylevel.multilevel.planning.plan import checks_for

OVERSAMPLING = 3
#: What sampling typically adds to a squared error, with that many points a term from a good measure.
_ALIASING = 0.7


def frontier(outlook: Outlook, costs: Sequence[float], model: Model, degree: int) -> list[tuple[tuple[int, int], ...]]:
    """Plans as rows of (level, degree), cheapest first, each the best for some price on the squared error.

    For one price, a row's worth depends only on its level and the one before, so the best plan is a shortest path.
    """
    terms = [math.comb(m + len(model.inputs), m) for m in range(degree + 1)]
    first, later = np.array([[OVERSAMPLING * K + checks_for(K, top, model) for K in terms] for top in (True, False)])

    def works(coarse: int, fine: int) -> np.ndarray:
        """A row's work at each degree."""
        own = first * costs[fine] if coarse < 0 else later * (costs[fine] + costs[coarse])
        return own + probes.count(len(model.inputs)) * costs[fine]

    size = outlook.bias(-1)
    prices = costs[0] / size**2 * np.logspace(0, 36, 36 * 12)[:, None]
    # For each level: the best total of the plans that end there, and their last row's degree and predecessor.
    totals = {-1: np.zeros(len(prices))}
    choices = {}
    for fine in range(len(costs)):
        options = []
        for coarse in range(-1, fine):
            squares = (1 + _ALIASING) * outlook.best_errors(coarse, fine)[: degree + 1] ** 2
            worth = works(coarse, fine) + prices * squares
            options.append((totals[coarse] + worth.min(axis=1), worth.argmin(axis=1)))
        sums, degrees = map(np.array, zip(*options, strict=True))
        best = sums.argmin(axis=0)
        totals[fine] = sums.min(axis=0)
        choices[fine] = (best - 1, np.choose(best, degrees))
    ends = np.argmin([totals[L] + prices[:, 0] * outlook.bias(L) ** 2 for L in range(len(costs))], axis=0)

    plans = []
    # Between two prices that end on different levels lie plans that keep the coarser end, with higher degrees.
    for price, end in enumerate(ends):
        for level in range(max(end - 1, 0), min(end + 2, len(costs))):
            rows: list[tuple[int, int]] = []
            while level >= 0:
                rows.insert(0, (int(level), int(choices[level][1][price])))
                level = choices[level][0][price]
            plans.append(tuple(rows))

    def work(rows: tuple[tuple[int, int], ...]) -> float:
        below = [-1, *(level for level, _ in rows)]
        return sum(works(coarse, level)[m] for (level, m), coarse in zip(rows, below, strict=False))

    return sorted(dict.fromkeys(plans), key=work)
