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
from scipy.special import ndtr, ndtri

from polylevel._types import Array, IntArray
from polylevel.polynomials.copula import normal_scores
from polylevel.polynomials.index_sets import look_up, merge
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.products import products_of
from polylevel.sampling import arcsine
from polylevel.sampling.optimal import term_quantiles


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
            indices = np.minimum(indices, _highest_steering(self.inputs))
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
        for scores, share in zip(self._scores(self._decoupled(z)), shares, strict=True):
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
            shares = np.where(is_discrete, uniforms[:, 1:], self._probabilities(z))
            z[:, copula.columns] = self.inputs.standard_quantile(shares)[:, copula.columns]
        return z

    def weights(self, z: Array) -> Array:
        z = self._decoupled(z)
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
        return self._total / density

    def _scores(self, z: Array) -> Array:
        """The normal scores. A focus leaves discrete inputs alone, so theirs count as 0."""
        return normal_scores(self._probabilities(z)) * ~self.inputs.is_discrete

    def _probabilities(self, z: Array) -> Array:
        """By the histograms that points are drawn from."""
        return np.column_stack([law.standard_probability(z[:, j]) for j, law in enumerate(self.inputs.marginals)])

    def _decoupled(self, z: Array) -> Array:
        if not (copula := self.inputs.copula):
            return z
        apart = z.copy()
        for j, shares in zip(copula.columns, copula.decouple(self._probabilities(z)[:, copula.columns]).T, strict=True):
            apart[:, j] = self.inputs.marginals[j].standard_quantile(shares)
        return apart


def _highest_steering(inputs: Inputs) -> IntArray:
    """A correlated discrete input is drawn from its own law given the others: its value does not tell its score."""
    highest = inputs.max_degrees.astype(np.int64)
    if inputs.copula:
        highest[inputs.copula.columns] *= ~inputs.is_discrete[inputs.copula.columns]
    return highest
