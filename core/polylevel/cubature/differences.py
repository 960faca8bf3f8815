"""What the integrals of a model's differences say about the bias, and how far few points can be trusted."""

from collections.abc import Sequence

import numpy as np

from polylevel._types import Array
from polylevel.cubature.rule import Rule
from polylevel.models.model import Model
from polylevel.multilevel.bias import lacks_differences, remaining_bias

#: A difference whose values are all equal is not believed before there are this many.
_SCEPTICAL_DIFFERENCES = 2**14


def estimate_bias(rules: Sequence[Rule], model: Model) -> tuple[Array, Array]:
    """The bias of each output, and the L2 norms of the differences."""
    scale, differences = rules[0].norm, rules[1:]
    shape = (len(differences), len(scale))
    norms = np.reshape([rule.norm for rule in differences], shape)
    if not model.is_hierarchy:
        return np.zeros_like(scale), norms
    means = np.reshape([rule.estimate for rule in differences], shape)
    widths = np.reshape([rule.half_width for rule in differences], shape)
    declared = 2**-model.rates.beta_w if model.rates else 0.0
    bias = np.empty_like(scale)
    for q, (mean, width, norm) in enumerate(zip(means.T, widths.T, norms.T, strict=True)):
        # The means tell the bias of the mean where their signs are known; the L2 norms bound it in any case.
        is_known = len(mean) > 0 and bool((np.abs(mean) > width)[-3:].all())
        one_signed = not is_known or abs(np.sign(mean[-3:]).sum()) == len(mean[-3:])
        sizes = np.abs(mean) if is_known else norm
        margin = 1 + width[-1] / max(sizes[-1], width[-1], 1e-300) if len(mean) else 1
        # The last ratio is only as sure as its two means, whose standard errors are under a third of their widths.
        ratio = (sizes[-1] + width[-1] / 3) / (sizes[-2] - width[-2] / 3) if is_known and len(mean) > 1 else 0
        is_finest = len(mean) == model.max_level
        bias[q] = margin * remaining_bias(sizes, scale[q], max(declared, ratio), one_signed, is_finest)[0]
    return bias, norms


def lacks_levels(rules: Sequence[Rule], model: Model) -> bool:
    top, L = rules[-1], len(rules) - 1
    step = np.abs(top.estimate) * (np.abs(top.estimate) > top.half_width)
    size = np.abs(sum(rule.estimate for rule in rules))
    return model.max_level > L and lacks_differences(step, size, L)


def blurred_level(rules: Sequence[Rule], output: int, goal: float, max_n: int) -> int | None:
    """One of the finest two levels, if more points there would sharpen the bias for less than a new level costs."""
    for level in range(len(rules) - 2, len(rules)):
        rule = rules[level]
        is_blank = rule.is_constant[output] and rule.half_width[output] > goal / 2
        is_vague = 0.1 < rule.half_width[output] / max(abs(rule.estimate[output]), 1e-300) < 3
        if level > 0 and 2 * rule.n <= min(max_n, _SCEPTICAL_DIFFERENCES if is_blank else 128 * is_vague):
            return level
    return None


def allow_for_the_unseen(rules: Sequence[Rule], level: int, model: Model, rng: np.random.Generator) -> None:
    """Widen the interval of a difference whose values are equal, or vary at a few points only."""
    rule = rules[level]
    if rule.n >= _SCEPTICAL_DIFFERENCES or not (rule.is_constant | rule.rests_on_few).any():
        return
    # In a hierarchy, a constant other than zero is a plausible error, unless the points alias with the mesh.
    is_offset = rule.is_constant & (np.abs(rule.estimate) > rule.spread) & model.is_hierarchy
    if is_offset.any():
        rule.half_width = np.maximum(rule.half_width, is_offset * rule.probe(rng))
    # Otherwise there may be a region of probability 4.6/n that holds as much as the levels below have shown.
    size = rule.spread * ~rule.is_constant
    for below in rules[level - 1 :: -1]:
        size = np.where(size > 0, size, below.spread * ~below.is_constant)
    suspect = (rule.is_constant | rule.rests_on_few) & ~is_offset
    rule.half_width = np.maximum(rule.half_width, suspect * size * 4.6 / rule.n)
