"""A box mesh's operators, built once: where each cell's entries go, and what a coefficient adds to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from polylevel._kernels import kernel
from polylevel._types import Array, IntArray
from polylevel.fem.axis import Axis


@dataclass(frozen=True, eq=False)
class Grid:
    """The d-th tensor power of an axis. Cells, unknowns and a cell's points are each numbered in C order."""

    axis: Axis
    d: int

    @property
    def size(self) -> int:
        return self.axis.size**self.d

    @property
    def bandwidth(self) -> int:
        return min(self.size - 1, self.axis.degree * sum(self.axis.size**k for k in range(self.d)))

    @property
    def entries(self) -> int:
        """About how many entries of the matrix are not zero."""
        return self.size * (self.axis.degree + 2) ** self.d

    @cached_property
    def pairs(self) -> tuple[IntArray, IntArray]:
        """The pairs i ≤ j of a cell's shape functions."""
        i, j = np.triu_indices((self.axis.degree + 1) ** self.d)
        return i, j

    @cached_property
    def stiffness(self) -> Array:
        """(points, pairs): weight × ∇φ_i · ∇φ_j at each quadrature point of a cell."""
        line = self.axis
        weights = _kron([line.weights] * self.d)
        factors = [[line.slopes if j == k else line.values for j in range(self.d)] for k in range(self.d)]
        gradients = np.array([_kron(row) for row in factors])
        i, j = self.pairs
        return np.ascontiguousarray((gradients[:, i] * gradients[:, j] * weights).sum(axis=0).T)

    def points(self) -> Array:
        """(cells × points, d): the quadrature points in the unit cube, cell by cell."""
        columns = np.broadcast_arrays(*(self._along(self.axis.points, k) for k in range(self.d)))
        return np.array([column.ravel() for column in columns]).T

    def integrate(self, values: Array) -> Array:
        """∫ g φ_i over the unit cube for each unknown, from g at `points()`."""
        cells, quadrature = self.axis.points.shape
        interleaved = [axis for k in range(self.d) for axis in (k, self.d + k)]
        tensor = values.reshape((cells,) * self.d + (quadrature,) * self.d).transpose(interleaved)
        return apply_along_axes(self.axis.integrals(), tensor.reshape(1, -1), self.d)[0]

    def slots(self, row_start: IntArray | None = None) -> NDArray[np.int32]:
        """(cells, pairs): where each pair's entry goes in the upper triangle; −1 for pairs on the boundary.

        The triangle is stored as a band or, given `row_start`, as the rows of `upper_pattern()`.
        """
        strides = [self.axis.size ** (self.d - 1 - k) for k in range(self.d)]
        parts = [self._along(self.axis.unknowns, k) for k in range(self.d)]
        inside = reduce(np.logical_and, [part >= 0 for part in parts])
        numbers = sum(part * stride for part, stride in zip(parts, strides, strict=True))
        unknowns = np.where(inside, numbers, -1).reshape(self.axis.cells**self.d, -1)
        slots = np.empty((len(unknowns), len(self.pairs[0])), dtype=np.int32)
        for pair, (i, j) in enumerate(zip(*self.pairs, strict=True)):
            row = np.minimum(unknowns[:, i], unknowns[:, j])
            column = np.maximum(unknowns[:, i], unknowns[:, j])
            if row_start is None:
                slot = row * (self.bandwidth + 1) + column - row
            else:
                slot = row_start[row] + self._rank_in_row(row, column, strides)
            slots[:, pair] = np.where(row >= 0, slot, -1)
        return slots

    def upper_pattern(self) -> sparse.csr_array:
        """The upper triangle's entries that can be other than zero, each row starting with its diagonal."""
        first, count = self._neighbours
        columns = np.concatenate([np.arange(start, start + n) for start, n in zip(first, count, strict=True)])
        line = sparse.csr_array((np.ones(len(columns), dtype=bool), columns, np.concatenate([[0], np.cumsum(count)])))
        # Above the diagonal is later on the first axis, or level there and above the diagonal on the rest.
        full = line
        upper = sparse.triu(line, format="csr")
        later = sparse.triu(line, 1, format="csr")
        level = sparse.eye_array(self.axis.size, dtype=bool, format="csr")
        for k in range(1, self.d):
            upper = sparse.kron(later, full, format="csr") + sparse.kron(level, upper, format="csr")
            if k < self.d - 1:
                full = sparse.kron(line, full, format="csr")
        upper.sort_indices()
        return upper

    @cached_property
    def _neighbours(self) -> tuple[IntArray, IntArray]:
        """Along one axis, each unknown shares a cell with a run of unknowns: its first, and their number."""
        degree = self.axis.degree
        node = np.arange(1, self.axis.size + 1)
        first = np.maximum((node - 1) // degree * degree, 1) - 1
        last = np.minimum((node // degree + 1) * degree, self.axis.size) - 1
        return first, last - first + 1

    def _rank_in_row(self, row: IntArray, column: IntArray, strides: Sequence[int]) -> IntArray:
        rank = np.zeros_like(row)
        for stride in strides:
            own = row // stride % self.axis.size
            rank = rank * self._neighbours[1][own] + column // stride % self.axis.size - own
        return rank

    def _along(self, table: np.ndarray, k: int) -> np.ndarray:
        """A (cells, local) table of axis k, shaped to broadcast over (cells, ..., cells, local, ..., local)."""
        shape = [1] * (2 * self.d)
        shape[k], shape[self.d + k] = table.shape
        return table.reshape(shape)


def _kron(factors: Sequence[np.ndarray]) -> np.ndarray:
    return reduce(np.kron, factors)


def apply_along_axes(matrix: sparse.csr_array, batch: Array, d: int) -> Array:
    """Apply matrix ⊗ ... ⊗ matrix to each row of `batch`."""
    work = batch.T
    for _ in range(d):
        work = (matrix @ work.reshape(matrix.shape[1], -1)).T
    return np.ascontiguousarray(work).reshape(len(batch), -1)


@kernel(nogil=True, fastmath={"contract"})
def assemble(coefficients: Array, stiffness: Array, slots: NDArray[np.int32], size: int) -> Array:
    """Each sample's matrix entries, from its coefficient at every cell's quadrature points."""
    points, pairs = stiffness.shape
    entries = np.zeros((len(coefficients), size))
    local = np.empty(pairs)
    for sample in range(len(coefficients)):
        coefficient = coefficients[sample]
        target = entries[sample]
        for cell in range(len(slots)):
            for pair in range(pairs):
                local[pair] = 0.0
            for point in range(points):
                value = coefficient[cell * points + point]
                for pair in range(pairs):
                    local[pair] += value * stiffness[point, pair]
            for pair in range(pairs):
                if slots[cell, pair] >= 0:
                    target[np.uint32(slots[cell, pair])] += local[pair]
    return entries
