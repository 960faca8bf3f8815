"""The hypotheses that are tried, and their average."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polylevel import constants
from polylevel._types import Array, Checkpoint
from polylevel.least_squares.estimator import Data
from polylevel.least_squares.shrinkage.axes import Axes, has_logarithm
from polylevel.least_squares.shrinkage.conditioned import Conditioned
from polylevel.least_squares.shrinkage.hypothesis import Hypothesis
from polylevel.least_squares.shrinkage.output_map import OutputMap
from polylevel.least_squares.shrinkage.prior import Prior
from polylevel.polynomials.expansion import Expansion, Size, rough_size
from polylevel.polynomials.inputs import Inputs

#: Up to this many outputs each get a prior and a map of their own. More share a prior, tuned on the second number.
_SEPARATE_OUTPUTS = 3
_TUNING_OUTPUTS = 8
#: Up to this many runs, all hypotheses are tried anew.
_SEARCH_RUNS = 110
#: A hypothesis with less than this share of the weight is not worth evaluating.
_LEAST_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class Borrowed:
    """What coarser levels have learnt: each input's importance, and the output. The methods are for one output."""

    importance: Array
    output: Expansion

    def relative(self, z: Array) -> Array:
        """The output's size, kept from zero, where a correction need not vanish too."""
        return np.hypot(self._at(z) / (self._size.norm + 1e-300), 0.1)

    def standard(self, z: Array) -> Array:
        return np.asarray((self._at(z) - self._size.mean) / (self._size.std + 1e-300))

    @cached_property
    def _size(self) -> Size:
        return rough_size(self.output)

    def _at(self, z: Array) -> Array:
        return self.output.space.products.apply(z, self.output.coefficients[:, 0])


@dataclass(frozen=True, eq=False)
class Member:
    outputs: slice
    hypothesis: Hypothesis
    weight: float


def learn(data: Data, borrowed: Borrowed | None, earlier: list[Member], checkpoint: Checkpoint) -> list[Member]:
    """Tune the hypotheses, and weigh them by how probable they make the runs. The weightiest comes first.

    `earlier` are the members that fewer of these runs led to, if any.
    """
    Q = data.difference.shape[1]
    members = []
    for outputs in [slice(q, q + 1) for q in range(Q)] if Q <= _SEPARATE_OUTPUTS else [slice(None)]:
        varying = np.arange(Q)[outputs][np.ptp(data.difference[:, outputs], axis=0) > 0]
        if not len(varying):
            members.append(Member(outputs, untuned(data.inputs), 1.0))
            continue
        own = data.of_outputs(varying[:: math.ceil(len(varying) / _TUNING_OUTPUTS)])
        known = [member.hypothesis for member in earlier if member.outputs == outputs]
        tuned = _search(own, borrowed, known, Q <= _SEPARATE_OUTPUTS, checkpoint)
        deviances = np.array([hypothesis.deviance for hypothesis in tuned])
        weights = np.exp(-constants.HYPOTHESIS_POWER * (deviances - deviances[0]) / 2)
        weights *= weights > _LEAST_WEIGHT * weights.sum()
        members += [Member(outputs, *pair) for pair in zip(tuned, weights / weights.sum(), strict=True) if pair[1]]
    return sorted(members, key=lambda member: -member.weight)


def _search(
    data: Data, borrowed: Borrowed | None, known: list[Hypothesis], is_alone: bool, checkpoint: Checkpoint
) -> list[Hypothesis]:
    """Tuned hypotheses, the most probable first. With many runs, only the leader of fewer is worth the time."""
    if len(data.z) <= _SEARCH_RUNS:
        starts = list(_hypotheses(data, borrowed, is_alone))
    else:
        known = known or _search(data.of_rows(slice(_SEARCH_RUNS)), borrowed, [], is_alone, checkpoint)
        starts = [known[0].for_more_runs(data)]
    tuned = sorted((start.tuned(data, checkpoint) for start in starts), key=_deviance)
    best = tuned[0]
    while len(best.axes.directions) < min(constants.MOST_RIDGES, len(data.inputs) - 1):
        tuned.append(best.with_ridge(data).tuned(data, checkpoint))
        if tuned[-1].deviance > best.deviance:
            break
        best = tuned[-1]
    if known and len(data.z) <= _SEARCH_RUNS:
        tuned.append(known[0].for_more_runs(data).tuned(data, checkpoint))
    return sorted(tuned, key=_deviance)


def _deviance(hypothesis: Hypothesis) -> float:
    return hypothesis.deviance


def untuned(inputs: Inputs, is_logarithmic: bool = False, lead: Array | float = 0.0) -> Hypothesis:
    axes = Axes(inputs, is_logarithmic, np.empty((0, len(inputs))))
    return Hypothesis(axes, Prior.initial(np.zeros(len(inputs)) + lead, axes.degree))


def _hypotheses(data: Data, borrowed: Borrowed | None, is_alone: bool) -> Iterator[Hypothesis]:
    values = data.difference
    lead = constants.PRIOR_BORROWED * borrowed.importance if borrowed else 0.0
    for is_logarithmic in sorted({False, any(map(has_logarithm, data.inputs.marginals))}):
        plain = untuned(data.inputs, is_logarithmic, lead)
        if is_alone and data.control is None:
            yield replace(plain, learns_map=True)
            if abs(np.sign(values).sum()) == len(values) and np.ptp(np.log(np.abs(values))) < 20:
                yield replace(plain, output_map=OutputMap.logarithm(values))
        else:
            yield plain
            if borrowed and borrowed.output.coefficients.shape[1] == 1:
                yield replace(plain, scale=borrowed.relative)
                axes = replace(plain.axes, directions=np.empty((0, len(data.inputs) + 1)), coarse=borrowed.standard)
                yield Hypothesis(axes, plain.prior.restarted(1))


class Average:
    """The members' fits to `data`, averaged. It has the parts of a `LevelFit`, but is not yet a polynomial."""

    def __init__(self, members: list[Member], data: Data) -> None:
        self._members = members
        self._Q = data.difference.shape[1]
        self._fits = [Conditioned(member.hypothesis, data.of_outputs(member.outputs)) for member in members]
        self.leader = self._fits[0]
        #: Each input's a, less what all have in common.
        self.importance = members[0].hypothesis.prior.importance[: len(data.inputs)]

    def fitted_to(self, data: Data) -> "Average":
        return Average(self._members, data)

    def __call__(self, z: Array, is_tame: bool = False) -> Array:
        return self._mean(lambda fit: fit(z, is_tame))

    @cached_property
    def slope(self) -> Array:
        return self._mean(lambda fit: fit.slope)

    @cached_property
    def leave_one_out(self) -> Array:
        return self._mean(lambda fit: fit.leave_one_out)

    def _mean(self, part: Callable[[Conditioned], Array]) -> Array:
        parts = list(map(part, self._fits))
        total = np.zeros((*parts[0].shape[:-1], self._Q))
        for member, own in zip(self._members, parts, strict=True):
            total[..., member.outputs] += member.weight * own
        return total
