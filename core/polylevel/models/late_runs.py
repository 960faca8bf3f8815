"""Runs that were still in flight when their call returned. Each goes into its store when it arrives."""

import atexit
import contextlib
import logging
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from polylevel.models.dispatch import has_outcome
from polylevel.models.simulator import Outcome
from polylevel.models.store import StoreError
from polylevel.models.workers import Task

#: A run is awaited until it has taken this many times as long as expected, and these seconds more.
_PATIENCE = 3
_SPARE_SECONDS = 5.0
_LOG = logging.getLogger("polylevel")
_IN_FLIGHT: set["LateRun"] = set()


@dataclass(frozen=True, eq=False)
class LateRun:
    store: Path
    task: Task
    since: float
    arrived: threading.Event = field(default_factory=threading.Event)

    def is_awaited(self, pace: float | None = None) -> bool:
        """`pace` is the seconds of one run, where they have been measured since it was handed out."""
        expected = max(self.task.seconds or 0, (pace or 0) * len(self.task.y))
        return not self.arrived.is_set() and time.monotonic() < self.since + _PATIENCE * expected + _SPARE_SECONDS


def keep(run: LateRun, future: Future[Outcome], save: Callable[[Outcome], None]) -> None:
    def arrive(_: object) -> None:
        try:
            if has_outcome(future) and len(future.result().rows):
                save(future.result())
        except StoreError as error:
            _LOG.warning("A run that finished after its call could not be kept. %s", error)
        finally:
            run.arrived.set()
            _IN_FLIGHT.discard(run)

    _IN_FLIGHT.add(run)
    future.add_done_callback(arrive)


def in_flight(store: Path) -> list[LateRun]:
    return [run for run in _IN_FLIGHT.copy() if run.store == store]


@atexit.register
def _await_at_exit() -> None:
    awaited = [run for run in _IN_FLIGHT.copy() if run.is_awaited()]
    if awaited:
        count = sum(len(run.task.y) for run in awaited)
        print(f"polylevel: waiting to store {count} runs in flight. Ctrl-C gives them up.", file=sys.stderr)
    with contextlib.suppress(KeyboardInterrupt):
        while any(run.is_awaited() for run in awaited):
            time.sleep(0.05)
