"""A direct solver for small and one-dimensional meshes: banded LDLᵀ of several samples at once."""

import numpy as np

from polylevel._kernels import kernel
from polylevel._lanes import aligned_floats, store, with_width
from polylevel._types import Array
from polylevel.fem.grid import Grid, assemble

LANES = 8
_load, _splat = with_width(LANES)


class Banded:
    batch_size = LANES

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._slots = grid.slots()

    def solve(self, coefficients: Array, load: Array) -> Array:
        size = self._grid.size
        width = self._grid.bandwidth + 1
        entries = assemble(coefficients, self._grid.stiffness, self._slots, size * width)
        return _solve(entries, width, load)


@kernel(nogil=True, error_model="numpy")
def _solve(entries: Array, width: int, load: Array) -> Array:
    """Each entry of the band holds one sample in each lane, so the steps are those for a single matrix."""
    samples = len(entries)
    size = len(load)
    solutions = np.empty((samples, size))
    band = aligned_floats(size * width * LANES)
    x = aligned_floats(size * LANES)
    for start in range(0, samples, LANES):
        for entry in range(np.uint64(size * width)):
            for lane in range(LANES):
                # Spare lanes repeat the last sample.
                band[entry * np.uint64(LANES) + np.uint64(lane)] = entries[
                    np.uint64(min(start + lane, samples - 1)), entry
                ]
        for i in range(size):
            store(x, i, _splat(load[i]))
        for i in range(size):
            reach = min(width, size - i)
            row = i * width
            inverse = _splat(1.0) / _load(band, row)
            for j in range(1, reach):
                factor = _load(band, row + j) * inverse
                below = (i + j) * width - j
                for k in range(j, reach):
                    store(band, below + k, _load(band, below + k) - factor * _load(band, row + k))
                store(band, row + j, factor)
                store(x, i + j, _load(x, i + j) - factor * _load(x, i))
            store(x, i, _load(x, i) * inverse)
        for i in range(size - 1, -1, -1):
            total = _load(x, i)
            for k in range(min(width, size - i) - 1, 0, -1):
                total = total - _load(band, i * width + k) * _load(x, i + k)
            store(x, i, total)
        for used in range(min(LANES, samples - start)):
            for i in range(size):
                solutions[start + used, i] = x[i * LANES + used]
    return solutions
