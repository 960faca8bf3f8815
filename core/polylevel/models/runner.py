"""The one path by which every method runs a model: through the store, then an executor, within a budget."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from os import PathLike
from typing import Any, TypedDict, Unpack

import numpy as np

from polylevel._types import Array, IntArray, PerOutput, seed_from
from polylevel.models import late_runs
from polylevel.models.budget import Budget
from polylevel.models.dispatch import POLL_SECONDS, Dispatch, Keeper, Receiver, run_here
from polylevel.models.model import Model
from polylevel.models.pacing import Pace
from polylevel.models.simulator import ModelError, Outcome
from polylevel.models.store import RunStore, StoredBatch, StoreError
from polylevel.models.store_check import StoreCheck, solvers_of
from polylevel.models.threads import WorkerThreads
from polylevel.models.workers import Task, Workers
from polylevel.polynomials.inputs import Inputs

#: Runs are grouped into tasks of about this long where they are shared out or may be stopped, and into tasks of the
#: second length where they can only be lost in a crash.
_TASK_SECONDS, _STORED_TASK_SECONDS = 0.05, 1.0


class RunOptions(TypedDict, total=False):
    """How runs are made. `approximate`, `integrate` and `expectation` all take these."""

    #: In the model's cost units; runs from a store are free.
    max_work: float | None
    #: In seconds. Without an executor, a run that has started is not cut short.
    max_time: float | None
    #: Asked about ten times a second, so that another thread can end a step early.
    should_stop: Callable[[], bool] | None
    #: A concurrent.futures.Executor or a Dask Client.
    executor: Any
    #: The path of a SQLite file that keeps every run, for this call and later ones.
    store: str | PathLike[str] | None
    #: Whether to repeat some stored runs before trusting the rest.
    store_check: bool


class Runner(Budget):
    """All runs of one call to a method. Values come back as (M, Q), whatever the model's own shape."""

    def __init__(self, model: Model, **options: Unpack[RunOptions]) -> None:
        if unknown := set(options) - set(RunOptions.__annotations__):
            raise TypeError(
                f"There is no option {min(unknown)!r}. The options are in the docstring of the *_steps call."
            )
        super().__init__(model, options.get("max_work"), options.get("max_time"), options.get("should_stop"))
        executor = options.get("executor")
        if executor is None and model.simulator.is_remote:
            # This thread stays free to keep the time, should the server hang.
            executor = WorkerThreads()
        self._workers = None if executor is None else Workers(executor, model.simulator)
        self._path, self._checks_store = options.get("store"), options.get("store_check", True)
        if not isinstance(self._path, str | PathLike | None) or not isinstance(self._checks_store, bool | np.bool_):
            raise TypeError("store must be a path, such as 'runs.db', and store_check must be True or False.")
        self._store: RunStore | None = None
        self._plan = ""
        self._recorded: set[tuple[tuple[int, ...], int]] = set()
        self._paces: defaultdict[int, Pace] = defaultdict(Pace)
        #: () for one output and (Q,) for several, once the model has run.
        self.output_shape: tuple[int, ...] | None = None

    def resume(self, plan: str, rng: np.random.Generator, check: bool = True) -> tuple[int, list[StoredBatch]]:
        """The seed and the stored batches of `plan`, which names a method and whatever fixes its points.

        The seed is drawn from `rng`, unless the store has one: that one leads to the points already paid for.
        With `check`, all levels of those batches are checked now, before any new run is written.
        """
        seed, self._plan = seed_from(rng), plan
        if self._path is None:
            return seed, []
        self._store = RunStore(self._path, self.model.inputs)
        self._check = StoreCheck(self._store, self.model, self._checks_store, self._repeat)
        batches = self._store.batches(plan)
        self._recorded = {(batch.levels, hash(batch.y.tobytes())) for batch in batches}
        if check:
            self._check.verify({level for batch in batches for level in batch.levels if level <= self.model.max_level})
        return self._store.fact(f"seed {plan}", seed), batches

    def close(self) -> None:
        store, self._store = self._store, None
        if store:
            with contextlib.closing(store), contextlib.suppress(StoreError):
                self._check.close()

    def shaped(self, array: Array) -> PerOutput:
        """An array whose last axis is the outputs, without that axis if the model has none."""
        return array.reshape(array.shape[:-1] + (self.output_shape or ()))[()]

    def filled(self, value: float) -> PerOutput:
        return np.full(self.output_shape or (), float(value))[()]

    def run(
        self, y: Array, levels: Sequence[int], role: dict[str, Any], density: Callable[[], dict[str, Any]] = dict
    ) -> dict[int, Array]:
        """The values at these points on each level. A store notes the batch, with its role and density, first."""
        repeat = bool(role.get("repeat"))
        late: dict[int, list[late_runs.LateRun]] = {}
        if self._store:
            self._check.verify(levels)
            y = self._store.as_stored(y)
            late = {level: late_runs.in_flight(self._store.file, level, repeat) for level in levels}
        found: dict[int, list[tuple[IntArray, Array]]] = {level: [] for level in levels}
        missing = {level: self._reuse(y, np.arange(len(y)), level, repeat, found[level]) for level in levels}
        self._require_for(missing)
        if self._store and (key := (tuple(levels), hash(y.tobytes()))) not in self._recorded:
            self._store.add_batch(self._plan, StoredBatch(tuple(levels), role, density(), y))
            self._recorded.add(key)

        def receive(task: Task, outcome: Outcome) -> None:
            if len(outcome.rows):
                values = self._accept(task.level, outcome.values, outcome.seconds)
                found[task.level].append((task.rows[outcome.rows], values))
                if self._store:
                    _save(self._store, task, repeat, outcome)
            if outcome.failure:
                raise outcome.failure

        keep = partial(self._keep, repeat) if self._store else None
        dispatch = partial(self._dispatch, y, receive=receive, keep=keep)
        awaited = {level: _rows_in(y, missing[level], runs) for level, runs in late.items() if runs}
        missing |= {level: np.setdiff1d(missing[level], rows) for level, rows in awaited.items()}
        if self.costs_are_seconds and self.max_work < np.inf:
            # A budget in seconds means nothing for a level until one of its runs has been timed.
            first = {level: rows[:1] for level, rows in missing.items() if self.pace(level) is None and self._workers}
            dispatch(first)
            missing |= {level: missing[level][1:] for level in first}
            self._require_for(missing)
        dispatch(missing)
        if awaited:
            self._await([run for level, rows in awaited.items() if len(rows) for run in late[level]])
            dispatch({level: self._reuse(y, rows, level, repeat, found[level]) for level, rows in awaited.items()})
        values = {level: _in_order(parts) for level, parts in found.items()}
        self.model.check_levels_differ(values)
        return values

    def _require_for(self, rows: dict[int, IntArray]) -> None:
        self.require(sum(len(own) * self.cost(level) for level, own in rows.items()))

    def _await(self, runs: list[late_runs.LateRun]) -> None:
        """Runs that an earlier call left in flight are not made twice, unless they are overdue."""
        for run in runs:
            while run.is_awaited(self.pace(run.task.level)):
                self.checkpoint()
                run.arrived.wait(POLL_SECONDS)

    def _keep(self, repeat: bool, task: Task, future: Future[Outcome], since: float) -> None:
        assert self._store is not None
        run = late_runs.LateRun(self._store.file, task, repeat, since)
        late_runs.keep(run, future, partial(_save_late, run, self.model.inputs, self._check.passed[task.level]))

    def _repeat(self, level: int, y: Array, compare: Receiver) -> None:
        def receive(task: Task, outcome: Outcome) -> None:
            self.count(level, len(outcome.rows), outcome.seconds)
            compare(task, outcome)

        self._dispatch(y, {level: np.arange(len(y))}, receive, None)

    def _dispatch(self, y: Array, rows: dict[int, IntArray], receive: Receiver, keep: Keeper | None) -> None:
        def timed(task: Task, outcome: Outcome) -> None:
            if outcome.failure is None:
                self._paces[task.level].note(len(task.y), outcome.seconds)
            receive(task, outcome)

        if not any(map(len, rows.values())):
            return
        simulator = self.model.simulator
        try:
            if self._workers is None:
                run_here(simulator, self._tasks(y, rows, sorted(rows)), timed, self.checkpoint)
            else:
                # The longest runs go first, so that none is left to finish alone.
                tasks = self._tasks(y, rows, sorted(rows, reverse=True))
                Dispatch(self._workers, simulator, timed, self.checkpoint).run(tasks, keep)
        except ModelError as error:
            kept = f"The finished runs are in {self._path}." if self._store else "With store=, finished runs are kept."
            error.add_note(kept)
            raise

    def _tasks(self, y: Array, rows: dict[int, IntArray], levels: list[int]) -> Iterator[Task]:
        for level in levels:
            left = rows[level]
            while len(left):
                size = min(self._task_size(level, len(rows[level])), len(left))
                seconds = self._paces[level].seconds(size)
                self.require(size * self.cost(level))
                if self._workers and seconds:
                    # A run that outlasts the call is lost if its workers are shut down then.
                    self.require_time(seconds)
                yield Task(level, left[:size], y if size == len(y) else y[left[:size]], seconds)
                left = left[size:]

    def _task_size(self, level: int, batch: int) -> int:
        vectorized = self.model.simulator.vectorized
        if self._store and not vectorized:
            return 1
        seconds = (self.max_time - self.elapsed) / 2
        if self._workers or self._should_stop:
            seconds = _TASK_SECONDS
        elif self._store:
            seconds = min(seconds, _STORED_TASK_SECONDS)
        size = self._paces[level].size(seconds, shares_start_up=vectorized)
        if size is None:
            # With M = N, a function written for one point would pass the check of shapes.
            return (3 if len(self.model.inputs) == 2 else 2) if vectorized and not self._workers else 1
        return int(min(size, math.ceil(batch / self._workers.width) if self._workers else batch))

    def _accept(self, level: int, values: Array, seconds: float, reused: bool = False) -> Array:
        if self.output_shape is None:
            shape = values.shape[1:]
            self.output_shape = tuple(self._store.fact("output shape", shape)) if self._store else shape
        if values.shape[1:] != self.output_shape:
            raise ModelError(
                f"{self.model.simulator.subject(level)} returned values of shape {values.shape[1:]} a point, but "
                f"earlier {self.output_shape}. Every run must return the same outputs, one row a point."
            )
        self.count(level, len(values), seconds, reused)
        return values.reshape(len(values), -1)

    def _reuse(
        self, y: Array, rows: IntArray, level: int, repeat: bool, found: list[tuple[IntArray, Array]]
    ) -> IntArray:
        """Add the stored values at these rows' points to `found`, and return the rows that have none."""
        if self._store is None or not (stored := self._store.find(level, repeat, y[rows])):
            return rows
        known, values, seconds = map(np.array, zip(*stored, strict=True))
        shaped = values.reshape(len(values), *self._store.fact("output shape"))
        found.append((rows[known], self._accept(level, shaped, seconds.sum(), reused=True)))
        return np.delete(rows, known)


def _save(store: RunStore, task: Task, repeat: bool, outcome: Outcome) -> None:
    store.add_runs(task.level, repeat, task.y[outcome.rows], outcome.values, outcome.seconds / len(outcome.rows))


def _save_late(run: late_runs.LateRun, inputs: Inputs, solver: str, outcome: Outcome) -> None:
    """Unless the store has gone to another solver in the meantime."""
    with RunStore.borrowed(run.store, inputs) as store:
        solvers, shape = solvers_of(store, run.task.level), list(outcome.values.shape[1:])
        if solver in solvers["current"] + solvers["earlier"] and store.fact("output shape", shape) == shape:
            _save(store, run.task, run.repeat, outcome)


def _rows_in(y: Array, rows: IntArray, runs: list[late_runs.LateRun]) -> IntArray:
    in_flight = {point.tobytes() for run in runs for point in run.task.y}
    return np.array([row for row in rows if y[row].tobytes() in in_flight], dtype=np.int64)


def _in_order(parts: list[tuple[IntArray, Array]]) -> Array:
    if len(parts) == 1:
        return parts[0][1]
    rows, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    return values[np.argsort(rows, kind="stable")]
