"""What a budget allows: whether it can pay for the certificate's evidence, and how to start if it cannot."""

import numpy as np

from polylevel import constants
from polylevel.engine import probes
from polylevel.engine.loop import Context
from polylevel.models.budget import Budget

#: A study's least: two for a mean and a slope on the level below, one for the inputs, one to check.
LEAST_POINTS = 4
#: Past this many on a level, points are drawn again, which costs no thought.
MOST_CHOSEN = 400


def seeks_least_error(context: Context) -> bool:
    """Whether no run is to be spent on evidence, because convergence is not asked for or cannot be paid for.

    Choosing every point takes thought, which a cheap model is worth only if its runs are few.
    """
    budget = context.budget
    model = budget.model
    if context.goal.has_tolerance and not budget.is_capped:
        return False
    finest = min(constants.LEAST_CORRECTIONS, model.max_level) if model.is_hierarchy else model.max_level
    checks = probes.count(len(model.inputs)) + (0 if model.is_hierarchy or not finest else constants.FIDELITY_POINTS)
    needs = [max(checks, constants.BASE_POINTS + probes.count(len(model.inputs))), *[checks] * finest]
    if not budget.could_cover(needs):
        return True
    return not context.goal.has_tolerance and budget.is_dear(range(finest + 1))


def first_sizes(budget: Budget, levels: tuple[int, ...], capacity: int) -> list[int]:
    """The points of each level's first fit.

    They cost a part of the budget, of which the finest level gets twice as much as the others together, since those may
    turn out not to help. Until runs have been timed, nothing is known of what a budget in seconds buys.
    """
    if budget.costs_are_seconds and budget.pace(levels[-1]) is None:
        return [LEAST_POINTS] * len(levels)
    N = len(budget.model.inputs)
    parts = np.append(np.ones(len(levels) - 1), max(2 * (len(levels) - 1), 1))
    sizes = []
    for count in range(1, len(levels) + 1):
        affordable = budget.affordable(levels[:count])
        share = constants.FIRST_SHARE * parts[count - 1] / parts.sum()
        size = min(share * affordable, max(constants.FIRST_POINTS, 4 * N, min(capacity, affordable / 2)))
        sizes.append(max(int(size), LEAST_POINTS))
    return np.maximum.accumulate(sizes[::-1])[::-1].tolist()
