"""Products of univariate polynomials at many points: the one loop behind every evaluation and fit.

The terms form a tree in which each is its parent times one factor. Walking it depth first costs one
multiplication a term and point, and keeps a block of points in the processor's first cache.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from polylevel._kernels import kernel
from polylevel._lanes import REGISTER_FLOATS, aligned_floats, lane_sum, store, with_width
from polylevel._pieces import row_blocks, spread
from polylevel._types import Array, IntArray
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.tree import ONE, ZERO, build_tree

#: The points in a block: enough to spread each node's overhead, and few enough to stay in registers.
_WIDTH = 8 * REGISTER_FLOATS
_load, _splat = with_width(_WIDTH)
_MATRIX, _COMBINE, _PROJECT = range(3)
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


def _plain(array: Array) -> Array:
    """One memory layout, so that the kernel compiles once."""
    flags = array.flags
    return (
        array if flags.c_contiguous and flags.writeable and array.dtype == float else np.array(array, float, order="C")
    )


def products_of(inputs: Inputs, indices: IntArray, derivative: int = -1) -> Products:
    """The products for `indices`, or their derivatives along one input in which each has a positive degree."""
    return Products(len(indices), *build_tree(inputs, indices, derivative))


@kernel(nogil=True, error_model="numpy")
def _walk(
    mode: int, squared: bool, z: Array, links: IntArray, recurrence: Array, nodes: IntArray, vector: Array, out: Array
) -> None:
    count, N = z.shape
    table = aligned_floats((len(links) + 2) * _WIDTH)
    stack = aligned_floats((N + 1) * _WIDTH)
    spare = aligned_floats(_WIDTH)
    store(table, ZERO, _splat(0.0))
    store(table, ONE, _splat(1.0))
    store(stack, 0, _splat(1.0))
    for start in range(0, count, _WIDTH):
        used = min(_WIDTH, count - start)
        # Spare lanes repeat the last point, with no weight.
        for i in range(_WIDTH if mode != _COMBINE else 0):
            stack[i] = vector[start + i] if i < used else 0.0
        for r in range(len(links)):
            # Only the inputs in use are read, which a derivative among many inputs has few of.
            if r == 0 or links[r, 0] != links[r - 1, 0]:
                j = np.uint64(links[r, 0])
                for i in range(_WIDTH):
                    spare[i] = z[np.uint64(start + min(i, used - 1)), j]
            shifted = _load(spare, 0) - _splat(recurrence[r, 0])
            rest = _load(table, links[r, 3]) - _splat(recurrence[r, 1]) * _load(table, links[r, 2])
            store(table, r + 2, (shifted * _load(table, links[r, 1]) + rest) * _splat(recurrence[r, 2]))
        for r in range(2, len(links) + 2 if squared else 0):
            store(table, r, _load(table, r) * _load(table, r))

        total = _splat(0.0)
        parent = _load(stack, 0)
        held = 0
        for node in range(np.uint64(len(nodes) - 1)):
            depth = nodes[node, 0]
            term = nodes[node, 2]
            if depth != held:
                parent = _load(stack, depth)
                held = depth
            product = parent * _load(table, nodes[node, 1])
            if nodes[node + np.uint64(1), 0] > depth:
                parent = product
                held = depth + 1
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
