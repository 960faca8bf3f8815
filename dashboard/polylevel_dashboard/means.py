"""Race four ways to a mean, in a worker thread."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import polylevel as pl
from polylevel_dashboard.jobs import Job
from polylevel_dashboard.settings import Settings

WAYS = {"random": "Monte Carlo", "lattice": "Lattice", "sobol": "Sobol'", "polynomial": "Polynomial"}
CURRENT_PROBLEM = "The current problem"
INTEGRANDS = pl.problems.integrands()
#: Each way may spend the cost of this many runs on the coarsest level; more where there are finer ones.
_RUNS, _MULTILEVEL_RUNS, _POLYNOMIAL_RUNS = 2**17, 2**21, 2**12
#: Never met, so that the budget ends every run.
_TOLERANCE = 1e-13


class Mean(NamedTuple):
    work: float
    n: int
    estimate: float
    half_width: float


@dataclass(frozen=True)
class Means:
    traces: dict[str, tuple[Mean, ...]] = field(default_factory=dict)
    #: The true mean, NaN where it is unknown, and how well it is known.
    truth: float = math.nan
    accuracy: float = 0.0
    unit: str = "values of f"
    finished: bool = False
    failure: str | None = None

    @property
    def has_points(self) -> bool:
        return any(self.traces.values())

    def true_error(self, mean: Mean) -> float:
        error = abs(mean.estimate - self.truth)
        return error if error > 10 * self.accuracy else math.nan


class MeanRace(Job[Means]):
    def __init__(self, integrand: str, settings: Settings) -> None:
        super().__init__(Means())
        self._integrand, self._settings = integrand, settings

    def work(self) -> None:
        if self._integrand == CURRENT_PROBLEM and self._settings.problem.is_own:
            self.progress = Means(
                failure="This race would spend thousands of your runs. For your mean, call expectation."
            )
            return
        model = self._model()
        for way in ("sobol", "lattice", "random", "polynomial"):
            for mean in self._means(model, way):
                traces = self.progress.traces
                self.progress = replace(self.progress, traces=traces | {way: (*traces.get(way, ()), mean)})

    def _model(self) -> pl.Model:
        if self._integrand != CURRENT_PROBLEM:
            case = INTEGRANDS[self._integrand]
            self.progress = Means(truth=case.exact, accuracy=1e-16 * abs(case.exact))
            return pl.Model(case.function, pl.Inputs.uniform(case.d, 0, 1), cost=1)
        problem = self._settings.problem
        model = problem.build(self._settings)
        self.progress = Means(unit=problem.cost_unit)
        if reference := model.reference:
            truth = pl.integrate(
                reference, model.inputs, rtol=1e-9, design="lattice", max_n=2**19, rng=0, progress=False
            )
            self.progress = replace(self.progress, truth=truth.estimate, accuracy=truth.half_width + reference.accuracy)
        return model

    def _means(self, model: pl.Model, way: str) -> Iterator[Mean]:
        runs = _MULTILEVEL_RUNS if model.max_level else _POLYNOMIAL_RUNS if way == "polynomial" else _RUNS
        limits: dict[str, Any] = {
            "max_work": runs * (model.cost(0) or 1),
            "max_time": min(self._settings.budget / 4, 2),
            "should_stop": self._stopped.is_set,
            "rng": self._settings.seed,
        }
        if way == "polynomial":
            fits = pl.approximate_steps(model, _TOLERANCE, **limits)
            return (
                Mean(fit.work, 0, fit.surrogate.mean, fit.error) for fit in fits if fit.converged or not fit.finished
            )
        sums = pl.expectation_steps(model, _TOLERANCE, design=way, **limits)
        return (Mean(c.work, c.n, c.estimate, c.half_width) for c in sums if c.converged or not c.finished)
