"""The entry points: a generator of snapshots, and the call that runs it to its end."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Unpack

import numpy as np

from polylevel._types import Seed, one_of, whole_number
from polylevel.models.model import Model
from polylevel.models.rates import RatesLike, as_rates
from polylevel.models.runner import Runner, RunOptions
from polylevel.multilevel.adaptive.method import adaptive_steps
from polylevel.multilevel.assessment import empty_result
from polylevel.multilevel.driver import run_to_end, until_done
from polylevel.multilevel.result import Result
from polylevel.multilevel.scheduled import scheduled_steps
from polylevel.multilevel.schedules import schedule
from polylevel.multilevel.tolerance import Tolerance
from polylevel.sampling.arcsine import require_bounded
from polylevel.sampling.measures import MEASURES

METHODS = ("adaptive", "theorem", "single-level")


def approximate(model: Model, tol: float | None = None, *, progress: bool | None = None, **options: Any) -> Result:
    """Build a polynomial surrogate of `model` whose L2 error is at most max(tol, rtol·std).

    The options are those of `approximate_steps`. Look at `converged` before you use the result: a run that
    cannot meet the tolerance, or that Ctrl-C ends, returns its best surrogate and a `message` that says why.
    A progress bar appears on long runs in a terminal; `progress` forces it on or off.
    """
    return run_to_end(approximate_steps(model, tol, **options), progress)


def approximate_steps(
    model: Model,
    tol: float | None = None,
    *,
    rtol: float | None = None,
    method: str = "adaptive",
    measure: str = "optimal",
    extrapolate: bool = True,
    min_batch: int = 1,
    rates: RatesLike | None = None,
    m0: float = 2,
    samples: str = "practical",
    conditioned: bool = False,
    rng: Seed = None,
    **run_options: Unpack[RunOptions],
) -> Iterator[Result]:
    """Yield a usable, immutable `Result` after each step. The last one is the answer.

    `method`: "adaptive" finds the levels, terms and sample counts itself, and extrapolates across levels where
    the data support that, unless `extrapolate` is False. Use it, except to study the theory: "theorem" follows the
    complexity theorem's schedule, and "single-level" is its baseline. Both need `rates`, from the model or given
    here, and take `m0` and `samples` (see `schedule`) and `conditioned` (see `fit`).

    `measure` is "optimal", "arcsine" or "input". `min_batch` is the fewest points that the adaptive method asks for
    at a time; raise it to the number of workers where there are more than eight.

    `run_options` are `max_work` (in cost units), `max_time` (in seconds), `should_stop` (a function that is asked
    about ten times a second), `executor` (a concurrent.futures.Executor or a Dask Client), `store` (the path of a file
    that keeps every run for later calls) and `store_check` (False skips repeating some stored runs).
    """
    runner, tolerance = Runner(model, **run_options), Tolerance(tol, rtol)
    one_of("method", method, METHODS)
    one_of("measure", measure, MEASURES)
    min_batch = whole_number("min_batch", min_batch, 1, 10_000)
    if measure == "arcsine":
        require_bounded(model.inputs)
    generator = np.random.default_rng(rng)
    if method == "adaptive":
        if (rates, m0, samples, conditioned) != (None, 2, "practical", False):
            raise ValueError(
                "rates, m0, samples and conditioned belong to a schedule. Add method='theorem' to use them."
            )
        steps = adaptive_steps(
            runner,
            tolerance,
            generator,
            measure=measure,
            extrapolate=extrapolate,
            min_batch=min_batch,
        )
    else:
        given = model.rates if rates is None else as_rates(rates)
        if given is None:
            raise ValueError(
                f"method={method!r} needs the model's rates: pass rates=dict(alpha=, beta_s=, beta_w=, gamma=, sigma=)."
            )
        plan = partial(schedule, given, N=len(model.inputs), method=method, m0=m0, samples=samples)
        # Bad options are refused now, not at the first step.
        plan(0)
        name = f"{method}, {measure}, m0={m0}, {samples}, {conditioned=}, {given}"
        steps = scheduled_steps(
            runner, tolerance, partial(runner.resume, name, generator), method, plan, given, measure, conditioned
        )
    return until_done(steps, runner, partial(empty_result, runner, method, tolerance))
