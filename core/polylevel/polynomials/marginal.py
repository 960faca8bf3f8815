"""One input's law and its orthonormal polynomials, held as plain arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.distributions import Law
from polylevel.polynomials.transforms import Transform

MAX_LEGENDRE_DEGREE = 4096
TABLE_CELLS = 2048


@dataclass(frozen=True, eq=False)
class Marginal:
    """A law in the standard variable z, with polynomials b[k+1] φ[k+1] = (z − a[k]) φ[k] − b[k] φ[k−1].

    Models run only within [lower, upper]. Where that range cuts off a tail, the polynomials are orthonormal
    for the truncated law, and `tail_points` and `tail_masses` are a quadrature rule for what was cut off.
    """

    transform: Transform
    lower: float
    upper: float
    a: Array = field(repr=False)
    b: Array = field(repr=False)
    #: A fine histogram of the law in z, for sampling.
    edges: Array = field(repr=False)
    masses: Array = field(repr=False)
    tail_points: Array = field(repr=False)
    tail_masses: Array = field(repr=False)
    #: The distribution's own range, which may be infinite.
    support: tuple[float, float]
    is_uniform: bool = False
    #: SciPy's own functions. A law that was read from a file has only its histogram.
    exact: Law | None = field(default=None, repr=False)
    #: The values that a discrete law takes within [lower, upper]. A constant has one.
    atoms: Array | None = field(default=None, repr=False)

    @property
    def is_discrete(self) -> bool:
        return self.atoms is not None

    @property
    def max_degree(self) -> int:
        return len(self.a) - 1

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.support).all())

    def polynomials(self, z: Array, degree: int) -> Iterator[Array]:
        """φ_0(z), ..., φ_degree(z), one at a time, so that high degrees take no more memory than low ones."""
        previous = np.zeros_like(z)
        current = np.ones_like(z)
        yield current
        for k in range(degree):
            previous, current = current, ((z - self.a[k]) * current - self.b[k] * previous) / self.b[k + 1]
            yield current

    def physical(self, z: Array) -> Array:
        if self.atoms is not None:
            return self.atoms[self.nearest_atom(z)]
        # Round-off must not carry a point past the end of the range.
        return np.clip(self.transform.physical(z), self.lower, self.upper)

    def quantile(self, probability: Array, tabulated: bool) -> Array:
        if tabulated or self.exact is None:
            return self.physical(self.standard_quantile(probability))
        return np.clip(self.exact.quantile(probability), self.lower, self.upper)

    def probability(self, x: Array) -> Array:
        if self.exact is None:
            return self.standard_probability(self.transform.standardise(x))
        return self.exact.cdf(x)

    def standard_quantile(self, probability: Array) -> Array:
        if self.is_uniform:
            return 2 * probability - 1
        return np.interp(probability, self._cumulative, self.edges)

    def standard_probability(self, z: Array) -> Array:
        """The inverse of `standard_quantile`. A discrete value gets the middle of the probabilities that lead to it."""
        if self.is_discrete:
            return self._cumulative[1::2][self.nearest_atom(z)] - self.mass(z) / 2
        return (z + 1) / 2 if self.is_uniform else np.interp(z, self.edges, self._cumulative)

    def mass(self, z: Array) -> Array:
        """The probability of each of a discrete law's values."""
        return self.masses[::2][self.nearest_atom(z)]

    def standard_density(self, z: Array) -> Array:
        cell = np.clip(np.searchsorted(self.edges, z) - 1, 0, len(self.masses) - 1)
        return self.masses[cell] / (self.edges[cell + 1] - self.edges[cell])

    def same_law(self, other: "Marginal") -> bool:
        return self is other or (
            self.transform == other.transform and np.array_equal([self.a, self.b], [other.a, other.b])
        )

    def nearest_atom(self, z: Array) -> np.ndarray:
        return np.searchsorted((self.edges[1:-1:2] + self.edges[2::2]) / 2, z)

    @cached_property
    def _cumulative(self) -> Array:
        return np.concatenate([[0.0], np.cumsum(self.masses)])


def chebyshev_edges(lower: float, upper: float) -> Array:
    """Cell edges that crowd towards both ends, as the zeros of orthogonal polynomials do."""
    return lower + (upper - lower) * np.sin(np.linspace(0, np.pi / 2, TABLE_CELLS + 1)) ** 2


@cache
def _legendre_arrays() -> tuple[Array, ...]:
    k = np.arange(1.0, MAX_LEGENDRE_DEGREE + 1)
    b = np.concatenate([[0.0], k / np.sqrt(4 * k**2 - 1)])
    edges = chebyshev_edges(-1.0, 1.0)
    return np.zeros_like(b), b, edges, np.diff(edges) / 2, np.empty(0), np.empty(0)


def uniform(lower: float, upper: float) -> Marginal:
    """The uniform law, whose family is Legendre's."""
    transform = Transform("linear", origin=(lower + upper) / 2, unit=(upper - lower) / 2)
    a, b, edges, masses, tail_points, tail_masses = _legendre_arrays()
    return Marginal(transform, lower, upper, a, b, edges, masses, tail_points, tail_masses, (lower, upper), True)
