"""The distance from the finest level to the limit, from the sizes of the differences between levels."""

import numpy as np

from polylevel._types import Array

#: Differences this small beside the values are a solver's round-off.
NOISE_FLOOR = 1e-12
_STEADY_SPREAD = 1.25


def remaining_bias(
    norms: Array, scale: float, declared_ratio: float = 0.0, one_signed: bool = True
) -> tuple[float, float]:
    """Estimate ‖f − f_L‖ from norms[ℓ − 1] = ‖f_ℓ − f_{ℓ−1}‖, and return it with the ratio that it assumes.

    The later differences are summed as a geometric series whose ratio is the slowest of the recent ones and
    `declared_ratio`. `one_signed` says that recent differences point the same way. The estimate is infinite
    where the data show no convergence.
    """
    floor = max(NOISE_FLOOR * scale, 1e-300)
    recent = np.maximum(norms[-4:], floor)
    if len(recent) >= 2 and recent[-2:].max() <= floor:
        return float(norms[-2:].max()), declared_ratio
    ratios = recent[1:] / recent[:-1]
    if len(ratios) == 0:
        ratio, safety = declared_ratio or 1.0, 2.0
    elif ratios.max() < 1 and (one_signed or ratios.max() < 0.1 or len(ratios) == 1):
        ratio, safety = _falling_ratio(ratios), 1.1 if len(ratios) > 1 or declared_ratio else 2.0
    else:
        ratio, safety = _irregular_ratio(recent, one_signed), 1.5
    ratio = max(ratio, declared_ratio)
    if len(recent) == 0 or ratio >= 0.98:
        return np.inf, ratio
    # A difference can be small by accident, so the earlier ones vouch for the size of the last.
    decay = min(ratio, max(ratios.max(initial=0), declared_ratio)) if len(ratios) else ratio
    last = max(norm * decay**age for age, norm in enumerate(recent[:-4:-1]))
    return float(safety * last * ratio / (1 - ratio)), ratio


def _falling_ratio(ratios: Array) -> float:
    ratio, spread = float(ratios.max()), float(ratios.max() / ratios.min())
    if spread > _STEADY_SPREAD:
        ratio = max(ratio, min(ratio * spread, 0.5))
    if len(ratios) > 1:
        # Where convergence is slowing, continue the trend in 1/(1 − ratio); this is exact for errors like 1/ℓ.
        before, now = 1 / (1 - ratios[-2:])
        ratio = max(ratio, 1 - (1 - max(now - before, 0)) / now)
    return ratio


def _irregular_ratio(norms: Array, one_signed: bool) -> float:
    """The trend of the envelope, and never better than halving."""
    envelope = np.maximum.accumulate(norms[::-1])[::-1]
    trend = float(np.exp(np.polyfit(np.arange(len(norms)), np.log(envelope), 1)[0]))
    # Differences that wander about zero without growing are noise, which does not add up as a drift does.
    is_noise = not one_signed and len(norms) >= 3 and norms[-1] <= 2 * norms[-3:-1].min()
    return max(min(trend, 0.9) if is_noise else trend, 0.5)
