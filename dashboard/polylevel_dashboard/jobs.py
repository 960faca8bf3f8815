"""Long work in a shared pool of threads, whose progress the page picks up a few times a second."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Generic, TypeVar

#: Shared by all visitors. A job holds a thread until it ends, and every job has a budget.
WORKERS = ThreadPoolExecutor(max_workers=32, thread_name_prefix="polylevel")
_POLL_SECONDS, _REDRAW_SECONDS = 0.02, 0.25
_LOG = logging.getLogger(__name__)

#: A frozen dataclass with `finished`, `failure` and `has_points`.
State = TypeVar("State", bound=Any)


class Job(Generic[State]):
    """`work` replaces `progress` as results arrive, and touches no widget or plot. Any thread may call `stop`."""

    def __init__(self, progress: State) -> None:
        self.progress = progress
        self._stopped = threading.Event()

    def work(self) -> None:
        raise NotImplementedError

    def start(self) -> None:
        WORKERS.submit(self.run)

    def stop(self) -> None:
        self._stopped.set()

    def run(self) -> None:
        try:
            if not self._stopped.is_set():
                self.work()
        except Exception as error:
            _LOG.exception("A run failed")
            self.progress = replace(self.progress, failure=f"The run failed: {error}")
        finally:
            self.progress = replace(self.progress, finished=True)

    async def follow(self, publish: Callable[[State], None], is_current: Callable[[], bool]) -> None:
        """Pass each new state on, until the job ends or another takes its place."""
        shown = None
        while is_current():
            latest = self.progress
            # An empty plot between two settings would only flicker, and delay the first new point.
            if latest is not shown and (latest.has_points or latest.finished):
                publish(shown := latest)
            if latest.finished:
                return
            await asyncio.sleep(_REDRAW_SECONDS if latest.has_points else _POLL_SECONDS)
