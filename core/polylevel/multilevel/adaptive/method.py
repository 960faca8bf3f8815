"""The adaptive loop: take whichever step buys the most error for its cost, until the bound meets the tolerance."""

from collections.abc import Iterator

import numpy as np

from polylevel.models.budget import Halt
from polylevel.models.runner import Runner
from polylevel.multilevel.adaptive.fidelities import Pruner
from polylevel.multilevel.adaptive.ladder import Ladder
from polylevel.multilevel.adaptive.limit import Limit
from polylevel.multilevel.adaptive.moves import Move, Planner
from polylevel.multilevel.adaptive.obstacles import Obstacles
from polylevel.multilevel.adaptive.saving import estimated_saving
from polylevel.multilevel.assessment import Assessment, observed_rates
from polylevel.multilevel.result import Result
from polylevel.multilevel.tolerance import Tolerance


def adaptive_steps(
    runner: Runner, tolerance: Tolerance, rng: np.random.Generator, *, measure: str, extrapolate: bool, min_batch: int
) -> Iterator[Result]:
    ladder = Ladder(runner, measure, extrapolate, min_batch, rng)
    obstacles, pruner = Obstacles(ladder), Pruner(ladder)
    while True:
        limit = ladder.limit()
        state = Assessment(ladder.parts(limit), limit.bias, tolerance)
        obstacles.review_hierarchy(state, limit)
        planner = Planner(ladder, limit, state, obstacles)
        stored = ladder.next_stored()
        growth = [(fit.degree, fit.terms, float(fit.estimate.max())) for fit in ladder.rungs[0].history]
        yield state.result(
            runner,
            "adaptive",
            trusted=planner.is_checked and stored is None,
            observed_rates=observed_rates(runner, limit.norms.max(axis=1), growth),
            extrapolated=bool(limit.reach.any()),
            dropped_levels=ladder.dropped,
            saving=estimated_saving(ladder, limit, state),
        )

        move = (
            _best_move(runner, planner, state, limit, obstacles)
            if stored is None
            else Move(stored[0], 0, 0, 0, stored[1])
        )
        if move.rung is None:
            ladder.add_level()
            continue
        # What an error of 1 in this level's fit does to each output, in units of its goal.
        multiplier = ladder.multipliers(limit)[ladder.rungs.index(move.rung)]
        importance = np.maximum(np.abs(multiplier), 1e-6) / state.goal
        ladder.refine(move.rung, move.size, importance if move.reselect else None)
        obstacles.review(move.rung, 1 / importance)
        pruner.review(move.rung, importance)


def _best_move(runner: Runner, planner: Planner, state: Assessment, limit: Limit, obstacles: Obstacles) -> Move:
    if obstacle := state.tail_obstacle():
        raise Halt(obstacle)
    moves = planner.moves()
    if not moves:
        raise Halt(obstacles.explain(state, limit))
    runner.require(min(move.work for move in moves))
    return max(moves, key=lambda move: (move.work <= runner.remaining_work, move.worth))
