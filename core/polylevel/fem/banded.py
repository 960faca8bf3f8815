"""A direct solver for small and one-dimensional meshes: banded LDLᵀ of several samples at once."""

import numpy as np
from numba import njit

from polylevel._types import Array
from polylevel.fem.grid import Grid, assemble

LANES = 8


class Banded:
    batch_size = LANES

    def __init__(self, grid: Grid) -> None:
        self._grid, self._slots = grid, grid.slots()

    def solve(self, coefficients: Array, load: Array) -> Array:
        size, width = self._grid.size, self._grid.bandwidth + 1
        entries = assemble(coefficients, self._grid.stiffness, self._slots, size * width)
        return _solve(entries, width, load)


@njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
def _solve(entries: Array, width: int, load: Array) -> Array:
    """The band is held diagonal by diagonal with the samples interleaved, so each update is one SIMD loop."""
    samples, size = len(entries), len(load)
    solutions = np.empty((samples, size))
    # An odd length keeps the diagonals off the same cache sets.
    band, x = np.empty((width, (size | 1) * LANES)), np.empty(size * LANES)
    row, factors = np.empty(width * LANES), np.empty(width * LANES)
    for start in range(0, samples, LANES):
        for i in range(size):
            for lane in range(LANES):
                # Spare lanes repeat the last sample.
                sample = min(start + lane, samples - 1)
                x[i * LANES + lane] = load[i]
                for k in range(width):
                    band[k, i * LANES + lane] = entries[sample, i * width + k]
        for i in range(size):
            reach, here = min(width, size - i), np.uint64(i * LANES)
            for lane in range(np.uint64(LANES)):
                inverse = 1 / band[0, here + lane]
                for k in range(np.uint64(1), np.uint64(reach)):
                    slot = k * np.uint64(LANES) + lane
                    row[slot] = band[k, here + lane]
                    band[k, here + lane] = factors[slot] = row[slot] * inverse
                    x[here + slot] -= factors[slot] * x[here + lane]
                x[here + lane] *= inverse
            for j in range(reach - 1):
                shift = np.uint64(j * LANES)
                for entry in range(np.uint64(LANES), np.uint64((reach - j) * LANES)):
                    band[j, here + entry] -= factors[entry] * row[entry + shift]
        for i in range(size - 1, -1, -1):
            here = np.uint64(i * LANES)
            for k in range(np.uint64(1), np.uint64(min(width, size - i))):
                for lane in range(np.uint64(LANES)):
                    x[here + lane] -= band[k, here + lane] * x[here + k * np.uint64(LANES) + lane]
        for used in range(min(LANES, samples - start)):
            for i in range(size):
                solutions[start + used, i] = x[i * LANES + used]
    return solutions
