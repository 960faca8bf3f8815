"""The tuner's pilot, the table that a button fills, its prediction, and its run."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

import polylevel as pl
from polylevel_dashboard import advice, formats
from polylevel_dashboard.compute.experiment import compile_kernels, one_output, reference_of, true_error
from polylevel_dashboard.compute.timing import Timing
from polylevel_dashboard.pins import Rows
from polylevel_dashboard.settings import Problem, Settings, Setup

MAX_ROWS = 41
RATE_NAMES = tuple(rate.name for rate in fields(pl.Rates))
_RUN_OPTIONS = ("executor", "store", "store_check", "max_work")
#: The theorem's plan ends on the first level whose bias leaves this much of the tolerance.
_BIAS_SHARE = 0.8
_MOST_M0 = 40
#: A filled plan whose error is this many times the tolerance has failed to reach it.
_OUT_OF_REACH = 2


@dataclass(frozen=True)
class Forecast:
    """A table's rows, with their prediction unless they cannot run."""

    rows: Rows
    plan: pl.Plan | None = None
    prediction: pl.Prediction | None = None
    #: What is amiss, and why.
    warnings: tuple[tuple[str, str], ...] = ()
    seconds: float = math.nan


@dataclass(frozen=True, eq=False)
class Survey:
    """A pilot, with the seconds that its model's runs take."""

    pilot: pl.Pilot
    timing: Timing
    #: What can be done about a tolerance that no plan reaches.
    remedy: str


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


def pilot_terms(setup: Setup) -> int:
    """A pilot that stops at degree 2 says little of higher ones, and with many inputs a third takes more terms."""
    if setup.problem.is_own:
        return 60
    return 1000 if len(setup.model().inputs) < 10 else 2000


def run_options(problem: Problem) -> dict[str, Any]:
    return {name: value for name, value in problem.options.items() if name in _RUN_OPTIONS}


def run_pilot(settings: Settings, should_stop: Callable[[], bool]) -> Iterator[Survey]:
    compile_kernels()
    model = settings.setup.model()
    options: dict[str, Any] = run_options(settings.problem) | {"max_time": settings.budget, "should_stop": should_stop}
    started = time.monotonic()
    try:
        pilot = pl.pilot(model, terms=pilot_terms(settings.setup), rng=settings.seed, **options)
    except ValueError as refusal:
        is_late = time.monotonic() - started > settings.budget / 2
        cause = "The pilot ran out of time. Raise the time budget." if is_late else str(refusal)
        raise ValueError(cause.removesuffix(" Allow more, or lower terms=.")) from refusal
    timing = Timing.of_pilot(pilot, time.monotonic() - started) if settings.problem.is_own else Timing.measured(model)
    yield Survey(pilot, timing, advice.either(["loosen the tolerance", *advice.fewer_inputs(settings)]))


def forecast(
    survey: Survey, table: Table, rates: tuple[float, ...], tol: float, seed: int, should_stop: Callable[[], bool]
) -> Iterator[Forecast]:
    pilot = survey.pilot
    given = pilot.rates
    warnings = {}
    try:
        given = pl.Rates(**dict(zip(RATE_NAMES, rates, strict=True))) if rates else given
    except ValueError as refusal:
        warnings["The pilot's rates stand in for these."] = str(refusal).replace("beta_", "β ")
    rows = table.rows or ((0, 2, 4),)
    if table.fill in ("theorem", "optimum"):
        filled, warning = _filled(survey, table, given, tol, seed, should_stop)
        rows = rows_of(filled)
        warnings |= warning
    plan = None
    try:
        prediction = pilot.predict(plan := plan_of(rows, table.measure), given, rng=seed)
    except ValueError as refusal:
        yield Forecast(rows, plan, None, (*warnings.items(), ("This cannot run.", str(refusal))))
    else:
        yield Forecast(rows, plan, prediction, tuple(warnings.items()), survey.timing.of(plan, prediction))


def _filled(
    survey: Survey, table: Table, rates: pl.Rates, tol: float, seed: int, should_stop: Callable[[], bool]
) -> tuple[pl.Plan, dict[str, str]]:
    """The plan that was asked for or, with a warning, the nearest to the tolerance that can run."""
    pilot = survey.pilot
    theorem = _theorem_plan(pilot, rates, table.L, tol, seed) if table.fill == "theorem" else None
    if theorem and (table.L is not None or _error(pilot, theorem, rates, seed) < _OUT_OF_REACH * tol):
        return theorem, {}
    for factor in 1.5 ** np.arange(40):
        if should_stop():
            break
        try:
            plan = pilot.cheapest(tol * factor, rates, measure=table.measure, rng=seed)
        except ValueError:
            continue
        if factor > 1:
            miss = formats.rough(pilot.predict(plan, rates, rng=seed).error / tol)
            closest = f"This one is the closest, at {miss} times it. {survey.remedy}"
            return plan, {"No plan of whole degrees is expected to reach the tolerance.": closest}
        return plan, {"The theorem's plan would be too large.": "This is the pilot's optimum."} if theorem else {}
    return _theorem_plan(pilot, rates, None, tol, seed), {}


def _error(pilot: pl.Pilot, plan: pl.Plan, rates: pl.Rates, seed: int) -> float:
    try:
        return pilot.predict(plan, rates, rng=seed).error
    except ValueError:
        return math.inf


def measure(settings: Settings, plan: pl.Plan, should_stop: Callable[[], bool]) -> Iterator[Measurement]:
    model = settings.setup.model()
    options: dict[str, Any] = settings.accuracy | run_options(settings.problem) | {"max_time": settings.budget}
    result = one_output(pl.run_plan(model, plan, rng=settings.seed, should_stop=should_stop, **options), 0)
    if not result.levels:
        is_too_dear = result.status in (pl.Status.WORK_SPENT, pl.Status.TIME_SPENT)
        raise ValueError("The time budget ran out. Raise that, or lower the degrees." if is_too_dear else result.reason)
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


def _theorem_plan(pilot: pl.Pilot, rates: pl.Rates, L: int | None, tol: float, seed: int) -> pl.Plan:
    """The theorem leaves L and its constant m0 open. They rise until they suit the tolerance, or reach a size limit."""
    model, m0 = pilot.model, 2

    def plan(L: int, m0: int) -> pl.Plan:
        return pl.Plan.from_schedule(pl.schedule(rates, L, len(model.inputs), m0=m0))

    def can_run(L: int, m0: int) -> bool:
        try:
            plan(L, m0).check(model)
        except ValueError:
            return False
        return True

    def has_low_degrees(L: int, m0: int) -> bool:
        prediction = pilot.predict(plan(L, m0), rates, rng=seed)
        return prediction.error > max(tol, 1.5 * prediction.bias)

    if L is None:
        L = 0
        while can_run(L + 1, m0) and (not model.is_hierarchy or pilot.bias(L, rates) > _BIAS_SHARE * tol):
            L += 1
    while can_run(L, higher := math.ceil(1.25 * m0)) and has_low_degrees(L, m0) and m0 < _MOST_M0:
        m0 = higher
    return plan(L, m0)
