"""What the runs have cost, and whether there is work and time left for more."""

import operator
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from polylevel import constants
from polylevel._types import positive_number, whole_number
from polylevel.models.model import Model
from polylevel.models.runs import Batch, Runs
from polylevel.models.status import Halt, Status


class Budget:
    """With `charges_stored`, runs from a store count against `max_work` as new ones do."""

    def __init__(
        self,
        model: Model,
        max_work: float | None = None,
        max_time: float | None = None,
        should_stop: Callable[[], bool] | None = None,
        charges_stored: bool = False,
        max_runs: int | Sequence[int | None] | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"model must be a polylevel Model, not {type(model).__name__}. Write Model(f, inputs).")
        if should_stop is not None and not callable(should_stop):
            raise TypeError(f"should_stop must be a function, such as an Event's is_set, not {should_stop!r}.")
        self.model = model
        self.should_stop = should_stop
        self.max_work = np.inf if max_work is None else positive_number("max_work", max_work)
        self.max_time = np.inf if max_time is None else positive_number("max_time", max_time)
        self._max_runs = _read_caps(max_runs, model)
        #: The cost of new runs, and of those taken from a store.
        self.work = 0.0
        self.reused_work = 0.0
        #: The cost of the runs, among both, that were not made for this study.
        self.given_work = 0.0
        self._charges_stored = charges_stored
        self._declared = [model.cost(level) for level in range(model.max_level + 1)]
        self._runs: Counter[int] = Counter()
        self._charged: Counter[int] = Counter()
        self._seconds: defaultdict[int, float] = defaultdict(float)
        self._started = time.perf_counter()
        self._is_overtime_allowed = False

    @property
    def is_limited(self) -> bool:
        return min(self.max_work, self.max_time, max(self._max_runs)) < np.inf

    @property
    def is_capped(self) -> bool:
        """Whether anything but time limits the runs."""
        return min(self.max_work, *self._max_runs) < np.inf

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    def start_clock(self) -> None:
        self._started = time.perf_counter()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock while the caller, not the study, has control."""
        since = time.perf_counter()
        yield
        self._started += time.perf_counter() - since

    @contextmanager
    def overtime(self) -> Iterator[None]:
        """The clock runs but ends nothing, so that no lack of time keeps runs that are paid for out of the result."""
        self._is_overtime_allowed = True
        try:
            yield
        finally:
            self._is_overtime_allowed = False

    @property
    def remaining_work(self) -> float:
        return self.max_work - self.work

    @property
    def costs_are_seconds(self) -> bool:
        return self._declared[0] is None

    def count(self, level: int, runs: int, seconds: float, reused: bool = False) -> None:
        self._runs[level] += runs
        self._seconds[level] += seconds
        cost = seconds if self.costs_are_seconds else runs * self.cost(level)
        if reused and not self._charges_stored:
            self.reused_work += cost
        else:
            self.work += cost
            self._charged[level] += runs

    def admit(self, runs: Runs, batches: Sequence[Batch], enters: bool = True) -> None:
        """Take what the store has of these batches and, if the rest is affordable, enter them in the table."""
        for batch in batches:
            runs.identify(batch)
        self.take_stored(runs, batches)
        self._require_batches(batches)
        for batch in batches:
            if enters or batch.first_id is not None:
                runs.enter(batch)

    def covers(self, batches: Sequence[Batch]) -> bool:
        try:
            self._require_batches(batches)
        except Halt:
            return False
        return True

    def _require_batches(self, batches: Sequence[Batch]) -> None:
        self.require(self.cost_of(batches))
        for level in sorted({level for batch in batches for level in batch.levels}):
            runs = sum(len(batch.open_rows(level)) for batch in batches if level in batch.levels)
            if runs > max(self._max_runs[level] - self._charged[level], 0):
                cause = f"The cap of {self._max_runs[level]:g} runs on level {level} does not allow the next step."
                raise Halt(Status.WORK_SPENT, cause, "Raise max_runs, or loosen the tolerance.")

    def take_stored(self, runs: Runs, batches: Sequence[Batch]) -> None:
        for batch in batches if runs.store else ():
            for level in batch.levels:
                self.count(level, *runs.look_up(batch, level), reused=True)

    def work_on(self, level: int) -> float:
        """The cost of this level's runs, new and reused."""
        return self._runs[level] * self.cost(level)

    def pace(self, level: int) -> float | None:
        """The measured seconds of one run, once there has been one."""
        return max(self._seconds[level] / self._runs[level], 1e-9) if self._runs[level] else None

    def cost(self, level: int) -> float:
        """One run's declared or measured cost. Before a level has run, a guess from the levels below it."""
        known = self._declared[level] or self.pace(level)
        if known or level == 0:
            return known or 1e-9
        below = self.cost(level - 1)
        return below * (max(below / self.cost(level - 2), 2) if level > 1 else 4)

    def point_cost(self, levels: Iterable[int]) -> float:
        """The cost of one point on all these levels."""
        return sum(map(self.cost, levels))

    def is_dear(self, levels: Iterable[int]) -> bool:
        """Whether a point on these levels is worth a second's thought. Declared costs say nothing of seconds."""
        if self.model.cheap or not self.costs_are_seconds:
            return not self.model.cheap
        levels = list(levels)
        return self.pace(levels[-1]) is None or self.point_cost(levels) > constants.DEAR_SECONDS

    def affordable(self, levels: Sequence[int]) -> float:
        """How many more points can be run on all these levels. Room is kept for a finer level that has a cap."""
        left = [cap - self._charged[level] for level, cap in enumerate(self._max_runs)]
        kept = max((runs for runs in left[levels[-1] + 1 :] if runs < np.inf), default=0)
        capped = min(left[level] for level in levels) - (kept if self.max_work == np.inf else 0)
        return max(min(self.remaining_work / self.point_cost(levels) * (1 + 1e-12), capped), 0)

    def could_cover(self, runs: Sequence[int]) -> bool:
        """Whether the whole budget, with its own stored runs, is enough for so many on levels 0, 1, ..."""
        caps = (cap + self._runs[level] - self._charged[level] for level, cap in enumerate(self._max_runs))
        work = sum(count * self.cost(level) for level, count in enumerate(runs))
        return work <= self.max_work + self.reused_work - self.given_work and all(map(operator.le, runs, caps))

    def cost_of(self, batches: Iterable[Batch]) -> float:
        """The cost of these batches' open runs."""
        return sum(len(batch.open_rows(level)) * self.cost(level) for batch in batches for level in batch.levels)

    def checkpoint(self) -> None:
        if self.should_stop and self.should_stop():
            raise Halt(Status.STOPPED, "Stopped on request.")
        self.require_time(0)

    def require_time(self, seconds: float) -> None:
        """Halt unless so many seconds are left."""
        if self.elapsed + seconds > self.max_time and not self._is_overtime_allowed:
            cause = f"The time budget of {self.max_time:g} s ran out."
            raise Halt(Status.TIME_SPENT, cause, "Allow more time, or loosen the tolerance.")

    def require(self, work: float) -> None:
        """Halt unless the budget still covers `work`."""
        if work > max(self.remaining_work, 0) + 1e-12 * self.max_work:
            raise Halt(
                Status.WORK_SPENT,
                f"The work budget of {self.max_work:g} does not cover the next step, which costs {work:.3g} "
                f"after {self.work:.3g} spent.",
                "Raise max_work, or loosen the tolerance.",
            )


def _read_caps(max_runs: int | Sequence[int | None] | None, model: Model) -> list[float]:
    count = model.max_level + 1
    caps: list[Any] = [None] * count if max_runs is None else np.atleast_1d(np.array(max_runs, dtype=object)).tolist()
    if len(caps) > count or (len(caps) < count and not model.is_hierarchy):
        raise ValueError(
            f"There are {count} levels but max_runs has {len(caps)} entries. Give a number of runs for each level, "
            "from coarse to fine, or None for no cap."
        )
    given = [np.inf if cap is None else whole_number("Each entry of max_runs", cap, 1) for cap in caps]
    return given + [0] * (count - len(caps))
