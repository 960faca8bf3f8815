"""Arrange an index set for evaluation: a table of univariate polynomials, and a tree of their products."""

import numpy as np

from polylevel._kernels import kernel
from polylevel._types import Array, IntArray
from polylevel.polynomials.inputs import Inputs

#: The table's first two rows; one row for each input and degree follows.
ZERO = 0
ONE = 1


def build_tree(inputs: Inputs, indices: IntArray, derivative: int) -> tuple[IntArray, Array, IntArray]:
    """The links, recurrence and nodes that `Products` describes."""
    indices = np.array(indices, dtype=np.int64, order="C")
    # Rows of big-endian digits sort as text does, in one pass however many inputs there are.
    order = indices.astype(">u2").view(f"S{2 * indices.shape[1]}").ravel().argsort()
    return _build(indices, order, *inputs.recurrences, derivative)


@kernel(error_model="numpy")
def _build(indices: IntArray, order: IntArray, a: Array, b: Array, derivative: int) -> tuple[IntArray, Array, IntArray]:
    K, N = indices.shape
    degrees = np.zeros(N, np.int64)
    first_row = np.zeros(N, np.int64)
    factors = K
    for term in range(K):
        for j in range(N):
            degrees[j] = max(degrees[j], indices[term, j])
            factors += indices[term, j] > 0
    rows = 0
    for j in range(N):
        rows += degrees[j] * (1 + (j == derivative))

    links = np.zeros((rows, 4), np.int64)
    recurrence = np.empty((rows, 3))
    r = 0
    for j in range(N):
        # φ' obeys φ's recurrence with φ[k−1] added, so it is just more rows of the table.
        for is_slope in range(1 + (j == derivative)):
            plain = first_row[j]
            first_row[j] = r + ONE
            lowest = ZERO if is_slope else ONE
            for k in range(1, degrees[j] + 1):
                links[r, 0] = j
                links[r, 1] = r + 1 if k > 1 else lowest
                links[r, 2] = r if k > 2 else lowest
                links[r, 3] = (plain + k - 1 if k > 1 else ONE) if is_slope else ZERO
                recurrence[r, 0] = a[j, k - 1]
                recurrence[r, 1] = b[j, k - 1]
                recurrence[r, 2] = 1 / b[j, k]
                r += 1

    # In dictionary order each term shares its first factors with the one before, and adds nodes for the rest.
    nodes = np.zeros((factors + 1, 3), np.int64)
    count = 0
    for place in range(K):
        term = order[place]
        depth = 0
        shared = 0
        while place > 0 and shared < N and indices[term, shared] == indices[order[place - 1], shared]:
            shared += 1
        for j in range(N):
            # A term that repeats the last one shares nothing, so that it gets a node of its own.
            if indices[term, j] and j >= shared % N:
                nodes[count, 0] = depth
                nodes[count, 1] = first_row[j] + indices[term, j]
                nodes[count, 2] = -1
                count += 1
            depth += indices[term, j] > 0
        if depth == 0:
            nodes[count, 1] = ONE
            count += 1
        nodes[count - 1, 2] = term
    return links, recurrence, nodes[: count + 1]
