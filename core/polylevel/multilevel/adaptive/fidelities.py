"""Give up a coarse fidelity that does not help."""

import numpy as np

from polylevel._types import Array
from polylevel.multilevel.adaptive.ladder import Ladder
from polylevel.multilevel.adaptive.rung import Rung

_LEAST_POINTS = 20


class Pruner:
    """Each level of a list of fidelities has a rival: the same runs, fitted without the level below."""

    def __init__(self, ladder: Ladder) -> None:
        self._ladder = ladder
        self._rivals: dict[Rung, Rung] = {}
        self._defeats: dict[Rung, int] = {}
        self._enter_rivals()

    def _enter_rivals(self) -> None:
        self._rivals, self._defeats = {}, {}
        for rung in self._ladder.rungs[1:]:
            self._rivals[rung] = self._ladder.new_rung((*rung.levels[:-2], rung.level))
            self._rivals[rung].take_over(rung)

    def review(self, rung: Rung, importance: Array) -> None:
        """Compare a level that has just been refined with its rival, and drop the level below if it keeps losing."""
        ladder, rival = self._ladder, self._rivals.get(rung)
        if rival is None:
            return
        rival.reselect(importance, rung.leading_terms(importance), ladder.runner.checkpoint)
        rival.take_over(rung)
        # The level below has to earn the cost of its own runs at these points, and a margin for its own fit.
        handicap = 1.1 * ladder.point_cost(rung.levels) / ladder.point_cost(rival.levels)
        with_it, without = (np.max(fit.estimate * importance) for fit in (rung, rival))
        # A slope of −1 takes the level below straight out again.
        cancels = bool((np.abs(1 + rung.fit.slope) < 0.05).all())
        lost = without <= handicap * with_it + 1e-6 and rung.size >= _LEAST_POINTS and (with_it > 0.5 or cancels)
        self._defeats[rung] = self._defeats.get(rung, 0) + 1 if lost else 0
        if self._defeats[rung] >= 2 or (lost and (cancels or np.max(rival.bound * importance) < with_it / 2)):
            ladder.rungs[ladder.rungs.index(rung)] = rival
            ladder.drop([rung.levels[-2]])
            self._enter_rivals()
