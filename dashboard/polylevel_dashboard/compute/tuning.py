"""The tuner's pilot, the table that a button fills, its prediction, and its run."""

import math
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, fields, replace
from typing import Any, NamedTuple, TypeAlias

import polylevel as pl
from polylevel_dashboard.compute.experiment import compile_kernels, one_output, reference_of, true_error
from polylevel_dashboard.settings import Problem, Settings, Setup

#: (level, degree, oversampling), as they were typed.
Rows: TypeAlias = tuple[tuple[Any, Any, Any], ...]
MAX_ROWS, MAX_PINS = 41, 5
RATE_NAMES = tuple(rate.name for rate in fields(pl.Rates))
_RUN_OPTIONS = ("executor", "store", "store_check", "max_work")
#: The theorem's plan ends on the first level whose bias leaves this much of the tolerance.
_BIAS_SHARE = 0.8


@dataclass(frozen=True)
class Forecast:
    """A table's rows, with their prediction or the reason why they cannot run."""

    rows: Rows
    plan: pl.Plan | None = None
    prediction: pl.Prediction | None = None
    refusal: str | None = None
    #: Why the theorem's plan stands in for the optimum.
    no_optimum: str | None = None


class Table(NamedTuple):
    """What decides the table's rows."""

    fill: str
    rows: Rows
    L: int | None
    measure: str


class Measurement(NamedTuple):
    result: pl.Result
    #: NaN where it is unknown.
    true_error: float

    @property
    def error(self) -> float:
        """The true error, or else the run's own bound."""
        return float(self.result.error) if math.isnan(self.true_error) else self.true_error

    @property
    def work(self) -> float:
        return self.result.work + self.result.reused_work


def pilot_terms(problem: Problem) -> int:
    return 60 if problem.is_own else 1000


def run_options(problem: Problem) -> dict[str, Any]:
    return {name: value for name, value in problem.options.items() if name in _RUN_OPTIONS}


def run_pilot(setup: Setup, seed: int, budget: float, should_stop: Callable[[], bool]) -> Iterator[pl.Pilot]:
    compile_kernels()
    options: dict[str, Any] = run_options(setup.problem) | {"max_time": budget, "should_stop": should_stop}
    yield pl.pilot(setup.model(), terms=pilot_terms(setup.problem), rng=seed, **options)


def forecast(
    pilot: pl.Pilot, table: Table, rates: tuple[float, ...], tol: float, seed: int, should_stop: Callable[[], bool]
) -> Iterator[Forecast]:
    found = Forecast(table.rows or ((0, 2, 4),))
    try:
        given = pl.Rates(**dict(zip(RATE_NAMES, rates or astuple(pilot.rates), strict=True)))
        if table.fill in ("theorem", "optimum"):
            found = Forecast(rows_of(_theorem_plan(pilot, given, table.L, tol)))
        if table.fill == "optimum":
            try:
                found = Forecast(rows_of(pilot.cheapest(tol, given, measure=table.measure, rng=seed)))
            except ValueError as refusal:
                found = replace(found, no_optimum=str(refusal))
        found = replace(found, plan=(plan := plan_of(found.rows, table.measure)))
        yield replace(found, prediction=pilot.predict(plan, given, rng=seed))
    except ValueError as refusal:
        yield replace(found, refusal=str(refusal))


def measure(settings: Settings, plan: pl.Plan, should_stop: Callable[[], bool]) -> Iterator[Measurement]:
    model = settings.setup.model()
    options: dict[str, Any] = settings.accuracy | run_options(settings.problem) | {"max_time": settings.budget}
    result = one_output(pl.run_plan(model, plan, rng=settings.seed, should_stop=should_stop, **options), 0)
    if not result.levels:
        raise ValueError(
            result.message.removeprefix("Not converged. ").replace("loosen the tolerance", "shrink the plan")
        )
    yield Measurement(result, true_error(result.surrogate, reference_of(settings, model)))


def rows_of(plan: pl.Plan) -> Rows:
    return tuple(zip(plan.levels, plan.degrees, plan.oversampling, strict=True))


def plan_of(rows: Rows, measure: str) -> pl.Plan:
    levels, degrees, oversampling = zip(*rows, strict=True)
    return pl.Plan(levels, degrees, oversampling, measure)


def ending_at(rows: Rows, L: int) -> Rows:
    """Without the rows past level L, or with rows added up to it, each of half the degree."""
    kept = [row for row in rows if row[0] <= L] or [(L, *rows[0][1:])]
    while kept[-1][0] < L and len(kept) < MAX_ROWS:
        level, degree, oversampling = kept[-1]
        kept.append((level + 1, -(-degree // 2), oversampling))
    return tuple(kept)


def _theorem_plan(pilot: pl.Pilot, rates: pl.Rates, L: int | None, tol: float) -> pl.Plan:
    """Without an L, that for the tolerance, or else the highest whose plan is within the limits on size."""
    model = pilot.model

    def plan(L: int) -> pl.Plan:
        return pl.Plan.from_schedule(pl.schedule(rates, L, len(model.inputs)))

    if L is not None:
        return plan(L)
    L = 0
    while L < model.max_level and (not model.is_hierarchy or pilot.bias(L, rates) > _BIAS_SHARE * tol):
        try:
            plan(L + 1).check(model)
        except ValueError:
            break
        L += 1
    return plan(L)
