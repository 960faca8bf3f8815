"""Draws in the standard variable from φ_k² dμ, the building block of the optimal measure."""

import numpy as np
from scipy.special import eval_legendre

from polylevel._types import Array, IntArray
from polylevel.polynomials.marginal import TABLE_CELLS, Marginal

_CELLS_PER_DEGREE = 64


def invert(law: Marginal, degrees: IntArray, probabilities: Array) -> Array:
    """The quantiles of φ_k² dμ, with k given for each entry, from a table of its distribution function."""
    z = law.standard_quantile(probabilities)
    highest = int(degrees.max(initial=0))
    if highest == 0:
        return z
    pieces = -(-highest * _CELLS_PER_DEGREE // TABLE_CELLS)
    cells = len(law.masses)
    edges = np.interp(np.arange(cells * pieces + 1) / pieces, np.arange(cells + 1), law.edges)
    masses = np.repeat(law.masses, pieces)
    order = np.argsort(degrees, kind="stable")
    starts = np.searchsorted(degrees[order], np.arange(highest + 2))
    cumulative = np.zeros(len(edges))
    for k, values in enumerate(law.polynomials((edges[1:] + edges[:-1]) / 2, highest)):
        rows = order[starts[k] : starts[k + 1]]
        if k and len(rows):
            np.cumsum(masses * values**2, out=cumulative[1:])
            z[rows] = np.interp(probabilities[rows] * cumulative[-1], cumulative, edges)
    return z


def reject(degrees: IntArray, rng: np.random.Generator) -> Array:
    """Exact draws from φ_k² dμ for the uniform law, by acceptance-rejection from the arcsine law.

    Bernstein's inequality gives φ_k(z)² (π/2) √(1 − z²) ≤ 2 for every k, so half of the proposals pass.
    """
    z = rng.uniform(-1, 1, degrees.shape)
    flat, all_degrees = z.reshape(-1), degrees.reshape(-1)
    pending = np.flatnonzero(all_degrees)
    while len(pending):
        k = all_degrees[pending]
        proposal = np.cos(np.pi * rng.random(len(k)))
        ratio = (2 * k + 1) * eval_legendre(k, proposal) ** 2 * (np.pi / 4) * np.sqrt(1 - proposal**2)
        flat[pending] = proposal
        pending = pending[rng.random(len(k)) >= ratio]
    return z
