"""The steps that the method could take next, and what each should buy for its cost."""

import math
from dataclasses import dataclass

import numpy as np

from polylevel.multilevel.adaptive.checks import lacks_levels, points_owed
from polylevel.multilevel.adaptive.ladder import PILOT_POINTS, Ladder
from polylevel.multilevel.adaptive.limit import Limit
from polylevel.multilevel.adaptive.obstacles import Obstacles, spare_points
from polylevel.multilevel.adaptive.rung import Rung
from polylevel.multilevel.assessment import Assessment

#: A level's points grow by a share between these in one step.
_LEAST_GROWTH, _MOST_GROWTH = 0.15, 0.6
#: A step gets no credit for more than this multiple of the gain that is still needed.
_USEFUL_GAIN = 1.5


@dataclass(frozen=True)
class Move:
    """More points on `rung` or, where that is None, a new finest level."""

    rung: Rung | None
    size: int
    work: float
    #: The fall in squared error, in units of the tolerance, for each unit of cost.
    worth: float = 0.0
    #: False where the new points are only to check the present terms.
    reselect: bool = True


class Planner:
    def __init__(self, ladder: Ladder, limit: Limit, state: Assessment, obstacles: Obstacles) -> None:
        self._ladder, self._limit, self._state, self._obstacles = ladder, limit, state, obstacles
        self._owed = points_owed(ladder, limit, is_close=bool((state.parts[0].error > state.goal / 3).any()))

    @property
    def is_checked(self) -> bool:
        return not self._owed and not lacks_levels(self._ladder)

    def moves(self) -> list[Move]:
        """The steps worth taking. None are left when the tolerance is out of reach."""
        ladder = self._ladder
        if self._state.meets_goal:
            # Finer levels first: their points serve the coarser ones too.
            return [self._new_level(0)] if lacks_levels(ladder) else [*map(self._check, reversed(self._owed))]
        # The verdict on a further level, the dearest step of all, hangs on the finest one's points.
        is_urgent = (
            len(ladder.rungs) > 1
            and ladder.model.is_hierarchy
            and ladder.top in self._owed
            and not self._limit.is_predictable
        )
        # Serve the output that is furthest from its goal, of those that can still be helped.
        distance = self._state.error / self._state.goal
        options = (self._improvements(int(output)) for output in np.argsort(-distance) if distance[output] > 1)
        return ([self._check(ladder.top)] if is_urgent else []) + next(filter(None, options), [])

    def _improvements(self, output: int) -> list[Move]:
        """Errors here are squared, in units of the output's goal."""
        ladder, state, obstacles = self._ladder, self._state, self._obstacles
        goal = state.goal[output]
        shares = {rung: (part.error[output] / goal) ** 2 for rung, part in zip(ladder.rungs, state.parts, strict=True)}
        excess, bias = (state.error[output] / goal) ** 2 - 1, (state.bias[output] / goal) ** 2
        norms = self._limit.norms[:, output]
        last_difference = ((norms[-1] if len(norms) else state.total.norm[output] / 10) / goal) ** 2
        if bias == np.inf:
            bias = max(last_difference, 1)

        can_deepen = not ladder.is_full and not obstacles.hierarchy
        immovable = sum(share for rung, share in shares.items() if obstacles.of(rung, output)) + (
            0 if can_deepen else bias
        )
        # A part that is small beside the tolerance, or beside what cannot be lowered, is left alone.
        if immovable >= 1:
            negligible = immovable / 4
            can_deepen = can_deepen and (min(bias, last_difference) > 4 * immovable or lacks_levels(ladder))
        else:
            # The estimate for the inputs' tails falls with the fits' errors, however small those are.
            negligible = 0.0 if state.tail[output] > goal / 2 else 0.05 * (1 - immovable) / len(shares)

        moves = [
            self._refinement(rung, output, share, excess)
            for rung, share in shares.items()
            if share > negligible and not obstacles.of(rung, output)
        ]
        if can_deepen and bias > negligible:
            moves.append(self._new_level(min(0.9 * bias, _USEFUL_GAIN * excess)))
        return moves

    def _new_level(self, gain: float) -> Move:
        top = self._ladder.top
        work = PILOT_POINTS * self._ladder.point_cost((*top.levels, top.level + 1))
        return Move(None, PILOT_POINTS, work, gain / work)

    def _check(self, rung: Rung) -> Move:
        size = self._ladder.affordable(rung, min(self._owed[rung] - rung.size, rung.size), least=2)
        return Move(rung, size, size * self._ladder.point_cost(rung.levels), np.inf, not self._state.meets_goal)

    def _refinement(self, rung: Rung, output: int, share: float, excess: float) -> Move:
        ladder = self._ladder
        # Aim at the share that would meet the tolerance, in steps that neither crawl nor overshoot by much.
        wanted = max(share - excess, min(share / 2, 1 / (len(ladder.rungs) + 1)))
        growth = np.clip((share / wanted) ** (0.35 / max(rung.rate()[output], 1)) - 1, _LEAST_GROWTH, _MOST_GROWTH)
        least = 4 if len(rung.levels) > 1 and ladder.model.is_hierarchy else 8
        size = ladder.affordable(rung, min(math.ceil(growth * rung.size), spare_points(rung)), least)
        work = size * ladder.point_cost(rung.levels)
        effort = ladder.cost_of_operations(8 * (rung.size + size) * len(rung.fit.indices) ** 2)
        gain = min(share * (1 - (rung.size / (rung.size + size)) ** 2), _USEFUL_GAIN * excess)
        # Where the fit seems good enough and only its bound is loose, new terms would just void the evidence.
        good_enough = share * (1.25 * rung.estimate[output] / rung.bound[output]) ** 2 < share - excess
        return Move(rung, size, work, gain / (work + effort), reselect=not good_enough)
