"""Carry out a plan as it stands."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from polylevel._text import show_numbers
from polylevel._types import Seed
from polylevel.engine.certificate import Certificate
from polylevel.engine.driver import last_of, reports
from polylevel.engine.estimate import PolynomialSum
from polylevel.engine.goal import Goal, Tolerance
from polylevel.engine.loop import Context, Method, Standing, Steps
from polylevel.engine.reporting import result_of
from polylevel.engine.result import Result
from polylevel.least_squares.system import RankError
from polylevel.models.budget import Budget
from polylevel.models.model import Model
from polylevel.models.runner import Runner
from polylevel.models.status import Halt, Status
from polylevel.multilevel.planning.plan import Plan, checked_plan, row_stream
from polylevel.multilevel.projection import Projection, corrections_of
from polylevel.polynomials.expansion import add
from polylevel.sampling.mixture import Mixture


def run_plan(
    model: Model,
    plan: Plan,
    tol: Tolerance = None,
    *,
    rtol: Tolerance = None,
    rng: Seed = None,
    max_work: float | None = None,
    max_time: float | None = None,
    should_stop: Callable[[], bool] | None = None,
    executor: Any = None,
    store: str | PathLike[str] | None = None,
    store_check: bool = True,
) -> Result:
    """Fit exactly what a plan says, then validate each fit on new points and make the certificate's checks.

    Parameters
    ----------
    model : Model
    plan : Plan
        For a hierarchy it converges only if its last three levels are evenly spaced, since they bound the bias.
    tol, rtol : float, optional
        They change nothing but the status.
    rng, max_work, max_time, should_stop, executor, store, store_check : optional
        As in `approximate`.

    Returns
    -------
    Result

    Examples
    --------
    >>> model = pl.problems.mixed_regularity(N=2)
    >>> pl.run_plan(model, pl.Plan([0, 2, 4], [16, 8, 2]), tol=1e-2, rng=0).converged
    True
    """
    budget = Budget(model, max_work, max_time, should_stop)
    runner = Runner(budget, executor, store, store_check)
    goal = Goal.of(tol, rtol, budget)
    build = partial(PlanMethod, plan=checked_plan(plan, model))
    result: Result = last_of(reports(build, f"planned, {plan.measure}", goal, runner, rng), progress=False)
    return result


class PlanMethod(Method[Result]):
    is_fixed = True

    def __init__(self, context: Context, plan: Plan) -> None:
        super().__init__(context)
        self._plan = plan
        self._rows = [
            Projection(context, pair, plan.measure, row_stream(context.seed, pair[-1])) for pair in plan.pairs
        ]

    def steps(self) -> Steps:
        plan = self._plan
        probes = self.context.probes
        yield from self.context.stored_probes()
        if not self.context.runs.stored:
            self.budget.require(sum(plan.works(self.model, self.budget.cost)))
        for row, step, points in zip(
            self._rows, plan.steps(len(self.model.inputs)), plan.checks(self.model), strict=True
        ):
            space = row.space(step.degree)
            try:
                yield from row.fit_to(space, step.samples)
            except RankError as error:
                cause = f"The {step.samples:,} points on level {step.level} do not determine its {step.terms:,} terms."
                raise Halt(
                    Status.ILL_CONDITIONED, cause, "Raise its oversampling, or use the optimal measure."
                ) from error
            # A fit to other points is worst where those are scarce, and only the optimal measure goes there.
            yield from row.validate(Mixture.empty(self.model.inputs, "optimal").top_up(space.indices, points))

        # All checks are made whatever the tolerance, so that a plan's work is known in advance.
        total = add([row.fit for row in self._rows])
        if checks := probes.fixed(plan.levels) + probes.extremes(plan.levels, total, always=True):
            yield checks
        if checks := probes.interior(*plan._look_ahead(self.model, self.budget.cost)):
            yield checks
        raise self._shortfall((yield self._estimate))

    def report(self, standing: Standing) -> Result:
        return result_of(self.context, standing, "planned")

    def _estimate(self) -> PolynomialSum:
        terms = [row.term() for row in self._rows]
        strides = np.diff(self._plan.levels)
        evenly_spaced = terms[int(np.flatnonzero(strides != strides[-1:]).max(initial=-1)) + 2 :]
        declared = 2**-self.model.rates.beta_w if self.model.rates else 0.0
        stride = int(strides[-1]) if len(strides) else 1
        corrections = corrections_of(evenly_spaced, self.context.compression)
        return PolynomialSum(terms, self._plan.levels, corrections, stride, declared)

    def _shortfall(self, certificate: Certificate) -> Halt:
        halt = partial(Halt, Status.PLAN_FALLS_SHORT)
        if not self.model.is_hierarchy and certificate.can_deepen:
            return halt(
                f"The plan ends on level {certificate.L}, and the target is level {self.model.max_level}.", "Add that."
            )
        if certificate.lacks_levels:
            return halt("Only three evenly spaced levels at the plan's end can show the bias.", "Add levels.")
        if np.isinf(certificate.bias).any():
            return halt(
                "The differences between these levels do not show convergence.",
                "Add finer levels, or check that the solver's error falls as the level rises.",
            )
        if certificate.meets_tolerance:
            return halt(
                f"Level {min(certificate.lacks_points)} has too few points to confirm it.", "Raise its oversampling."
            )
        if not self.context.goal.has_tolerance:
            return halt("The plan was carried out.")
        tolerance = certificate.tolerance
        is_mesh = np.max(certificate.bias / tolerance) > np.max(certificate.total.sampling_error / tolerance)
        remedy = (
            "Add a finer level."
            if is_mesh
            else "Raise the degree or the oversampling of the level with the largest error."
        )
        return halt(f"The plan's error bound, {show_numbers(certificate.error, 2)}, misses the tolerance.", remedy)
