"""A surrogate as a function of independent standard normal scores, in which rare events are sampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import log_ndtr

from polylevel._types import Array, IntArray
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.marginal import Marginal
from polylevel.polynomials.products import Products, products_of
from polylevel.polynomials.space import Space

#: Scores are tabulated up to this size, beyond which lies a probability of 1e-19, at this many a unit.
_REACH = 9
_DENSITY = 1024
GRID = np.linspace(-_REACH, _REACH, 2 * _REACH * _DENSITY + 1)


@dataclass(frozen=True, eq=False)
class ScoreMap:
    """The inputs that a space depends on, under their whole laws: the tails in which no model runs count too."""

    #: With no correlation, which `factor` has instead.
    inputs: Inputs
    indices: IntArray
    held: tuple[int, ...]
    #: It turns independent scores into the inputs' own, if those are correlated.
    factor: Array | None = None

    @classmethod
    def of(cls, space: Space, held: tuple[int, ...], terms: np.ndarray) -> "ScoreMap":
        """For the chosen `terms` of a space."""
        indices = space.indices[terms]
        used = np.flatnonzero(indices.any(axis=0)).tolist() or [0]
        factor = np.linalg.cholesky(space.inputs.score_correlation[np.ix_(used, used)]) if space.inputs.copula else None
        return cls(
            some_of(space.inputs, used), indices[:, used], tuple(used.index(j) for j in held if j in used), factor
        )

    @property
    def N(self) -> int:
        return len(self.inputs)

    @cached_property
    def products(self) -> Products:
        return products_of(self.inputs, self.indices)

    @cached_property
    def box(self) -> Array:
        """The (N, 2) range of the standard variables that is tabulated."""
        return self._of_own(np.outer([-_REACH, _REACH], np.ones(self.N))).T

    def is_cut_off(self, z: Array) -> bool:
        """Whether this point is at an end of the box that is not the end of its input's range."""
        at_an_end = np.isclose(z[:, None], self.box, rtol=1e-6).any(axis=1)
        return bool((at_an_end & (np.abs(z) > 1 + 1e-6)).any())

    def standard(self, scores: Array) -> Array:
        """The standard variables z of (M, N) independent scores."""
        return self._of_own(scores if self.factor is None else scores @ self.factor.T)

    def _of_own(self, scores: Array) -> Array:
        table, slopes, offsets = self._tables
        place = np.clip(scores, -_REACH, _REACH)
        place *= _DENSITY
        place += offsets
        cell = place.astype(np.intp)
        place -= cell
        place *= slopes.take(cell)
        place += table.take(cell)
        return place

    @cached_property
    def _tables(self) -> tuple[Array, Array, Array]:
        """The distinct tables end to end, and where each input's score 0 is in them."""
        kinds = [(law, j in self.held) for j, law in enumerate(self.inputs.marginals)]
        distinct = list(dict.fromkeys(kinds))
        tables = np.array([standard_values(law) for law, _ in distinct])
        tables = np.where([[is_held] for _, is_held in distinct], np.clip(tables, -1, 1), tables)
        slopes = np.diff(tables, append=tables[:, -1:]) * [[not law.is_discrete] for law, _ in distinct]
        offsets = np.array([distinct.index(kind) * len(GRID) + _REACH * _DENSITY for kind in kinds], dtype=float)
        return tables.ravel(), slopes.ravel(), offsets


def some_of(inputs: Inputs, columns: Sequence[int]) -> Inputs:
    """These inputs, with no correlation."""
    return Inputs(tuple(inputs.names[j] for j in columns), tuple(inputs.marginals[j] for j in columns))


@lru_cache(maxsize=128)
def standard_values(law: Marginal) -> Array:
    """z at each score of the grid, from what a saved surrogate keeps of the law."""
    from scipy.interpolate import PchipInterpolator

    wanted = log_ndtr(GRID) - log_ndtr(-GRID)
    if law.is_uniform:
        return np.tanh(wanted / 2)
    if law.is_discrete:
        return _discrete_values(law)
    (left, left_masses), (right, right_masses) = (_outward(law, side) for side in (-1, 1))
    inside = law.masses * (1 - left_masses.sum() - right_masses.sum())
    below = left_masses.sum() + np.concatenate([[0], np.cumsum(inside)])
    above = right_masses.sum() + np.concatenate([np.cumsum(inside[::-1])[::-1], [0]])
    z = np.concatenate([left[::-1], law.edges, right])
    with np.errstate(divide="ignore"):
        odds = np.concatenate([_log_beyond(left_masses)[::-1], np.log(below / above), -_log_beyond(right_masses)])
        # Near a bounded end, probability is a power of the distance, so both are interpolated in logarithms.
        ends = len(left) == 0, len(right) == 0
        stretched = _stretch(z, *ends)
    known = np.isfinite(odds) & np.isfinite(stretched)
    # A gap in the law is a jump, which needs room.
    odds = np.maximum.accumulate(odds[known]) + 1e-13 * np.arange(known.sum())
    stretched = np.maximum.accumulate(stretched[known])
    values = PchipInterpolator(odds, stretched)(np.clip(wanted, odds[0], odds[-1]))
    for outside, last, before in ((wanted < odds[0], 0, 1), (wanted > odds[-1], -1, -2)):
        slope = (stretched[last] - stretched[before]) / ((odds[last] - odds[before]) or np.inf)
        values[outside] += slope * (wanted[outside] - odds[last])
    return _unstretch(values, *ends)


def _discrete_values(law: Marginal) -> Array:
    """Each holds until the next score of the grid, so it is that of the middle."""
    z = np.concatenate([law.edges[::2], law.tail_points])
    order = np.argsort(z)
    masses = np.concatenate([law.masses[::2], law.tail_masses])[order]
    odds = np.log(np.cumsum(masses)[:-1]) - np.log(np.cumsum(masses[::-1])[-2::-1]) if len(z) > 1 else np.empty(0)
    middles = GRID + 0.5 / _DENSITY
    return z[order][np.searchsorted(odds, log_ndtr(middles) - log_ndtr(-middles))]


def _outward(law: Marginal, side: int) -> tuple[Array, Array]:
    """The quadrature rule of the tail that was cut off on this side."""
    rows = law.tail_points * side > 0
    return law.tail_points[rows], law.tail_masses[rows]


def _log_beyond(masses: Array) -> Array:
    """Each point of a tail stands at the geometric mean of the probabilities beyond its cell's two ends."""
    beyond = np.cumsum(masses[::-1])[::-1]
    return (np.log(beyond) + np.log(np.append(beyond[1:], 0)[: len(beyond)])) / 2


def _stretch(z: Array, ends_below: bool, ends_above: bool) -> Array:
    if ends_below and ends_above:
        return np.arctanh(z)
    if ends_below:
        return np.log1p(z)
    return -np.log1p(-z) if ends_above else z


def _unstretch(values: Array, ends_below: bool, ends_above: bool) -> Array:
    if ends_below and ends_above:
        return np.tanh(values)
    if ends_below:
        return np.expm1(values)
    return -np.expm1(-values) if ends_above else values
