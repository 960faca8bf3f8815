"""Products of univariate polynomials at many points: the one loop behind every evaluation and fit.

The terms form a tree in which each is its parent times one factor. Walking it depth first costs one
multiplication a term and point, and keeps a block of points in the processor's first cache.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numba import njit

from polylevel._lanes import aligned_floats, lane_sum, store, with_width
from polylevel._threads import spread
from polylevel._types import Array, IntArray
from polylevel.polynomials.inputs import Inputs

_WIDTH = 32
_load, _splat = with_width(_WIDTH)
_MATRIX, _COMBINE, _PROJECT = range(3)
# The table's first two rows; one row for each input and degree follows.
_ZERO, _ONE = 0, 1
#: A thread's share of the terms × points, about a millisecond's worth.
_PIECE = 2**24
_FEW_OUTPUTS = 8


@dataclass(frozen=True, eq=False)
class Products:
    """The design matrix Φ[i, k] = φ_k(z_i) as an operator. With `squared`, its entries are squared."""

    size: int
    #: For each table row: its input, and the rows of the last, the last but one and the added term.
    links: IntArray
    #: For each table row: a[k−1], b[k−1] and 1/b[k].
    recurrence: Array
    #: For each node: its depth, its factor's table row, and its term (−1 where it is only a parent); then zeros.
    nodes: IntArray

    def matrix(self, z: Array, scales: Array | None = None) -> Array:
        """Φ, with each row times its scale."""
        out = np.empty((self.size, len(z)))
        self._walk(_MATRIX, False, z, np.ones(len(z)) if scales is None else scales, out)
        return out.T

    def combine(self, z: Array, coefficients: Array, squared: bool = False) -> Array:
        """Φ c, without forming Φ."""

        def piece(rows: slice) -> Array:
            return self._walk(_COMBINE, squared, z[rows], coefficients, np.empty((1, len(z[rows]))))[0]

        return np.concatenate(list(self._in_pieces(len(z), piece)))

    def project(self, z: Array, values: Array, squared: bool = False) -> Array:
        """Φᵀ v, without forming Φ."""

        def piece(rows: slice) -> Array:
            return self._walk(_PROJECT, squared, z[rows], values[rows], np.zeros((1, self.size)))[0]

        return reduce(np.add, self._in_pieces(len(z), piece))

    def apply(self, z: Array, coefficients: Array) -> Array:
        """Φ c for (K,) or (K, Q) coefficients. A matrix product pays once there are many outputs."""
        if coefficients.ndim == 1:
            return self.combine(z, coefficients)
        out = np.empty((len(z), coefficients.shape[1]))
        if coefficients.shape[1] <= _FEW_OUTPUTS:
            for column, own in zip(out.T, coefficients.T, strict=True):
                column[:] = self.combine(z, own)
        else:
            for rows in row_blocks(len(z), self.size, entries=max(2**19, 256 * self.size)):
                np.matmul(self.matrix(z[rows]), coefficients, out=out[rows])
        return out

    def _in_pieces(self, count: int, piece: Callable[[slice], Array]) -> Iterable[Array]:
        """The pieces depend on the size alone, so a sum of them is the same on any number of cores."""
        if count * self.size < 2 * _PIECE:
            return [piece(slice(None))]
        pieces = list(row_blocks(count, self.size, entries=max(_PIECE, 8 * _WIDTH * self.size)))
        return spread(piece, pieces, len(pieces))

    def _walk(self, mode: int, squared: bool, z: Array, vector: Array, out: Array) -> Array:
        _walk(mode, squared, _plain(z), self.links, self.recurrence, self.nodes, _plain(vector), out)
        return out


def row_blocks(rows: int, width: int, entries: int = 2**21) -> Iterator[slice]:
    """Slices of `rows` that keep a temporary with `width` columns to about `entries` numbers."""
    step = max(1, entries // width)
    return (slice(start, start + step) for start in range(0, rows, step))


def _plain(array: Array) -> Array:
    """One memory layout, so that the kernel compiles once."""
    flags = array.flags
    return (
        array if flags.c_contiguous and flags.writeable and array.dtype == float else np.array(array, float, order="C")
    )


def products_of(inputs: Inputs, indices: IntArray, derivative: int = -1) -> Products:
    """The products for `indices`, or their derivatives along one input in which each has a positive degree."""
    indices = np.array(indices, dtype=np.int64, order="C")
    # Rows of big-endian digits sort as text does, in one pass however many inputs there are.
    order = indices.astype(">u2").view(f"S{2 * indices.shape[1]}").ravel().argsort()
    return Products(len(indices), *_plan(indices, order, *inputs.recurrences, derivative))


@njit(cache=True, error_model="numpy")
def _plan(indices: IntArray, order: IntArray, a: Array, b: Array, derivative: int) -> tuple[IntArray, Array, IntArray]:
    K, N = indices.shape
    degrees, first_row, factors = np.zeros(N, np.int64), np.zeros(N, np.int64), K
    for term in range(K):
        for j in range(N):
            degrees[j] = max(degrees[j], indices[term, j])
            factors += indices[term, j] > 0
    rows = 0
    for j in range(N):
        rows += degrees[j] * (1 + (j == derivative))

    links, recurrence, r = np.zeros((rows, 4), np.int64), np.empty((rows, 3)), 0
    for j in range(N):
        # φ' obeys φ's recurrence with φ[k−1] added, so it is just more rows of the table.
        for is_slope in range(1 + (j == derivative)):
            plain, first_row[j] = first_row[j], r + _ONE
            lowest = _ZERO if is_slope else _ONE
            for k in range(1, degrees[j] + 1):
                links[r, 0] = j
                links[r, 1] = r + 1 if k > 1 else lowest
                links[r, 2] = r if k > 2 else lowest
                links[r, 3] = (plain + k - 1 if k > 1 else _ONE) if is_slope else _ZERO
                recurrence[r, 0], recurrence[r, 1], recurrence[r, 2] = a[j, k - 1], b[j, k - 1], 1 / b[j, k]
                r += 1

    # In dictionary order each term shares its first factors with the one before, and adds nodes for the rest.
    nodes, count = np.zeros((factors + 1, 3), np.int64), 0
    for place in range(K):
        term, depth, shared = order[place], 0, 0
        while place > 0 and shared < N and indices[term, shared] == indices[order[place - 1], shared]:
            shared += 1
        for j in range(N):
            # A term that repeats the last one shares nothing, so that it gets a node of its own.
            if indices[term, j] and j >= shared % N:
                nodes[count, 0], nodes[count, 1], nodes[count, 2] = depth, first_row[j] + indices[term, j], -1
                count += 1
            depth += indices[term, j] > 0
        if depth == 0:
            nodes[count, 1] = _ONE
            count += 1
        nodes[count - 1, 2] = term
    return links, recurrence, nodes[: count + 1]


@njit(cache=True, nogil=True, error_model="numpy")
def _walk(
    mode: int, squared: bool, z: Array, links: IntArray, recurrence: Array, nodes: IntArray, vector: Array, out: Array
) -> None:
    count, N = z.shape
    table, stack = aligned_floats((len(links) + 2) * _WIDTH), aligned_floats((N + 1) * _WIDTH)
    coordinates, spare = aligned_floats(N * _WIDTH), aligned_floats(_WIDTH)
    store(table, _ZERO, _splat(0.0))
    store(table, _ONE, _splat(1.0))
    store(stack, 0, _splat(1.0))
    for start in range(0, count, _WIDTH):
        used = min(_WIDTH, count - start)
        for i in range(_WIDTH):
            # Spare lanes repeat the last point, with no weight.
            point = start + min(i, used - 1)
            for j in range(N):
                coordinates[np.uint64(j * _WIDTH + i)] = z[np.uint64(point), np.uint64(j)]
            if mode != _COMBINE:
                stack[i] = vector[point] if i < used else 0.0
        for r in range(len(links)):
            shifted = _load(coordinates, links[r, 0]) - _splat(recurrence[r, 0])
            rest = _load(table, links[r, 3]) - _splat(recurrence[r, 1]) * _load(table, links[r, 2])
            store(table, r + 2, (shifted * _load(table, links[r, 1]) + rest) * _splat(recurrence[r, 2]))
        for r in range(2, len(links) + 2 if squared else 0):
            store(table, r, _load(table, r) * _load(table, r))

        total, parent, held = _splat(0.0), _load(stack, 0), 0
        for node in range(np.uint64(len(nodes) - 1)):
            depth, term = nodes[node, 0], nodes[node, 2]
            if depth != held:
                parent, held = _load(stack, depth), depth
            product = parent * _load(table, nodes[node, 1])
            if nodes[node + np.uint64(1), 0] > depth:
                parent, held = product, depth + 1
                store(stack, held, product)
            if term < 0:
                continue
            if mode == _COMBINE:
                total = total + _splat(vector[np.uint64(term)]) * product
            elif mode == _PROJECT:
                out[0, np.uint64(term)] += lane_sum(product)
            elif used == _WIDTH:
                store(out[term], start // _WIDTH, product)
            else:
                store(spare, 0, product)
                for i in range(used):
                    out[term, start + i] = spare[i]
        if mode == _COMBINE:
            store(spare, 0, total)
            for i in range(used):
                out[0, start + i] = spare[i]
