"""Draws in the standard variable from φ_k² dμ, the building block of the optimal measure."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import eval_legendre

from polylevel._types import Array, IntArray
from polylevel.polynomials.marginal import TABLE_CELLS, Marginal

_CELLS_PER_DEGREE = 64
_LOW_DEGREE = TABLE_CELLS // _CELLS_PER_DEGREE
_LOW_TABLES: WeakKeyDictionary[Marginal, list[tuple[Array, Array]]] = WeakKeyDictionary()


def invert(law: Marginal, degrees: IntArray, probabilities: Array) -> Array:
    """The quantiles of φ_k² dμ, with k given for each entry, from a table of its distribution function."""
    z = law.standard_quantile(probabilities)
    highest = int(degrees.max(initial=0))
    order = np.argsort(degrees, kind="stable")
    starts = np.searchsorted(degrees[order], np.arange(highest + 2)).tolist()
    tables = _low_tables(law, highest) if highest <= _LOW_DEGREE else _tables(law, highest)
    for k, (edges, cumulative) in zip(range(highest + 1), tables, strict=False):
        if k and starts[k] < starts[k + 1]:
            rows = order[starts[k] : starts[k + 1]]
            z[rows] = np.interp(probabilities[rows] * cumulative[-1], cumulative, edges)
    return z


def _tables(law: Marginal, highest: int) -> Iterator[tuple[Array, Array]]:
    """Cell edges, and the mass of φ_k² dμ below each, for k = 0, 1, ... `highest`."""
    pieces = max(-(-highest * _CELLS_PER_DEGREE // TABLE_CELLS), 1)
    cells = len(law.masses)
    edges = np.interp(np.arange(cells * pieces + 1) / pieces, np.arange(cells + 1), law.edges)
    masses = np.repeat(law.masses, pieces)
    for values in law.polynomials((edges[1:] + edges[:-1]) / 2, highest):
        cumulative = np.zeros(len(edges))
        np.cumsum(masses * values**2, out=cumulative[1:])
        yield edges, cumulative


def _low_tables(law: Marginal, highest: int) -> list[tuple[Array, Array]]:
    """The adaptive method draws many small batches from the same few tables, which last as long as their law."""
    tables = _LOW_TABLES.get(law, [])
    if len(tables) <= highest:
        tables = list(_tables(law, min(2 * highest + 1, _LOW_DEGREE, law.max_degree)))
        _LOW_TABLES[law] = tables
    return tables


def reject(degrees: IntArray, rng: np.random.Generator) -> Array:
    """Exact draws from φ_k² dμ for the uniform law, by acceptance-rejection from the arcsine law.

    Bernstein's inequality gives φ_k(z)² (π/2) √(1 − z²) ≤ 2 for every k, so half of the proposals pass.
    """
    z = rng.uniform(-1, 1, degrees.shape)
    flat = z.reshape(-1)
    all_degrees = degrees.reshape(-1)
    pending = np.flatnonzero(all_degrees)
    while len(pending):
        k = all_degrees[pending]
        proposal = np.cos(np.pi * rng.random(len(k)))
        ratio = (2 * k + 1) * eval_legendre(k, proposal) ** 2 * (np.pi / 4) * np.sqrt(1 - proposal**2)
        flat[pending] = proposal
        pending = pending[rng.random(len(k)) >= ratio]
    return z
