"""How the columns of an expansion's coefficients stand for its outputs. A field has a column for each of its modes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from polylevel._pieces import row_blocks
from polylevel._types import Array
from polylevel.polynomials.outputs import Outputs, spans


@dataclass(frozen=True, eq=False)
class Modes:
    outputs: Outputs = field(default_factory=Outputs)
    #: For each field, (r, Q) shapes that are orthonormal in its norm.
    shapes: Mapping[str, Array] = field(default_factory=dict)

    @property
    def widths(self) -> list[int]:
        """The columns that each output has."""
        return [len(self.shapes[name]) if name in self.shapes else 1 for name in self.outputs]

    def values(self, amounts: Array) -> Array:
        """From an array whose last axis follows the columns, to one whose last axis follows the outputs' values."""
        if not self.shapes:
            return amounts
        parts = [amounts[..., own] if shapes is None else amounts[..., own] @ shapes for own, shapes in self._parts()]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def blocks(self, amounts: Array) -> Iterator[Array]:
        """`values` of a matrix, a few columns at a time."""
        if not self.shapes:
            yield amounts
            return
        for own, shapes in self._parts():
            if shapes is None:
                yield amounts[:, own]
                continue
            for columns in row_blocks(shapes.shape[1], len(amounts), entries=2**18):
                # Each value's entries lie together, as sorting wants them.
                yield (shapes[:, columns].T @ amounts[:, own].T).T

    def selected(self, amounts: Array, positions: np.ndarray) -> Array:
        """Those columns of `values` of a matrix."""
        if not self.shapes:
            return amounts[:, positions]
        chosen = np.empty((len(amounts), len(positions)))
        for span, (own, shapes) in zip(spans(self.outputs.sizes), self._parts(), strict=True):
            inside = (span.start <= positions) & (positions < span.stop)
            columns = positions[inside] - span.start
            chosen[:, inside] = amounts[:, own] if shapes is None else amounts[:, own] @ shapes[:, columns]
        return chosen

    def averages(self, amounts: Array) -> Array:
        """From a matrix with a column for each of these, one with a column for each output: a field's mean."""
        factors = [
            self.shapes[name] @ self.outputs.fields[name].weights if name in self.shapes else np.ones(1)
            for name in self.outputs
        ]
        return np.column_stack(
            [amounts[:, own] @ factor for own, factor in zip(spans(self.widths), factors, strict=True)]
        )

    def norms(self, sizes: Array) -> Array:
        """From a number for each column, one for each output: for a field, their norm."""
        if not self.shapes:
            return sizes
        return np.array(
            [sizes[own.start] if shapes is None else np.linalg.norm(sizes[own]) for own, shapes in self._parts()]
        )

    def only(self, position: int) -> "Modes":
        outputs = self.outputs.only(position)
        return Modes(outputs, {name: self.shapes[name] for name in outputs.fields})

    def joined(self, other: "Modes") -> "Modes":
        """Those of a sum."""
        if self.outputs and other.outputs and self.outputs != other.outputs:
            raise ValueError(f"The outputs {self.outputs} and {other.outputs} differ. Add them one at a time, by name.")
        are_same = self.shapes.keys() == other.shapes.keys() and all(
            shapes is other.shapes[name] or np.array_equal(shapes, other.shapes[name])
            for name, shapes in self.shapes.items()
        )
        if not are_same:
            raise ValueError("Fields can be added only if they have the same modes. Add their values instead.")
        return self if self.outputs else other

    def _parts(self) -> Iterator[tuple[slice, Array | None]]:
        return zip(spans(self.widths), map(self.shapes.get, self.outputs), strict=True)
