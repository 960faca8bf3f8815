"""About how many seconds a plan takes."""

import time
from dataclasses import dataclass

import numpy as np

import polylevel as pl

#: Levels are timed until one run takes this long, and finer ones are scaled by their cost.
_LONG_RUN = 0.003
#: A fit's seconds for each term and point.
_FITTING = 8e-9


@dataclass(frozen=True)
class Timing:
    model: pl.Model
    #: The seconds for each unit of cost, on the first levels.
    paces: tuple[float, ...]

    @classmethod
    def of_pilot(cls, pilot: pl.Pilot, seconds: float) -> "Timing":
        """For a model that may not be run just to be timed. Nothing is known if the pilot's runs were all stored."""
        return cls(pilot.model, (seconds / pilot.work if pilot.work else np.nan,))

    @classmethod
    def measured(cls, model: pl.Model) -> "Timing":
        y = model.inputs.quantile(np.full((64, len(model.inputs)), 0.6))
        paces = []
        seconds = 0.0
        for level in range(model.max_level + 1):
            if seconds > _LONG_RUN:
                break
            points = y[: int(np.clip(_LONG_RUN / (4 * seconds + 1e-9), 1, len(y)))]
            # The first call builds the mesh. Other visitors' work must not count, so this is the thread's own time.
            model(points[:1], level)
            started = time.thread_time()
            model(points, level)
            seconds = (time.thread_time() - started) / len(points)
            paces.append(seconds / (model.cost(level) or 1))
        return cls(model, tuple(paces))

    def of(self, plan: pl.Plan, prediction: pl.Prediction) -> float:
        paces = [self.paces[min(level, len(self.paces) - 1)] for level in plan.levels]
        fitting = sum(step.terms * step.samples for step in plan.steps(len(self.model.inputs)))
        return float(np.dot(paces, prediction.works)) + _FITTING * fitting
