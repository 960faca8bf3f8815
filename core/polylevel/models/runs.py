"""The table of runs: every run that was asked for, with its id, point, values, seconds and how its point was chosen."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from polylevel._types import Array, IntArray, PerOutput
from polylevel.models.simulator import ModelError
from polylevel.models.store import RunStore, StoredBatch
from polylevel.polynomials.inputs import Inputs
from polylevel.sampling.mixture import Mixture

#: The use of runs that go further into the inputs' tails than the tolerance usually needs.
TAIL = "tail"


@dataclass(eq=False)
class Batch:
    """Points to be run on each of some levels. Values are (M, Q), whatever the model's own shape."""

    levels: tuple[int, ...]
    y: Array
    #: What its method notes about it. "use" says what the points are for.
    role: dict[str, Any]
    #: The measure that the points were drawn from, if they were.
    density: Mixture | None = None
    #: The runs' ids count on from this one, a level at a time.
    first_id: int | None = None
    values: dict[int, Array] = field(default_factory=dict)
    #: NaN for a run that is open.
    seconds: dict[int, Array] = field(init=False)

    def __post_init__(self) -> None:
        self.seconds = {level: np.full(len(self.y), np.nan) for level in self.levels}

    @property
    def is_repeat(self) -> bool:
        """Whether it runs points again, as a test for noise."""
        return bool(self.role.get("repeat"))

    @property
    def is_further_out(self) -> bool:
        """Whether it tries the model far out, where a failure ends the study but does not void its result."""
        return self.role.get("use") == TAIL

    def open_rows(self, level: int) -> IntArray:
        return np.flatnonzero(np.isnan(self.seconds[level]))

    def ids(self, level: int) -> IntArray:
        assert self.first_id is not None
        return self.first_id + self.levels.index(level) * len(self.y) + np.arange(len(self.y))

    def fill(self, level: int, rows: IntArray, values: Array, seconds: Array | float) -> None:
        if level not in self.values:
            self.values[level] = np.full((len(self.y), values.shape[1]), np.nan)
        self.values[level][rows] = values
        self.seconds[level][rows] = seconds


class Runs:
    """The batches of one `plan`, which names a method and whatever fixes its points; in memory, and in any store.

    Without `remembers`, finished batches are let go, as a cubature's millions of points must be.
    """

    def __init__(self, inputs: Inputs, plan: str, store: RunStore | None = None, remembers: bool = True) -> None:
        self.inputs = inputs
        self.store = store
        self._plan = plan
        self._remembers = remembers
        #: The batches of earlier calls, and those that this one has taken up or added.
        self.stored: list[Batch] = []
        self.batches: list[Batch] = []
        #: () for one output and (Q,) for several, once that is known.
        self.output_shape: tuple[int, ...] | None = None
        self._next_id = 0
        if store:
            self.stored = [self._from_store(batch) for batch in store.batches(plan)]
            self._next_id = store.next_id()
            shape = store.fact("output shape")
            self.output_shape = None if shape is None else tuple(shape)
        self._unread = {_key(batch): batch for batch in self.stored}

    def seed(self, drawn: int) -> int:
        """The store's seed if it has one, since that one leads to the points already paid for."""
        return int(self.store.fact(f"seed {self._plan}", drawn)) if self.store else drawn

    def shaped(self, array: Array) -> PerOutput:
        """An array whose last axis is the outputs, without that axis if the model has none."""
        return array.reshape(array.shape[:-1] + (self.output_shape or ()))[()]

    def filled(self, value: float) -> PerOutput:
        return np.full(self.output_shape or (), float(value))[()]

    def identify(self, batch: Batch) -> None:
        """Give a batch the digits and the ids that it had in an earlier call, if it was asked for then."""
        if self.store and batch.first_id is None:
            batch.y = self.store.as_stored(batch.y)
            earlier = self._unread.pop(_key(batch), None)
            batch.first_id = earlier.first_id if earlier else None

    def look_up(self, batch: Batch, level: int) -> tuple[int, float]:
        """Fill open runs from the store, and return how many there were and their seconds."""
        rows = batch.open_rows(level)
        found = self.store.find(level, batch.is_repeat, batch.y[rows]) if self.store else []
        if not found:
            return 0, 0.0
        known, values, seconds = map(np.array, zip(*found, strict=True))
        batch.fill(level, rows[known], values, seconds)
        return len(known), float(seconds.sum())

    def is_in_store(self, batch: Batch) -> bool:
        store = self.store
        return bool(store and all(len(store.find(level, False, batch.y)) == len(batch.y) for level in batch.levels))

    def enter(self, batch: Batch) -> None:
        """Note a batch before any of it is run."""
        if batch.first_id is None:
            batch.first_id = self._next_id
            self._next_id += len(batch.levels) * len(batch.y)
            if self.store:
                density = batch.density.described() if batch.density else {}
                self.store.add_batch(self._plan, StoredBatch(batch.levels, batch.role, density, batch.y))
        if self._remembers:
            self.batches.append(batch)

    def check_shape(self, shape: tuple[int, ...], subject: str) -> None:
        if self.output_shape is None:
            self.output_shape = tuple(self.store.fact("output shape", shape)) if self.store else shape
        if shape != self.output_shape:
            raise ModelError(
                f"{subject} returned values of shape {shape} a point, but earlier {self.output_shape}. Every run must "
                "return the same outputs, one row a point."
            )

    def finish(self, batch: Batch, level: int, rows: IntArray, values: Array, seconds: float) -> None:
        batch.fill(level, rows, values, seconds)
        if self.store:
            self.store.add_runs(level, batch.is_repeat, batch.y[rows], values, seconds)

    def _from_store(self, stored: StoredBatch) -> Batch:
        density = Mixture.from_description(self.inputs, stored.density) if "terms" in stored.density else None
        return Batch(stored.levels, stored.y, stored.role, density, stored.first_id)


def _key(batch: Batch) -> tuple[object, ...]:
    return batch.levels, batch.is_repeat, hash(batch.y.tobytes())
