"""Cut a long computation into pieces, and share those among the cores."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numba

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")
#: These kernels are bound by memory long before a large machine runs out of cores.
_MOST_THREADS = 8


def row_blocks(rows: int, width: int, entries: int = 2**21) -> Iterator[slice]:
    """Slices of `rows` that keep a temporary with `width` columns to about `entries` numbers."""
    step = max(1, entries // width)
    return (slice(start, start + step) for start in range(0, rows, step))


def thread_count() -> int:
    """One within a worker thread or process, as a server or an executor has, since those share the cores already."""
    if threading.current_thread() is not threading.main_thread() or multiprocessing.parent_process():
        return 1
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    limit = max(int(allowed), 1) if allowed.isdecimal() else _MOST_THREADS
    return int(min(numba.config.NUMBA_NUM_THREADS, limit))


def spread(function: Callable[[Piece], Answer], pieces: Iterable[Piece], most: int) -> Iterator[Answer]:
    """`map` on up to `most` threads. The pieces are made on this thread, and only as they are needed."""
    count = min(most, thread_count()) if most > 1 else 1
    if count == 1:
        yield from map(function, pieces)
        return
    # A pool that lasts no longer than its work cannot be inherited, dead, by a forked process.
    with ThreadPoolExecutor(count) as pool:
        running: deque[Future[Answer]] = deque()
        for piece in pieces:
            running.append(pool.submit(function, piece))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
