"""What differs between executors: how many tasks they run at once, whether one can be withdrawn, and how they fail."""

import itertools
import pickle
import time
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from typing import Any, NamedTuple

from polylevel._types import Array, IntArray
from polylevel.models.mailbox import Mailbox
from polylevel.models.simulator import ModelError, Outcome, Simulator

_TICKETS = itertools.count()
#: The tasks given at once to an executor that does not tell its size.
_UNKNOWN_WIDTH = 1024


class Task(NamedTuple):
    level: int
    #: The rows of the batch, and their points.
    rows: IntArray
    y: Array
    #: How long it should take, once its level has been timed.
    seconds: float | None
    mailbox: Mailbox | None = None


class Workers:
    def __init__(self, executor: Any, simulator: Simulator) -> None:
        if hasattr(executor, "get_executor"):
            # A Dask client is no Executor, and would merge identical calls unless told that they are not pure.
            executor = executor.get_executor(pure=False)
        if not isinstance(executor, Executor):
            raise TypeError(
                "executor must be a concurrent.futures.Executor, such as ThreadPoolExecutor(8), or a Dask Client, "
                f"not {executor!r}."
            )
        self._executor = executor
        self._simulator = simulator
        self._client: Any = getattr(executor, "_client", None) if "distributed" in type(executor).__module__ else None
        self._width = getattr(executor, "_max_workers", _UNKNOWN_WIDTH)
        self._counted_at = -1e9
        self._first_sign_of_life: Future[int] | None = None
        self._pickled = b""

    @property
    def width(self) -> int:
        """How many tasks can run at once. A cluster's workers come and go."""
        if self._client is not None and time.monotonic() > self._counted_at + 1:
            # A cluster that adapts its size grows only while tasks are waiting.
            if self._client.status != "running":
                raise self.explain([], RuntimeError("The client is closed."))
            adapts = getattr(self._client.cluster, "_adaptive", None) is not None
            threads = sum(self._client.nthreads().values())
            self._width = max(threads, 1) * (1 + adapts)
            self._counted_at = time.monotonic()
        return int(self._width)

    @property
    def can_withdraw(self) -> bool:
        """Dask never marks a task as running, and cancelling one that is throws its result away."""
        return self._client is None

    def submit(self, task: Task) -> Future[Outcome]:
        arguments = task.y, task.level, task.seconds, next(_TICKETS)
        if self._client is not None and task.mailbox:
            return self._executor.submit(task.mailbox.attempt, self._simulator, *arguments)
        if not isinstance(self._executor, ProcessPoolExecutor):
            return self._executor.submit(self._simulator.attempt, *arguments)
        if self._first_sign_of_life is None:
            self._pickled = _pickled(self._simulator)
            self._first_sign_of_life = self._executor.submit(int)
        return self._executor.submit(_attempt_pickled, self._pickled, *arguments)

    def explain(self, tasks: list[Task], cause: BaseException | None) -> ModelError:
        """Why these tasks, the oldest first, ended without an outcome."""
        if isinstance(cause, ModelError):
            return cause
        if any(word in f"{cause!r}".lower() for word in ("pickl", "serializ")):
            return _unsendable(cause)
        if "shutdown" in str(cause) or "closed" in str(cause).lower():
            return ModelError("The executor has been shut down. Make the call inside its `with` block.")
        if isinstance(cause, BrokenExecutor) and isinstance(self._executor, ProcessPoolExecutor):
            if self._first_sign_of_life is None:
                return ModelError("This process pool broke before the call. Make a new one.")
            if self._first_sign_of_life.done() and self._first_sign_of_life.exception():
                return ModelError(
                    "The worker processes ended as they started, before any run. Each imports your script again, so "
                    "put the code that makes the pool and calls polylevel under `if __name__ == '__main__':`."
                )
        listed = "; ".join(f"level {task.level} at {self._simulator.describe(task.y[0])}" for task in tasks[:8])
        return ModelError(
            f"A worker died, or the executor failed, with {cause!r}. The unfinished runs begin with {listed}. Try "
            "those points on their own: the solver may crash there, or run out of memory."
        )


def _unsendable(cause: BaseException | None) -> ModelError:
    return ModelError(
        f"The model cannot be sent to another process ({cause}). Define its functions at the top level of a module "
        "that the workers can import, not in a notebook, as lambdas or inside functions; or use threads."
    )


def _pickled(simulator: Simulator) -> bytes:
    try:
        return pickle.dumps(simulator)
    except Exception as cause:
        raise _unsendable(cause) from cause


def _attempt_pickled(simulator: bytes, *arguments: Any) -> Outcome:
    """A pool that unpickled the caller's model itself would die of a function that it cannot find, without a word."""
    try:
        loaded: Simulator = pickle.loads(simulator)
    except Exception as cause:
        raise _unsendable(cause) from cause
    return loaded.attempt(*arguments)
