"""How many runs a bound needs behind it before it may decide convergence.

With n points, a feature of probability 3/n is seen in 95 runs of 100.
"""

import numpy as np

from polylevel.multilevel.adaptive.ladder import Ladder
from polylevel.multilevel.adaptive.limit import Limit
from polylevel.multilevel.adaptive.rung import Rung

#: On the coarsest level; values that are all equal prove little, so they need more.
BASE_POINTS, CONSTANT_POINTS = 60, 300
#: On every fidelity of a list, since the target may have features that no coarser one has.
TARGET_POINTS = 24
#: On a hierarchy's finest level, where its difference does not look like the one before.
IRREGULAR_POINTS = 12
#: One difference can be zero by accident, and two give only one ratio.
LEAST_DIFFERENCES = 3


def lacks_levels(ladder: Ladder) -> bool:
    model = ladder.model
    return model.is_hierarchy and ladder.top.level < min(LEAST_DIFFERENCES, model.max_level)


def points_owed(ladder: Ladder, limit: Limit) -> dict[Rung, int]:
    """The levels whose fits have too few points, and how many each must have."""
    base = ladder.rungs[0]
    if ladder.model.is_hierarchy:
        # Cheap levels are checked more thoroughly, since that costs next to nothing.
        cheapest = ladder.runner.cost(0)
        needs = {rung: int(BASE_POINTS * (cheapest / ladder.point_cost(rung.levels)) ** 0.5) for rung in ladder.rungs}
        if not limit.is_predictable and not lacks_levels(ladder):
            needs[ladder.top] = max(needs[ladder.top], IRREGULAR_POINTS)
    else:
        needs = dict.fromkeys(ladder.rungs, TARGET_POINTS)
    needs[base] = BASE_POINTS if np.ptp(base.fit.data.difference, axis=0).any() else CONSTANT_POINTS
    return {rung: need for rung, need in needs.items() if len(rung.fit.data.z) < need}
