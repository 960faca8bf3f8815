"""The names of a model's outputs, and the coordinates of those that are fields."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array
from polylevel.polynomials.labels import match

MAX_FIELD_VALUES = 1_000_000


class Field:
    """An output with a value at each of Q coordinates, such as a time series or a solution on a mesh.

    Its norm is the root mean square over its domain, ‖u‖² = Σ w_q u_q² with Σ w_q = 1. Its tolerance and its error are
    single numbers in that norm, and so in the units of its values.

    Parameters
    ----------
    name : str
    coordinates : (Q,) or (Q, d) array
        Up to 1,000,000 times or places.
    weights : (Q,) array, optional
        Positive, and in proportion to the length, area or volume that each value stands for. By default those of the
        trapezoidal rule on increasing coordinates, and equal otherwise.
    columns : sequence of str, optional
        What a table calls its values. By default u_0, u_1, ... for the name u.

    Examples
    --------
    >>> pl.Field("u", [0.0, 0.5, 1.0]).weights.tolist()
    [0.25, 0.5, 0.25]
    """

    def __init__(
        self, name: str, coordinates: ArrayLike, weights: ArrayLike | None = None, columns: Sequence[str] | None = None
    ) -> None:
        if not isinstance(name, str):
            raise TypeError("A field's name comes first, as in Field('u', x).")
        self.name = name
        self.coordinates: Array = np.array(coordinates, dtype=float)
        if self.coordinates.ndim not in (1, 2) or not 1 <= len(self.coordinates) <= MAX_FIELD_VALUES:
            raise ValueError(
                f"The coordinates of {name!r} must have shape (Q,) or (Q, d), with Q from 1 to {MAX_FIELD_VALUES:,}, "
                f"not {self.coordinates.shape}."
            )
        if self.coordinates.ndim == 2 and self.coordinates.shape[1] > max(len(self), 4):
            raise ValueError(f"The coordinates of {name!r} need a row for each value. Use np.column_stack([x, y]).")
        if not np.isfinite(self.coordinates).all():
            raise ValueError(f"The coordinates of {name!r} must be finite numbers.")
        sizes = self._cell_sizes() if weights is None else np.array(weights, dtype=float)
        if sizes.shape != (len(self),) or not ((sizes > 0) & (sizes < np.inf)).all():
            raise ValueError(f"The field {name!r} needs {len(self):,} positive weights, one for each coordinate.")
        self.weights: Array = sizes / sizes.sum()
        self._columns = None if columns is None else list(map(str, columns))
        if self._columns is not None and len(self._columns) != len(self):
            raise ValueError(f"The field {name!r} has {len(self):,} coordinates, but {len(self._columns):,} columns.")

    def __len__(self) -> int:
        return len(self.coordinates)

    def __repr__(self) -> str:
        return f"Field({self.name!r}, {len(self):,} values)"

    @property
    def columns(self) -> list[str]:
        """What a table calls its values."""
        return self._columns or [f"{self.name}_{q}" for q in range(len(self))]

    def norm(self, values: ArrayLike) -> Any:
        """The root mean square over the domain.

        Parameters
        ----------
        values : array
            With a last axis of length Q.

        Returns
        -------
        float or array
        """
        return np.sqrt(np.square(values) @ self.weights)

    def _cell_sizes(self) -> Array:
        steps = np.diff(self.coordinates, axis=0)
        if steps.ndim == 2 or not len(steps) or not ((steps > 0).all() or (steps < 0).all()):
            return np.ones(len(self))
        return np.convolve(np.abs(steps), [0.5, 0.5])


OutputsLike: TypeAlias = str | Field | Iterable[str | Field] | None


class Outputs(tuple[str, ...]):
    """The names, in the order of the values. It is empty where outputs have none."""

    fields: dict[str, Field]

    def __new__(cls, outputs: OutputsLike = None) -> Self:
        if isinstance(outputs, cls):
            return outputs
        entries = [outputs] if isinstance(outputs, str | Field) else [] if outputs is None else list(outputs)
        if not all(isinstance(entry, str | Field) for entry in entries):
            raise ValueError(f"outputs must be names or fields, such as ['lift', Field('cp', x)], not {outputs!r}.")
        self = super().__new__(cls, [entry.name if isinstance(entry, Field) else str(entry) for entry in entries])
        if repeated := [name for name, count in Counter(self).items() if count > 1]:
            raise ValueError(f"Two outputs are named {repeated[0]!r}. Each needs a name of its own.")
        self.fields = {entry.name: entry for entry in entries if isinstance(entry, Field)}
        return self

    @property
    def sizes(self) -> list[int]:
        return [len(self.fields[name]) if name in self.fields else 1 for name in self]

    @property
    def columns(self) -> list[str]:
        """What a table calls each value."""
        return [column for name in self for column in (self.fields[name].columns if name in self.fields else [name])]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one run's values."""
        return (sum(self.sizes),) if self.fields or len(self) > 1 else ()

    def position(self, name: str) -> int:
        if not self:
            raise ValueError(f"There is no output {name!r}: these have no names. Give the model outputs=[...].")
        return match([name], self, "output")[0]

    def only(self, position: int) -> "Outputs":
        return Outputs(self.fields.get(self[position], self[position]))

    def label(self, position: int) -> str:
        """How a message calls an output."""
        return repr(self[position]) if self else f"output {position}"


def spans(sizes: Iterable[int]) -> list[slice]:
    """Of parts of these sizes that stand side by side."""
    return list(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(sizes)])))
