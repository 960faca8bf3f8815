"""Long work in a pool of threads. Visitors who ask for the same work share it, and it ends when nobody needs it."""

import atexit
import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeAlias, TypeVar
from weakref import WeakValueDictionary

import polylevel as pl

Value = TypeVar("Value")
#: Called with hashable arguments and `should_stop=`; it yields ever better values, which nobody may change.
Work: TypeAlias = Callable[..., Iterator[Value]]
Key: TypeAlias = tuple[Work[Any], tuple[Hashable, ...]]

#: A job holds a thread until it ends, and every job has a budget.
WORKERS = pl.WorkerThreads(64)
STOPPED = "Stopped."
#: When the program ends, its jobs get this long to put their runs away.
_EXIT_SECONDS = 5.0
_RUNNING: set["Job"] = set()
_LOG = logging.getLogger(__name__)
_JOBS: "WeakValueDictionary[Key, Job]" = WeakValueDictionary()
_LOCK = threading.Lock()


@dataclass(frozen=True, eq=False)
class Outcome(Generic[Value]):
    """How a job stands."""

    value: Value | None = None
    finished: bool = False
    #: Why it ended early.
    failure: str | None = None


class Job:
    """It starts at once or, if it would share a store or a solver with another, `after` that has ended."""

    def __init__(self, key: Key, after: "Job | None" = None) -> None:
        self.outcome: Outcome[Any] = Outcome()
        self._key = key
        self._holders = 1
        self._ended = threading.Event()
        _RUNNING.add(self)
        WORKERS.submit(self._run, after and after._ended)

    @classmethod
    def hold(cls, key: Key, afresh: bool = False) -> "Job":
        """The job for `key`, started if need be; with `afresh`, one that has finished will not do."""
        with _LOCK:
            job = _JOBS.get(key)
            if job is None or job._holders == 0 or (afresh and job.outcome.finished):
                job = _JOBS[key] = cls(key)
            else:
                job._holders += 1
            return job

    def release(self) -> None:
        with _LOCK:
            self._holders -= 1

    def stop(self) -> None:
        """End it for everyone, keeping what has arrived."""
        self._publish(replace(self.outcome, finished=True, failure=STOPPED))

    def _is_abandoned(self) -> bool:
        return self._holders == 0 or self.outcome.finished

    def _publish(self, outcome: Outcome[Any]) -> None:
        with _LOCK:
            if not self.outcome.finished:
                self.outcome = outcome

    def _run(self, turn: threading.Event | None) -> None:
        work, arguments = self._key
        failure = None
        if turn:
            turn.wait()
        try:
            for value in () if self._is_abandoned() else work(*arguments, should_stop=self._is_abandoned):
                self._publish(Outcome(value))
                if self._is_abandoned():
                    break
        except ValueError as refusal:
            failure = str(refusal)
        except Exception as error:
            _LOG.exception("A run failed")
            failure = f"The run failed: {error}"
        self._publish(replace(self.outcome, finished=True, failure=failure))
        self._ended.set()
        _RUNNING.discard(self)


@atexit.register
def _stop_all() -> None:
    jobs = _RUNNING.copy()
    deadline = time.monotonic() + _EXIT_SECONDS
    for job in jobs:
        job.stop()
    for job in jobs:
        job._ended.wait(max(deadline - time.monotonic(), 0))
