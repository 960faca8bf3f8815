"""Run a model at points of the caller's own choosing."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array
from polylevel.models.budget import Budget
from polylevel.models.model import Model
from polylevel.models.runner import Runner
from polylevel.models.runs import Batch


def evaluate(
    model: Model,
    y: ArrayLike,
    level: int | None = None,
    *,
    executor: Any = None,
    store: str | PathLike[str] | None = None,
    store_check: bool = True,
) -> Array:
    """`model(y, level)` on an executor, through a store, or both: for points of your own, such as `sample`'s.

    Parameters
    ----------
    model : Model
    y : array of shape (M, N), or a table with the inputs' names
    level : int, optional
        By default the last of a list. A hierarchy needs it.
    executor, store, store_check : optional
        As in `approximate`.

    Returns
    -------
    array of shape (M,) or (M, Q)
    """
    runner = Runner(Budget(model), executor, store, store_check)
    points = model.inputs.points(y)
    level = model.level_or_last(level)
    if store is not None and len(np.unique(points, axis=0)) < len(points):
        raise ValueError(
            "A store keeps one value for each point, and these points repeat. Pass each once, or no store."
        )
    if not len(points):
        return np.empty(0)
    batch = Batch((level,), points, {})
    with runner.opened("given points") as runs:
        runner.complete([batch])
    return np.asarray(runs.shaped(batch.values[level]))
