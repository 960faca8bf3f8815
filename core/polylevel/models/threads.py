"""Worker threads that a hung solver cannot hold up, and a call with a time limit."""

import contextvars
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from functools import partial
from typing import Any, TypeVar

from polylevel._types import whole_number

Answer = TypeVar("Answer")


class WorkerThreads(Executor):
    """An executor like `ThreadPoolExecutor`, for solvers that may hang.

    Neither the end of its `with` block nor the end of the program waits for a run that is overdue.

    Parameters
    ----------
    count : int
        The most runs at a time.
    """

    def __init__(self, count: int = 1) -> None:
        self._max_workers = whole_number("count", count, 1, 10_000)
        self._waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._lock = threading.Lock()
        self._busy = 0

    def submit(self, fn: Callable[..., Answer], /, *args: Any, **kwargs: Any) -> Future[Answer]:
        """Run `fn` as soon as a thread is free."""
        future: Future[Answer] = Future()
        with self._lock:
            self._waiting.append((future, partial(fn, *args, **kwargs)))
            if self._busy < self._max_workers:
                self._busy += 1
                threading.Thread(target=self._work, name="polylevel worker", daemon=True).start()
        return future

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._busy -= 1
                    return
                future, call = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)


class OverdueError(Exception):
    pass


def call_within(seconds: float, function: Callable[[], Answer]) -> Answer:
    """Python cannot end a thread, so an overdue call is left to itself."""
    # The context holds NumPy's error settings.
    future = WorkerThreads().submit(contextvars.copy_context().run, function)
    if not wait([future], min(seconds, threading.TIMEOUT_MAX)).done:
        raise OverdueError
    return future.result()
