"""The table of runs: every run that was asked for, with its id, point, values, seconds and how its point was chosen."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from polylevel._types import Array, Checkpoint, IntArray, PerOutput, keep_going
from polylevel.models.given import GivenValues
from polylevel.models.returned import Layout, layout_of, outputs_of
from polylevel.models.simulator import ModelError, Outcome
from polylevel.models.store import Run, RunStore, StoredBatch, StoreError
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.outputs import Outputs, OutputsLike
from polylevel.sampling.mixture import Mixture

#: The use of runs that go further into the inputs' tails than the tolerance usually needs.
TAIL = "tail"
#: The use of runs that existed before the study.
GIVEN = "given"
#: The use of the probes at the corners of the inputs' range.
CORNER = "corner"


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
    #: What a method fits in their place, if they have fields.
    compressed: dict[int, Array] = field(default_factory=dict)
    #: NaN for a run that is open.
    seconds: dict[int, Array] = field(init=False)

    def __post_init__(self) -> None:
        self.seconds = {level: np.full(len(self.y), np.nan) for level in self.levels}

    @property
    def columns(self) -> dict[int, Array]:
        return self.compressed or self.values

    @property
    def is_repeat(self) -> bool:
        """Whether it runs points again, as a test for noise."""
        return bool(self.role.get("repeat"))

    @property
    def is_given(self) -> bool:
        return self.role.get("use") == GIVEN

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

    def __init__(
        self,
        inputs: Inputs,
        plan: str,
        store: RunStore | None = None,
        remembers: bool = True,
        outputs: OutputsLike = None,
    ) -> None:
        self.inputs = inputs
        #: Those that were declared, or that the store or the first run has named.
        self.outputs = Outputs(outputs)
        #: Called after each task, so that what does not fit the outputs is refused before more runs are made.
        self.on_outputs: Checkpoint = keep_going
        self.store = store
        self._plan = plan
        self._remembers = remembers
        #: The batches of earlier calls, and those that this one has taken up or added.
        self.stored: list[Batch] = []
        self.batches: list[Batch] = []
        #: () for one output and (Q,) for several, once that is known.
        self.output_shape: tuple[int, ...] | None = None
        self.given = GivenValues(store)
        self._given_now = 0
        self._has_stored_outputs = False
        self._next_id = 0
        if store:
            self.stored = [self._from_store(batch) for batch in store.batches(plan)]
            self._next_id = store.next_id()
            shape = store.fact("output shape")
            self.output_shape = None if shape is None else tuple(shape)
            self._read_outputs(store)
        self._unread = {_key(batch): batch for batch in self.stored}

    @property
    def output_count(self) -> int:
        """1 until it is known."""
        return math.prod(self._shape)

    @property
    def _shape(self) -> tuple[int, ...]:
        if self.output_shape is None and self.outputs:
            return self.outputs.shape
        if self.output_shape is None and self.given.outputs and self.given.outputs > 1:
            return (self.given.outputs,)
        return self.output_shape or ()

    def give(self, runs: list[Run]) -> None:
        """Take a table's runs, before the seed is asked for."""
        self.given.keep(runs)
        self._given_now += len(runs)

    def seed(self, drawn: int) -> int:
        """The store's seed if it has one, since that one leads to the points already paid for."""
        if self._given_now:
            # They may come from a study with the same seed, whose points must not be drawn again.
            drawn = int(np.random.SeedSequence([drawn, self._given_now]).generate_state(1)[0])
        return int(self.store.fact(f"seed {self._plan}", drawn)) if self.store else drawn

    def shaped(self, array: Array) -> PerOutput:
        """An array whose last axis is the outputs, without that axis if the model has none."""
        return array.reshape(array.shape[:-1] + self._shape)[()]

    def filled(self, value: float) -> PerOutput:
        return np.full(self._shape, float(value))[()]

    def identify(self, batch: Batch) -> None:
        """Give a batch the digits and the ids that it had in an earlier call, if it was asked for then."""
        if self.store and batch.first_id is None:
            batch.y = self.store.as_stored(batch.y)
            earlier = self._unread.pop(_key(batch), None)
            batch.first_id = earlier.first_id if earlier else None

    def look_up(self, batch: Batch, level: int) -> tuple[int, float]:
        """Fill open runs from the store, and return how many there were and their seconds, given ones aside."""
        self.look_up_given(batch, level)
        rows = batch.open_rows(level)
        return _fill(batch, level, rows, self.store.find(level, batch.is_repeat, batch.y[rows]) if self.store else [])

    def look_up_given(self, batch: Batch, level: int) -> None:
        # Corners are the same in every study, so given runs may have them. Any other point is the solver's to answer.
        if batch.role.get("use") in (GIVEN, CORNER):
            rows = batch.open_rows(level)
            _fill(batch, level, rows, self.given.find(level, batch.y[rows]))

    def look_up_repeats(self, batch: Batch) -> None:
        """Where all inputs are discrete, draws repeat. Those within a batch are still run, and show any noise."""
        if batch.is_repeat or self.store or not self.inputs.is_discrete.all():
            return
        for level in batch.levels:
            done = [own for own in self.batches if level in own.values and not len(own.open_rows(level))]
            known = {
                point.tobytes(): values for own in done for point, values in zip(own.y, own.values[level], strict=True)
            }
            rows = batch.open_rows(level)
            keys = map(np.ndarray.tobytes, batch.y[rows]) if known else ()
            _fill(batch, level, rows, [(row, known[key], 0.0) for row, key in enumerate(keys) if key in known])

    def is_in_store(self, batch: Batch) -> bool:
        store = self.store
        return bool(store and all(len(store.find(level, False, batch.y)) == len(batch.y) for level in batch.levels))

    def enter(self, batch: Batch) -> None:
        """Note a batch before any of it is run."""
        if batch.first_id is None:
            batch.first_id = self._next_id
            self._next_id += len(batch.levels) * len(batch.y)
            if self.store:
                if batch.is_given:
                    self._keep_given(batch)
                density = batch.density.described() if batch.density else {}
                self.store.add_batch(self._plan, StoredBatch(batch.levels, batch.role, density, batch.y))
        if self._remembers:
            self.batches.append(batch)

    def check_outputs(self, outcome: Outcome, subject: str) -> None:
        shape = outcome.values.shape[1:]
        if outcome.layout and self.outputs and outcome.layout != layout_of(self.outputs):
            raise ModelError(
                f"{subject} returned the outputs {_listed(outcome.layout)}, but earlier "
                f"{_listed(layout_of(self.outputs))}. Every run must return the same ones. "
                "A field needs a Field in outputs= if its length changes, or if it comes with runs=."
            )
        self._check_shape(shape, subject)
        if outcome.layout and not self.outputs:
            outputs = outputs_of(outcome.layout)
            if outputs.fields and self.given.outputs:
                raise ModelError(f"{subject} returned a field. To use it with runs=, make it a Field in outputs=.")
            self.outputs = outputs
        self.keep_outputs()

    def keep_outputs(self) -> None:
        if self.store and self.outputs and not self._has_stored_outputs:
            self.store.set_fact("fields", {name: len(own) for name, own in self.outputs.fields.items()})
            self.store.set_fact("outputs", self.outputs)
            self._has_stored_outputs = True

    def _read_outputs(self, store: RunStore) -> None:
        sizes = store.fact("fields") or {}
        stored = tuple((name, sizes.get(name, 0)) for name in store.fact("outputs") or ())
        self._has_stored_outputs = bool(stored)
        if stored and self.outputs and stored != layout_of(self.outputs):
            raise StoreError(
                f"{store.path} belongs to the outputs {_listed(stored)}, not {_listed(layout_of(self.outputs))}. Use "
                "another store."
            )
        if self.outputs and self.output_shape is not None and self.output_count != sum(self.outputs.sizes):
            raise StoreError(
                f"{store.path} has {self.output_count:,} outputs a run, not {sum(self.outputs.sizes):,}. "
                "Use another store."
            )
        self.outputs = self.outputs or outputs_of(stored)

    def _check_shape(self, shape: tuple[int, ...], subject: str) -> None:
        if self.output_shape is None:
            if self.given.outputs not in (None, math.prod(shape)):
                raise ModelError(
                    f"{subject} returned {math.prod(shape)} values a point, but the given runs have "
                    f"{self.given.outputs}. In runs=, name the outputs f1, f2, ... in the order that it returns them"
                    + (", and use a new store." if self.store else ".")
                )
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

    def _keep_given(self, batch: Batch) -> None:
        """So that a later call can tell what was given from what has been run for this batch since."""
        for level in batch.levels:
            known = self.given.on(level)
            self.given.keep([known[key] for key in map(np.ndarray.tobytes, batch.y) if key in known])

    def _from_store(self, stored: StoredBatch) -> Batch:
        density = Mixture.from_description(self.inputs, stored.density) if "terms" in stored.density else None
        return Batch(stored.levels, stored.y, stored.role, density, stored.first_id)


def _fill(batch: Batch, level: int, rows: IntArray, found: list[tuple[int, Array, float]]) -> tuple[int, float]:
    if not found:
        return 0, 0.0
    known, values, seconds = map(np.array, zip(*found, strict=True))
    batch.fill(level, rows[known], values, seconds)
    return len(known), float(seconds.sum())


def _listed(layout: Layout) -> list[str]:
    return [f"{name} ({size:,} values)" if size else name for name, size in layout[:20]]


def _key(batch: Batch) -> tuple[object, ...]:
    return batch.levels, batch.is_repeat, hash(batch.y.tobytes())
