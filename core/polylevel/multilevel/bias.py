"""The distance from the finest level to the limit, from the sizes of the differences between levels."""

import numpy as np

from polylevel._types import Array
from polylevel.models.runner import Runner

#: Differences this small beside the values are round-off.
NOISE_FLOOR = 2e-14
#: One difference can be zero by accident, and two give only one ratio.
_LEAST_DIFFERENCES = 3
#: The differences needed where the levels still disagree by a large part of the solution itself.
_UNSETTLED_DIFFERENCES, UNSETTLED = 7, 0.3
#: A feature that lies between the nodes of several meshes in a row leaves as many differences at zero.
_CONVINCING_ZEROS = 5
_STEADY_SPREAD = 1.25


def lacks_differences(last: Array, size: Array, count: int) -> bool:
    """Whether `count` differences, of which the latest is `last` beside a solution of this `size`, are too few."""
    return count < (_UNSETTLED_DIFFERENCES if (last > UNSETTLED * size).any() else _LEAST_DIFFERENCES)


def remaining_bias(
    norms: Array, scale: float, declared_ratio: float = 0.0, one_signed: bool = True, is_finest: bool = False
) -> tuple[float, float]:
    """Estimate ‖f − f_L‖ from norms[ℓ − 1] = ‖f_ℓ − f_{ℓ−1}‖, and return it with the ratio that it assumes.

    The later differences are summed as a geometric series whose ratio is the slowest of the recent ones and
    `declared_ratio`. `one_signed` says that recent differences point the same way, and `is_finest` that the model
    has no further level. The estimate is infinite where the data show no convergence.
    """
    floor = max(NOISE_FLOOR * scale, 1e-300)
    recent = np.maximum(norms[-4:], floor)
    zeros = len(norms) - 1 - int(np.flatnonzero(norms > floor).max(initial=-1))
    if zeros >= _CONVINCING_ZEROS or (is_finest and zeros == len(norms) >= 2):
        return float(norms[-zeros:].max()), declared_ratio
    if zeros >= 2:
        return (float(1.5 * norms[-zeros - 1] / 2**zeros) if zeros < len(norms) else np.inf), 0.5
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


def hopeless_levels(norms: Array, goal: float, runner: Runner, L: int) -> str | None:
    """Why levels beyond L cannot bring the bias down to `goal`, once the differences have shown that."""
    max_level = runner.model.max_level
    # Differences may grow until a mesh resolves the problem, so the verdict waits while levels are still cheap.
    if len(norms) < 6 or (L < 14 and runner.cost(L) < 1e4 * runner.cost(0)):
        return None
    if norms[-3:].min() >= 0.7 * norms[-7:-3].max() or (
        len(norms) >= 9 and norms[-4:].max() >= 0.7 * norms[-9:-4].max()
    ):
        return (
            f"The levels do not converge: the last differences between them are still about {norms[-1]:.1e}. "
            "Start from a finer level 0, or check that a higher level is a finer one and that the solver's own "
            "tolerance tightens with it."
        )
    # Even if every further level did as well as the best recent one, twice over, the levels would run out.
    best = min((norms[-3:] / np.maximum(norms[-4:-1], 1e-300)).min(), 1)
    if max_level > L and norms[-1] * best ** (2 * (max_level - L)) > goal:
        return (
            f"The levels converge too slowly, by a factor of {1 / best:.2f} each, to meet the tolerance by level "
            f"{max_level}. Refine more from one level to the next, or loosen the tolerance."
        )
    return None


def exhausted_levels(L: int, bias: float) -> str:
    left = f"leaves a discretisation error of about {bias:.1e}" if bias < np.inf else "does not yet show convergence"
    return (
        f"The finest level, {L}, {left}. Raise the model's max_level, loosen the tolerance, or pass the levels as a "
        "list if the finest is your target."
    )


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
