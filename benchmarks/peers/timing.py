"""One comparison, and how its sides are timed."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

#: A search for a surrogate is given up after this many seconds.
LIMIT = 15


class Row(NamedTuple):
    operation: str
    case: str
    #: In seconds.
    ours: float
    #: Each peer's seconds, at the best of the settings that were tried; infinite if it was given up.
    peers: dict[str, float]
    #: The ratio that is aimed at.
    target: float

    @property
    def ratio(self) -> float:
        """A lower bound, where every peer was given up."""
        fastest = min(self.peers.values())
        return (LIMIT if math.isinf(fastest) else fastest) / self.ours


def best_time(call: Callable[[], Any]) -> tuple[float, Any]:
    """The least wall time of as many calls as fit in a second, at least three unless they are slow, and the result."""
    seconds: list[float] = []
    while sum(seconds) < (1 if len(seconds) >= 3 else 10) and len(seconds) < 200:
        started = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result
