"""Carry out tasks here or on workers, handing back each outcome as it arrives."""

import contextlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TypeAlias

from polylevel._types import Checkpoint
from polylevel.models.simulator import ModelError, Outcome, Simulator
from polylevel.models.status import Halt
from polylevel.models.workers import Task, Workers

POLL_SECONDS = 0.1
#: How long runs in flight may hold up a call that is out of time, or has been stopped.
GRACE_SECONDS = 2.0
#: After a failure they are awaited until they have taken this many times as long as expected, or these seconds.
_PATIENCE = 10
_UNTIMED_SECONDS = 5.0
Receiver: TypeAlias = Callable[[Task, Outcome], None]
#: Takes over a task that is still running when the call ends, and the time at which it was handed out.
Keeper: TypeAlias = Callable[[Task, Future[Outcome], float], None]


def run_here(simulator: Simulator, tasks: Iterator[Task], receive: Receiver, checkpoint: Checkpoint) -> None:
    for task in tasks:
        checkpoint()
        receive(task, simulator.attempt(task.y, task.level, task.seconds))


class Dispatch:
    """One batch on workers, which never get more tasks than they can start."""

    def __init__(self, workers: Workers, simulator: Simulator, receive: Receiver, checkpoint: Checkpoint) -> None:
        self._workers = workers
        self._simulator = simulator
        self._receive = receive
        self._checkpoint = checkpoint
        self._pending: dict[Future[Outcome], tuple[Task, float]] = {}
        self._running_since: dict[Future[Outcome], float] = {}

    def run(self, tasks: Iterator[Task], keep: Keeper | None) -> None:
        """If anything ends the batch early, runs in flight are received or go to `keep`; without that, dropped."""
        try:
            while True:
                self._checkpoint()
                self._hand_out(tasks)
                if not self._pending:
                    return
                self._collect()
                self._check_deadlines()
        except BaseException as ending:
            if keep is None or self._workers.can_withdraw:
                self._pending = {future: entry for future, entry in self._pending.items() if not future.cancel()}
            if keep is not None:
                self._settle(keep, is_urgent=isinstance(ending, KeyboardInterrupt))
            raise

    def _hand_out(self, tasks: Iterator[Task]) -> None:
        while len(self._pending) < self._workers.width and (task := next(tasks, None)):
            try:
                self._pending[self._workers.submit(task)] = task, time.monotonic()
            except ModelError:
                raise
            except Exception as cause:
                unfinished = [earlier for earlier, _ in self._pending.values()]
                raise self._workers.explain([*unfinished, task], cause) from cause

    def _collect(self) -> None:
        done, _ = wait(self._pending, POLL_SECONDS, FIRST_COMPLETED)
        for future in [future for future in self._pending if future in done or future.cancelled()]:
            if not has_outcome(future):
                # A broken pool fails all its tasks, of which the oldest were the ones that it was running.
                failed = [other for other in self._pending if other.done() and not has_outcome(other)]
                cause = RuntimeError("It was cancelled.") if future.cancelled() else future.exception()
                error = self._workers.explain([self._pending.pop(other)[0] for other in failed], cause)
                raise error from (error.__cause__ if error is cause else cause)
            self._receive(self._pending.pop(future)[0], future.result())

    def _check_deadlines(self) -> None:
        """A worker times its own runs, but not while compiled code holds its interpreter's lock."""
        if self._simulator.timeout is None:
            return
        for future, (task, _) in self._pending.items():
            if future.running():
                since = self._running_since.setdefault(future, time.monotonic())
                # A process pool counts a task as running while it waits behind one other.
                if time.monotonic() > since + 2 * self._simulator.timeout * len(task.y) + 15 * GRACE_SECONDS:
                    del self._pending[future]
                    raise self._simulator.overdue(task.y, task.level, self._simulator.timeout * len(task.y))

    def _settle(self, keep: Keeper, is_urgent: bool) -> None:
        """An earlier failure is already on its way to the user. Runs that fail now are tried again next time."""
        deadline = time.monotonic() + GRACE_SECONDS if is_urgent else self._patience()
        try:
            while self._pending and time.monotonic() < deadline:
                with contextlib.suppress(ModelError):
                    self._collect()
                try:
                    self._checkpoint()
                except Halt:
                    deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
        finally:
            for future, (task, since) in self._pending.items():
                keep(task, future, since)

    def _patience(self) -> float:
        """A run that arrives after its call is still kept, but a cluster may be shut down before that."""
        untimed = _UNTIMED_SECONDS if self._workers.can_withdraw else 60 * _UNTIMED_SECONDS
        ends = [
            since + (_PATIENCE * task.seconds if task.seconds else untimed) for task, since in self._pending.values()
        ]
        return max([time.monotonic(), *ends]) + GRACE_SECONDS


def has_outcome(future: Future[Outcome]) -> bool:
    return not future.cancelled() and future.exception() is None
