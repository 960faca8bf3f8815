"""Quantiles of very many values, from one sample of the few modes that they are made of."""

import numpy as np

from polylevel._pieces import spread
from polylevel._types import Array
from polylevel.polynomials.modes import Modes

_LEAST_BEYOND = 10


def band(amounts: Array, modes: Modes, probabilities: Array) -> Array:
    """From (samples, columns) amounts. The last axis of the result follows the values."""
    count = len(amounts)
    if count * np.minimum(probabilities, 1 - probabilities).min(initial=1) < _LEAST_BEYOND:
        raise ValueError(
            f"{count:,} samples place quantiles only from {_LEAST_BEYOND / count:.2g} to "
            f"{1 - _LEAST_BEYOND / count:.4g}. Raise samples=, or use quantile()."
        )
    centre = amounts.mean(axis=0)
    rows = (probabilities * count).astype(int)

    def of_block(deviations: Array) -> Array:
        # Single precision sorts twice as fast, and is far finer than the sample.
        scale = np.abs(deviations).max(axis=0) + 1e-300
        single = np.divide(
            deviations.T, scale[:, None], out=np.empty(deviations.T.shape, np.float32), casting="same_kind"
        )
        single.sort()
        return single.T[rows] * scale

    quantiles = list(spread(of_block, modes.blocks(amounts - centre), most=len(modes.shapes) * 8))
    return np.concatenate(quantiles, axis=-1) + modes.values(centre)
