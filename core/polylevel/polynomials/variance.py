"""The variance of an expansion, and its parts: Var E[s | some inputs].

Each term has an energy. For independent inputs that is its coefficient's square, and it counts in Var E[s | y_S] if S
has all the inputs that the term involves. The same holds for the uncorrelated inputs beside correlated ones, but the
energy then depends on which of those S has.
"""

import itertools
import math
from collections import defaultdict
from functools import cached_property

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.joint_moments import JointMoments
from polylevel.polynomials.space import Space

#: Up to this many correlated inputs, Shapley effects come from all their subsets; beyond, from so many orderings.
_MOST_ENUMERATED = 10
_ORDERINGS = 128


class VarianceParts:
    """Its methods take (K, Q) coefficients, and return arrays whose last axis is Q. See `JointMoments` for `coarse`."""

    def __init__(self, space: Space, coarse: bool = False) -> None:
        copula = space.inputs.copula
        self._coarse = coarse
        self._joint = JointMoments(space, coarse) if copula else None
        self._correlated = frozenset(copula.columns.tolist() if copula else ())
        self._is_correlated = np.isin(np.arange(len(space.inputs)), list(self._correlated))
        self._varies = np.reshape(space.indices.any(axis=1), (-1, 1))
        #: (K, N): the uncorrelated inputs that each term involves.
        self._involved = (space.indices > 0) & ~self._is_correlated

    def mean(self, coefficients: Array) -> Array:
        constant = coefficients[~self._varies[:, 0]].sum(axis=0)
        return constant + self._joint.means @ (coefficients * self._varies) if self._joint else constant

    def variance(self, coefficients: Array) -> Array:
        return np.maximum(self._energies(coefficients, self._correlated).sum(axis=0), 0)

    def covariance(self, left: Array, right: Array) -> Array:
        return (left * self._varies).T @ self._images(right * self._varies, self._correlated)

    def closed(self, coefficients: Array, groups: np.ndarray) -> Array:
        """Var E[s | y_S] for each row S of (G, N) groups."""
        parts = np.empty((len(groups), coefficients.shape[1]))
        for given, rows in self._by_correlated(groups).items():
            parts[rows] = ~self._touches(~groups[rows]) @ self._energies(coefficients, given)
        return parts

    def total(self, coefficients: Array, groups: np.ndarray) -> Array:
        """E Var[s | all inputs but y_S] for each row S."""
        energies = self._energies(coefficients, self._correlated)
        touches = self._touches(groups)
        parts = touches @ energies
        for given, rows in self._by_correlated(~groups).items():
            if given != self._correlated:
                parts[rows] += ~touches[rows] @ (energies - self._energies(coefficients, given))
        return parts

    def second(self, coefficients: Array) -> Array:
        """(N, N): what each pair explains, less what each of the two explains alone. The diagonal is 0."""
        N = len(self._is_correlated)
        parts = np.zeros((N, N, coefficients.shape[1]))
        counts = self._involved.sum(axis=1)
        apart = self._energies(coefficients, frozenset())
        pairs = np.nonzero(self._involved[counts == 2])[1]
        np.add.at(parts, (pairs[::2], pairs[1::2]), apart[counts == 2])
        alone = {}
        for j in self._correlated:
            gains = self._energies(coefficients, frozenset([j])) - apart
            parts[j] += self._involved[counts == 1].T @ gains[counts == 1]
            alone[j] = gains[counts == 0].sum(axis=0)
        for i, j in itertools.combinations(self._correlated, 2):
            both = self._energies(coefficients, frozenset([i, j]), self._thrift)[counts == 0].sum(axis=0)
            parts[i, j] = both - alone[i] - alone[j]
        return parts + parts.transpose(1, 0, 2)

    def shapley(self, coefficients: Array) -> Array:
        """What each input adds to Var E[s | the inputs before it], on average over all orderings.

        A term counts once its m uncorrelated inputs are all there. They precede the p-th of n correlated inputs with
        the probability ∏ (p + t)/(n + 1 + t) over t < m, and share equally whatever no correlated input gets.
        """
        n = len(self._correlated)
        counts = self._involved.sum(axis=1)
        steps = np.arange(counts.max())
        factors = (np.arange(n + 2)[:, None] + steps) / (n + 1 + steps)
        precede = np.cumprod(np.hstack([np.ones((n + 2, 1)), factors]), axis=1)[:, counts]
        left = self._energies(coefficients, self._correlated)
        parts = np.zeros((len(self._is_correlated), coefficients.shape[1]))
        for given, (as_last, as_next) in self._subsets.items():
            energies = self._energies(coefficients, given, self._thrift)
            shares = np.outer(as_last, precede[len(given)]) - np.outer(as_next, precede[len(given) + 1])
            parts += shares @ energies
            left = left - shares.sum(axis=0)[:, None] * energies
        return parts + (self._involved.T / np.maximum(counts, 1)) @ left

    @cached_property
    def _subsets(self) -> dict[frozenset[int], Array]:
        """For each, the probabilities that an ordering begins with it, with each input as its last or as the next."""
        columns = sorted(self._correlated)
        n = len(columns)
        chances: defaultdict[frozenset[int], Array] = defaultdict(lambda: np.zeros((2, len(self._is_correlated))))

        def count(before: list[int], j: int, chance: float) -> None:
            chances[frozenset(before)][1, j] += chance
            chances[frozenset([*before, j])][0, j] += chance

        if n <= _MOST_ENUMERATED:
            for j, size in itertools.product(columns, range(n)):
                for before in itertools.combinations(set(columns) - {j}, size):
                    count(list(before), j, 1 / (n * math.comb(n - 1, size)))
            return dict(chances)
        rng = np.random.default_rng(int(self._coarse))
        # In the turns of a circle, each input has each place once, and the first and last places matter most.
        circles = [rng.permutation(columns) for _ in range(math.ceil(_ORDERINGS / (2 * n * 4**self._coarse)))]
        drawn = [np.roll(circle, turn)[::way].tolist() for circle in circles for turn in range(n) for way in (1, -1)]
        for ordering in drawn:
            for place, j in enumerate(ordering):
                count(ordering[:place], j, 1 / len(drawn))
        return dict(chances)

    @property
    def _thrift(self) -> int:
        return 1 if len(self._correlated) < 8 else 4

    def _energies(self, coefficients: Array, given: frozenset[int], thrift: int = 1) -> Array:
        centred = coefficients * self._varies
        return centred * self._images(centred, given, thrift)

    def _images(self, centred: Array, given: frozenset[int], thrift: int = 1) -> Array:
        return self._joint.covariances(given, thrift) @ centred if self._joint else centred

    def _touches(self, groups: np.ndarray) -> np.ndarray:
        """(G, K): whether a term involves an uncorrelated input of a group."""
        return groups.astype(np.float32) @ self._involved.T.astype(np.float32) > 0

    def _by_correlated(self, groups: np.ndarray) -> dict[frozenset[int], list[int]]:
        rows = defaultdict(list)
        for row, group in enumerate(groups & self._is_correlated):
            rows[frozenset(np.flatnonzero(group).tolist())].append(row)
        return rows
