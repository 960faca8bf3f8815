"""The prior on the coefficients, and the covariance of values that it implies.

The coefficient of ∏ φ_{p_j}(y_j) has the variance σ² ∏ λ_{j,p_j}, with λ_{j,0} = 1 and
log λ_{j,k} = a_j + b_j (k − 1) + τ e_{jk}. Terms in one input have 1 + ω times that. The sum over all terms is

    K(y, y′) = ∏_j (1 + k_j) − 1 + ω Σ_j k_j,   k_j = Σ_k λ_{j,k} φ_k(y_j) φ_k(y′_j),

so a fit to M runs is one M × M solve, however many terms there are.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polylevel import constants
from polylevel._types import Array

#: The scores of a and b in general, of ω and of the nugget come first; then each input's a, b and e.
_SHARED = 4
#: Below this share of the variance, the nugget would not keep K positive definite.
_LEAST_NUGGET = 1e-13
#: The score that a search starts from. The likelihood has no slope towards noise where the nugget is tiny.
_FIRST_NUGGET = 2.0
#: No step of a search may overflow, nor may the product over the axes.
_MOST_LOG = 15


@dataclass(frozen=True, eq=False)
class Prior:
    """Its parameters are linear in `scores`, which are standard normal before any run is seen."""

    scores: Array
    #: What is expected of each input's a beside the others', from a coarser level.
    lead: Array

    @classmethod
    def initial(cls, lead: Array, degree: int) -> "Prior":
        return cls(np.zeros(_SHARED + len(lead) * (2 + degree)), lead).restarted(0)

    def restarted(self, further_axes: int) -> "Prior":
        """As a start for another search, with the nugget raised again."""
        lead = np.append(self.lead, np.zeros(further_axes))
        scores = np.append(self.scores, np.zeros(further_axes * self._own.shape[1]))
        scores[3] = max(scores[3], _FIRST_NUGGET)
        return Prior(scores, lead)

    @cached_property
    def importance(self) -> Array:
        """Each input's a, less what all have in common."""
        return self.lead + constants.PRIOR_SIZE[2] * self._own[:, 0]

    @cached_property
    def variances(self) -> Array:
        """λ, as (N, degree)."""
        size = _value(constants.PRIOR_SIZE, self.scores[0]) + self.importance
        decay = _value(constants.PRIOR_DECAY, self.scores[1]) + constants.PRIOR_DECAY[2] * self._own[:, 1]
        decay = decay + constants.PRIOR_TIE * self.importance
        logs = size[:, None] + decay[:, None] * self._steps + constants.PRIOR_SCATTER * self._own[:, 2:]
        return np.exp(np.clip(logs, -100, min(_MOST_LOG, 200 / len(logs) - 2)))

    @cached_property
    def additive(self) -> float:
        """ω."""
        return float(np.exp(min(_value(constants.PRIOR_ADDITIVE, self.scores[2]), _MOST_LOG)))

    @cached_property
    def nugget(self) -> float:
        """The variance of noise, and of what the polynomials cannot follow, as a share of the prior's."""
        return float(np.exp(min(_value(constants.PRIOR_NUGGET, self.scores[3]), _MOST_LOG))) + _LEAST_NUGGET

    @cached_property
    def total(self) -> float:
        """The mean of K(y, y)."""
        own = self.variances.sum(axis=1)
        return float(np.expm1(np.log1p(own).sum()) + self.additive * own.sum())

    def covariance(self, left: Array, right: Array) -> Array:
        """K between the points of two tables of polynomials."""
        # Adding up ∏(1 + k) − 1 as it goes keeps the digits that subtracting 1 at the end would lose.
        joint = np.zeros((left.shape[1], right.shape[1]))
        for own, one, other in zip(self.variances, left, right, strict=True):
            factor = (one * own) @ other.T
            joint *= 1 + factor
            joint += factor
        return joint + self.additive * self._alone(left, right)

    def diagonal(self, table: Array) -> Array:
        factors = np.einsum("jmk,jk->jm", table**2, self.variances)
        return np.expm1(np.log1p(factors).sum(axis=0)) + self.additive * factors.sum(axis=0)

    def gradient(self, table: Array, covariance: Array, by_entry: Array) -> tuple[Array, Array]:
        """By the scores and by the table, of a function whose derivatives by the entries of K + noise are given."""
        scaled = table * self.variances[:, None]
        weighted = by_entry * (1 + covariance - self.additive * self._alone(table, table))
        joint = np.array([(weighted / (1 + one @ other.T)) @ other for one, other in zip(scaled, table, strict=True)])
        alone = by_entry @ table
        by_table = 2 * self.variances[:, None] * (joint + self.additive * alone)
        joint = np.sum(table * joint, axis=1)
        alone = np.sum(table * alone, axis=1)
        by_nugget = np.trace(by_entry)
        # The noise is a share of `total`, so it moves with the rest.
        by_total = by_nugget * self.nugget
        sums = self.variances.sum(axis=1, keepdims=True)
        alone += by_total
        by_log = self.variances * (joint + by_total * np.prod(1 + sums) / (1 + sums) + self.additive * alone)
        by_size = by_log.sum(axis=1)
        by_decay = by_log @ self._steps
        shared = [
            constants.PRIOR_SIZE[1] * by_size.sum(),
            constants.PRIOR_DECAY[1] * by_decay.sum(),
            constants.PRIOR_ADDITIVE[1] * self.additive * np.sum(self.variances * alone),
            constants.PRIOR_NUGGET[1] * by_nugget * (self.nugget - _LEAST_NUGGET) * self.total,
        ]
        own = [
            constants.PRIOR_SIZE[2] * (by_size + constants.PRIOR_TIE * by_decay),
            constants.PRIOR_DECAY[2] * by_decay,
            constants.PRIOR_SCATTER * by_log,
        ]
        return np.append(shared, np.column_stack(own)), by_table

    def _alone(self, left: Array, right: Array) -> Array:
        """Σ k_j."""
        return np.tensordot(left * self.variances[:, None], right, axes=([0, 2], [0, 2]))

    @property
    def _own(self) -> Array:
        return self.scores[_SHARED:].reshape(len(self.lead), -1)

    @property
    def _steps(self) -> Array:
        return np.arange(self._own.shape[1] - 2.0)


def _value(law: tuple[float, ...], score: float) -> float:
    return law[0] + law[1] * score
