"""How many points to put in one call of a solver."""

from dataclasses import dataclass, field

#: A call should last this many times its start-up,
_START_UPS = 8
#: but grows by no more than this factor on the strength of that.
_MOST_GROWTH = 32


@dataclass
class Pace:
    """The times of one level's calls, as a start-up and so much for each point."""

    #: The seconds of the latest call of each size, with the latest last.
    _calls: dict[int, float] = field(default_factory=dict)

    #: The least time that a run has taken.
    quickest: float = float("inf")

    def note(self, size: int, seconds: float) -> None:
        self.quickest = min(self.quickest, seconds / size)
        self._calls.pop(size, None)
        self._calls[size] = max(seconds, 1e-9)

    def seconds(self, size: int) -> float | None:
        """How long a call of this size should take, once there has been one."""
        if not self._calls:
            return None
        start_up, each = self._fit()
        return start_up + size * each

    def size(self, seconds: float, shares_start_up: bool) -> float | None:
        """The points that take this long, or as many more as it takes to make the start-up small."""
        if not self._calls:
            return None
        start_up, each = self._fit()
        size = max(max(seconds, _START_UPS * start_up * shares_start_up) / each, 1)
        # Only calls of two sizes can tell a start-up from slow runs.
        return size + 1 if shares_start_up and size < 1e9 and list(self._calls) == [int(size)] else size

    def _fit(self) -> tuple[float, float]:
        small = min(self._calls)
        large = max(self._calls)
        latest = next(reversed(self._calls))
        if small < large:
            each = (self._calls[large] - self._calls[small]) / (large - small)
            each = max(each, self._calls[large] / large / _MOST_GROWTH)
            # No start-up is longer than a whole call, and a slow first call may have been compiling.
            start_up = min(self._calls[small] - small * each, *self._calls.values())
            if start_up > each:
                return start_up, each
        return 0.0, self._calls[latest] / latest
