"""How many runs a bound needs behind it before it may decide convergence."""

import math

import numpy as np

from polylevel.multilevel.adaptive.ladder import Ladder
from polylevel.multilevel.adaptive.limit import Limit
from polylevel.multilevel.adaptive.rung import Rung
from polylevel.multilevel.bias import lacks_differences
from polylevel.multilevel.bounds import BASE_POINTS, TARGET_POINTS, scatter

#: Values that a polynomial fits exactly, or that are all equal, need more than `BASE_POINTS`: they are what a model
#: gives as long as no run has passed a threshold, such as a yield stress.
EXACT_POINTS, CONSTANT_POINTS = 120, 300
#: On a hierarchy's finest level, where its difference does not look like the one before.
IRREGULAR_POINTS = 12
_JUDGES_PER_SCATTER = 15


def lacks_levels(ladder: Ladder) -> bool:
    if not ladder.model.is_hierarchy or ladder.is_full:
        return False
    data = ladder.top.fit.data
    finest = np.concatenate([batch.values[ladder.top.level] for batch in ladder.top.batches])
    return lacks_differences(np.abs(data.difference).mean(axis=0), np.abs(finest).mean(axis=0), len(ladder.rungs) - 1)


def points_owed(ladder: Ladder, limit: Limit, is_close: bool) -> dict[Rung, int]:
    """The levels whose fits have too few points, and how many each must have.

    `is_close` says that the coarsest level's bound is near enough to the tolerance for a miss to matter.
    """
    base = ladder.rungs[0]
    if ladder.model.is_hierarchy:
        # Cheap levels are checked more thoroughly, since that costs next to nothing.
        cheapest = ladder.runner.cost(base.level)
        needs = {rung: int(BASE_POINTS * (cheapest / ladder.point_cost(rung.levels)) ** 0.5) for rung in ladder.rungs}
        if not limit.is_predictable and not lacks_levels(ladder):
            needs[ladder.top] = max(needs[ladder.top], IRREGULAR_POINTS)
    else:
        needs = dict.fromkeys(ladder.rungs, TARGET_POINTS)
    values = base.fit.data.difference
    is_exact = (base.estimate <= 1e-12 * np.abs(values).max(axis=0)).all()
    needs[base] = CONSTANT_POINTS if not np.ptp(values, axis=0).any() else EXACT_POINTS if is_exact else BASE_POINTS
    # An error that sits in a small region takes many new points to find.
    concentration = scatter(base.fit.leave_one_out, base.fit.data.weights).max()
    judges = min(_JUDGES_PER_SCATTER * concentration, base.size - base.fresh)
    if is_close and not is_exact and judges > base.fresh:
        needs[base] = max(needs[base], base.size + math.ceil(judges) - base.fresh)
    return {rung: need for rung, need in needs.items() if len(rung.fit.data.z) < need}
