"""What a pilot predicts for a plan, and the plan that it expects to be cheapest."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial

import numpy as np

from polylevel._types import Array, Seed, positive_number, seed_from
from polylevel.models.model import Model
from polylevel.models.rates import Rates, RatesLike, as_rates
from polylevel.multilevel.planning.aliasing import aliasing, rehearsed_degree
from polylevel.multilevel.planning.decay import Decay
from polylevel.multilevel.planning.optimum import OVERSAMPLING, frontier
from polylevel.multilevel.planning.outlook import Outlook
from polylevel.multilevel.planning.plan import Plan, checked_plan
from polylevel.multilevel.schedules import Step

#: The bias of a hierarchy is summed over this many levels past its finest.
_FURTHER_LEVELS = 40
#: `cheapest` keeps to fits that take seconds.
_CHEAPEST_TERMS = 8000
_CHEAPEST_DEGREE = 400
_UNSTABLE = 100
#: A prediction rests on a rate if this much of that rate would double it.
_SLOWER_ALPHA = 0.6
_SLOWER_BETA = 0.85


@dataclass(frozen=True)
class Prediction:
    """An estimate of a plan's L2 error, not a bound, and its work.

    Attributes
    ----------
    error : float
    bias : float
        The distance from the last level to the target.
    errors : tuple of float
        Each row's own error.
    runs : tuple of int
        Each row's points, those of its validation included.
    works : tuple of float
        Each row's work, with the certificate's checks.
    cautions : tuple of str
        Reasons to trust it less.
    """

    error: float
    bias: float
    errors: tuple[float, ...]
    runs: tuple[int, ...]
    works: tuple[float, ...]
    cautions: tuple[str, ...]

    @property
    def work(self) -> float:
        """The whole plan's."""
        return sum(self.works)


@dataclass(frozen=True, eq=False)
class Pilot:
    """What `pilot` measured. Its methods run no model.

    They use the measurements as far as those go, and `rates`, by default the measured ones, past them.

    Attributes
    ----------
    model : Model
    output : int
    rates : Rates
    costs : tuple of float
        One run's cost on each level that was run.
    work : float
        The cost of the pilot.
    """

    model: Model = field(repr=False)
    output: int
    rates: Rates
    costs: tuple[float, ...]
    work: float
    _decay: Decay = field(repr=False)
    _differences: Sequence[Array] = field(repr=False)
    _cosines: Array = field(repr=False)
    _signs: Array = field(repr=False)
    #: Whether the last differences shrank by like factors.
    _is_steady: bool = field(repr=False)

    @property
    def degree(self) -> int:
        """The highest degree that was fitted."""
        return self._decay.degree

    @property
    def std(self) -> float:
        """The output's standard deviation, which turns a relative tolerance into an absolute one."""
        outlook = self._outlook(self.rates, 0)
        return float(outlook.best_errors(-1, len(outlook.shells))[0])

    def bias(self, level: int, rates: RatesLike | None = None) -> float:
        """The distance from a level to the model's target.

        Parameters
        ----------
        level : int
        rates : Rates or dict, optional

        Returns
        -------
        float
        """
        return self._outlook(as_rates(rates or self.rates), 0).bias(self.model.level_or_last(level))

    def predict(self, plan: Plan, rates: RatesLike | None = None, *, rng: Seed = 0) -> Prediction:
        """The error and work of `run_plan`. An impossible plan raises a ValueError.

        Parameters
        ----------
        plan : Plan
        rates : Rates or dict, optional
        rng : int or Generator
            The one that the run will have.

        Returns
        -------
        Prediction
        """
        plan = checked_plan(plan, self.model)
        given = as_rates(rates or self.rates)
        return self._predict(plan, given, self._outlook(given, max(plan.degrees)), seed_from(rng))

    def cheapest(self, tol: float, rates: RatesLike | None = None, *, measure: str = "optimal", rng: Seed = 0) -> Plan:
        """The plan of least work whose predicted error is at most `tol`, with three points a term.

        A prediction is no bound, so leave a margin. If there is no such plan, a ValueError says why.

        Parameters
        ----------
        tol : float
        rates : Rates or dict, optional
        measure : str
        rng : int or Generator

        Returns
        -------
        Plan
        """
        tol = positive_number("tol", tol)
        given = as_rates(rates or self.rates)
        N = len(self.model.inputs)
        seed = seed_from(rng)
        highest = min(_CHEAPEST_DEGREE, int(self.model.inputs.max_degrees.min()) - 2)
        degree = max(m for m in range(highest + 1) if math.comb(m + N, N) <= _CHEAPEST_TERMS)
        outlook = self._outlook(given, degree)
        finest = self.model.max_level
        if outlook.bias(finest) > tol:
            raise ValueError(
                f"The finest level, {finest}, would leave a bias of about {outlook.bias(finest):.1e}. "
                "Loosen the tolerance."
            )
        costs = [self._cost(level, given) for level in range(finest + 1)]
        for rows in frontier(outlook, costs, self.model, degree):
            levels, degrees = zip(*rows, strict=True)
            if outlook.truncation(levels, degrees) <= tol:
                plan = Plan(levels, degrees, OVERSAMPLING, measure)
                plan.check(self.model)
                # Higher degrees would be less stable still.
                if measure != "optimal" and max(self._aliasing(s, measure, seed) for s in plan.steps(N)) > _UNSTABLE:
                    raise ValueError(
                        f"With {OVERSAMPLING} points a term from this measure, degree {max(degrees)} is unstable. "
                        "Use the optimal measure."
                    )
                if self._predict(plan, given, outlook, seed).error <= tol:
                    return plan
        raise ValueError(
            f"No plan up to degree {degree} ({math.comb(degree + N, N):,} terms) is expected to reach {tol:.1e}. "
            "Loosen the tolerance, or use the adaptive method."
        )

    def _predict(self, plan: Plan, rates: Rates, outlook: Outlook, seed: int) -> Prediction:
        steps = plan.steps(len(self.model.inputs))
        best = np.array([
            outlook.best_errors(coarse, step.level)[step.degree]
            for coarse, step in zip((-1, *plan.levels), steps, strict=False)
        ])  # fmt: skip
        added = np.array([self._aliasing(step, plan.measure, seed) for step in steps])
        if np.isinf(added).any():
            raise ValueError(
                f"The points on level {steps[added.argmax()].level} would not determine its terms. Raise its "
                "oversampling, or use the optimal measure."
            )
        runs = tuple(step.samples + checks for step, checks in zip(steps, plan.checks(self.model), strict=True))
        return Prediction(
            error=math.hypot(outlook.truncation(plan.levels, plan.degrees), *(best * np.sqrt(added))),
            bias=outlook.bias(plan.levels[-1]),
            errors=tuple((best * np.sqrt(1 + added)).tolist()),
            runs=runs,
            works=plan.works(self.model, partial(self._cost, rates=rates)),
            cautions=self._cautions(plan, rates, added),
        )

    def _cautions(self, plan: Plan, rates: Rates, added: Array) -> tuple[str, ...]:
        cautions = []
        degree = max(plan.degrees)
        usual, slower_alpha, slower_beta = (
            self._outlook(trial, degree).truncation(plan.levels, plan.degrees)
            for trial in (
                rates,
                replace(rates, alpha=_SLOWER_ALPHA * rates.alpha),
                replace(rates, beta_s=_SLOWER_BETA * rates.beta_s, beta_w=_SLOWER_BETA * rates.beta_w),
            )
        )
        if slower_alpha > 2 * usual:
            cautions.append(f"The pilot ended at degree {self.degree}, so this error rests on the rate alpha.")
        if slower_beta > 2 * usual:
            cautions.append(f"The pilot ended on level {len(self.costs) - 1}, so this error rests on the rate beta.")
        declared = self.model.rates
        if declared and declared.beta_s < _SLOWER_BETA * rates.beta_s and max(plan.levels) > 1:
            cautions.append(
                "By the model's declared rates, finer corrections are rougher than the pilot's few terms could see. "
                "The error may be several times this."
            )
        if added.max() > _UNSTABLE:
            level = plan.levels[int(added.argmax())]
            cautions.append(f"Level {level} has too few points to be stable, so its error is large and erratic.")
        elif plan.measure == "input" and rehearsed_degree(len(self.model.inputs), degree, "input") < degree:
            cautions.append("Points from the inputs' own law may be less stable at this size than is allowed for.")
        if self.model.is_hierarchy and self.rates.beta_w < 0.5:
            cautions.append("The pilot's levels hardly converge, so the bias is a guess.")
        elif self.model.is_hierarchy and not self._is_steady and plan.levels[-1] >= len(self.costs) - 2:
            cautions.append("The pilot's levels converge unevenly, so the bias is rough.")
        return tuple(cautions)

    def _cost(self, level: int, rates: Rates) -> float:
        last = min(level, len(self.costs) - 1)
        return self.model.cost(level) or self.costs[last] * 2 ** min(rates.gamma * (level - last), 200)

    def _outlook(self, rates: Rates, degree: int) -> Outlook:
        L = self.model.max_level + _FURTHER_LEVELS * self.model.is_hierarchy
        return Outlook.of(self._decay, self._differences, self._cosines, self._signs, rates, L, degree)

    @cached_property
    def _aliasing(self) -> Callable[[Step, str, int], float]:
        """An edit changes one row, so the others' rehearsals are kept."""
        return lru_cache(maxsize=4096)(partial(aliasing, self.model.inputs))
