"""The entry points: a generator of snapshots, and the call that runs it to its end."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from polylevel._types import Seed, one_of
from polylevel.models.model import Model
from polylevel.models.rates import RatesLike, as_rates
from polylevel.models.runner import Halt, Runner
from polylevel.multilevel.adaptive.method import adaptive_steps
from polylevel.multilevel.progress import with_progress
from polylevel.multilevel.result import Result
from polylevel.multilevel.scheduled import scheduled_steps
from polylevel.multilevel.schedules import schedule
from polylevel.multilevel.tolerance import Tolerance
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.space import Space
from polylevel.sampling.arcsine import require_bounded
from polylevel.sampling.measures import MEASURES

METHODS = ("adaptive", "theorem", "single-level")


def approximate(model: Model, tol: float | None = None, *, progress: bool | None = None, **options: Any) -> Result:
    """Build a polynomial surrogate of `model` whose L2 error is at most max(tol, rtol·std).

    The options are those of `approximate_steps`. Look at `converged` before you use the result: a run that
    cannot meet the tolerance, or that Ctrl-C ends, returns its best surrogate and a `message` that says why.
    A progress bar appears on long runs in a terminal; `progress` forces it on or off.
    """
    result = None
    try:
        for result in with_progress(approximate_steps(model, tol, **options), progress):  # noqa: B007
            pass
    except KeyboardInterrupt:
        if result is None:
            raise
        if not result.converged:
            result = replace(result, message=_INTERRUPTED, finished=True)
    assert result is not None
    return result


def approximate_steps(
    model: Model,
    tol: float | None = None,
    *,
    rtol: float | None = None,
    method: str = "adaptive",
    max_work: float | None = None,
    max_time: float | None = None,
    should_stop: Callable[[], bool] | None = None,
    measure: str = "optimal",
    extrapolate: bool = True,
    rates: RatesLike | None = None,
    m0: float = 2,
    samples: str = "practical",
    conditioned: bool = False,
    rng: Seed = None,
) -> Iterator[Result]:
    """Yield a usable, immutable `Result` after each step. The last one is the answer.

    `method`: "adaptive" finds the levels, terms and sample counts itself, and extrapolates across levels where
    the data support that, unless `extrapolate` is False. Use it, except to study the theory: "theorem" follows the
    complexity theorem's schedule, and "single-level" is its baseline. Both need `rates`, from the model or given
    here, and take `m0` and `samples` (see `schedule`) and `conditioned` (see `fit`).

    `max_work` is in the model's cost units and `max_time` in seconds. `should_stop` is asked about ten times
    a second, so another thread can end a step early. `measure` is "optimal", "arcsine" or "input".
    """
    if not isinstance(model, Model):
        raise TypeError(f"model must be a polylevel Model, not {type(model).__name__}. Write Model(f, inputs).")
    one_of("method", method, METHODS)
    one_of("measure", measure, MEASURES)
    if measure == "arcsine":
        require_bounded(model.inputs)
    tolerance, generator = Tolerance(tol, rtol), np.random.default_rng(rng)
    runner = Runner(model, max_work, max_time, should_stop)
    if method == "adaptive":
        if (rates, m0, samples, conditioned) != (None, 2, "practical", False):
            raise ValueError(
                "rates, m0, samples and conditioned belong to a schedule. Add method='theorem' to use them."
            )
        steps = adaptive_steps(runner, tolerance, generator, measure=measure, extrapolate=extrapolate)
        return _until_done(steps, runner, method, tolerance)
    given = model.rates if rates is None else as_rates(rates)
    if given is None:
        raise ValueError(
            f"method={method!r} needs the model's rates: pass rates=dict(alpha=, beta_s=, beta_w=, gamma=, sigma=)."
        )
    # Bad options are refused now, not at the first step.
    schedule(given, 0, len(model.inputs), method=method, m0=m0, samples=samples)
    steps = scheduled_steps(
        runner, tolerance, generator, method=method, rates=given, measure=measure, m0=m0, samples=samples,
        conditioned=conditioned,
    )  # fmt: skip
    return _until_done(steps, runner, method, tolerance)


_INTERRUPTED = "Interrupted. This is the best result so far; run again with more time to meet the tolerance."


def _until_done(steps: Iterator[Result], runner: Runner, method: str, tolerance: Tolerance) -> Iterator[Result]:
    best = None
    runner.start_clock()
    try:
        for result in steps:
            with runner.paused():
                yield result
            if result.converged:
                return
            # An earlier bound may be lower by luck, so only a much lower one beats a result with more runs behind it.
            if best is None or np.max(result.error / best.tolerance) <= 3 * np.max(best.error / best.tolerance):
                best = result
    except Halt as halt:
        message = f"Not converged. {halt}"
    except KeyboardInterrupt:
        if best is None:
            raise
        message = _INTERRUPTED
    yield replace(
        best or _nothing(runner, method, tolerance),
        message=message,
        finished=True,
        work=runner.work,
        seconds=runner.elapsed,
    )


def _nothing(runner: Runner, method: str, tolerance: Tolerance) -> Result:
    """The result of a run that ended before its first fit. Its surrogate is NaN, so it cannot pass for one."""
    inputs, shape = runner.model.inputs, runner.output_shape or ()
    unknown = np.full(shape, np.inf)[()]
    surrogate = Expansion(Space(inputs, np.eye(2, len(inputs), -1)), np.full((2, *shape), np.nan), unknown)
    goal = np.full(shape, tolerance.absolute or np.nan)[()]
    return Result(surrogate, unknown, goal, False, "", method, 0, 0, unknown, unknown, np.zeros(shape)[()])
