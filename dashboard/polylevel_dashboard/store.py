"""One visitor's state. The views read it, and the widgets write it."""

from dataclasses import fields
from functools import partial
from typing import Any

import param

from polylevel_dashboard.experiment import Experiment, Progress
from polylevel_dashboard.jobs import Job
from polylevel_dashboard.settings import METHODS, PROBLEMS, Settings

_SETTINGS = [setting.name for setting in fields(Settings)]


class Store(param.Parameterized):
    problem = param.Selector(default="elliptic", objects={entry.title: key for key, entry in PROBLEMS.items()})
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
    progress = param.ClassSelector(class_=Progress)

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self.jobs: dict[str, Job[Any]] = {}
        self.launch("experiment", Experiment(self.settings))
        self.progress = self.jobs["experiment"].progress

    @property
    def settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in _SETTINGS})

    @param.depends(*_SETTINGS, watch=True)
    async def restart(self, *_: object) -> None:
        self.launch("experiment", Experiment(self.settings))
        await self.follow()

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
            self.tolerance = 1e-2 if PROBLEMS[self.problem].relative else 1e-4
            self.method = "adaptive"
