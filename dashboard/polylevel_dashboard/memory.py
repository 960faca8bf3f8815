"""Give back the memory of visitors who have left."""

import ctypes
import gc
import sys
import threading

_DELAY_SECONDS = 3.0
_PENDING = threading.Lock()


def release_memory_soon() -> None:
    """Their jobs need a moment to end, and visitors who leave together share one collection."""
    if _PENDING.acquire(blocking=False):
        timer = threading.Timer(_DELAY_SECONDS, _release)
        timer.daemon = True
        timer.start()


def _release() -> None:
    _PENDING.release()
    gc.collect()
    # glibc keeps what each worker thread has freed for that thread alone, unless it is told to return it.
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
