"""One visitor's state. The views read it, and the widgets write it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from typing import Any

import param

from polylevel_dashboard.experiment import Experiment, Progress
from polylevel_dashboard.settings import METHODS, PROBLEMS, Settings

#: Shared by all visitors. A run holds a thread until it ends, and every run has a budget.
WORKERS = ThreadPoolExecutor(max_workers=32, thread_name_prefix="polylevel")
_SETTINGS = [setting.name for setting in fields(Settings)]
_POLL_SECONDS, _REDRAW_SECONDS = 0.02, 0.25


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
        self._experiment = self._launch()
        self.progress = self._experiment.progress

    @property
    def settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in _SETTINGS})

    @param.depends(*_SETTINGS, watch=True)
    async def restart(self, *_: object) -> None:
        self.stop()
        self._experiment = self._launch()
        await self.follow()

    async def follow(self) -> None:
        """Publish the present experiment's progress, a few times a second, until it ends or is replaced."""
        experiment = self._experiment
        while experiment is self._experiment:
            latest = experiment.progress
            has_points = any(trace.points for trace in latest.traces.values())
            # An empty plot between two settings would only flicker, and delay the first new point.
            if latest is not self.progress and (has_points or latest.finished):
                self.progress = latest
            if latest.finished:
                return
            await asyncio.sleep(_REDRAW_SECONDS if has_points else _POLL_SECONDS)

    def stop(self, *_: object) -> None:
        self._experiment.stop()

    @param.depends("problem", watch=True)
    def _loosen_for_new_problem(self) -> None:
        """A relative tolerance of 1e-4 is far harder than an absolute one, so each kind starts from its own."""
        with param.parameterized.batch_call_watchers(self):
            self.tolerance = 1e-2 if PROBLEMS[self.problem].relative else 1e-4
            self.method = "adaptive"

    def _launch(self) -> Experiment:
        experiment = Experiment(self.settings)
        WORKERS.submit(experiment.run)
        return experiment
