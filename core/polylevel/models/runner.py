"""The one path by which every method runs a model: through the store, then an executor, within a budget."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from typing import Any, TypedDict, Unpack

import numpy as np

from polylevel._types import Array, IntArray, PerOutput, seed_from
from polylevel.models.budget import Budget
from polylevel.models.dispatch import Task, as_executor, run_here, run_on
from polylevel.models.model import Model
from polylevel.models.simulator import ModelError, Outcome
from polylevel.models.store import RunStore, StoredBatch, StoreError

#: Runs are grouped into tasks of about this long wherever one may be interrupted, lost or shared out.
_TASK_SECONDS = 0.05
#: A batch for an executor is cut into at least this many tasks, if it has that many points.
_LEAST_TASKS = 64
#: A repeated run may differ from the stored one by this much of the level's values.
_STORE_TOLERANCE = 1e-10


class RunOptions(TypedDict, total=False):
    """How runs are made. `approximate`, `integrate` and `expectation` all take these."""

    #: In the model's cost units; runs from a store are free.
    max_work: float | None
    #: In seconds. A run that has started is not cut short.
    max_time: float | None
    #: Asked about ten times a second, so that another thread can end a step early.
    should_stop: Callable[[], bool] | None
    #: A concurrent.futures.Executor or a Dask Client.
    executor: Any
    #: The path of a SQLite file that keeps every run, for this call and later ones.
    store: str | PathLike[str] | None
    #: Whether to repeat one stored run on each level before trusting the rest.
    store_check: bool


class Runner(Budget):
    """All runs of one call to a method. Values come back as (M, Q), whatever the model's own shape."""

    def __init__(self, model: Model, **options: Unpack[RunOptions]) -> None:
        if unknown := set(options) - set(RunOptions.__annotations__):
            raise TypeError(
                f"There is no option {min(unknown)!r}. The options are in the docstring of the *_steps call."
            )
        super().__init__(model, options.get("max_work"), options.get("max_time"), options.get("should_stop"))
        self._executor = as_executor(options.get("executor"))
        self._path, self._checks_store = options.get("store"), options.get("store_check", True)
        self._store: RunStore | None = None
        self._plan, self._checked = "", set[int]()
        self._recorded: set[tuple[tuple[int, ...], int]] = set()
        #: () for one output and (Q,) for several, once the model has run.
        self.output_shape: tuple[int, ...] | None = None

    def resume(self, plan: str, rng: np.random.Generator) -> tuple[int, list[StoredBatch]]:
        """The seed and the stored batches of `plan`, which names a method and whatever fixes its points.

        The seed is drawn from `rng`, unless the store has one: that one leads to the points already paid for.
        """
        seed, self._plan = seed_from(rng), plan
        if self._path is None:
            return seed, []
        self._store = RunStore(self._path, self.model.inputs)
        batches = self._store.batches(plan)
        self._recorded = {(batch.levels, hash(batch.y.tobytes())) for batch in batches}
        return self._store.fact(f"seed {plan}", seed), batches

    def close(self) -> None:
        if self._store:
            self._store.close()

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
        found: dict[int, list[tuple[IntArray, Array]]] = {level: [] for level in levels}
        missing = {level: self._reuse(y, level, repeat, found[level]) for level in levels}
        self.require(sum(len(rows) * self.cost(level) for level, rows in missing.items()))
        if self._store and (key := (tuple(levels), hash(y.tobytes()))) not in self._recorded:
            self._store.add_batch(self._plan, StoredBatch(tuple(levels), role, density(), y))
            self._recorded.add(key)

        def receive(task: Task, outcome: Outcome) -> None:
            if len(outcome.rows):
                values = self._accept(task.level, outcome.values, outcome.seconds)
                found[task.level].append((task.rows[outcome.rows], values))
                if self._store:
                    self._store.add_runs(
                        task.level, repeat, task.y[outcome.rows], values, outcome.seconds / len(values)
                    )
            if outcome.failure:
                raise outcome.failure

        if self.costs_are_seconds and self.max_work < np.inf:
            # A budget in seconds means nothing for a level until one of its runs has been timed.
            first = {level: rows[:1] for level, rows in missing.items() if self.pace(level) is None and self._executor}
            self._dispatch(y, first, receive)
            missing |= {level: missing[level][1:] for level in first}
            self.require(sum(len(rows) * self.cost(level) for level, rows in missing.items()))
        self._dispatch(y, missing, receive)
        values = {level: _in_order(parts) for level, parts in found.items()}
        self.model.check_levels_differ(values)
        return values

    def _dispatch(self, y: Array, rows: dict[int, IntArray], receive: Callable[[Task, Outcome], None]) -> None:
        simulator, keeps = self.model.simulator, self._store is not None
        try:
            if self._executor is None:
                run_here(simulator, self._tasks(y, rows, sorted(rows)), receive, self.checkpoint)
            else:
                # The longest runs go first, so that none is left to finish alone.
                tasks = self._tasks(y, rows, sorted(rows, reverse=True))
                run_on(self._executor, simulator, tasks, receive, self.checkpoint, save_running=keeps)
        except ModelError as error:
            kept = f"The finished runs are in {self._path}." if keeps else "With store=, finished runs are kept."
            error.add_note(kept)
            raise

    def _tasks(self, y: Array, rows: dict[int, IntArray], levels: list[int]) -> Iterator[Task]:
        for level in levels:
            left = rows[level]
            while len(left):
                size = self._task_size(level, len(rows[level]))
                self.require(min(size, len(left)) * self.cost(level))
                yield Task(level, left[:size], y if size >= len(left) == len(y) else y[left[:size]])
                left = left[size:]

    def _task_size(self, level: int, batch: int) -> int:
        pace, vectorized = self.pace(level), self.model.simulator.vectorized
        if self._store and not vectorized:
            return 1
        if self._executor is not None:
            return 1 if pace is None else int(np.clip(_TASK_SECONDS / pace, 1, max(batch / _LEAST_TASKS, 1)))
        if pace is None:
            # With M = N, a function written for one point would pass the check of shapes.
            return (3 if len(self.model.inputs) == 2 else 2) if vectorized else 1
        seconds = _TASK_SECONDS if self._store or self._should_stop else (self.max_time - self.elapsed) / 2
        return int(np.clip(seconds / pace, 1, batch))

    def _accept(self, level: int, values: Array, seconds: float, reused: bool = False) -> Array:
        subject = self.model.simulator.subject(level)
        if self.output_shape is None:
            self.output_shape = values.shape[1:]
            if self._store:
                self._store.fact("output shape", self.output_shape)
        if values.shape[1:] != self.output_shape:
            raise ModelError(
                f"{subject} returned values of shape {values.shape[1:]} a point, but earlier {self.output_shape}. "
                "Every run must return the same outputs, one row a point."
            )
        if max(values.max(), -values.min()) > 1e100:
            raise ModelError(
                f"{subject} returned {np.abs(values).max():.1e}, too large to square. Rescale the output or, if the "
                "solver is unstable there, start from a finer level."
            )
        self.count(level, len(values), seconds, reused)
        return values.reshape(len(values), -1)

    def _reuse(self, y: Array, level: int, repeat: bool, found: list[tuple[IntArray, Array]]) -> IntArray:
        """Add the stored values at these points to `found`, and return the rows that have none."""
        rows = np.arange(len(y))
        if self._store is None:
            return rows
        if self._checks_store and level not in self._checked:
            self._repeat_one(self._store, level)
            self._checked.add(level)
        stored = list(self._store.find(level, repeat, y))
        if not stored:
            return rows
        known, values, seconds = map(np.array, zip(*stored, strict=True))
        shaped = values.reshape(len(values), *self._store.fact("output shape", None))
        found.append((known, self._accept(level, shaped, seconds.sum(), reused=True)))
        return np.delete(rows, known)

    def _repeat_one(self, store: RunStore, level: int) -> None:
        """Refuse a store whose values this model no longer gives."""
        if (runs := store.some_runs(level)) is None:
            return
        points, values = runs
        scale = np.maximum(np.abs(values).max(axis=0), 1e-300)
        # Another run each time, so that a change in part of the range does not hide for ever. No result depends on it.
        row = secrets.randbelow(len(points))

        def compare(_: Task, outcome: Outcome) -> None:
            if outcome.failure:
                raise outcome.failure
            self.count(level, 1, outcome.seconds)
            now, simulator = outcome.values.ravel(), self.model.simulator
            reshaped = list(outcome.values.shape[1:]) != store.fact("output shape", None)
            if reshaped or (np.abs(now - values[row]) > _STORE_TOLERANCE * scale).any():
                raise StoreError(
                    f"{simulator.subject(level)} now returns {now[:4].tolist()} at {simulator.describe(points[row])}, "
                    f"but {store.path} has {values[row, :4].tolist()}. If the solver has changed, use a new store. If "
                    "it is noisy, or too costly to check, pass store_check=False."
                )

        self._dispatch(points, {level: np.array([row])}, compare)


def _in_order(parts: list[tuple[IntArray, Array]]) -> Array:
    if len(parts) == 1:
        return parts[0][1]
    rows, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    return values[np.argsort(rows, kind="stable")]
