"""Points drawn in several batches, weighted by the mixture that they came from.

The optimal measure is a mixture of the measures φ_p² dμ. Counting the draws that each term stands for gives
the density of all points so far, so a space can grow and every earlier run stays valid. Points of correlated inputs are
drawn as if those were independent, and then coupled, which leaves their weights as they were.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from polylevel._types import Array, IntArray
from polylevel.polynomials.copula import normal_scores
from polylevel.polynomials.index_sets import look_up, merge
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.products import products_of
from polylevel.sampling import arcsine
from polylevel.sampling.optimal import term_quantiles

#: The places within a correlated discrete value's range of probabilities that its weight is taken from.
_PLACES = 16


class Focus(NamedTuple):
    """So many draws from a Gaussian in the inputs' normal scores, with this mean and variance."""

    draws: float
    mean: tuple[float, ...]
    variance: float


@dataclass(frozen=True, eq=False)
class Mixture:
    """The measure Σ counts_p φ_p² dμ, and its foci. Under `measure` "arcsine" or "input", only the total counts."""

    inputs: Inputs
    measure: str
    indices: IntArray
    counts: Array
    foci: tuple[Focus, ...] = ()

    @classmethod
    def empty(cls, inputs: Inputs, measure: str) -> "Mixture":
        return cls.of_the_inputs(inputs, measure, 0)

    @classmethod
    def of_the_inputs(cls, inputs: Inputs, measure: str, size: int) -> "Mixture":
        return cls(inputs, measure, np.zeros((1, len(inputs)), dtype=np.int64), np.full(1, float(size)))

    @classmethod
    def of_the_edges(cls, inputs: Inputs, measure: str, size: int) -> "Mixture":
        """What points that were placed at extremes are counted as."""
        N = len(inputs)
        return cls.empty(inputs, measure).batch(np.eye(N + 1, N, -1, dtype=np.int64), np.ones(N + 1), size)

    @cached_property
    def size(self) -> int:
        return round(self._total)

    @cached_property
    def _total(self) -> float:
        return float(self.counts.sum()) + sum(focus.draws for focus in self.foci)

    def __add__(self, other: "Mixture") -> "Mixture":
        return self.joined([self, other])

    @classmethod
    def joined(cls, parts: Sequence["Mixture"]) -> "Mixture":
        indices, counts = merge([(part.indices, part.counts) for part in parts])
        foci = tuple(focus for part in parts for focus in part.foci)
        return cls(parts[0].inputs, parts[0].measure, indices, counts, foci)

    def described(self) -> dict[str, Any]:
        """Plain lists, with each term as its pairs of input and degree, for the run store."""
        terms = [[[int(j), int(row[j])] for j in np.flatnonzero(row)] for row in self.indices]
        return {"measure": self.measure, "terms": terms, "counts": self.counts.tolist(), "foci": self.foci}

    @classmethod
    def from_description(cls, inputs: Inputs, described: dict[str, Any]) -> "Mixture":
        indices = np.zeros((len(described["terms"]), len(inputs)), dtype=np.int64)
        for row, factors in zip(indices, described["terms"], strict=True):
            for j, degree in factors:
                row[j] = degree
        foci = tuple(Focus(count, tuple(mean), variance) for count, mean, variance in described.get("foci", ()))
        return cls(inputs, described["measure"], indices, np.array(described["counts"], dtype=float), foci)

    def batch(self, indices: IntArray, shares: Array, size: int) -> "Mixture":
        """A batch of `size` draws, spread over the terms in proportion to `shares`."""
        if self.inputs.is_discrete.any():
            indices = np.minimum(indices, self.inputs.max_degrees)
        return Mixture(self.inputs, self.measure, indices, shares * (size / shares.sum()))

    def resized(self, size: int) -> "Mixture":
        factor = size / self._total
        foci = tuple(focus._replace(draws=focus.draws * factor) for focus in self.foci)
        return replace(self, counts=self.counts * factor, foci=foci)

    def focused(self, z: Array, shares: Array, correlation: float, radius: float) -> "Mixture":
        """With these shares of its draws moved to points whose scores are correlated with those of z.

        Far out, or with many inputs, a close neighbour has next to no probability, so no mean lies beyond `radius`.
        """
        foci = []
        for scores, share in zip(self._scores(self._decoupled(z, 0.5)[0]), shares, strict=True):
            rho = min(correlation, radius / (float(np.linalg.norm(scores)) + 1e-300))
            foci.append(Focus(float(share * self._total), tuple((rho * scores).tolist()), 1 - rho**2))
        return replace(self, counts=self.counts * (1 - shares.sum()), foci=tuple(foci))

    def top_up(self, indices: IntArray, size: int) -> "Mixture":
        """The batch that brings this mixture nearest to `size` draws from the optimal measure of `indices`."""
        missing = np.maximum(size / len(indices) - look_up(self.indices, self.counts, indices), 0)
        return self.batch(indices, missing, size - self.size)

    def draw(self, rng: np.random.Generator, size: int | None = None, stratified: bool = False) -> Array:
        """Points in the standard variables. Stratified ones follow the same law, but spread more evenly."""
        size = self.size if size is None else size
        uniforms = rng.random((size, len(self.inputs) + 1))
        if stratified:
            strata = rng.permuted(np.broadcast_to(np.arange(size)[:, None], uniforms.shape), axis=0)
            uniforms = (strata + uniforms) / size
        cumulative = np.cumsum(np.append(self.counts, [focus.draws for focus in self.foci]))
        components = np.searchsorted(cumulative[:-1], uniforms[:, 0] * cumulative[-1], side="right")
        if self.measure == "arcsine":
            z = arcsine.quantiles(uniforms[:, 1:])
        else:
            terms = self.indices[np.minimum(components, len(self.indices) - 1)]
            z = term_quantiles(self.inputs, terms * (self.measure == "optimal"), uniforms[:, 1:])
        is_discrete = self.inputs.is_discrete
        for number, focus in enumerate(self.foci, len(self.indices)):
            rows = components == number
            shares = ndtr(focus.mean + np.sqrt(focus.variance) * ndtri(uniforms[rows, 1:]))
            z[rows] = self.inputs.independent.standard_quantile(np.where(is_discrete, uniforms[rows, 1:], shares))
        if copula := self.inputs.copula:
            shares = self._probabilities(z, rng.random(z.shape))
            z[:, copula.columns] = self.inputs.standard_quantile(shares)[:, copula.columns]
        return z

    def weights(self, z: Array) -> Array:
        copula = self.inputs.copula
        if not copula:
            return self._total / self._density(z)
        # A discrete value stands for a range of scores, over which the density is averaged.
        count = _PLACES if self.inputs.is_discrete[copula.columns].any() else 1
        strata = np.random.default_rng(0).permuted(np.tile(np.arange(count)[:, None], z.shape[1]), axis=0)
        apart, logs = zip(*(self._decoupled(z, places) for places in (strata + 0.5) / count), strict=True)
        densities = self._density(np.vstack(apart)).reshape(count, len(z))
        return self._total / np.sum(softmax(logs, axis=0) * densities, axis=0)

    def _density(self, z: Array) -> Array:
        """Beside the law of independent inputs, times the draws."""
        if self.measure == "optimal":
            density = products_of(self.inputs, self.indices).combine(z, self.counts, squared=True)
        else:
            usual = arcsine.weights(self.inputs, z) if self.measure == "arcsine" else np.ones(len(z))
            density = self.counts.sum() / np.maximum(usual, 1e-300)
        if self.foci:
            counts, means, variances = (np.array(part) for part in zip(*self.foci, strict=True))
            scores = self._scores(z)
            lengths = np.vecdot(scores, scores)[:, None]
            distances = lengths - 2 * scores @ means.T + np.vecdot(means, means)
            logs = (lengths - distances / variances - np.sum(~self.inputs.is_discrete) * np.log(variances)) / 2
            density = density + np.exp(np.minimum(logs, 300)) @ counts
        return density

    def _scores(self, z: Array) -> Array:
        """The normal scores. A focus leaves discrete inputs alone, so theirs count as 0."""
        return normal_scores(self._probabilities(z)) * ~self.inputs.is_discrete

    def _probabilities(self, z: Array, places: Array | float = 0.5) -> Array:
        """By the histograms that points are drawn from. `places` say where within the range of a discrete value."""
        middles = np.column_stack([law.standard_probability(z[:, j]) for j, law in enumerate(self.inputs.marginals)])
        masses = np.zeros_like(z)
        for j in np.flatnonzero(self.inputs.is_discrete):
            masses[:, j] = self.inputs.marginals[j].mass(z[:, j])
        return middles + (places - 0.5) * masses

    def _decoupled(self, z: Array, places: Array | float) -> tuple[Array, Array]:
        """The points of independent inputs that these came from, and the logarithm of the copula's density there."""
        if not (copula := self.inputs.copula):
            return z, np.zeros(len(z))
        coupled = self._probabilities(z, places)[:, copula.columns]
        apart = z.copy()
        for j, shares in zip(copula.columns, copula.decouple(coupled).T, strict=True):
            apart[:, j] = self.inputs.marginals[j].standard_quantile(shares)
        return apart, copula.log_density(coupled)
