"""A study's runs as a data frame."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.engine.compression import Decoder
from polylevel.engine.estimate import Term, multipliers_of
from polylevel.models.runs import Batch
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.outputs import Outputs


@dataclass(frozen=True, eq=False)
class RunsFrame:
    """What it takes to build the frame, which few reports are asked for."""

    inputs: Inputs
    outputs: Outputs
    #: The number of values in a run.
    Q: int
    batches: Sequence[Batch]
    #: (level, y) gives the predictions, as the columns that the method fits.
    predict: Callable[[int, Array], Array] | None = None
    decoder: Decoder | None = None
    failed: Collection[int] = ()

    def build(self, with_values: bool = True) -> Any:
        import pandas as pd

        outputs = self.outputs.columns or (["f"] if self.Q == 1 else [f"f{q + 1}" for q in range(self.Q)])
        outputs = [free_name(name, self.inputs.names) for name in outputs]
        taken = {*self.inputs.names, *outputs}
        ids = self._joined(Batch.ids)
        seconds = self._joined(lambda batch, level: batch.seconds[level])
        outcomes = np.where(np.isin(ids, list(self.failed)), "failed", "open")
        notes = {
            "seconds": seconds,
            "outcome": np.where(np.isnan(seconds), outcomes, "done"),
            "use": self._joined(lambda batch, _: _uses(batch)),
        }
        positions = np.arange(self.Q * with_values)
        values, predictions = self.held_out(positions)
        parts = [
            pd.DataFrame({free_name("id", taken): ids, free_name("level", taken): self.levels}),
            pd.DataFrame(self._points, columns=self.inputs.names),
            pd.DataFrame(values, columns=outputs[: len(positions)], copy=False),
            pd.DataFrame({free_name(name, taken): column for name, column in notes.items()}),
            pd.DataFrame(predictions, columns=[f"predicted {name}" for name in outputs[: len(positions)]], copy=False),
        ]
        return pd.concat(parts, axis=1)

    def held_out(self, positions: np.ndarray) -> tuple[Array, Array]:
        """These values of every run, and their predictions by fits that had not seen it."""

        def of(batch: Batch, level: int) -> Array:
            is_known = level in batch.values
            return batch.values[level][:, positions] if is_known else np.full((len(batch.y), len(positions)), np.nan)

        values = self._joined(of, len(positions))
        predictions = np.full_like(values, np.nan)
        levels = self.levels
        for level in np.unique(levels).tolist():
            if self.predict and self.decoder:
                columns = self.predict(level, self._points[levels == level])
                predictions[levels == level] = self.decoder.values(columns, positions)
        return values, predictions

    @property
    def levels(self) -> np.ndarray:
        return self._joined(lambda batch, level: np.full(len(batch.y), level))

    @property
    def _points(self) -> Array:
        return self._joined(lambda batch, _: batch.y, len(self.inputs))

    def _joined(self, part: Callable[[Batch, int], Any], *shape: int) -> np.ndarray:
        parts = [part(batch, level) for batch in self.batches for level in batch.levels]
        return np.concatenate(parts) if parts else np.empty((0, *shape))


def free_name(name: str, taken: Collection[str]) -> str:
    """With underscores, if one of the user's own columns has that name."""
    return free_name(f"{name}_", taken) if name in taken else name


def held_out_prediction(terms: Sequence[Term], level: int, y: Array) -> Array:
    """The sum of the terms up to this level, none of which has been fitted to the point that it predicts."""
    if level < terms[0].level:
        return np.full((len(y), len(terms[0].slope)), np.nan)
    terms = [term for term in terms if term.level <= level]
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
