"""Run the methods on one setting, by turns."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

import polylevel as pl
from polylevel_dashboard import advice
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
    #: How it ended; None while it runs.
    ending: str | None = None
    #: The result with all its outputs.
    whole: pl.Result | None = None

    @property
    def differences(self) -> list[pl.Expansion]:
        """Those of the output that is shown."""
        assert self.whole is not None
        return [_pick(difference, _furthest(self.whole)) for difference in self.whole.differences]

    @property
    def converged(self) -> bool:
        return self.result is not None and self.result.converged


@dataclass(frozen=True)
class Progress:
    traces: dict[str, Trace]
    rates: pl.Rates | None
    #: The reference's mean and standard deviation, where there is one.
    exact: tuple[float, float] | None

    def focus(self, method: str) -> str:
        return method if method in self.traces else "adaptive"


def methods_for(settings: Settings) -> tuple[str, ...]:
    """The schedules need declared rates, and would spend far more of a user's own runs."""
    return tuple(METHODS) if not settings.problem.is_own and settings.setup.model().rates else ("adaptive",)


def experiment(settings: Settings, methods: tuple[str, ...], should_stop: Callable[[], bool]) -> Iterator[Progress]:
    compile_kernels()
    problem, started, seconds = settings.problem, time.monotonic(), dict.fromkeys(methods, 0.0)

    def must_stop(method: str) -> bool:
        """Each method that is still running keeps a third of the budget for itself."""
        reserved = sum(max(settings.budget / 3 - used, 0) for other, used in seconds.items() if other != method)
        return should_stop() or time.monotonic() - started + reserved > settings.budget

    model = settings.setup.model()
    reference, options = reference_of(settings, model), settings.accuracy | problem.options
    running = {
        method: pl.approximate_steps(
            model, method=method, rng=settings.seed, should_stop=partial(must_stop, method), **options
        )
        for method in methods
    }
    progress = Progress(
        dict.fromkeys(methods, Trace()),
        rates=model.rates if len(methods) > 1 else None,
        exact=(reference.mean, reference.std) if reference else None,
    )
    while seconds:
        # A schedule's next step takes several times as long as all before it, so the quick ones go first.
        method = min(seconds, key=lambda name: seconds[name] * (1 if name == "adaptive" else 5))
        since, trace = time.monotonic(), progress.traces[method]
        whole = next(running[method])
        if whole.finished and not whole.converged:
            result = trace.result and one_output(whole)
            deviations = tuple(level.gram_deviation for level in whole.levels)
            trace = Trace(trace.points, result, deviations, advice.ending(whole, settings), whole)
        else:
            trace = _extended(trace, whole, reference)
        seconds[method] += time.monotonic() - since
        if trace.ending:
            del running[method], seconds[method]
        yield (progress := replace(progress, traces=progress.traces | {method: trace}))


def reference_of(settings: Settings, model: pl.Model) -> pl.Reference | None:
    """Even the reference of a user's own model may cost runs."""
    return None if settings.problem.is_own else model.reference


def true_error(surrogate: pl.Expansion, reference: pl.Reference | None) -> float:
    error = float(reference.error(surrogate)) if reference else math.nan
    return error if reference and reference.resolves(error) else math.nan


def one_output(result: pl.Result, output: int | None = None) -> pl.Result:
    """Of several outputs this one, by default the one that is furthest from its tolerance. Of a field, its mean."""
    if result.surrogate.coefficients.ndim == 1:
        return result
    q = _furthest(result) if output is None else output
    levels = tuple(
        replace(own, correction=_pick(own.correction, q), error=np.ravel(own.error)[q]) for own in result.levels
    )
    one = replace(
        result,
        surrogate=_pick(result.surrogate, q),
        error=np.ravel(result.error)[q],
        tolerance=np.ravel(result.tolerance)[q],
    )
    return replace(one, levels=levels)


def _furthest(result: pl.Result) -> int:
    return int(np.argmax(result.error / result.tolerance))


def _pick(expansion: pl.Expansion, output: int) -> pl.Expansion:
    return expansion[output].averaged


def _extended(trace: Trace, whole: pl.Result, reference: pl.Reference | None) -> Trace:
    result = one_output(whole)
    work = result.work + result.reused_work
    error = true_error(result.surrogate, reference)
    return Trace(
        (*trace.points, Point(result.L, work, result.seconds, float(result.error), error)),
        result,
        tuple(level.gram_deviation for level in result.levels),
        "Converged." if result.converged else None,
        whole,
    )


@cache
def compile_kernels() -> None:
    """Compile or load every kernel first, so that no method's seconds include that."""
    model = pl.problems.mixed_regularity(N=1)
    pl.approximate(model, tol=0.01, rng=0, progress=False)
    model([[0.0]], 5)
