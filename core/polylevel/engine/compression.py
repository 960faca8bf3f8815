"""The columns that a method fits. A number is one column, and a field of any size is at most 256.

A field's runs are written in a basis that grows with them, orthonormal in its norm. The amounts are then mixed by a
Hadamard matrix, so that each column is a like sample of the field, and their root mean square is its norm. So a method
needs to know nothing of fields but to pool their columns' errors.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import hadamard

from polylevel._pieces import row_blocks
from polylevel._types import Array, PerOutput
from polylevel.engine.goal import Goal
from polylevel.models.runs import Runs
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.modes import Modes
from polylevel.polynomials.outputs import Field, spans

MOST_MODES = 256
#: What is less than this share of the tolerance gets no mode: so little that the last corrections keep their shape.
_NEGLIGIBLE = 0.003
#: The relative tolerance that stands in for a budget's.
_BUDGET_RTOL = 1e-4
_ROWS_AT_ONCE = 128


class Basis:
    """The modes of one field. Once made, neither a mode nor a run's amounts change."""

    def __init__(self, field: Field, absolute: float, relative: float) -> None:
        self.width = min(1 << (len(field) - 1).bit_length(), MOST_MODES)
        self._weights = field.weights
        self._tolerances = absolute, relative
        self._modes = np.empty((min(self.width, len(field)), len(field)))
        self._count = 0
        self._mixing = hadamard(self.width, dtype=float)[:, np.random.default_rng(0).permutation(self.width)]
        #: By level, since an unstable one can have any size: the runs' spread, and the squared norms of what they have
        #: lost, since the last mode if there is no room for more.
        self._spreads: dict[int, float] = {}
        self._losses: dict[int, list[float]] = {}

    def loss(self, levels: Sequence[int]) -> float:
        """Doubled, since it is a mean over few runs."""
        return 2 * float(np.sqrt(max(np.mean(self._losses.get(level, 0.0)) for level in levels)))

    @property
    def is_full(self) -> bool:
        return self._count == len(self._modes)

    @property
    def shapes(self) -> Array:
        """A field that is zero so far has one all the same."""
        return self._modes[: self._count] if self._count else np.ones((1, len(self._weights)))

    def columns(self, values: Array, level: int) -> Array:
        blocks = row_blocks(len(values), 1, entries=min(_ROWS_AT_ONCE, max(2**21 // values.shape[1], 8)))
        return np.vstack([self._amounts(values[rows], level) for rows in blocks]) @ self._mixing

    def amounts_of(self, columns: Array, count: int) -> Array:
        return columns @ self._mixing[:count].T / self.width

    def _amounts(self, values: Array, level: int) -> Array:
        absolute, relative = self._tolerances
        weights = self._weights
        size = np.sqrt(np.einsum("mq,mq,q->", values, values, weights) / len(values))
        if relative and len(values) > 1:
            self._spreads[level] = max(self._spreads.get(level, 0.0), np.sqrt(values.var(axis=0) @ weights))
        spread = min(self._spreads.values(), default=0.0)
        negligible = max(_NEGLIGIBLE * max(absolute, relative * spread), 1e-15 * size)
        amounts = np.zeros((len(values), self.width))
        rest = values
        taken = 0
        while True:
            new = self._modes[taken : self._count]
            amounts[:, taken : self._count] = (rest * weights) @ new.T
            rest = rest - amounts[:, taken : self._count] @ new
            taken = self._count
            products = (rest * weights) @ rest.T
            if self.is_full or not self._extend(rest, products, negligible):
                self._losses.setdefault(level, []).extend(products.diagonal().tolist())
                return amounts

    def _extend(self, rest: Array, products: Array, negligible: float) -> bool:
        """Add the principal directions of what is left. Squares keep half the digits, so it may take another turn."""
        squares, directions = np.linalg.eigh(products)
        count = int(np.sum(squares > max(len(rest) * negligible**2, 1e-10 * squares[-1], 1e-300)))
        count = min(count, len(self._modes) - self._count)
        if not count:
            return False
        new = (directions / np.sqrt(np.maximum(squares, 1e-300))).T[::-1][:count] @ rest
        old = self._modes[: self._count]
        # Round-off in what is left can lie along the old modes, and is no direction of its own.
        for _ in range(2):
            new -= ((new * self._weights) @ old.T) @ old
            squares, directions = np.linalg.eigh((new * self._weights) @ new.T)
            is_sound = squares > 0.01
            new = (directions[:, is_sound] / np.sqrt(squares[is_sound])).T @ new
            if squares.min(initial=1) > 0.5:
                break
        self._modes[self._count : self._count + len(new)] = new
        self._count += len(new)
        if self.is_full:
            self._losses = {level: [float(np.mean(own))] for level, own in self._losses.items()}
        return bool(len(new))


class Compression:
    """Without `is_on`, each value of a field is a column. Nothing may be asked before the outputs are known."""

    def __init__(self, runs: Runs, goal: Goal, is_on: bool) -> None:
        self._runs = runs
        self._goal = goal
        self._is_on = is_on

    @property
    def is_needed(self) -> bool:
        return self._is_on and bool(self._runs.outputs.fields)

    @cached_property
    def goal(self) -> Goal:
        """With a tolerance for each column."""
        return self._goal.for_columns(self._runs.outputs, self._widths)

    @property
    def width(self) -> int:
        return sum(self._widths)

    @property
    def is_full(self) -> np.ndarray:
        """For each column, whether it is a field's that has no room for more modes."""
        return np.repeat([bool(basis and basis.is_full) for basis in self._bases], self._widths)

    def loss(self, levels: Sequence[int]) -> Array:
        """For each column, the error of its field from what the modes leave out of these levels."""
        return np.repeat([basis.loss(levels) if basis else 0.0 for basis in self._bases], self._widths)

    def columns(self, values: Array, level: int) -> Array:
        parts = zip(self._bases, spans(self._runs.outputs.sizes), strict=True)
        return np.hstack([basis.columns(values[:, own], level) if basis else values[:, own] for basis, own in parts])

    def mean(self, array: Array) -> Array:
        """With each field's columns replaced by their mean."""
        return self._means(array).repeat(self._widths, axis=-1) if self.is_needed else array

    def pooled(self, sizes: Array) -> Array:
        """With each field's columns replaced by their root mean square."""
        if not self.is_needed:
            return sizes
        return np.sqrt(self.mean(np.broadcast_to(sizes, self.width) ** 2))

    def for_outputs(self, sizes: Array | float) -> PerOutput:
        """One for each output, or a number if the model has no axis for them."""
        if not self.is_needed:
            return self._runs.shaped(np.broadcast_to(sizes, self._runs.output_count).astype(float))
        return np.sqrt(self._means(np.broadcast_to(sizes, self.width) ** 2)).squeeze()[()]

    def label(self, column: int) -> str:
        """How a message calls the output that has this column."""
        return self._runs.outputs.label(int(np.searchsorted(np.cumsum(self._widths), column, side="right")))

    def decoder(self, held: tuple[int, ...] = ()) -> "Decoder":
        outputs = self._runs.outputs
        bases = self._bases if self.is_needed else []
        shapes = {name: basis.shapes for name, basis in zip(outputs, bases, strict=False) if basis}
        return Decoder(bases, Modes(outputs, shapes), np.ndim(self._runs.filled(0)) == 0, held)

    def _means(self, array: Array) -> Array:
        return np.stack([array[..., own].mean(axis=-1) for own in spans(self._widths)], axis=-1)

    @property
    def _widths(self) -> list[int]:
        if self.is_needed:
            return [basis.width if basis else 1 for basis in self._bases]
        return self._runs.outputs.sizes or [1] * self._runs.output_count

    @cached_property
    def _bases(self) -> list[Basis | None]:
        outputs = self._runs.outputs
        goal = self._goal if self._goal.has_tolerance else Goal(relative=_BUDGET_RTOL)
        each = goal.for_columns(outputs, [1] * len(outputs))
        absolute, relative = (np.broadcast_to(each.given(own), len(outputs)) for own in (each.absolute, each.relative))
        fields = map(outputs.fields.get, outputs)
        return [Basis(field, *own) if field else None for field, *own in zip(fields, absolute, relative, strict=True)]


class Decoder:
    """From columns to outputs, with the modes as they are now."""

    def __init__(self, bases: list[Basis | None], modes: Modes, is_scalar: bool, held: tuple[int, ...]) -> None:
        self._bases = bases
        self._modes = modes
        self._is_scalar = is_scalar
        self._held = held

    def expansion(self, polynomial: Expansion, error: PerOutput = None) -> Expansion:
        amounts = self._amounts(polynomial.coefficients)
        coefficients = amounts[:, 0] if self._is_scalar else amounts
        return Expansion(polynomial.space, coefficients, error, held=self._held, modes=self._modes)

    def values(self, columns: Array, positions: np.ndarray) -> Array:
        """These of the outputs' values."""
        return self._modes.selected(self._amounts(columns), positions)

    def _amounts(self, columns: Array) -> Array:
        if not self._bases:
            return columns
        own_columns = spans(basis.width if basis else 1 for basis in self._bases)
        parts = zip(self._bases, own_columns, self._modes.widths, strict=True)
        return np.hstack(
            [basis.amounts_of(columns[:, own], count) if basis else columns[:, own] for basis, own, count in parts]
        )
