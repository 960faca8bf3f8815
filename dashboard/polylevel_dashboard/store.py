"""One visitor's state. The views read it, and the widgets write it."""

from dataclasses import fields
from functools import partial
from typing import Any

import param

from polylevel_dashboard.experiment import Experiment, Progress, Waiting
from polylevel_dashboard.jobs import Job
from polylevel_dashboard.settings import METHODS, PROBLEMS, Problem, Settings

_LONG_BUDGETS = {"10 min": 600, "1 h": 3600, "1 day": 86_400, "1 week": 604_800}
_SETTINGS = [setting.name for setting in fields(Settings)]


class Store(param.Parameterized):
    problem = param.Selector(objects={problem.title: problem for problem in PROBLEMS.values()})
    N = param.Integer(default=2, bounds=(1, 10))
    d = param.Integer(default=2, bounds=(1, 3))
    r = param.Integer(default=1, bounds=(1, 4))
    s = param.Integer(default=3, bounds=(1, 6))
    modes = param.Selector(default=20, objects=[5, 10, 20, 50, 100])
    tolerance = param.Selector(default=1e-4, objects={f"1e-{k}": float(f"1e-{k}") for k in range(1, 7)})
    seed = param.Integer(default=0, bounds=(0, 999_999))
    budget = param.Selector(default=30, objects={f"{seconds} s": seconds for seconds in (3, 10, 30, 60, 120)})

    #: The method whose levels and terms are shown.
    method = param.Selector(default="adaptive", objects={title: key for key, title in METHODS.items()})
    #: Whether a view that depends on N, whatever the problem, is open.
    needs_N = param.Boolean(default=False)
    progress = param.ClassSelector(class_=Progress)

    def __init__(self, own: Problem | None = None, **values: Any) -> None:
        super().__init__(**values)
        self.jobs: dict[str, Job[Any]] = {}
        if own:
            self.param.problem.objects = {own.title: own} | self.param.problem.names
            self.param.budget.objects = self.param.budget.names | _LONG_BUDGETS
            with param.parameterized.discard_events(self):
                self.param.update(problem=own, tolerance=1e-2, budget=3600)
        self._replace_experiment(start=not self.problem.is_own)
        self.progress = self.jobs["experiment"].progress

    @property
    def settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in _SETTINGS})

    @param.depends(*_SETTINGS, watch=True)
    async def _follow_settings(self) -> None:
        # A user's own runs may be costly, so they wait for Start.
        self._replace_experiment(start=not self.problem.is_own)
        await self.follow()

    async def start(self, *_: object) -> None:
        self._replace_experiment(start=True)
        # The first runs may take minutes, and Stop must work meanwhile.
        self.progress = Progress(self.settings)
        await self.follow()

    def _replace_experiment(self, start: bool) -> None:
        self.launch("experiment", Experiment(self.settings) if start else Waiting(self.settings))

    async def follow(self) -> None:
        job = self.jobs["experiment"]
        await job.follow(partial(setattr, self, "progress"), lambda: self.jobs["experiment"] is job)

    def launch(self, name: str, job: Job[Any]) -> None:
        """Start a job in place of the last one of this name."""
        if name in self.jobs:
            self.jobs[name].stop()
        self.jobs[name] = job
        job.start()

    def stop(self, *_: object) -> None:
        for job in self.jobs.values():
            job.stop()

    @param.depends("problem", watch=True)
    def _loosen_for_new_problem(self) -> None:
        """A relative tolerance of 1e-4 is far harder than an absolute one, so each kind starts from its own."""
        with param.parameterized.batch_call_watchers(self):
            self.tolerance = 1e-2 if self.problem.relative else 1e-4
            self.method = "adaptive"
