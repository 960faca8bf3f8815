"""The distance from a hierarchy's finest level to its limit, and whether extrapolation may close it.

If each correction is q times the one before, the limit is g_L = f_L + d_L q/(1 − q). That is never assumed: the
corrections must line up, and then the error of g_L is judged from the changes in g itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from polylevel import constants
from polylevel._types import Array
from polylevel.engine.corrections import Correction, Pool, Regression
from polylevel.engine.probes import Probe
from polylevel.least_squares.validation import ROUND_OFF


@dataclass(frozen=True, eq=False)
class Limit:
    """Each array has an entry for each output."""

    bias: Array
    #: The Richardson factor: the multiple of the last correction that extrapolation adds, or zero.
    richardson: Array
    #: The bias without extrapolation, and the factor by which a further level should lower that.
    plain_bias: Array
    ratio: Array
    #: The bias that the corrections foretell, without any allowance for doubt.
    expected: Array

    @classmethod
    def known(cls, bias: Array) -> "Limit":
        return cls(bias, np.zeros_like(bias), bias, np.zeros_like(bias), bias)


def assess_limit(corrections: Sequence[Correction], scale: Array, declared_ratio: float, extrapolate: bool) -> Limit:
    """`scale` is the size of the values, whose round-off is no correction."""
    if not corrections:
        return Limit.known(np.full_like(scale, np.inf))
    recent = corrections[-constants.RECENT_CORRECTIONS :]
    last = recent[-1]
    sizes = np.array([correction.size for correction in recent])
    one_signed = np.all([correction.cosine > 0.5 for correction in corrections[1:][-2:]], axis=0)
    slowest = np.minimum(last.slowest_ratio, constants.NOISE_RATIO) if len(corrections) > 1 else 0.0
    plain, ratio = series_tail(sizes, 2 * ROUND_OFF * scale, np.maximum(declared_ratio, slowest), one_signed)
    plain = np.minimum(plain, _vouched_bias(corrections, scale, declared_ratio))
    plain = plain * np.maximum(last.upper / np.maximum(last.size, 2 * ROUND_OFF * scale + 1e-300), 1)
    # Two ratios are the least that can be steady.
    if not extrapolate or len(corrections) < 3:
        return Limit(plain, np.zeros_like(scale), plain, ratio, plain)
    expected, q = _extrapolated_bias(corrections[1:])
    extrapolated = np.maximum(expected, constants.EXTRAPOLATION_DOUBT * last.size * q / (1 - q))
    is_earned = extrapolated < plain
    bias = np.where(is_earned, extrapolated, plain)
    return Limit(bias, is_earned * q / (1 - q), plain, ratio, np.where(is_earned, expected, plain))


def series_tail(sizes: Array, floor: Array, least_ratio: Array | float, one_signed: np.ndarray) -> tuple[Array, Array]:
    """The sum of the corrections after these (L, Q) sizes, as a geometric series, and the ratio that it takes.

    The ratio is the slowest of the recent ones. The sum is infinite where the sizes show no convergence.
    """
    have_vanished = (sizes <= floor).all(axis=0) & (len(sizes) > 1)
    sizes = np.maximum(sizes, floor + 1e-300)
    ratios = sizes[1:] / sizes[:-1]
    margin: Array | float = constants.IRREGULAR_MARGIN
    if len(ratios) == 0:
        ratio = np.where(np.asarray(least_ratio) > 0, least_ratio, 1) * np.ones_like(floor)
        fall = ratio
    else:
        slowest = ratios.max(axis=0)
        is_falling = (slowest < 1) & (one_signed | (slowest < constants.IRREGULAR_RATIO**3))
        ratio = np.where(is_falling, _falling_ratio(np.minimum(ratios, 1 - 1e-9)), _irregular_ratio(sizes, one_signed))
        ratio = np.maximum(ratio, least_ratio)
        margin = np.where(is_falling & (len(ratios) > 1), constants.STEADY_MARGIN, margin)
        fall = np.minimum(ratio, np.maximum(slowest, least_ratio))
    # A correction can be small by accident, so the earlier ones vouch for the size of the last.
    last = np.max([size * np.minimum(fall, 1) ** age for age, size in enumerate(sizes[:-4:-1])], axis=0)
    tail = np.where(ratio < 0.99, margin * last * ratio / np.maximum(1 - ratio, 0.01), np.inf)
    return np.where(have_vanished, floor, tail), np.where(have_vanished, constants.IRREGULAR_RATIO, ratio)


def with_look_ahead(
    limit: Limit, probes: Sequence[Probe], levels: Sequence[int], last_size: Array, pooled: Pool = np.asarray
) -> Limit:
    """Raise the bias to what deeper runs show of it. `levels` are the last two, on which `probes` have been run."""
    coarse, fine = levels
    deeper = [(probe, level) for probe in probes for level in probe.values if level > fine]
    if not deeper:
        return limit
    q = limit.richardson / (1 + limit.richardson)
    bias = limit.bias
    for level in {level for _, level in deeper}:
        runs = [probe.values for probe, other in deeper if other == level]
        steps = (level - fine) / (fine - coarse)
        correction = np.vstack([values[fine] - values[coarse] for values in runs])
        change = np.vstack([values[level] - values[fine] for values in runs])
        miss = pooled(_norm(change - limit.richardson * (1 - q**steps) * correction))
        # The deeper level has a bias of its own, and the points may lie where corrections are larger than usual.
        miss /= 1 - np.minimum(limit.ratio, constants.NOISE_RATIO) ** steps
        # A miss of the extrapolation is only the first of the changes still to come in that.
        miss /= 1 - constants.IRREGULAR_RATIO**steps * (q > 0)
        miss /= np.maximum(pooled(_norm(correction)) / np.maximum(last_size, 1e-150), 1)
        # What no earlier level foretold may still be growing.
        surprise = np.clip(miss / np.maximum(limit.expected, 1e-150), 1, constants.SURPRISE)
        bias = np.maximum(bias, surprise * miss)
    return replace(limit, bias=bias, plain_bias=np.maximum(limit.plain_bias, bias))


def _vouched_bias(corrections: Sequence[Correction], scale: Array, declared_ratio: float) -> Array:
    """The bias that the largest corrections of all outputs leave room for; infinite where they say nothing.

    Of a profile's many outputs, some have a correction that is small by accident, so that the next ones seem to stall.
    The largest at each level have no such accidents, and bound the rest. That is relied on only for an output whose
    own corrections have fallen, and those are still taken to go on as slowly as noise does.
    """
    if len(scale) == 1 or len(corrections) < constants.LEAST_CORRECTIONS:
        return np.full_like(scale, np.inf)
    sizes = np.array([correction.size for correction in corrections])
    largest = sizes[-constants.RECENT_CORRECTIONS :].max(axis=1, keepdims=True)
    shared, _ = series_tail(largest, 2 * ROUND_OFF * scale.max(keepdims=True), declared_ratio, np.array([True]))
    own = constants.IRREGULAR_MARGIN * sizes[-1] * constants.NOISE_RATIO / (1 - constants.NOISE_RATIO)
    has_fallen = sizes[-1] < constants.IRREGULAR_RATIO**2 * sizes.max(axis=0)
    return np.where(has_fallen, np.maximum(shared, own), np.inf)


def _norm(values: Array) -> Array:
    return np.sqrt(np.mean(values**2, axis=0))


def _falling_ratio(ratios: Array) -> Array:
    ratio = ratios.max(axis=0)
    if len(ratios) > 1:
        # Where convergence is slowing, continue the trend in 1/(1 − ratio). This is exact for errors like 1/ℓ.
        before, now = 1 / (1 - ratios[-2:])
        ratio = np.maximum(ratio, 1 - (1 - np.maximum(now - before, 0)) / now)
    return ratio


def _irregular_ratio(sizes: Array, one_signed: np.ndarray) -> Array:
    """The trend of the sizes' envelope."""
    envelope = np.log(np.maximum.accumulate(sizes[::-1])[::-1])
    ages = np.arange(len(sizes)) - (len(sizes) - 1) / 2
    trend = np.exp(ages @ envelope / (ages @ ages))
    # Corrections that wander about zero without growing are noise, which does not add up as a drift does.
    is_noise = ~one_signed & (len(sizes) > 2) & (sizes[-1] <= 2 * sizes[-3:-1].min(axis=0))
    return np.maximum(np.where(is_noise, np.minimum(trend, constants.NOISE_RATIO), trend), constants.IRREGULAR_RATIO)


def _extrapolated_bias(corrections: Sequence[Correction]) -> tuple[Array, Array]:
    """The estimate of ‖f − g_L‖, which is infinite where the data do not support extrapolation, and the ratio q."""
    fits = [correction.regression for correction in corrections[-3:] if correction.regression]
    ratios = [np.clip(fit.ratio, 1e-300, constants.NOISE_RATIO) for fit in fits]
    q = ratios[-1]

    def change(fit: Regression, own: Array, earlier: Array, is_bound: bool = False) -> Array:
        """‖g_ℓ − g_{ℓ−1}‖."""
        return fit.norm_of(1 / (1 - own), earlier / (1 - earlier), is_bound)

    is_valid = np.all([correction.cosine > constants.ALIGNED for correction in corrections[-2:]], axis=0)
    last = change(fits[-1], q, ratios[-2], is_bound=True)
    # A ratio that creeps up, or varies with y, betrays a slower part of the error, which the changes understate.
    is_creeping = (q > ratios[-2] * (1 + constants.CREEP)) | (
        corrections[-1].slowest_ratio > q * (1 + 25 * constants.CREEP)
    )
    decay = np.maximum(q, np.where(is_creeping, constants.CREEPING_RATIO, constants.IRREGULAR_RATIO))
    if len(fits) > 2:
        earlier = change(fits[-2], ratios[-2], ratios[-3])
        decay = np.maximum(decay, constants.STEADY_MARGIN * change(fits[-1], q, ratios[-2]) / (earlier + 1e-300))
        # One change can be small by accident.
        last = np.maximum(last, earlier * q**2)
    is_valid &= decay < constants.NOISE_RATIO
    tail = last * decay / (1 - np.minimum(decay, constants.NOISE_RATIO))
    return np.where(is_valid, tail, np.inf), q
