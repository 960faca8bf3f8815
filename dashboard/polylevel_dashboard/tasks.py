"""One visitor's hold on jobs: those that the open view asked for when it was last drawn."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from polylevel_dashboard.jobs import STOPPED, Job, Key, Outcome, Value, Work
from polylevel_dashboard.own_runs import OwnRuns

#: Finished jobs that are kept, so that going back to a tab or a setting shows it at once.
_KEPT = 12
_WAITING: Outcome[Any] = Outcome(None, True, "Press Start to run your model.")


class Tasks:
    """`query` spells out the visitor's present state."""

    def __init__(self, own: OwnRuns | None = None, query: Callable[[], str] = str) -> None:
        #: The longest unused comes first.
        self._held: dict[Key, Job] = {}
        #: Runs of a user's own model. They start only on request, and outlast a change of tab or setting.
        self._own = own or OwnRuns()
        self._query = query
        self._stopped: dict[Key, Outcome[Any]] = {}
        self._shown: dict[Key, Outcome[Any]] = {}
        self._afresh = False

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Whatever is not asked for within this block is no longer computed."""
        self._shown = {}
        try:
            yield
        finally:
            self._afresh = False
            wanted = self._shown.keys()
            # What was stopped stays so, through other views and settings.
            for key in [key for key in self._stopped if key not in wanted][:-_KEPT]:
                del self._stopped[key]
            spare = [key for key in self._held if key not in wanted]
            kept = [key for key in spare if self._held[key].outcome.finished][-_KEPT:]
            for key in set(spare) - set(kept):
                self._held.pop(key).release()

    def need(
        self,
        work: Work[Value],
        *arguments: Hashable,
        costly: bool = False,
        afresh: bool | None = None,
        once: bool = False,
    ) -> Outcome[Value]:
        """How `work` stands. Costly work begins only when `afresh`, which by default means just after `start`.

        With `once`, costly work that has given its value is never begun again.
        """
        key = (work, arguments)
        afresh = self._afresh if afresh is None else afresh
        if costly:
            self._shown[key] = self._need_own(key, afresh, once)
            return self._shown[key]
        if afresh:
            self._stopped.pop(key, None)
        job = self._held.pop(key, None)
        if afresh or not (job or key in self._stopped):
            earlier, job = job, Job.hold(key, afresh)
            if earlier:
                earlier.release()
        if job:
            self._held[key] = job
        self._shown[key] = job.outcome if job else self._stopped[key]
        return self._shown[key]

    def _need_own(self, key: Key, afresh: bool, once: bool) -> Outcome[Any]:
        job = self._own.find(key)
        if afresh and not (once and job and job.outcome.value is not None):
            self._own.start(key, self._query())
        if job := self._own.find(key):
            return job.outcome
        if not self._own.is_running:
            return _WAITING
        settings = self._own.query.replace("&", ", ") or "those that the page opens with"
        return Outcome(None, True, f"Your model is running with other settings ({settings}). Go back, or press Stop.")

    def start(self) -> None:
        """Have the next drawing start all that it needs, even what was stopped or has finished."""
        self._afresh = True

    def stop(self) -> None:
        """Keep what has arrived. A job goes on for any other visitor who holds it, unless it runs the user's model."""
        self._own.stop()
        for key, job in list(self._held.items()):
            if not job.outcome.finished:
                self._stopped[key] = replace(job.outcome, finished=True, failure=STOPPED)
                self._held.pop(key).release()

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1].release()
        self._shown, self._stopped = {}, {}

    @property
    def is_running(self) -> bool:
        outcomes = [*self._shown.values(), *(job.outcome for job in self._held.values())]
        return self._own.is_running or not all(outcome.finished for outcome in outcomes)

    def news(self) -> tuple[bool, bool]:
        """Whether anything has arrived since the last drawing, and whether that is a first or a last value."""
        jobs = ((shown, self._held.get(key) or self._own.find(key)) for key, shown in self._shown.items())
        changes = [(shown, job.outcome) for shown, job in jobs if job and job.outcome is not shown]
        return bool(changes), any(old.value is None or new.finished for old, new in changes)
