"""Run a model within a budget, and count what that costs."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from polylevel._types import Array, PerOutput, positive_number
from polylevel.models.model import Model, ModelError

#: Where a request to stop may come, batches are cut into calls of about this long.
_CALL_SECONDS = 0.1


class Halt(Exception):
    """A method cannot go on. The text gives the cause and the remedy."""


class Runner:
    """All runs of one call to a method. Values come back as (M, Q), whatever the model's own shape."""

    def __init__(
        self,
        model: Model,
        max_work: float | None = None,
        max_time: float | None = None,
        should_stop: Callable[[], bool] | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"model must be a polylevel Model, not {type(model).__name__}. Write Model(f, inputs).")
        self.model, self._should_stop = model, should_stop
        self.max_work = np.inf if max_work is None else positive_number("max_work", max_work)
        self.max_time = np.inf if max_time is None else positive_number("max_time", max_time)
        #: () for one output and (Q,) for several, once the model has run.
        self.output_shape: tuple[int, ...] | None = None
        self.runs: Counter[int] = Counter()
        self._seconds: defaultdict[int, float] = defaultdict(float)
        self._started = time.perf_counter()

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock while the caller, not the method, has control."""
        since = time.perf_counter()
        yield
        self._started += time.perf_counter() - since

    def start_clock(self) -> None:
        self._started = time.perf_counter()

    @property
    def work(self) -> float:
        return sum(count * self.cost(level) for level, count in self.runs.items())

    @property
    def remaining_work(self) -> float:
        return self.max_work - self.work

    @property
    def costs_are_seconds(self) -> bool:
        return self.model.cost() is None

    def cost(self, level: int) -> float:
        """One run's declared or measured cost. Before a level has run, a guess from the levels below it."""
        declared = self.model.cost(level)
        if declared is not None:
            return declared
        if self.runs[level]:
            return max(self._seconds[level] / self.runs[level], 1e-9)
        if level == 0:
            return 1e-9
        below = self.cost(level - 1)
        return below * (max(below / self.cost(level - 2), 2) if level > 1 else 4)

    def shaped(self, array: Array) -> PerOutput:
        """An array whose last axis is the outputs, without that axis if the model has none."""
        return array.reshape(array.shape[:-1] + (self.output_shape or ()))[()]

    def filled(self, value: float) -> PerOutput:
        return np.full(self.output_shape or (), float(value))[()]

    def checkpoint(self) -> None:
        if self._should_stop and self._should_stop():
            raise Halt("Stopped on request.")
        if self.elapsed > self.max_time:
            raise Halt(f"The time budget of {self.max_time:g} s ran out. Allow more time, or loosen the tolerance.")

    def require(self, work: float) -> None:
        """Halt unless the budget still covers `work`."""
        if work > self.remaining_work + 1e-12 * self.max_work:
            raise Halt(
                f"The work budget of {self.max_work:g} does not cover the next step, which costs {work:.3g} "
                f"after {self.work:.3g} spent. Raise max_work, or loosen the tolerance."
            )

    def run(self, y: Array, level: int) -> Array:
        parts: list[Array] = []
        done = 0
        while done < len(y):
            self.checkpoint()
            batch = y[done : done + self._call_size(level)]
            self.require(len(batch) * self.cost(level))
            started = time.perf_counter()
            values = self.model(batch, level)
            self._seconds[level] += time.perf_counter() - started
            self.runs[level] += len(batch)
            if self.output_shape is None:
                self.output_shape = values.shape[1:]
            if values.shape[1:] != self.output_shape:
                raise ModelError(
                    f"{self.model.subject(level)} returned values of shape {values.shape[1:]} a point, but earlier "
                    f"{self.output_shape}. Every run must return the same outputs, one row a point."
                )
            if max(values.max(), -values.min()) > 1e100:
                raise ModelError(
                    f"{self.model.subject(level)} returned {np.abs(values).max():.1e}, too large to square. Rescale "
                    "the output or, if the solver is unstable there, start from a finer level."
                )
            parts.append(values.reshape(len(batch), -1))
            done += len(batch)
        return np.concatenate(parts)

    def _call_size(self, level: int) -> int:
        if not self.runs[level]:
            # With M = N, a function written for one point would pass the check of shapes.
            return (3 if len(self.model.inputs) == 2 else 2) if self.model.vectorized else 1
        seconds = _CALL_SECONDS if self._should_stop else (self.max_time - self.elapsed) / 2
        pace = max(self._seconds[level] / self.runs[level], 1e-9)
        return int(np.clip(seconds / pace, 1, 2**40))
