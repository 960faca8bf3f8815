"""Give back the memory of visitors who have left."""

import ctypes
import gc
import platform
import threading

_DELAY_SECONDS = 3.0
_PENDING = threading.Lock()
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """glibc would give each worker thread a heap of its own, and never return up to 64 MB of each.

    It lasts for the whole process, so only a server that has its process to itself may ask for it.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release_memory_soon() -> None:
    """Their jobs need a moment to end, and visitors who leave together share one collection."""
    if _PENDING.acquire(blocking=False):
        timer = threading.Timer(_DELAY_SECONDS, _release)
        timer.daemon = True
        timer.start()


def _release() -> None:
    _PENDING.release()
    gc.collect()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
