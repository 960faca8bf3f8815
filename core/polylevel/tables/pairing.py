"""Match the rows of two levels that were run at the same point, though one may have been written rounded."""

import numpy as np
from scipy.spatial import KDTree

from polylevel._types import Array, IntArray

#: Rounding that moves a point by more than this much of an input's range is not taken for rounding.
_REACH = 0.006


def pair_rows(fine: Array, coarse: Array) -> tuple[IntArray, IntArray, Array]:
    """The paired rows of each, and each pair's point to the most digits that either has."""
    spread = np.ptp(np.vstack([fine, coarse]), axis=0)
    spread[spread == 0] = 1
    distance, nearest = KDTree(coarse / spread).query(fine / spread, p=np.inf, distance_upper_bound=_REACH)
    rows = np.flatnonzero(np.isfinite(distance))
    a = fine[rows]
    b = coarse[nearest[rows]]
    same = is_rounding(a, b).all(axis=1)
    return rows[same], nearest[rows][same], np.where(_last_place(a) <= _last_place(b), a, b)[same]


def is_rounding(a: Array, b: Array) -> np.ndarray:
    """Whether each pair could be one number, written with different digits or in single precision."""
    return np.abs(a - b) <= 0.5001 * (_last_place(a) + _last_place(b)) + 1e-7 * np.abs(a)


def _last_place(values: Array) -> Array:
    """The unit of the last decimal digit that is not zero, or 0 for numbers of full precision."""
    leading = 10.0 ** np.floor(np.log10(np.where(values == 0, 1, np.abs(values))))
    units = np.zeros_like(values)
    for digits in range(10, -1, -1):
        scaled = values / leading * 10.0**digits
        units = np.where(np.abs(scaled - scaled.round()) < 1e-15 * 10.0 ** (digits + 1), leading / 10.0**digits, units)
    return units
