"""What the runs have cost, and whether there is work and time left for more."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from polylevel._types import positive_number
from polylevel.models.model import Model


class Halt(Exception):
    """A method cannot go on. The text gives the cause and the remedy."""


class Budget:
    def __init__(
        self, model: Model, max_work: float | None, max_time: float | None, should_stop: Callable[[], bool] | None
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"model must be a polylevel Model, not {type(model).__name__}. Write Model(f, inputs).")
        if should_stop is not None and not callable(should_stop):
            raise TypeError(f"should_stop must be a function, such as an Event's is_set, not {should_stop!r}.")
        self.model, self._should_stop = model, should_stop
        self.max_work = np.inf if max_work is None else positive_number("max_work", max_work)
        self.max_time = np.inf if max_time is None else positive_number("max_time", max_time)
        #: The runs on each level, and their cost: new ones, and those taken from a store.
        self._runs: Counter[int] = Counter()
        self._seconds: defaultdict[int, float] = defaultdict(float)
        self.work = self.reused_work = 0.0
        self._started = time.perf_counter()

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    def start_clock(self) -> None:
        self._started = time.perf_counter()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock while the caller, not the method, has control."""
        since = time.perf_counter()
        yield
        self._started += time.perf_counter() - since

    @property
    def remaining_work(self) -> float:
        return self.max_work - self.work

    @property
    def costs_are_seconds(self) -> bool:
        return self.model.cost() is None

    def count(self, level: int, runs: int, seconds: float, reused: bool = False) -> None:
        self._runs[level] += runs
        self._seconds[level] += seconds
        cost = seconds if self.costs_are_seconds else runs * self.cost(level)
        if reused:
            self.reused_work += cost
        else:
            self.work += cost

    def work_on(self, level: int) -> float:
        """The cost of this level's runs, new and reused."""
        return self._runs[level] * self.cost(level)

    def pace(self, level: int) -> float | None:
        """The measured seconds of one run, once there has been one."""
        return max(self._seconds[level] / self._runs[level], 1e-9) if self._runs[level] else None

    def cost(self, level: int) -> float:
        """One run's declared or measured cost. Before a level has run, a guess from the levels below it."""
        known = self.model.cost(level) or self.pace(level)
        if known or level == 0:
            return known or 1e-9
        below = self.cost(level - 1)
        return below * (max(below / self.cost(level - 2), 2) if level > 1 else 4)

    def checkpoint(self) -> None:
        if self._should_stop and self._should_stop():
            raise Halt("Stopped on request.")
        self.require_time(0)

    def require_time(self, seconds: float) -> None:
        """Halt unless so many seconds are left."""
        if self.elapsed + seconds > self.max_time:
            raise Halt(f"The time budget of {self.max_time:g} s ran out. Allow more time, or loosen the tolerance.")

    def require(self, work: float) -> None:
        """Halt unless the budget still covers `work`."""
        if work > self.remaining_work + 1e-12 * self.max_work:
            raise Halt(
                f"The work budget of {self.max_work:g} does not cover the next step, which costs {work:.3g} "
                f"after {self.work:.3g} spent. Raise max_work, or loosen the tolerance."
            )
