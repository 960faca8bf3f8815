"""Carry out tasks here or on an executor, handing back each outcome as it arrives."""

import contextlib
import itertools
import pickle
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, as_completed, wait
from typing import Any, NamedTuple

from polylevel._types import Array, Checkpoint, IntArray
from polylevel.models.simulator import ModelError, Outcome, Simulator

_POLL_SECONDS = 0.1
_TICKETS = itertools.count()


class Task(NamedTuple):
    level: int
    #: The rows of the batch, and their points.
    rows: IntArray
    y: Array


def as_executor(executor: Any) -> Executor | None:
    if hasattr(executor, "get_executor"):
        # A Dask client is no Executor, and would merge identical calls unless told that they are not pure.
        executor = executor.get_executor(pure=False)
    if executor is None or isinstance(executor, Executor):
        return executor
    raise TypeError(
        "executor must be a concurrent.futures.Executor, such as ThreadPoolExecutor(8), or a Dask Client, "
        f"not {executor!r}."
    )


def run_here(
    simulator: Simulator, tasks: Iterable[Task], receive: Callable[[Task, Outcome], None], checkpoint: Checkpoint
) -> None:
    for task in tasks:
        checkpoint()
        receive(task, simulator.attempt(task.y, task.level))


def run_on(
    executor: Executor,
    simulator: Simulator,
    tasks: Iterable[Task],
    receive: Callable[[Task, Outcome], None],
    checkpoint: Checkpoint,
    *,
    save_running: bool,
) -> None:
    """When anything raises, tasks that have not started are withdrawn. `save_running` waits for the others."""
    pending: dict[Future[Outcome], Task] = {}
    try:
        for task in tasks:
            try:
                pending[executor.submit(simulator.attempt, task.y, task.level, next(_TICKETS))] = task
            except Exception as cause:
                raise _lost(simulator, [*pending.values(), task], cause) from cause
        while pending:
            checkpoint()
            done, _ = wait(pending, _POLL_SECONDS, FIRST_COMPLETED)
            for future in done:
                if not _succeeded(future):
                    # A broken pool fails all its tasks, of which the oldest were the ones that it was running.
                    failed = [task for other, task in pending.items() if other.done() and not _succeeded(other)]
                    error = future.exception() if not future.cancelled() else RuntimeError("It was cancelled.")
                    raise _lost(simulator, failed, error) from error
                receive(pending.pop(future), future.result())
    finally:
        started = [future for future in pending if not future.cancel()]
        for future in as_completed(started) if save_running else ():
            if _succeeded(future):
                _receive_quietly(receive, pending[future], future.result())


def _succeeded(future: Future[Outcome]) -> bool:
    return not future.cancelled() and future.exception() is None


def _receive_quietly(receive: Callable[[Task, Outcome], None], task: Task, outcome: Outcome) -> None:
    """An earlier failure is already on its way to the user; this run stays open, and is tried again next time."""
    with contextlib.suppress(ModelError):
        receive(task, outcome)


def _lost(simulator: Simulator, tasks: list[Task], cause: BaseException | None) -> ModelError:
    if isinstance(cause, pickle.PickleError) or any(word in str(cause).lower() for word in ("pickle", "serializ")):
        return ModelError(
            f"The model cannot be sent to another process ({cause}). Define its functions at the top level of a "
            "module, not as lambdas or inside functions, or use a ThreadPoolExecutor."
        )
    if "shutdown" in str(cause):
        return ModelError("The executor has been shut down. Make the call inside its `with` block.")
    listed = "; ".join(f"level {task.level} at {simulator.describe(task.y[0])}" for task in tasks[:8])
    return ModelError(
        f"A worker died, or the executor failed, with {cause!r}. The unfinished runs begin with {listed}. Try those "
        "points on their own, and check the workers' memory."
    )
