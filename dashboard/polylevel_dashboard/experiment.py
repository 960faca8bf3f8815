"""Run every method on one setting, in a worker thread."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

import polylevel as pl
from polylevel_dashboard.jobs import Job
from polylevel_dashboard.settings import METHODS, Settings


@dataclass(frozen=True)
class Point:
    L: int
    work: float
    seconds: float
    estimate: float
    #: NaN where there is no reference, or the reference is not accurate enough to tell.
    true_error: float


@dataclass(frozen=True)
class Trace:
    """One method's progress."""

    points: tuple[Point, ...] = ()
    result: pl.Result | None = None
    deviations: tuple[float, ...] = ()
    true_error: float = math.nan
    #: How it ended; None while it runs.
    ending: str | None = None

    @property
    def converged(self) -> bool:
        return self.result is not None and self.result.converged


@dataclass(frozen=True)
class Progress:
    settings: Settings
    traces: dict[str, Trace] = field(default_factory=dict)
    rates: pl.Rates | None = None
    #: Whether errors are drawn against the finest level, or against the step.
    by_level: bool = True
    #: The reference's mean and standard deviation, where there is one.
    exact: tuple[float, float] | None = None
    finished: bool = False
    failure: str | None = None

    @property
    def has_points(self) -> bool:
        return any(trace.points for trace in self.traces.values())


class Waiting(Job[Progress]):
    """Stands in for an experiment that has not been started."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(Progress(settings, finished=True, failure="Press Start to run your model."))

    def work(self) -> None:
        pass


class Experiment(Job[Progress]):
    def __init__(self, settings: Settings) -> None:
        super().__init__(Progress(settings))
        self._seconds: dict[str, float] = {}
        self._started = 0.0

    def work(self) -> None:
        _compile_kernels()
        settings = self.progress.settings
        problem = settings.problem
        self._started = time.monotonic()
        model = problem.build(settings)
        reference = None if problem.is_own else model.reference
        accuracy: dict[str, Any] = {"rtol" if problem.relative else "tol": settings.tolerance} | problem.options
        running: dict[str, Iterator[pl.Result]] = {
            method: pl.approximate_steps(
                model, method=method, rng=settings.seed, should_stop=partial(self._must_stop, method), **accuracy
            )
            for method in (METHODS if model.rates and not problem.is_own else ["adaptive"])
        }
        self._seconds = dict.fromkeys(running, 0.0)
        self.progress = replace(
            self.progress,
            traces=dict.fromkeys(running, Trace()),
            rates=model.rates if len(running) > 1 else None,
            by_level=model.is_hierarchy and not problem.is_own,
            exact=(reference.mean, reference.std) if reference else None,
        )
        while running:
            # A schedule's next step takes several times as long as all before it, so the quick ones go first.
            method = min(running, key=lambda name: self._seconds[name] * (1 if name == "adaptive" else 5))
            since = time.monotonic()
            trace = self._extended(method, _one_output(next(running[method])), reference)
            self._seconds[method] += time.monotonic() - since
            if trace.ending:
                del running[method], self._seconds[method]
            self.progress = replace(self.progress, traces=self.progress.traces | {method: trace})

    def _must_stop(self, method: str) -> bool:
        """Each method that is still running keeps a third of the budget for itself."""
        budget = self.progress.settings.budget
        reserved = sum(max(budget / 3 - used, 0) for other, used in self._seconds.items() if other != method)
        return self._stopped.is_set() or time.monotonic() - self._started + reserved > budget

    def _extended(self, method: str, result: pl.Result, reference: pl.Reference | None) -> Trace:
        trace = self.progress.traces[method]
        if result.finished and not result.converged:
            ending = result.message.removeprefix("Not converged. ")
            if self._must_stop(method):
                out_of_time = "Its share of the time budget ran out. Raise the budget, or loosen the tolerance."
                ending = "Stopped." if self._stopped.is_set() else out_of_time
            return replace(trace, result=trace.result and result, ending=ending)
        trace = _measured(trace, result, reference)
        point = Point(result.L, result.work + result.reused_work, result.seconds, float(result.error), trace.true_error)
        return replace(trace, points=(*trace.points, point), ending="Converged." if result.converged else None)


def _one_output(result: pl.Result) -> pl.Result:
    """Of several outputs, the one that is furthest from its tolerance."""
    if np.ndim(result.error) == 0:
        return result
    q = int(np.argmax(result.error / result.tolerance))

    def pick(expansion: pl.Expansion) -> pl.Expansion:
        return pl.Expansion(expansion.space, expansion.coefficients[:, q])

    levels = tuple(replace(level, correction=pick(level.correction), error=level.error[q]) for level in result.levels)
    one = replace(result, surrogate=pick(result.surrogate), error=result.error[q], tolerance=result.tolerance[q])
    return replace(one, levels=levels)


def _measured(trace: Trace, result: pl.Result, reference: pl.Reference | None) -> Trace:
    error = float(reference.error(result.surrogate)) if reference else math.nan
    return replace(
        trace,
        result=result,
        deviations=tuple(level.gram_deviation for level in result.levels),
        true_error=error if reference and reference.resolves(error) else math.nan,
    )


@cache
def _compile_kernels() -> None:
    """Compile or load every kernel first, so that no method's seconds include that."""
    model = pl.problems.mixed_regularity(N=1)
    pl.approximate(model, tol=0.1, method="theorem", rng=0, progress=False)
    model([[0.0]], 5)
