"""Race four ways to a mean."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import polylevel as pl
from polylevel_dashboard.settings import Setup

DESIGNS = {"random": "Independent", "lattice": "Lattice", "sobol": "Sobol'"}
WAYS = {"random": "Monte Carlo", "lattice": "Lattice", "sobol": "Sobol'", "polynomial": "Polynomial"}
CURRENT_PROBLEM = "The current problem"
INTEGRANDS = pl.problems.integrands()
#: Each way may spend the cost of this many runs on the coarsest level; more where there are finer ones.
_RUNS, _MULTILEVEL_RUNS, _POLYNOMIAL_RUNS = 2**17, 2**21, 2**12
#: Never met, so that the budget ends every run.
TOLERANCE = 1e-13


class Mean(NamedTuple):
    work: float
    n: int
    estimate: float
    half_width: float


@dataclass(frozen=True)
class Means:
    #: What each way may spend, and in what unit.
    budgets: dict[str, float]
    unit: str = "values of f"
    #: The true mean, NaN where it is unknown, and how well it is known.
    truth: float = math.nan
    accuracy: float = 0.0
    traces: dict[str, tuple[Mean, ...]] = field(default_factory=dict)
    #: Why each way has ended.
    endings: dict[str, pl.Status] = field(default_factory=dict)

    def true_error(self, mean: Mean) -> float:
        error = abs(mean.estimate - self.truth)
        return error if error > 10 * self.accuracy else math.nan


def race(subject: str | Setup, seed: int, seconds: float, should_stop: Callable[[], bool]) -> Iterator[Means]:
    """`subject` is a problem or an integrand's name, and `seconds` the time for each way."""
    model, means = _start(subject)
    for way in ("sobol", "lattice", "random", "polynomial"):
        limits = {"max_work": means.budgets[way], "max_time": seconds, "should_stop": should_stop, "rng": seed}
        for report, mean in _means(model, way, limits):
            if report.converged or not report.finished:
                means = replace(means, traces=means.traces | {way: (*means.traces.get(way, ()), mean)})
            if report.finished:
                means = replace(means, endings=means.endings | {way: report.status})
            yield means


def _start(subject: str | Setup) -> tuple[pl.Model, Means]:
    if isinstance(subject, str):
        case = INTEGRANDS[subject]
        model = pl.Model(case.function, pl.Inputs.uniform(case.d, 0, 1), cost=1, cheap=True)
        return model, Means(_budgets(model), truth=case.exact, accuracy=1e-16 * abs(case.exact))
    if subject.problem.is_own:
        raise ValueError("This race would spend thousands of your runs. For your mean, call expectation.")
    model = subject.model()
    means = Means(_budgets(model), subject.problem.cost_unit)
    if reference := model.reference:
        truth = pl.integrate(reference, model.inputs, rtol=1e-9, design="lattice", max_n=2**19, rng=0, progress=False)
        means = replace(means, truth=truth.estimate, accuracy=truth.half_width + reference.accuracy)
    return model, means


def _budgets(model: pl.Model) -> dict[str, float]:
    runs = dict.fromkeys(WAYS, _RUNS) | {"polynomial": _POLYNOMIAL_RUNS}
    return {way: (_MULTILEVEL_RUNS if model.max_level else runs[way]) * (model.cost(0) or 1) for way in WAYS}


def _means(model: pl.Model, way: str, limits: dict[str, Any]) -> Iterator[tuple[Any, Mean]]:
    if way == "polynomial":
        fits = pl.approximate_steps(model, TOLERANCE, **limits)
        return ((fit, Mean(fit.work, 0, fit.surrogate.mean, fit.error)) for fit in fits)
    sums = pl.expectation_steps(model, TOLERANCE, design=way, **limits)
    return ((own, Mean(own.work, own.n, own.estimate, own.half_width)) for own in sums)
