"""Long work in a pool of threads. Visitors who ask for the same work share it, and it ends when nobody needs it."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeAlias, TypeVar
from weakref import WeakValueDictionary

Value = TypeVar("Value")
#: Called with hashable arguments and `should_stop=`; it yields ever better values, which nobody may change.
Work: TypeAlias = Callable[..., Iterator[Value]]
Key: TypeAlias = tuple[Work[Any], tuple[Hashable, ...]]

#: A job holds a thread until it ends, and every job has a budget.
WORKERS = ThreadPoolExecutor(max_workers=64, thread_name_prefix="polylevel")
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
    def __init__(self, key: Key) -> None:
        self.outcome: Outcome[Any] = Outcome()
        self._key, self._holders = key, 0

    @classmethod
    def hold(cls, key: Key, afresh: bool = False) -> "Job":
        """The job for `key`, started if need be; with `afresh`, one that has finished will not do."""
        with _LOCK:
            job = _JOBS.get(key)
            if job is None or job._holders == 0 or (afresh and job.outcome.finished):
                job = _JOBS[key] = cls(key)
                job._holders = 1
                WORKERS.submit(job._run)
            else:
                job._holders += 1
            return job

    def release(self) -> None:
        with _LOCK:
            self._holders -= 1

    def _is_abandoned(self) -> bool:
        return self._holders == 0

    def _run(self) -> None:
        (work, arguments), failure = self._key, None
        try:
            for value in () if self._is_abandoned() else work(*arguments, should_stop=self._is_abandoned):
                self.outcome = Outcome(value)
                if self._is_abandoned():
                    break
        except ValueError as refusal:
            failure = str(refusal)
        except Exception as error:
            _LOG.exception("A run failed")
            failure = f"The run failed: {error}"
        self.outcome = replace(self.outcome, finished=True, failure=failure)
