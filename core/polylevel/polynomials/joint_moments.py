"""Moments of polynomials in correlated inputs, by quadrature over each group of inputs that depend on each other."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from polylevel._pieces import row_blocks
from polylevel._types import Array, IntArray
from polylevel.polynomials.copula import normal_scores
from polylevel.polynomials.index_sets import keys_of
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.output.scores import ScoreMap, some_of
from polylevel.polynomials.space import Space

#: Up to four inputs get the trapezoidal rule, which converges exponentially for a smooth function against a Gaussian.
#: These are its nodes along an axis, which reaches so many standard deviations.
_GRID_SIDES = {2: 320, 3: 66, 4: 30}
_RADIUS = 6.6
#: More inputs get so many Sobol' points for a moment, and for a conditional one.
_POINTS = 2**16
_CONDITIONAL_POINTS = 2**13
#: Many terms get fewer nodes, so that their products take no more operations than this.
_OPERATIONS = 1e11


class JointMoments:
    """A `coarse` one has a quarter of the nodes, in other places. Its results show how good the others are."""

    def __init__(self, space: Space, coarse: bool) -> None:
        copula = space.inputs.copula
        assert copula is not None
        self._groups = [
            _Group(space, copula.columns[block], copula.correlation[np.ix_(block, block)], coarse)
            for block in copula.blocks
        ]
        apart = space.indices.copy()
        apart[:, copula.columns] = 0
        self._is_joint_only = ~apart.any(axis=1)
        self._keys = keys_of(apart)

    @cached_property
    def means(self) -> Array:
        """E φ_k."""
        return self._is_joint_only * np.prod([group.means[group.factor_of] for group in self._groups], axis=0)

    def covariances(self, given: frozenset[int], thrift: int = 1) -> Any:
        """The sparse matrix of Cov(E[φ_k | y], E[φ_l | y]), where y is these correlated inputs and all the others.

        It has a `thrift`-th of the usual Sobol' points, for callers who average very many.
        """
        from scipy.sparse import csr_array

        rows, columns, starts = self._pairs
        entries = np.ones(len(rows))
        for group in self._groups:
            entries *= group.products(given, thrift)[group.factor_of[rows], group.factor_of[columns]]
        entries -= self.means[rows] * self.means[columns]
        return csr_array((entries, columns, starts), shape=(len(self._keys),) * 2)

    @cached_property
    def _pairs(self) -> tuple[IntArray, IntArray, IntArray]:
        """Two terms are orthogonal unless they have the same factors in the uncorrelated inputs."""
        _, kind, counts = np.unique(self._keys, return_inverse=True, return_counts=True)
        members = np.split(np.argsort(kind, kind="stable"), np.cumsum(counts)[:-1])
        columns = np.concatenate([members[own] for own in kind])
        return np.arange(len(kind)).repeat(counts[kind]), columns, np.append(0, np.cumsum(counts[kind]))


class _Group:
    """The factors that a space's terms have in some inputs, which are independent of all others."""

    def __init__(self, space: Space, columns: IntArray, correlation: Array, coarse: bool) -> None:
        factors, factor_of = np.unique(space.indices[:, columns], axis=0, return_inverse=True)
        self.factor_of = factor_of.ravel()
        self._columns = columns
        self._correlation = correlation
        # The polynomials are those of laws that end at their cuts.
        self._scores = ScoreMap(some_of(space.inputs, columns.tolist()), factors, tuple(range(len(columns))))
        self._coarse = coarse
        self._most_nodes = max(_OPERATIONS / len(factors) ** 2, 2**12)
        self._known: dict[bytes, Array] = {}

    @property
    def means(self) -> Array:
        return self._whole[0]

    def products(self, given: frozenset[int], thrift: int) -> Array:
        """E[E[φ_p | y] E[φ_q | y]], where y is those of its inputs that are `given`."""
        is_given = np.isin(self._columns, list(given))
        if is_given.all():
            return self._whole[1]
        if not is_given.any():
            return np.outer(self.means, self.means)
        if len(is_given) not in _GRID_SIDES:
            return self._by_twins(is_given, max(_CONDITIONAL_POINTS // thrift, 4 * len(is_given)))
        key = is_given.tobytes()
        if key not in self._known:
            # The grid of one input cannot be turned, and places a count's steps badly.
            has_steps = self._scores.inputs.is_discrete.any()
            self._known[key] = self._by_twins(is_given, _POINTS) if has_steps else self._on_grid(is_given)
        return self._known[key]

    @cached_property
    def _whole(self) -> tuple[Array, Array]:
        n = len(self._columns)
        if n in _GRID_SIDES:
            nodes, weights = _grid(n, self._side(self._most_nodes), self._coarse)
        else:
            nodes = _even_normals(n, self._count(_POINTS), self._coarse)
            weights = np.full(len(nodes), 1 / len(nodes))
        means = np.zeros(len(self._scores.indices))
        products = np.zeros((len(means), len(means)))
        for rows, basis in self._bases(nodes @ np.linalg.cholesky(self._correlation).T):
            means += weights[rows] @ basis
            basis *= np.sqrt(weights[rows, None])
            products += basis.T @ basis
        return means, products

    def _on_grid(self, is_given: np.ndarray) -> Array:
        side = self._side(np.inf)
        outer, outer_weights = _grid(int(is_given.sum()), side, self._coarse)
        inner, inner_weights = _grid(int((~is_given).sum()), side, self._coarse)
        common, own = self._split_factor(is_given)
        scores = ((outer @ common)[:, None] + inner @ own).reshape(-1, len(is_given))
        weights = np.tile(inner_weights, len(outer))
        conditional = np.zeros((len(outer), len(self._scores.indices)))
        for rows, basis in self._bases(scores):
            owners, starts = np.unique(np.arange(len(scores))[rows] // len(inner), return_index=True)
            conditional[owners] += np.add.reduceat(basis.T * weights[rows], starts, axis=1).T
        return (conditional.T * outer_weights) @ conditional

    def _by_twins(self, is_given: np.ndarray, count: int) -> Array:
        """Pairs of points that share the given inputs, and are independent given those."""
        n = len(is_given)
        nodes = _even_normals(2 * n, self._count(count), self._coarse)
        common, own = self._split_factor(is_given)
        shared = nodes[:, : len(common)] @ common
        twins = (self._bases(shared + nodes[:, start + len(common) : start + n] @ own) for start in (0, n))
        products = sum(first.T @ second for (_, first), (_, second) in zip(*twins, strict=True))
        return (products + np.transpose(products)) / (2 * len(nodes))

    def _split_factor(self, is_given: np.ndarray) -> list[Array]:
        """A and B with scores = u A + v B for independent u and v, of which u fixes the given inputs."""
        order = np.argsort(~is_given, kind="stable")
        factor = np.linalg.cholesky(self._correlation[np.ix_(order, order)])
        return np.split(factor[np.argsort(order)].T, [is_given.sum()])

    def _bases(self, scores: Array) -> Iterator[tuple[slice, Array]]:
        for rows in row_blocks(len(scores), len(self._scores.indices)):
            yield rows, self._scores.products.matrix(self._scores.standard(scores[rows]))

    def _side(self, most_nodes: float) -> int:
        n = len(self._columns)
        return round(min(_GRID_SIDES[n], (2 * most_nodes) ** (1 / n)) / 4 ** (self._coarse / n))

    def _count(self, wanted: int) -> int:
        return (1 << int(np.log2(min(wanted, self._most_nodes)))) // 4**self._coarse


@lru_cache(maxsize=16)
def _grid(n: int, side: int, coarse: bool) -> tuple[Array, Array]:
    """Nodes and weights for n standard normals. The grid is turned, lest a count's steps run along it."""
    axis = np.linspace(-_RADIUS, _RADIUS, side)
    nodes = np.stack(np.meshgrid(*[axis] * n), axis=-1).reshape(-1, n)
    squares = np.vecdot(nodes, nodes)
    is_inside = squares <= _RADIUS**2 + n
    weights = np.exp(-squares[is_inside] / 2)
    turn = np.linalg.qr(np.random.default_rng(int(coarse)).standard_normal((n, n)))[0]
    return nodes[is_inside] @ turn, weights / weights.sum()


@lru_cache(maxsize=8)
def _even_normals(n: int, count: int, coarse: bool) -> Array:
    """Sobol' points and their mirror images, with exactly the first three moments of n standard normals."""
    from scipy.stats import qmc

    half = normal_scores(qmc.Sobol(n, rng=int(coarse)).random(max(count // 2, 1 << (2 * n).bit_length())))
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.vstack([half, -half])


@lru_cache(maxsize=8)
def even_points(inputs: Inputs) -> Array:
    """Enough points of the inputs' law, in the standard variables, to show a polynomial's size to a per cent or so."""
    from scipy.stats import qmc

    return inputs.standard_quantile(qmc.Sobol(len(inputs), rng=0).random(2**11))
