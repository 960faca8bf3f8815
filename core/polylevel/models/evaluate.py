"""Run a model at points of the caller's own choosing."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array
from polylevel.models.model import Model
from polylevel.models.runner import Runner


def evaluate(
    model: Model,
    y: ArrayLike,
    level: int | None = None,
    *,
    executor: Any = None,
    store: str | PathLike[str] | None = None,
    store_check: bool = True,
) -> Array:
    """`model(y, level)` on an executor, through a store, or both: for points of your own, such as `sample`'s."""
    runner = Runner(model, executor=executor, store=store, store_check=store_check)
    points, level = model.inputs.points(y), model.level_or_last(level)
    if store is not None and len(np.unique(points, axis=0)) < len(points):
        raise ValueError(
            "A store keeps one value for each point, and these points repeat. Pass each once, or no store."
        )
    try:
        runner.resume("given points", np.random.default_rng(0), check=False)
        return runner.shaped(runner.run(points, [level], {})[level]) if len(points) else np.empty(0)
    finally:
        runner.close()
