"""Products of univariate polynomials at many points: the one loop behind every evaluation and fit.

The terms form a tree in which each is its parent times one factor. Walking it depth first costs one
multiplication a term and point, and keeps a block of points in the processor's first cache.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from polylevel._types import Array, IntArray
from polylevel.polynomials.inputs import Inputs

_BLOCK = 128
_MATRIX, _COMBINE, _PROJECT = range(3)
# The table's first two rows; one row for each input and degree follows.
_ZERO, _ONE = 0, 1


@dataclass(frozen=True, eq=False)
class Products:
    """The design matrix Φ[i, k] = φ_k(z_i) as an operator. With `squared`, its entries are squared."""

    size: int
    #: For each table row: its input, and the rows of the last, the last but one and the added term.
    links: IntArray
    #: For each table row: a[k−1], b[k−1] and 1/b[k].
    recurrence: Array
    #: For each node: its depth, its factor's table row, and its term (−1 where it is only a parent).
    nodes: IntArray

    def matrix(self, z: Array) -> Array:
        out = np.empty((self.size, len(z)))
        self._walk(_MATRIX, False, z, np.empty(0), out)
        return out.T

    def combine(self, z: Array, coefficients: Array, squared: bool = False) -> Array:
        """Φ c, without forming Φ."""
        out = np.zeros((1, len(z)))
        self._walk(_COMBINE, squared, z, coefficients, out)
        return out[0]

    def project(self, z: Array, values: Array, squared: bool = False) -> Array:
        """Φᵀ v, without forming Φ."""
        out = np.zeros((1, self.size))
        self._walk(_PROJECT, squared, z, values, out)
        return out[0]

    def _walk(self, mode: int, squared: bool, z: Array, vector: Array, out: Array) -> None:
        # One memory layout, so that the kernel compiles once.
        z, vector = np.require(z, float, ["C", "W"]), np.require(vector, float, ["C", "W"])
        _walk(mode, squared, z, self.links, self.recurrence, self.nodes, vector, out)


def products_of(inputs: Inputs, indices: IntArray, derivative: int | None = None) -> Products:
    """The products for `indices`, or their derivatives along one input in which each has a positive degree."""
    degrees = indices.max(axis=0)
    first_row = _ONE + np.cumsum(degrees) - degrees
    column = np.repeat(np.arange(len(degrees)), degrees)
    row = _ONE + 1 + np.arange(len(column))
    k = row - first_row[column]
    last = np.where(k > 1, row - 1, _ONE)
    links = np.column_stack([column, last, np.where(k > 2, row - 2, _ONE), np.full_like(row, _ZERO)])
    a, b = inputs.recurrences
    recurrence = np.column_stack([a[column, k - 1], b[column, k - 1], 1 / b[column, k]])
    if derivative is not None:
        # φ' obeys φ's recurrence with φ[k−1] added, so it is just more rows of the table.
        own = column == derivative
        first_row[derivative] = _ONE + len(column)
        k, row = k[own], first_row[derivative] + k[own]
        earlier = np.where(k > 1, row - 1, _ZERO), np.where(k > 2, row - 2, _ZERO)
        links = np.vstack([links, np.column_stack([column[own], *earlier, last[own]])])
        recurrence = np.vstack([recurrence, recurrence[own]])
    return Products(len(indices), links, recurrence, _tree(indices, first_row))


def _tree(indices: IntArray, first_row: IntArray) -> IntArray:
    term, column = np.nonzero(indices)
    counts = np.bincount(term, minlength=len(indices))
    lengths = np.maximum(counts, 1)
    factors = np.zeros((len(indices), lengths.max()), dtype=np.int64)
    factors[:, 0] = _ONE
    factors[term, np.arange(len(term)) - (np.cumsum(counts) - counts)[term]] = first_row[column] + indices[term, column]

    # In dictionary order each term shares a prefix with the one before, and adds nodes for the rest.
    order = np.lexsort(factors.T[::-1])
    factors, lengths = factors[order], lengths[order]
    shared = np.concatenate([[0], (factors[1:] != factors[:-1]).argmax(axis=1)])
    depths = np.arange(factors.shape[1])
    owner, depth = np.nonzero((depths >= shared[:, None]) & (depths < lengths[:, None]))
    return np.column_stack([depth, factors[owner, depth], np.where(depth == lengths[owner] - 1, order[owner], -1)])


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def _walk(
    mode: int, squared: bool, z: Array, links: IntArray, recurrence: Array, nodes: IntArray, vector: Array, out: Array
) -> None:
    count, N = z.shape
    table = np.empty((len(links) + 2, _BLOCK))
    stack = np.empty((N + 1, _BLOCK))
    scratch = np.empty((2, _BLOCK))
    coordinate, total = scratch[0], scratch[1]
    for start in range(0, count, _BLOCK):
        width = min(_BLOCK, count - start)
        for i in range(width):
            table[_ZERO, i], table[_ONE, i], total[i] = 0.0, 1.0, 0.0
            stack[0, i] = vector[start + i] if mode == _PROJECT else 1.0
        for r in range(len(links)):
            column, last, before, added = links[r, 0], links[r, 1], links[r, 2], links[r, 3]
            if r == 0 or column != links[r - 1, 0]:
                for i in range(width):
                    coordinate[i] = z[start + i, column]
            a, b, scale = recurrence[r, 0], recurrence[r, 1], recurrence[r, 2]
            for i in range(width):
                table[r + 2, i] = (
                    (coordinate[i] - a) * table[last, i] - b * table[before, i] + table[added, i]
                ) * scale
        if squared:
            for r in range(2, len(table)):
                for i in range(width):
                    table[r, i] *= table[r, i]

        for node in range(len(nodes)):
            depth, row, term = nodes[node, 0], nodes[node, 1], nodes[node, 2]
            if node + 1 < len(nodes) and nodes[node + 1, 0] > depth:
                for i in range(width):
                    stack[depth + 1, i] = stack[depth, i] * table[row, i]
            if term < 0:
                continue
            if mode == _COMBINE:
                coefficient = vector[term]
                for i in range(width):
                    total[i] += coefficient * stack[depth, i] * table[row, i]
            elif mode == _PROJECT:
                inner = 0.0
                for i in range(width):
                    inner += stack[depth, i] * table[row, i]
                out[0, term] += inner
            else:
                target = out[term, start:]
                for i in range(width):
                    target[i] = stack[depth, i] * table[row, i]
        if mode == _COMBINE:
            for i in range(width):
                out[0, start + i] = total[i]
