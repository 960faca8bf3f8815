"""What values can hide between their points, which no kernel's interval knows of."""

import numpy as np
from scipy.special import gammaincinv

from polylevel._types import Array

#: n points all miss a region of probability MISSED/n in one study of a hundred.
MISSED = -np.log(0.01)
#: The numbers of largest values that a tail's power is judged from, and the chance that it is judged too lightly.
_LARGEST = (1, 16, 128)
_CHANCE = 1e-3


def tail_width(deviations: Array) -> float:
    """What the values beyond the largest of these could add to their mean; infinite if there may be no mean.

    If P(|f| > x) falls as x^(−1/ξ), what lies beyond the probability 1/n adds x/(n(1 − ξ)). ξ is Hill's estimate,
    raised by its sampling error.
    """
    n = len(deviations)
    counts = [k for k in _LARGEST if 2 * k <= n]
    largest = np.sort(np.partition(np.abs(deviations), n - counts[-1] - 1)[-counts[-1] - 1 :])[::-1]
    logs = np.log(np.maximum(largest, 1e-300))
    power, k = min(((logs[:k] - logs[k]).sum() / gammaincinv(k, _CHANCE), k) for k in counts)
    if power >= 1:
        return np.inf
    return float(max(largest[k] * k**power / (1 - power), MISSED * largest[0]) / n)
