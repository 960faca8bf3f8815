"""How far a hierarchy's finest level is from the limit, and whether extrapolation may close that gap.

If each difference d_ℓ = f_ℓ − f_{ℓ−1} is q times the one before, the limit is g_ℓ = f_ℓ + d_ℓ q/(1 − q).
That is never assumed: the differences must line up and their ratio hold steady, and then the error of g_L is
judged from the differences of the g_ℓ themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.multilevel.adaptive.level_fit import Data
from polylevel.multilevel.bias import NOISE_FLOOR, remaining_bias
from polylevel.multilevel.bounds import inflation

#: The cosine above which two differences count as lined up.
_ALIGNED = 0.97
_MAX_RATIO = 0.8
#: This share of what extrapolation adds stays in the bound. Meshes that miss a thin layer can shrink their
#: differences perfectly steadily, towards the wrong limit.
_RESIDUAL_DOUBT = 0.08


@dataclass(frozen=True, eq=False)
class Limit:
    """Each array has an entry for each output."""

    bias: Array
    #: The multiple of the last difference that extrapolation adds; zero where it is not used.
    reach: Array
    #: The bias without extrapolation, and the factor by which a further level should lower that.
    plain_bias: Array
    ratio: Array
    #: (L, Q): the norm of each difference.
    norms: Array
    #: Whether the last difference has the shape of the one before, so that few points tell its size.
    is_predictable: bool = True


@dataclass(frozen=True, eq=False)
class _Pair:
    """A difference and the one below it, at the points that they share."""

    difference: Array
    control: Array
    weights: Array

    @classmethod
    def of(cls, data: Data) -> "_Pair":
        assert data.control is not None
        return cls(data.difference, data.control, data.weights / data.weights.sum())

    def norm(self, values: Array) -> Array:
        return np.sqrt(self.weights @ values**2)

    @cached_property
    def ratio(self) -> Array:
        return self.weights @ (self.difference * self.control) / np.maximum(self.norm(self.control) ** 2, 1e-300)

    @cached_property
    def cosine(self) -> Array:
        return self.ratio * self.norm(self.control) / np.maximum(self.norm(self.difference), 1e-300)

    @cached_property
    def slowest_ratio(self) -> Array:
        """Where the ratio varies with y, the places with the largest one come to dominate the error."""
        unevenness = self.norm(self.difference - self.ratio * self.control) / np.maximum(
            self.norm(self.control), 1e-300
        )
        return np.where(self.cosine > 0.9, self.ratio + 2 * unevenness, 0)

    def norm_of_blend(self, own: Array | float, other: Array | float, control_norm: Array, bound: bool) -> Array:
        """‖own × difference − other × control‖. The part along the control uses that one's better-known norm."""
        rest = own * (self.difference - self.ratio * self.control)
        margin = inflation(rest, self.weights, len(rest) - 1) if bound else 1
        along = np.abs(own * self.ratio - other) * control_norm
        return np.hypot(along + bound * margin * self.norm(rest) / np.sqrt(len(rest)), margin * self.norm(rest))


def assess_limit(
    levels: Sequence[Data], scale: Array, declared_ratio: float, extrapolate: bool, is_finest: bool
) -> Limit:
    """`levels` holds the data of levels 1 to L, and `scale` is the norm of level 0."""
    pairs, norms = [_Pair.of(data) for data in levels], [scale]
    for pair in pairs:
        norms.append(pair.norm_of_blend(1, 0, norms[-1], bound=False))
    differences = np.reshape(norms[1:], (-1, len(scale)))
    one_signed: Any = np.reshape([pair.cosine > 0.5 for pair in pairs[1:][-2:]], (-1, len(scale))).all(axis=0)
    least = np.maximum(declared_ratio, np.minimum(pairs[-1].slowest_ratio, 0.9) if len(pairs) > 1 else 0 * scale)
    plain, ratio = np.transpose(
        [remaining_bias(differences[:, q], scale[q], least[q], one_signed[q], is_finest) for q in range(len(scale))]
    )
    if not pairs:
        return Limit(plain, np.zeros_like(scale), plain, ratio, differences)

    vanished = differences[-1] <= NOISE_FLOOR * scale
    plain = plain * np.maximum(pairs[-1].norm_of_blend(1, 0, norms[-2], True) / np.maximum(norms[-1], 1e-300), 1)
    predictable = bool((np.abs(pairs[-1].cosine) > _ALIGNED)[~vanished].all() and not vanished.all())
    bias, reach = plain, np.zeros_like(scale)
    if extrapolate and len(pairs) >= 3:
        extrapolated = _extrapolated_bias(pairs, norms)
        earned = extrapolated < plain
        last = np.where(earned, pairs[-1].ratio, 0)
        bias, reach = np.where(earned, extrapolated, plain), last / (1 - last)
    return Limit(bias, reach, plain, ratio, differences, predictable)


def _extrapolated_bias(pairs: Sequence[_Pair], norms: Sequence[Array]) -> Array:
    """The estimate of ‖f − g_L‖, which is infinite where the data do not support extrapolation."""
    ratios = [np.clip(pair.ratio, 1e-300, _MAX_RATIO) for pair in pairs]

    def change(level: int, bound: bool) -> Array:
        """‖g_level − g_{level−1}‖."""
        q, before = ratios[level - 1], ratios[level - 2]
        return pairs[level - 1].norm_of_blend(1 / (1 - q), before / (1 - before), norms[level - 1], bound)

    L, q = len(pairs), ratios[-1]
    valid = np.all([(pair.cosine > _ALIGNED) & (pair.ratio < _MAX_RATIO) for pair in pairs[-2:]], axis=0)
    valid &= np.abs(np.log(q / ratios[-2])) < np.log(1.25)
    # A ratio that creeps up betrays a slower part of the error, which the changes so far understate.
    creeping = (q > 1.002 * ratios[-2]) | (pairs[-1].slowest_ratio > 1.05 * q)
    last, decay = change(L, bound=True), np.maximum(q, np.where(creeping, 0.85, 0.5))
    if L >= 4:
        earlier = change(L - 1, bound=False)
        seen = change(L, bound=False) / np.maximum(earlier, 1e-300)
        decay = np.maximum(seen * 1.15, np.where(creeping, decay, np.maximum(q, 0.4)))
        # One change can be small by accident.
        last = np.maximum(last, earlier * q**2)
    valid &= decay < 0.9
    bias = np.maximum(last * decay / (1 - np.minimum(decay, 0.9)), _RESIDUAL_DOUBT * norms[-1] * q / (1 - q))
    return np.where(valid, bias, np.inf)
