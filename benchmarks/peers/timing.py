"""One comparison, and how its sides are timed."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Row(NamedTuple):
    operation: str
    case: str
    #: In seconds.
    ours: float
    #: Each peer's seconds, at the best of the settings that were tried; infinite if it gave up.
    peers: dict[str, float]
    #: The wanted ratio, and the peers that it refers to.
    target: float
    against: tuple[str, ...]

    @property
    def ratio(self) -> float:
        return min(self.peers[name] for name in self.against) / self.ours


def best_time(call: Callable[[], Any]) -> tuple[float, Any]:
    """The least wall time of as many calls as fit in a second, at least three unless they are slow, and the result."""
    seconds: list[float] = []
    while sum(seconds) < (1 if len(seconds) >= 3 else 10) and len(seconds) < 200:
        started = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result
