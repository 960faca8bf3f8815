"""The one path by which a model is run: past the store's check, then here or on workers, within a budget."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polylevel._types import Array, IntArray
from polylevel.models import late_runs
from polylevel.models.budget import Budget
from polylevel.models.dispatch import POLL_SECONDS, Dispatch, Keeper, Receiver, run_here
from polylevel.models.far_out import far_out_hint
from polylevel.models.mailbox import Letter, Mailbox, collect, folder_of
from polylevel.models.pacing import Pace
from polylevel.models.returned import layout_of
from polylevel.models.runs import Batch, Runs
from polylevel.models.simulator import ModelError, Outcome
from polylevel.models.status import Halt, Status
from polylevel.models.store import RunStore
from polylevel.models.store_check import StoreCheck, solvers_of
from polylevel.models.threads import WorkerThreads
from polylevel.models.workers import Task, Workers
from polylevel.polynomials.inputs import Inputs

#: Runs are grouped into tasks of about this long where they are shared out or may be stopped, and into tasks of the
#: second length where they can only be lost in a crash.
_TASK_SECONDS = 0.05
_STORED_TASK_SECONDS = 1.0


class _Open(NamedTuple):
    """Open runs on one level, from several batches: each one's point, batch and row there."""

    y: Array
    owners: IntArray
    rows: IntArray


class Runner:
    def __init__(self, budget: Budget, executor: Any, store: str | PathLike[str] | None, store_check: bool) -> None:
        if not isinstance(store, str | PathLike | None) or not isinstance(store_check, bool | np.bool_):
            raise TypeError("store must be a path, such as 'runs.db', and store_check must be True or False.")
        self.budget = budget
        self._model = budget.model
        self._simulator = budget.model.simulator
        self._path = store
        self._checks_store = store_check
        self._is_repeat = False
        self._paces: defaultdict[int, Pace] = defaultdict(Pace)
        if executor is None and self._simulator.is_remote:
            # This thread stays free to keep the time, should the server hang.
            executor = WorkerThreads()
        self._workers = None if executor is None else Workers(executor, self._simulator)

    @contextlib.contextmanager
    def opened(self, plan: str, remembers: bool = True) -> Iterator[Runs]:
        """The table of runs, with the store held."""
        with contextlib.ExitStack() as stack:
            store = None
            if self._path is not None:
                store = stack.enter_context(contextlib.closing(RunStore(self._path, self._model.inputs)))
                self._check = StoreCheck(store, self._model, self._checks_store, self._repeat)
                stack.enter_context(contextlib.closing(self._check))
                for letter in collect(store.file, is_last_call=not late_runs.in_flight(store.file)):
                    _save(store, letter)
            self._runs = Runs(self._model.inputs, plan, store, remembers, self._model.outputs)
            yield self._runs

    def check_store(self) -> None:
        """Check every level that the plan has stored, before any new run is written."""
        if self._runs.store:
            levels = {level for batch in self._runs.stored for level in batch.levels}
            self._verify(level for level in levels if level <= self._model.max_level)

    def complete(self, batches: Sequence[Batch]) -> None:
        """Fill in every value of these batches."""
        runs = self._runs
        levels = sorted({level for batch in batches for level in batch.levels})
        late = []
        if runs.store:
            self._verify(levels)
            # Listed before the store is read, so that none arrives unnoticed in between.
            late = [run for run in late_runs.in_flight(runs.store.file) if run.task.level in levels]
        self.budget.admit(runs, batches)
        in_flight = {(run.task.level, point.tobytes()) for run in late for point in run.task.y}
        if self.budget.costs_are_seconds and self.budget.max_work < np.inf and self._workers:
            # A budget in seconds means nothing for a level until one of its runs has been timed.
            self._run(batches, [level for level in levels if self.budget.pace(level) is None], in_flight, most=1)
            self.budget.require(self.budget.cost_of(batches))
        self._run(batches, levels, in_flight)
        if late:
            self._await(late, batches)
            self._run(batches, levels, set())
        for batch in batches:
            self._model.check_levels_differ(batch.values)

    def _verify(self, levels: Iterable[int]) -> None:
        try:
            self._check.verify(levels)
        except Halt as halt:
            if halt.status is Status.STOPPED:
                raise
            cause = f"Some runs in {self._path} have to be repeated before the rest can be trusted. {halt.cause}"
            remedy = "Raise the budget or, if the solver has not changed, pass store_check=False."
            raise Halt(halt.status, cause, remedy) from halt

    def _run(
        self, batches: Sequence[Batch], levels: list[int], left_out: set[tuple[int, bytes]], most: int | None = None
    ) -> None:
        wanted = {level: _open_runs(batches, level, left_out) for level in levels}

        def receive(task: Task, outcome: Outcome) -> None:
            if len(outcome.rows):
                self._runs.check_outputs(outcome, self._simulator.subject(task.level))
                values = outcome.values.reshape(len(outcome.rows), -1)
                done = task.rows[outcome.rows]
                owners = wanted[task.level].owners[done]
                rows = wanted[task.level].rows[done]
                for owner in range(owners[0], owners[-1] + 1):
                    own = slice(*np.searchsorted(owners, [owner, owner + 1]))
                    if own.start < own.stop:
                        self._runs.finish(
                            batches[owner], task.level, rows[own], values[own], outcome.seconds / len(done)
                        )
                self._runs.on_outputs()

        self._is_repeat = batches[0].is_repeat
        keep = self._keep if self._runs.store else None
        self._dispatch({level: runs.y[:most] for level, runs in wanted.items()}, receive, keep)

    def _await(self, late: list[late_runs.LateRun], batches: Sequence[Batch]) -> None:
        """Runs that an earlier call left in flight are not made twice, unless they are overdue."""
        for run in late:
            needed = {point.tobytes() for point in _open_runs(batches, run.task.level, set()).y}
            while run.task.y[0].tobytes() in needed and run.is_awaited(self.budget.pace(run.task.level)):
                self.budget.checkpoint()
                run.arrived.wait(POLL_SECONDS)
        self.budget.take_stored(self._runs, batches)

    def _keep(self, task: Task, future: Future[Outcome], since: float) -> None:
        assert self._runs.store is not None and self._workers is not None and task.mailbox is not None
        file = self._runs.store.file
        if not self._workers.can_withdraw:
            task.mailbox.folder.mkdir(exist_ok=True)
        late_runs.keep(
            late_runs.LateRun(file, task, since), future, partial(_save_late, file, self._model.inputs, task)
        )

    def _repeat(self, level: int, y: Array, compare: Receiver) -> None:
        self._dispatch({level: y}, compare, None)

    def _dispatch(self, points: dict[int, Array], receive: Receiver, keep: Keeper | None) -> None:
        def counted(task: Task, outcome: Outcome) -> None:
            self.budget.count(task.level, len(outcome.rows), outcome.seconds)
            receive(task, outcome.in_order(layout_of(self._runs.outputs)))
            if self._runs.store and len(outcome.rows):
                self._check.files.has_run(task.level)
            if outcome.failure:
                failed = np.delete(task.y, outcome.rows, axis=0)
                if len(failed):
                    outcome.failure.args = (f"{outcome.failure}{far_out_hint(self._model.inputs, failed[0])}",)
                raise outcome.failure
            self._paces[task.level].note(len(task.y), outcome.seconds)

        if not any(map(len, points.values())):
            return
        try:
            if self._workers is None:
                run_here(self._simulator, self._tasks(points, sorted(points)), counted, self.budget.checkpoint)
            else:
                # The longest runs go first, so that none is left to finish alone.
                tasks = self._tasks(points, sorted(points, reverse=True))
                Dispatch(self._workers, self._simulator, counted, self.budget.checkpoint).run(tasks, keep)
        except ModelError as error:
            kept = f"The finished runs are in {self._path}." if self._path else "With store=, finished runs are kept."
            error.add_note(kept)
            raise

    def _tasks(self, points: dict[int, Array], levels: list[int]) -> Iterator[Task]:
        for level in levels:
            y = points[level]
            start = 0
            while start < len(y):
                size = min(self._task_size(level, len(y)), len(y) - start)
                seconds = self._paces[level].seconds(size)
                self.budget.require(size * self.budget.cost(level))
                if self._workers and seconds:
                    # A run that outlasts the call is lost if its workers are shut down then.
                    self.budget.require_time(size * self._paces[level].quickest)
                yield Task(
                    level, np.arange(start, start + size), y[start : start + size], seconds, self._mailbox(level)
                )
                start += size

    def _mailbox(self, level: int) -> Mailbox | None:
        """None for the repeats that check a store."""
        if self._runs.store is None or level not in self._check.passed:
            return None
        return Mailbox(folder_of(self._runs.store.file), self._check.passed[level], self._is_repeat)

    def _task_size(self, level: int, batch: int) -> int:
        vectorized = self._simulator.vectorized
        if self._runs.store and not vectorized:
            return 1
        seconds = (self.budget.max_time - self.budget.elapsed) / 2
        if self._workers or self.budget.should_stop:
            seconds = _TASK_SECONDS
        elif self._runs.store:
            seconds = min(seconds, _STORED_TASK_SECONDS)
        size = self._paces[level].size(seconds, shares_start_up=vectorized)
        if size is None:
            # With M = N, a function written for one point would pass the check of shapes.
            return (3 if len(self._model.inputs) == 2 else 2) if vectorized and not self._workers else 1
        return int(min(size, math.ceil(batch / self._workers.width) if self._workers else batch))


def _open_runs(batches: Sequence[Batch], level: int, left_out: set[tuple[int, bytes]]) -> _Open:
    parts = []
    for owner, batch in enumerate(batches):
        if level in batch.levels:
            rows = batch.open_rows(level)
            if left_out:
                rows = rows[[(level, batch.y[row].tobytes()) not in left_out for row in rows]]
            y = batch.y if len(rows) == len(batch.y) else batch.y[rows]
            parts.append(_Open(y, np.full(len(rows), owner), rows))
    return parts[0] if len(parts) == 1 else _Open(*map(np.concatenate, zip(*parts, strict=True)))


def _save_late(file: Path, inputs: Inputs, task: Task, outcome: Outcome) -> None:
    assert task.mailbox is not None
    with RunStore.borrowed(file, inputs) as store:
        _save(store, task.mailbox.letter(task.level, task.y, outcome))


def _save(store: RunStore, letter: Letter) -> None:
    """Unless the store has gone to another solver in the meantime."""
    solvers = solvers_of(store, letter.level)
    shape = list(letter.values.shape[1:])
    is_ours = letter.solver in solvers["current"] + solvers["earlier"] and letter.y.shape[1] == len(
        store.fact("inputs")
    )
    is_ours = is_ours and (not letter.names or store.fact("outputs") in (None, letter.names))
    if is_ours and store.fact("output shape", shape) == shape:
        store.add_runs(letter.level, letter.repeat, letter.y, letter.values, letter.seconds / len(letter.y))
