"""The steps that the adaptive method could take next, and what each should buy for its cost."""

import math
from typing import NamedTuple

import numpy as np

from polylevel import constants
from polylevel._types import Array
from polylevel.engine.certificate import Certificate
from polylevel.engine.loop import Context
from polylevel.models.runs import Batch
from polylevel.models.status import Halt
from polylevel.multilevel.adaptive.level import AdaptiveLevel
from polylevel.multilevel.adaptive.levels import Levels
from polylevel.multilevel.adaptive.noise import Noise
from polylevel.multilevel.adaptive.obstacles import fit_obstacle, repeats_obstacle, round_off, spare_points

#: Larger batches are multiples of this, which keeps 2, 4 or 8 workers busy with no choice depending on their number.
BATCH_UNIT = 8


class Move(NamedTuple):
    """More points on a level or, where that is None, a new finest level."""

    level: AdaptiveLevel | None
    size: int
    work: float
    #: The fall in squared error, in units of the tolerance, for each unit of cost.
    worth: float
    #: False where the new points are only to validate the present terms.
    reselects: bool = True


class Moves:
    def __init__(self, context: Context, levels: Levels, noise: Noise, min_batch: int) -> None:
        self._context = context
        self._budget = context.budget
        self._levels = levels
        self._min_batch = min_batch
        self._noise = noise

    @property
    def awaits_terms(self) -> bool:
        """Whether the last runs have widened the reach. Until terms are chosen with them, the error says little."""
        return self._context.runs.batches[-1].is_further_out

    def best(self, certificate: Certificate) -> Move:
        """The most worth for its cost, of those that the budget covers. Halts when the tolerance is out of reach."""
        # With no tolerance, only an infinite variance makes the rest of a budget useless.
        can_be_ruled_out = self._context.goal.has_tolerance or np.isinf(certificate.total.tail_error).any()
        if can_be_ruled_out and (obstacle := certificate.tails_obstacle()):
            raise obstacle
        if self.awaits_terms and (level := self._levels.numbered(self._context.runs.batches[-1].levels[-1])):
            size = self.batch_size(level, BATCH_UNIT, least=2)
            return Move(level, size, size * self._budget.point_cost(level.levels), np.inf)
        moves = self._evidence(certificate, certificate.meets_tolerance)
        # Serve the output that is furthest from its tolerance, of those that can still be helped.
        distance = certificate.error / certificate.tolerance
        options = (self._improvements(certificate, int(q)) for q in np.argsort(-distance) if distance[q] > 1)
        moves += next(filter(None, options), [])
        if not moves and not self._context.goal.has_tolerance:
            # A fit that is exact at a few points has yet to show that it is so elsewhere.
            moves = self._evidence(certificate, is_accurate=True)
        if not moves:
            raise self._explanation(certificate)
        self._budget.require(min(move.work for move in moves))
        return max(moves, key=lambda move: (self._is_affordable(move), move.worth))

    def unavoidable(self, certificate: Certificate, beside: AdaptiveLevel) -> list[Move]:
        """More points on each other level whose error is by itself too large."""
        output = int(np.argmax(certificate.error / certificate.tolerance))
        errors = zip(self._levels, certificate.total.errors, strict=True)
        due = [
            level for level, error in errors if error[output] > certificate.tolerance[output] and level is not beside
        ]
        return [move for move in self._improvements(certificate, output) if move.level in due] if due else []

    def importance(self, certificate: Certificate, level: AdaptiveLevel, outputs: int | slice = slice(None)) -> Array:
        """What an error of 1 in this level's fit does to these outputs, in units of their tolerance."""
        multiplier = certificate.total.multipliers[self._levels.index(level)][outputs]
        return np.maximum(np.abs(multiplier), 1e-6) / certificate.tolerance[outputs]

    def batch_size(self, level: AdaptiveLevel, wanted: int, least: int) -> int:
        """About so many points, or as many as the budget still covers, but no fewer than `least`."""
        is_fine = self._budget.model.is_hierarchy and len(level.levels) > 1
        # Whoever waits in a queue gains by a full batch, but not by one that dwarfs the level.
        room = min(self._context.capacity // len(level.levels), max(level.size, constants.BASE_POINTS * (not is_fine)))
        size = max(wanted, least, self._min_batch)
        if size > BATCH_UNIT / 2 + 1 or (len(level.levels) == 1 and least > 1):
            size += -size % BATCH_UNIT
        return max(int(min(max(size, room), self._budget.affordable(level.levels))), least)

    def probes_of_a_new_level(self) -> list[Batch]:
        finest = self._levels[-1]
        return self._context.probes.fixed((*finest.levels, finest.number + 1))

    def cost_of_operations(self, count: float) -> float:
        """Arithmetic is weighed against runs by counting it, so that no choice depends on a clock."""
        per_unit = constants.OPERATIONS_PER_RUN / self._budget.cost(0)
        return count / max(per_unit, constants.OPERATIONS_PER_SECOND * self._budget.costs_are_seconds)

    def _is_affordable(self, move: Move) -> bool:
        if move.level is None:
            return not self._budget.is_capped or self._budget.covers(self.probes_of_a_new_level())
        return move.size <= self._budget.affordable(move.level.levels)

    def _evidence(self, certificate: Certificate, is_accurate: bool) -> list[Move]:
        """What the certificate lacks, once the error is small enough or the choice of a further level hangs on it."""
        if is_accurate and certificate.lacks_levels:
            return [self._new_level(np.inf)]
        moves = []
        # Finer levels first: their points serve the coarser ones too.
        for level in reversed(self._levels):
            lack = certificate.lacks_points.get(level.number)
            if lack and (is_accurate or (certificate.is_irregular and level is self._levels[-1])):
                size = self.batch_size(level, min(lack, level.size), least=2)
                work = size * self._budget.point_cost(level.levels)
                moves.append(Move(level, size, work, np.inf, reselects=not is_accurate))
        return moves

    def _improvements(self, certificate: Certificate, output: int) -> list[Move]:
        """Errors here are squared, in units of the output's tolerance.

        Every output may be asked about in turn, so nothing here may compute with all of them.
        """
        self._budget.checkpoint()
        tolerance = certificate.tolerance[output]
        errors = zip(self._levels, certificate.total.errors, strict=True)
        shares = {level: (error[output] / tolerance) ** 2 for level, error in errors}
        excess = (certificate.error[output] / tolerance) ** 2 - 1
        corrections = certificate.estimate.corrections
        last = ((corrections[-1].size[output] if corrections else certificate.total.norm[output] / 10) / tolerance) ** 2
        bias = (certificate.bias[output] / tolerance) ** 2
        if bias == np.inf:
            bias = max(last, 1)

        can_deepen = self._budget.model.is_hierarchy and not certificate.levels_obstacle(output)
        movable = {level: share for level, share in shares.items() if not self._obstacle(certificate, level, output)}
        immovable = sum(shares[level] for level in shares.keys() - movable) + (0 if can_deepen else bias)
        # Once the tolerance is out of reach, what is small beside the rest is left alone.
        negligible = immovable / 4 if immovable >= 1 else 0
        moves = [
            self._refinement(level, output, share, excess) for level, share in movable.items() if share > negligible
        ]
        is_worth_deepening = immovable < 1 or min(bias, last) > 4 * immovable or certificate.lacks_levels
        if can_deepen and bias > negligible and is_worth_deepening:
            moves.append(self._new_level(min(bias, 1.5 * excess)))
        return moves

    def _new_level(self, gain: float) -> Move:
        work = self._budget.cost_of(self.probes_of_a_new_level())
        return Move(None, 0, work, gain / work)

    def _refinement(self, level: AdaptiveLevel, output: int, share: float, excess: float) -> Move:
        # Aim at the share that would meet the tolerance, in steps that neither crawl nor overshoot by much.
        wanted = max(share - excess, min(share / 2, 1 / (len(self._levels) + 1)))
        growth = (share / wanted) ** (1 / (3 * max(float(level.rate(outputs=output)), 1))) - 1
        growth = np.clip(growth, constants.LEAST_GROWTH, constants.MOST_GROWTH)
        least = BATCH_UNIT // 2 if len(level.levels) > 1 and self._budget.model.is_hierarchy else BATCH_UNIT
        if self._levels.seeks_least_error:
            # There is no tolerance to overshoot, and the last run of the budget is worth making.
            growth = constants.MOST_GROWTH
            least = 1
        size = self.batch_size(level, min(math.ceil(growth * level.size), spare_points(level)), least)
        work = size * self._budget.point_cost(level.levels)
        effort = self.cost_of_operations(8 * (level.size + size) * len(level.fit.indices) ** 2)
        gain = min(share * (1 - (level.size / (level.size + size)) ** 2), 1.5 * excess)
        # Where the fit seems good enough and only its bound is loose, new terms would just void the evidence.
        tightness = (
            constants.STEADY_MARGIN * level.validation.estimate[output] / (level.validation.bound[output] + 1e-300)
        )
        return Move(level, size, work, gain / (work + effort), reselects=share * tightness**2 >= share - excess)

    def _obstacle(self, certificate: Certificate, level: AdaptiveLevel, output: int) -> Halt | None:
        goal = 1 / float(self.importance(certificate, level, output))
        noise = self._noise.scatter(level, output)
        bound = certificate.total.errors[self._levels.index(level)][output] * goal / certificate.tolerance[output]
        obstacle = fit_obstacle(level, output, bound, goal, noise, self._budget.model.max_level > 0)
        return obstacle or repeats_obstacle(level, is_drawing=not self._levels.seeks_least_error)

    def _explanation(self, certificate: Certificate) -> Halt:
        """The obstacle behind the largest part of the worst output's error."""
        total = certificate.total
        output = int(np.argmax(certificate.error / certificate.tolerance))
        errors = zip(self._levels, total.errors, strict=True)
        causes = [(error[output], self._obstacle(certificate, level, output)) for level, error in errors]
        causes.append((certificate.bias[output], certificate.levels_obstacle(output)))
        if total.tails:
            causes.append((total.tail_error[output] / 3, certificate.blame_tails()))
        known = [(size, halt) for size, halt in causes if halt and size > 0]
        halt = max(known, key=lambda cause: cause[0])[1] if known else round_off()
        compression = certificate.compression
        misses = np.atleast_1d(compression.for_outputs(certificate.error / certificate.tolerance)) > 1
        if len(misses) == 1 or not self._context.goal.has_tolerance:
            return halt
        return Halt(
            halt.status,
            f"{misses.sum()} of {len(misses)} outputs miss the tolerance, {compression.label(output)} by most. {halt}",
            "If that output is negligible, give an absolute tol= above its size.",
        )
