"""Carry out a plan as it stands."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from polylevel._text import show_numbers
from polylevel._types import Seed
from polylevel.least_squares.system import RankError
from polylevel.models.budget import Halt
from polylevel.models.model import Model
from polylevel.models.runner import Runner, RunOptions
from polylevel.multilevel.assessment import Assessment, empty_result
from polylevel.multilevel.driver import run_to_end, until_done
from polylevel.multilevel.planning.plan import Plan, checked_plan, row_stream
from polylevel.multilevel.result import Result
from polylevel.multilevel.term import Term, bias_beyond
from polylevel.multilevel.tolerance import Tolerance
from polylevel.sampling.mixture import Mixture


def run_plan(
    model: Model,
    plan: Plan,
    tol: float | None = None,
    *,
    rtol: float | None = None,
    rng: Seed = None,
    **run_options: Unpack[RunOptions],
) -> Result:
    """Fit exactly what `plan` says, then bound each fit's error on up to 200 new points.

    The tolerance changes nothing but `converged`. For a hierarchy, the bias is bounded from the plan's last evenly
    spaced levels; with fewer than three of them the run does not count as converged. `run_options` are those of
    `approximate_steps`.
    """
    runner, tolerance = Runner(model, **run_options), Tolerance(tol, rtol)
    steps = _run(runner, checked_plan(plan, model), tolerance, np.random.default_rng(rng))
    return run_to_end(until_done(steps, runner, partial(empty_result, runner, "planned", tolerance)), progress=False)


def _run(runner: Runner, plan: Plan, tolerance: Tolerance, rng: np.random.Generator) -> Iterator[Result]:
    model = runner.model
    seed, stored = runner.resume(f"planned, {plan.measure}", rng)
    steps = plan.steps(len(model.inputs))
    terms = [Term(runner, pair, plan.measure, row_stream(seed, pair[-1])) for pair in plan.pairs]
    rows = list(zip(terms, steps, plan.checks(model), strict=True))
    if not stored:
        runner.require(sum((step.samples + checks) * term.cost for term, step, checks in rows))
    for term, step, checks in rows:
        space = term.space(step.degree)
        try:
            term.fit_to(space, step.samples)
        except RankError as error:
            raise Halt(
                f"The {step.samples:,} points on level {step.level} do not determine its {step.terms:,} terms. "
                "Raise its oversampling, or use the optimal measure."
            ) from error
        # A fit to other points is worst where those are scarce, and only the optimal measure goes there.
        term.judge(Mixture.empty(model.inputs, "optimal").top_up(space.indices, checks))

    strides = np.diff(plan.levels)
    even = terms[int(np.flatnonzero(strides != strides[-1:]).max(initial=-1)) + 2 :]
    declared = 2.0 ** (-model.rates.beta_w * strides[-1]) if model.rates and even else 0.0
    _, bias = bias_beyond(runner, terms[0], even, declared)
    trusted = len(even) >= 2 or not model.is_hierarchy
    result = Assessment([term.part() for term in terms], bias, tolerance).result(runner, "planned", trusted)
    yield result if result.converged else replace(result, finished=True, message=_shortfall(result, model, trusted))


def _shortfall(result: Result, model: Model, trusted: bool) -> str:
    if not model.is_hierarchy and model.max_level > result.L:
        return f"Not converged. The plan ends on level {result.L}, and the target is level {model.max_level}. Add that."
    if not trusted:
        return "Not converged. Only three evenly spaced levels at the plan's end can show the bias. Add levels."
    if np.isinf(result.discretisation_error).any():
        return (
            "Not converged. The differences between these levels do not show convergence. Add finer levels, or check "
            "that the solver's error falls as the level rises."
        )
    mesh = np.max(result.discretisation_error / result.tolerance) > np.max(result.polynomial_error / result.tolerance)
    remedy = "Add a finer level" if mesh else "Raise the degree or the oversampling of the level with the largest error"
    return f"Not converged. The plan's error bound, {show_numbers(result.error, 2)}, misses the tolerance. {remedy}."
