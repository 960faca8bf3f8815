"""Ranges for axes."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike


def padded(arrays: Iterable[ArrayLike], room: float = 0.06) -> tuple[float, float]:
    """A range that encloses the known values, and is not empty even if they are all the same."""
    values = np.concatenate([np.ravel(array) for array in arrays])
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (-1.0, 1.0)
    margin = max(room * (high - low), 1e-9 * abs(high), 1e-100)
    return low - margin, high + margin


def decades(values: Iterable[float]) -> tuple[float, float]:
    """The whole decades that enclose these values, with a little room. Under three, Bokeh's ticks turn linear."""
    usable = [math.log10(value) for value in values if 0 < value < math.inf] or [0.0]
    low = math.floor(min(usable) - 0.1)
    high = math.ceil(max(usable) + 0.1)
    low -= max(4 - (high - low), 0) // 2
    return 10.0**low, 10.0 ** max(high, low + 3)
