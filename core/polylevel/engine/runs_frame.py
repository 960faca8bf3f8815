"""A study's runs as a data frame."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.engine.estimate import Term, multipliers_of
from polylevel.models.runs import Batch
from polylevel.polynomials.inputs import Inputs


@dataclass(frozen=True, eq=False)
class RunsFrame:
    """What it takes to build the frame, which few reports are asked for."""

    inputs: Inputs
    #: The outputs' names, if they have any.
    outputs: Sequence[str] | None
    batches: Sequence[Batch]
    #: (level, y) gives the (M, Q) predictions.
    predict: Callable[[int, Array], Array] | None = None
    failed: Collection[int] = ()

    def build(self, Q: int) -> Any:
        import pandas as pd

        outputs = self.outputs or (["f"] if Q == 1 else [f"f{q + 1}" for q in range(Q)])
        outputs = [free_name(name, self.inputs.names) for name in outputs]
        taken = [*self.inputs.names, *outputs]
        runs = [(batch, level) for batch in self.batches for level in batch.levels]

        def joined(part: Callable[[Batch, int], Any], *shape: int) -> np.ndarray:
            return np.concatenate([part(*run) for run in runs]) if runs else np.empty((0, *shape))

        ids = joined(Batch.ids)
        levels = joined(lambda batch, level: np.full(len(batch.y), level))
        y = joined(lambda batch, _: batch.y, len(self.inputs))
        values = joined(lambda batch, level: batch.values.get(level, np.full((len(batch.y), Q), np.nan)), Q)
        predictions = np.full_like(values, np.nan)
        for level in np.unique(levels).tolist() if self.predict else ():
            assert self.predict is not None
            predictions[levels == level] = self.predict(level, y[levels == level])
        outcomes = np.where(np.isin(ids, list(self.failed)), "failed", "open")
        columns = {
            free_name("id", taken): ids,
            free_name("level", taken): levels,
            **dict(zip(taken, np.hstack([y, values]).T, strict=True)),
            free_name("seconds", taken): joined(lambda batch, level: batch.seconds[level]),
            free_name("outcome", taken): np.where(np.isnan(values[:, 0]), outcomes, "done"),
            free_name("use", taken): joined(lambda batch, _: _uses(batch)),
            **{f"predicted {name}": column for name, column in zip(outputs, predictions.T, strict=True)},
        }
        return pd.DataFrame(columns)


def free_name(name: str, taken: Collection[str]) -> str:
    """With underscores, if one of the user's own columns has that name."""
    return free_name(f"{name}_", taken) if name in taken else name


def held_out_prediction(terms: Sequence[Term], level: int, y: Array) -> Array:
    """The sum of the terms up to this level, none of which has been fitted to the point that it predicts."""
    terms = [term for term in terms if term.level <= level]
    if not terms:
        return np.full((len(y), 1), np.nan)
    z = terms[0].polynomial.inputs.standardise(y)
    multipliers = multipliers_of([term.slope for term in terms], np.zeros_like(terms[0].slope))
    total = np.zeros((len(y), len(terms[0].slope)))
    for term, multiplier in zip(terms, multipliers, strict=True):
        values = term.polynomial.space.products.apply(z, term.polynomial.coefficients)
        assert term.held_out is not None
        own_z, left_out = term.held_out()
        rows = {point.tobytes(): row for row, point in enumerate(own_z)}
        found = np.array([rows.get(point.tobytes(), -1) for point in z])
        values[found >= 0] = left_out[found[found >= 0]]
        total += multiplier * values
    return total


def _uses(batch: Batch) -> np.ndarray:
    usual = "repeat" if batch.is_repeat else {"check": "validation"}.get(use := batch.role.get("use", "fit"), use)
    chosen = batch.role.get("chosen", 0) if usual == "fit" else 0
    return np.where(np.arange(len(batch.y)) < chosen, "chosen", usual)
