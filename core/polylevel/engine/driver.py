"""Drive a study whose runs go to a model: as a generator of reports, or to its end with a progress bar."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from polylevel._types import Seed, seed_from
from polylevel.engine.goal import Goal
from polylevel.engine.loop import Context, Method, Report, Standing, halted, study
from polylevel.engine.probes import Probes
from polylevel.models.runner import Runner
from polylevel.models.runs import Batch, Runs
from polylevel.models.simulator import ModelError
from polylevel.models.status import Halt, Status

PROGRESS_DELAY_SECONDS = 2.0
_INTERRUPTED = "Interrupted. This is the best result so far; run again with more time to meet the tolerance."


def reports(
    build: Callable[[Context], Method[Report]],
    plan: str,
    goal: Goal,
    runner: Runner,
    rng: Seed,
    remembers: bool = True,
    give: Callable[[Runs], None] | None = None,
    compresses: bool = True,
) -> Iterator[Report]:
    """A report after each estimate. The last one has ended, and the store is free by then.

    `give` hands earlier runs to the table of runs, once the store is open.
    """
    # The seed is drawn at once, not when the first report is asked for.
    return _reports(build, plan, goal, runner, seed_from(rng), remembers, give, compresses)


def _reports(
    build: Callable[[Context], Method[Report]],
    plan: str,
    goal: Goal,
    runner: Runner,
    seed: int,
    remembers: bool,
    give: Callable[[Runs], None] | None,
    compresses: bool,
) -> Iterator[Report]:
    budget = runner.budget
    budget.start_clock()
    latest = Standing(None)
    with runner.opened(plan, remembers) as runs:
        if give:
            give(runs)
        seed = runs.seed(seed)
        method = build(Context(goal, budget, runs, seed, Probes(runs.inputs, seed), compresses=compresses))
        runs.on_outputs = cache(lambda: goal.check(runs.outputs, len(runs.outputs) or runs.output_count))
        try:
            runner.check_store()
            for event in study(method):
                if isinstance(event, list):
                    _complete(runner, event)
                    continue
                latest = event
                if latest.status is Status.RUNNING and not latest.awaits_checks:
                    report = method.report(latest)
                    with budget.paused():
                        yield report
        except Halt as halt:
            latest = halted(latest, halt, goal)
        except KeyboardInterrupt:
            if latest.certificate is None:
                raise
            latest = Standing(latest.certificate, Status.STOPPED, _INTERRUPTED)
    yield method.report(latest)


def _complete(runner: Runner, batches: list[Batch]) -> None:
    # The tails are to blame for a failure only if the solver has worked elsewhere.
    blames_tails = any(batch.is_further_out and runner.budget.pace(batch.levels[-1]) for batch in batches)
    try:
        runner.complete(batches)
    except ModelError as error:
        if not blames_tails:
            raise
        cause = f"The tolerance needs runs further out in the inputs' tails, where the model fails. {error}"
        raise Halt(Status.HEAVY_TAILS, cause, "Or loosen the tolerance.") from error


def as_far_as_values_reach(method: Method[Any], enters: bool = True) -> Standing:
    """Drive a study that can run nothing, up to its first open runs. With `enters`, those enter its table of runs."""
    context = method.context
    latest = Standing(None)
    try:
        for event in study(method):
            if isinstance(event, Standing):
                latest = event
                continue
            context.budget.admit(context.runs, event, enters)
            if context.budget.cost_of(event):
                break
    except Halt as halt:
        return halted(latest, halt, context.goal)
    return latest


def last_of(steps: Iterator[Any], progress: bool | None) -> Any:
    """With `progress` None, a bar appears on long runs in a terminal, but not in a log file."""
    result = None
    bar = None
    widest = 0.0
    try:
        for result in steps:
            if bar is None and progress is not False and result.seconds >= PROGRESS_DELAY_SECONDS:
                bar = _open_bar(progress)
            # The bar shows how much of the way to the tolerance, on a log scale, lies behind.
            distance = float(np.log(np.fmax(np.max(result.error / result.tolerance), 1)))
            widest = max(widest, distance if distance < np.inf else 0)
            if bar is not None:
                bar.n = max(bar.n, 1 - distance / widest if widest else 0)
                bar.set_postfix_str(f"error {np.max(result.error):.1e}, work {result.work:.3g}")
    except KeyboardInterrupt:
        if result is None:
            raise
        if not result.finished:
            result = replace(result, status=Status.STOPPED, reason=_INTERRUPTED)
    finally:
        if bar is not None:
            bar.close()
    return result


def _open_bar(progress: bool | None) -> Any:
    from tqdm import tqdm

    # A notebook's output is no terminal, but shows a bar just as well.
    hidden = False if progress or "ipykernel" in sys.modules else None
    return tqdm(total=1.0, disable=hidden, leave=False, bar_format="{percentage:3.0f}%|{bar}|{postfix}")
