"""One comparison, and how its sides are timed."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Row(NamedTuple):
    operation: str
    case: str
    #: In seconds.
    ours: float
    #: Each peer's seconds, at the best of the settings that were tried; infinite if it was given up.
    peers: dict[str, float]
    #: The ratio that is aimed at.
    target: float
    #: The seconds after which a peer was given up.
    limit: float = math.inf

    @property
    def ratio(self) -> float:
        """A lower bound, where every peer was given up."""
        return min(*self.peers.values(), self.limit) / self.ours


def best_time(call: Callable[[], Any]) -> tuple[float, Any]:
    """The least wall time of the calls that fit in half a second, at least three unless slow, and the result."""
    seconds: list[float] = []
    while sum(seconds) < (0.5 if len(seconds) >= 3 else 2) and len(seconds) < 200:
        started = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result
