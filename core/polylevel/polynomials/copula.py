"""A Gaussian copula: the inputs' normal scores are jointly normal.

Polynomials stay those of each input's own law, in which a model is as smooth as it is in its inputs. They are then not
orthonormal for the joint law, so points are drawn as for independent inputs and carried over by `couple`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from polylevel._types import Array, IntArray

MAX_CORRELATED = 100
#: The least eigenvalue of the scores' correlations. Below it, an input is all but a function of the others.
_LEAST_EIGENVALUE = 1e-6


@dataclass(frozen=True, eq=False)
class Copula:
    #: The positions of the correlated inputs: continuous ones first, so that a table's rows of those can be decoupled;
    #: then by name, so that no statistic depends on the inputs' order.
    columns: IntArray
    #: Of their scores, in that order.
    correlation: Array

    @classmethod
    def of(cls, correlation: Array, names: Sequence[str], is_discrete: np.ndarray) -> "Copula | None":
        """From the (N, N) correlations of all scores; None if they are independent."""
        coupled = np.flatnonzero(np.count_nonzero(correlation, axis=0) > 1).tolist()
        if not coupled:
            return None
        if len(coupled) > MAX_CORRELATED:
            raise ValueError(
                f"{len(coupled)} inputs are correlated, past the limit of {MAX_CORRELATED}. Use their principal "
                "components as the inputs."
            )
        columns = np.array(sorted(coupled, key=lambda j: (is_discrete[j], names[j])))
        own = correlation[np.ix_(columns, columns)]
        if culprits := impossible_among(own):
            listed = ", ".join(repr(names[j]) for j in sorted(columns[culprits]))
            raise ValueError(
                f"The correlations of {listed} are impossible together, or leave one of these inputs a function of the "
                "others. A pair that is not given counts as 0. Give the missing pairs, or weaken the others."
            )
        return cls(columns, own)

    def couple(self, probabilities: Array) -> Array:
        """From independent uniform variables, one for each of `columns`, to each input's own probability."""
        return np.asarray(ndtr(normal_scores(probabilities) @ self._factor.T))

    def decouple(self, probabilities: Array) -> Array:
        return np.asarray(ndtr(normal_scores(probabilities) @ self._whitener.T))

    def log_density(self, probabilities: Array) -> Array:
        """Up to a constant."""
        scores = normal_scores(probabilities)
        return np.sum(scores**2 - (scores @ self._whitener.T) ** 2, axis=1) / 2

    def independence(self, indices: IntArray) -> Array:
        """About the share of each term's squared norm that lies outside the span of the other terms."""
        own_variances = 1 / np.sum(self._whitener**2, axis=0)
        return np.maximum(np.exp(indices[:, self.columns] @ np.log(own_variances)), 1e-5)

    @cached_property
    def blocks(self) -> list[IntArray]:
        """The groups that are independent of each other, as places in `columns`."""
        from scipy.sparse.csgraph import connected_components

        count, block = connected_components(self.correlation != 0)
        return [np.flatnonzero(block == number) for number in range(count)]

    @cached_property
    def _factor(self) -> Array:
        return np.linalg.cholesky(self.correlation)

    @cached_property
    def _whitener(self) -> Array:
        return np.tril(np.linalg.inv(self._factor))


def normal_scores(probabilities: Array) -> Array:
    return np.asarray(ndtri(np.clip(probabilities, 1e-12, 1 - 1e-12)))


def impossible_among(correlation: Array) -> list[int]:
    """Some rows that cannot have these correlations, none of which can be spared; or none."""

    def is_impossible(rows: list[int]) -> bool:
        return bool(np.linalg.eigvalsh(correlation[np.ix_(rows, rows)])[0] < _LEAST_EIGENVALUE)

    rows = list(range(len(correlation)))
    if not is_impossible(rows):
        return []
    for row in range(len(correlation)):
        others = [other for other in rows if other != row]
        if is_impossible(others):
            rows = others
    return rows
