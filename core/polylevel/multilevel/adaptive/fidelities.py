"""In a list of fidelities, each level has to earn the cost of its runs at the points of the level above."""

import numpy as np

from polylevel import constants
from polylevel._types import Array
from polylevel.least_squares.estimator import LevelFit, reselect
from polylevel.least_squares.rivalry import spread_of
from polylevel.least_squares.shrinkage.shrunk import Shrunk
from polylevel.least_squares.validation import root_mean_square
from polylevel.models.budget import Budget
from polylevel.multilevel.adaptive.allocation import LEAST_POINTS, MOST_CHOSEN
from polylevel.multilevel.adaptive.level import AdaptiveLevel
from polylevel.multilevel.adaptive.levels import Levels


class Fidelities:
    def __init__(self, levels: Levels, budget: Budget) -> None:
        self._levels = levels
        self._budget = budget

    def does_as_well_alone(self, level: AdaptiveLevel, fit: LevelFit, importance: Array) -> bool:
        """Whether this fit with chosen terms gains nothing from the level below."""
        is_early = level.size < constants.FIDELITY_POINTS and not cancels(level)
        if self._budget.model.is_hierarchy or len(level.levels) == 1 or is_early:
            return False
        rivals = fit, self._fit_alone(level, importance)
        with_it, without = (root_mean_square(rival.leave_one_out, rival.data.weights) for rival in rivals)
        return self._is_no_worse(level, with_it, without, importance)

    def shrunk_alone(self, level: AdaptiveLevel, importance: Array) -> Shrunk | None:
        """The shrunk fit without the level below, if that does as well.

        Few residuals compare two fits poorly. So until there are more, a level that correlates well is kept unless it
        triples the error, and one that does not has to halve it.
        """
        if self._budget.model.is_hierarchy or level.shrunk is None or not 2 * LEAST_POINTS <= level.size <= MOST_CHOSEN:
            return None
        position = self._levels.index(level) - 1
        below = self._levels[position]
        with_it = level.validation.estimate
        # The error of the level below counts once it has had the runs to bring that down.
        if below.size >= 3 * level.size:
            with_it = np.hypot(with_it, (1 + level.slope) * below.validation.estimate)
        if _is_unlike_the_level_below(level):
            with_it = 2 * with_it
        elif level.size < constants.FIDELITY_POINTS:
            with_it = with_it / 3
        data = level.data(_without_the_one_below(level))
        alone = self._levels.new_shrinkage().fit(data, self._levels.borrowed(position))
        return alone if self._is_no_worse(level, with_it, alone.validation.estimate, importance) else None

    def drop_below(self, level: AdaptiveLevel, importance: Array) -> None:
        level.take_terms(self._fit_alone(level, importance))
        self._levels.drop([level.levels[-2]])

    def _fit_alone(self, level: AdaptiveLevel, importance: Array) -> LevelFit:
        below = self._levels[self._levels.index(level) - 1]
        hints = np.vstack([level.leading_terms(importance), below.leading_terms(importance)])
        fit = LevelFit.of(level.data(_without_the_one_below(level)), level.fit.indices)
        for _ in range(2):
            fit, _ = reselect(fit, importance, hints, self._budget.checkpoint)
        return fit

    def _is_no_worse(self, level: AdaptiveLevel, with_it: Array, without: Array, importance: Array) -> bool:
        handicap = self._budget.point_cost(level.levels) / self._budget.point_cost(_without_the_one_below(level))
        return bool(np.max(without * importance) <= handicap * np.max(with_it * importance) + 1e-6)


def cancels(level: AdaptiveLevel) -> bool:
    """A slope of −1 takes the level below straight out again."""
    return bool((np.abs(1 + level.slope) < 0.05).all())


def _without_the_one_below(level: AdaptiveLevel) -> tuple[int, ...]:
    return *level.levels[:-2], level.number


def _is_unlike_the_level_below(level: AdaptiveLevel) -> bool:
    """Whether a multiple of that explains less than half of the variance."""
    below, own = (level.data((number,)).difference for number in level.levels[-2:])
    covariance = np.mean((own - own.mean(axis=0)) * (below - below.mean(axis=0)), axis=0)
    return bool(((covariance / spread_of(own) / spread_of(below)) ** 2 < 0.5).all())
