"""A choice of levels, degrees and sample sizes."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from polylevel import constants
from polylevel._types import one_of, positive_number, whole_number
from polylevel.engine import probes
from polylevel.engine.result import Level, Result
from polylevel.models.model import Model
from polylevel.multilevel.schedules import POINTS_PER_TERM, Step
from polylevel.sampling.arcsine import require_bounded
from polylevel.sampling.measures import MEASURES

_LEAST_CHECKS = 8
_MOST_CHECKS = 200


@dataclass(frozen=True, init=False)
class Plan:
    """Row i fits f on `levels[i]`, less f on the row before, with total degree `degrees[i]`.

    Parameters
    ----------
    levels : sequence of int
        Ascending. Levels may be skipped.
    degrees : sequence of int
    oversampling : float or sequence of float
        The points a term, for all rows or for each.
    measure : {"optimal", "arcsine", "input"}
    """

    levels: tuple[int, ...]
    degrees: tuple[int, ...]
    oversampling: tuple[float, ...]
    measure: str

    def __init__(
        self,
        levels: Sequence[int],
        degrees: Sequence[int],
        oversampling: float | Sequence[float] = POINTS_PER_TERM,
        measure: str = "optimal",
    ) -> None:
        if np.ndim(levels) != 1 or np.ndim(degrees) != 1:
            raise ValueError("levels and degrees are lists with an entry a row, such as Plan([0, 1, 2], [8, 4, 2]).")
        factors = [oversampling] * len(levels) if np.ndim(oversampling) == 0 else np.asarray(oversampling).tolist()
        if not 0 < len(levels) == len(degrees) == len(factors):
            raise ValueError(
                f"A plan needs at least one level, with a degree and an oversampling for each. This one has "
                f"{len(levels)}, {len(degrees)} and {len(factors)}."
            )
        one_of("measure", measure, MEASURES)
        vars(self).update(
            levels=tuple(whole_number("A level", level) for level in levels),
            degrees=tuple(whole_number("A degree", degree, 0, 10**6) for degree in degrees),
            oversampling=tuple(positive_number("The oversampling", factor) for factor in factors),
            measure=measure,
        )

    @classmethod
    def from_schedule(cls, steps: Sequence[Step], measure: str = "optimal") -> "Plan":
        """The plan of a schedule.

        Parameters
        ----------
        steps : sequence
            What `schedule` returns.
        measure : str

        Returns
        -------
        Plan
        """
        rows = [(step.level, min(step.degree, 10**6), step.samples / step.terms) for step in steps]
        levels, degrees, oversampling = zip(*rows, strict=True)
        return cls(levels, degrees, oversampling, measure)

    @classmethod
    def from_result(cls, result: Result, measure: str = "optimal") -> "Plan":
        """A run's levels, each with the least total degree that leaves out no more than that level's error.

        A plan has neither the adaptive method's choice of single terms nor its extrapolation, so it does worse.

        Parameters
        ----------
        result : Result
        measure : str

        Returns
        -------
        Plan
        """
        if not result.levels:
            raise ValueError(f"This result has no levels to make a plan from. {result.message}")
        factors = [round(min(max(level.samples / level.terms, 2), 8), 1) for level in result.levels]
        return cls([level.level for level in result.levels], [*map(_needed_degree, result.levels)], factors, measure)

    @property
    def pairs(self) -> tuple[tuple[int, ...], ...]:
        """The levels that each row runs."""
        return (self.levels[:1], *itertools.pairwise(self.levels))

    def steps(self, N: int) -> tuple[Step, ...]:
        """Each row's size.

        Parameters
        ----------
        N : int
            The number of inputs.

        Returns
        -------
        tuple
            Each row's `level`, `degree`, `terms` and `samples`.
        """
        sizes = [min(math.comb(degree + N, N), 10**18) for degree in self.degrees]
        return tuple(
            Step(level, degree, terms, math.ceil(min(factor, 1e18) * terms - 1e-9))
            for level, degree, terms, factor in zip(self.levels, self.degrees, sizes, self.oversampling, strict=True)
        )

    def checks(self, model: Model) -> tuple[int, ...]:
        """The number of new points on which each row's fit is validated.

        Parameters
        ----------
        model : Model

        Returns
        -------
        tuple of int
        """
        steps = self.steps(len(model.inputs))
        return tuple(checks_for(step.terms, step is steps[0], model) for step in steps)

    def works(self, model: Model, cost: Callable[[int], float]) -> tuple[float, ...]:
        """Each row's work, with its validation and its probes; the last row's with the look-ahead too.

        Parameters
        ----------
        model : Model
        cost : callable
            The cost of one run on a level.

        Returns
        -------
        tuple of float
        """
        *rows, last = self._works_before_look_ahead(model, cost)
        levels, count = self._look_ahead(model, cost)
        further_points = max(count - probes.INTERIOR_POINTS, 0)
        return *rows, last + count * cost(levels[-1]) + further_points * sum(map(cost, self.levels))

    def _look_ahead(self, model: Model, cost: Callable[[int], float]) -> tuple[tuple[int, ...], int]:
        """The plan's levels and the deeper one, and the number of points on that."""
        L = self.levels[-1]
        if not model.is_hierarchy or model.max_level == L:
            return self.levels, 0
        # A level's seconds can be foreseen only one level on.
        deepest = model.max_level if model.cost() else L + 1
        level, count = probes.look_ahead(L, deepest, cost, sum(self._works_before_look_ahead(model, cost)))
        return (*self.levels, level), count

    def _works_before_look_ahead(self, model: Model, cost: Callable[[int], float]) -> list[float]:
        N = len(model.inputs)
        rows = zip(self.pairs, self.steps(N), self.checks(model), strict=True)
        return [
            (step.samples + checks) * sum(map(cost, pair)) + probes.count(N) * cost(step.level)
            for pair, step, checks in rows
        ]

    def check(self, model: Model) -> None:
        """Raise a ValueError with the cause and the remedy, if this plan cannot be run.

        Parameters
        ----------
        model : Model
        """
        require_plain_inputs(model)
        if self.levels[-1] > model.max_level:
            raise ValueError(f"The model has no level {self.levels[-1]}. Lower L to {model.max_level} or less.")
        for coarse, fine in itertools.pairwise(self.levels):
            if fine <= coarse:
                raise ValueError(f"Level {fine} follows level {coarse}. Make each row's level finer than the last.")
        for step in self.steps(len(model.inputs)):
            if excess := step.excess(model.inputs):
                remedy = "its oversampling (points a term)" if "points" in excess else "its degree"
                raise ValueError(f"Level {step.level} would need {excess}. Lower {remedy}.")
            if step.samples <= step.terms:
                raise ValueError(
                    f"Level {step.level} has {step.samples:,} points for {step.terms:,} terms, and least squares "
                    "needs more points than terms. Raise its oversampling (points a term), best to 2 or more."
                )
        if self.measure == "arcsine":
            require_bounded(model.inputs)


def require_plain_inputs(model: Model) -> None:
    """A plan counts the terms of total degree, and takes them to be orthonormal."""
    if model.inputs.copula or model.inputs.is_discrete.any():
        raise ValueError(
            "Pilots and plans need continuous, independent inputs. Use approximate(), which takes correlated, discrete "
            "and fixed ones too."
        )


def checks_for(terms: int, is_first: bool, model: Model) -> int:
    later = _LEAST_CHECKS if model.is_hierarchy else constants.FIDELITY_POINTS
    least = constants.BASE_POINTS if is_first else later
    return min(max(terms // 2, least), _MOST_CHECKS)


def checked_plan(plan: object, model: Model) -> Plan:
    if not isinstance(plan, Plan):
        raise TypeError(f"plan must be a polylevel Plan, not {type(plan).__name__}. Write Plan(levels, degrees).")
    plan.check(model)
    return plan


def row_stream(seed: int, level: int) -> np.random.Generator:
    """Each row draws from a stream of its own, so that editing one row leaves the others' points alone."""
    return np.random.default_rng([seed, level])


def _needed_degree(level: Level) -> int:
    degrees = level.correction.space.indices.sum(axis=1)
    squares = np.square(level.correction.coefficients).reshape(len(degrees), -1)
    return next(m for m in range(degrees.max() + 1) if (squares[degrees > m].sum(axis=0) <= level.error**2).all())
