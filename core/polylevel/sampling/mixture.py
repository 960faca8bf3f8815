"""Points drawn in several batches, weighted by the mixture that they came from.

The optimal measure is a mixture of the measures φ_p² dμ. Counting the draws that each term stands for gives
the density of all points so far, so a space can grow and every earlier run stays valid.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polylevel._types import Array, IntArray
from polylevel.polynomials.index_sets import look_up, merge
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.products import products_of
from polylevel.sampling import arcsine
from polylevel.sampling.optimal import term_quantiles


@dataclass(frozen=True, eq=False)
class Mixture:
    """The measure Σ counts_p φ_p² dμ / Σ counts_p. Under `measure` "arcsine" or "input", only the total counts."""

    inputs: Inputs
    measure: str
    indices: IntArray
    counts: Array

    @classmethod
    def empty(cls, inputs: Inputs, measure: str) -> "Mixture":
        return cls(inputs, measure, np.zeros((1, len(inputs)), dtype=np.int64), np.zeros(1))

    @cached_property
    def size(self) -> int:
        return round(self.counts.sum())

    def __add__(self, other: "Mixture") -> "Mixture":
        return Mixture(self.inputs, self.measure, *merge([(self.indices, self.counts), (other.indices, other.counts)]))

    def described(self) -> dict[str, Any]:
        """Plain lists, with each term as its pairs of input and degree, for the run store."""
        terms = [[[int(j), int(row[j])] for j in np.flatnonzero(row)] for row in self.indices]
        return {"measure": self.measure, "terms": terms, "counts": self.counts.tolist()}

    @classmethod
    def from_description(cls, inputs: Inputs, described: dict[str, Any]) -> "Mixture":
        indices = np.zeros((len(described["terms"]), len(inputs)), dtype=np.int64)
        for row, factors in zip(indices, described["terms"], strict=True):
            for j, degree in factors:
                row[j] = degree
        return cls(inputs, described["measure"], indices, np.array(described["counts"], dtype=float))

    def batch(self, indices: IntArray, shares: Array, size: int) -> "Mixture":
        """A batch of `size` draws, spread over the terms in proportion to `shares`."""
        return Mixture(self.inputs, self.measure, indices, shares * (size / shares.sum()))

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
        if self.measure == "arcsine":
            return arcsine.quantiles(uniforms[:, 1:])
        cumulative = np.cumsum(self.counts)
        terms = self.indices[np.searchsorted(cumulative[:-1], uniforms[:, 0] * cumulative[-1], side="right")]
        return term_quantiles(self.inputs, terms * (self.measure == "optimal"), uniforms[:, 1:])

    def weights(self, z: Array) -> Array:
        if self.measure == "arcsine":
            return arcsine.weights(self.inputs, z)
        if self.measure == "input":
            return np.ones(len(z))
        return self.counts.sum() / products_of(self.inputs, self.indices).combine(z, self.counts, squared=True)
