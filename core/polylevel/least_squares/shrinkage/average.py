"""The hypotheses that are tried, and their average."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polylevel import constants
from polylevel._types import Array, Checkpoint
from polylevel.least_squares.estimator import Data
from polylevel.least_squares.shrinkage.axes import Axes, has_logarithm
from polylevel.least_squares.shrinkage.hypothesis import Conditioned, Hypothesis
from polylevel.least_squares.shrinkage.output_map import OutputMap
from polylevel.least_squares.shrinkage.prior import Prior
from polylevel.polynomials.inputs import Inputs

#: Up to this many outputs each get a prior and a map of their own. More share a prior, tuned on the second number.
_SEPARATE_OUTPUTS = 3
_TUNING_OUTPUTS = 8
#: A hypothesis with less than this share of the weight is not worth evaluating.
_LEAST_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class Borrowed:
    """What a coarser level has learnt: each input's importance, and the size of one output at given points."""

    importance: Array
    size: Callable[[Array], Array] | None


@dataclass(frozen=True, eq=False)
class Member:
    outputs: slice
    hypothesis: Hypothesis
    weight: float


def learn(data: Data, borrowed: Borrowed | None, checkpoint: Checkpoint) -> list[Member]:
    """Tune each hypothesis, and weigh them by how probable they make the runs. The weightiest comes first."""
    Q = data.difference.shape[1]
    members = []
    for outputs in [slice(q, q + 1) for q in range(Q)] if Q <= _SEPARATE_OUTPUTS else [slice(None)]:
        columns = np.arange(Q)[outputs]
        varying = columns[np.ptp(data.difference[:, outputs], axis=0) > 0]
        own = data.of_outputs(varying[:: -(-len(varying) // _TUNING_OUTPUTS)] if len(varying) else columns[:1])
        tuned = list(_hypotheses(own, borrowed, is_alone=len(columns) == 1 and len(varying) == 1))
        if not len(varying):
            members.append(Member(outputs, tuned[0], 1.0))
            continue
        tuned = [hypothesis.tuned(own, checkpoint) for hypothesis in tuned]
        for _ in range(constants.RIDGE):
            best = min(tuned, key=lambda h: h.deviance)
            tuned.append(best.with_ridge(own).tuned(own, checkpoint))
            if tuned[-1].deviance > best.deviance:
                break
        deviances = np.array([hypothesis.deviance for hypothesis in tuned])
        weights = np.exp(-constants.HYPOTHESIS_POWER * (deviances - deviances.min()) / 2)
        weights *= weights > _LEAST_WEIGHT * weights.sum()
        members += [Member(outputs, *pair) for pair in zip(tuned, weights / weights.sum(), strict=True) if pair[1]]
    return sorted(members, key=lambda member: -member.weight)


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
            if is_alone and borrowed and borrowed.size:
                yield replace(plain, scale=borrowed.size)


class Average:
    """The members' fits to `data`, averaged. It has the parts of a `LevelFit`, but is not yet a polynomial."""

    def __init__(self, members: list[Member], data: Data) -> None:
        self._members = members
        self._Q = data.difference.shape[1]
        self._fits = [Conditioned(member.hypothesis, data.of_outputs(member.outputs)) for member in members]
        self.leader = self._fits[0]
        #: Each input's a, less what all have in common.
        self.importance = members[0].hypothesis.prior.importance[: len(data.inputs)]

    def __call__(self, z: Array) -> Array:
        return self._mean(lambda fit: fit(z))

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
