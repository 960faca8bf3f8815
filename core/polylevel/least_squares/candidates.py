"""Which terms to try next, most plausible first. A term's rank sets the evidence that it needs to join."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from polylevel._types import Array, IntArray
from polylevel.polynomials.index_sets import anisotropic, contains, key_steps, keys_of

_MISSING_PARENT = math.log(8)
_MAX_ENTRIES = 4_000_000


def odd_odds(indices: IntArray) -> Array:
    """For each input, the log odds against an odd degree; they grow as the chosen terms show it to be even."""
    odd = (indices & 1).sum(axis=0)
    involved = (indices > 0).sum(axis=0)
    return -np.log(np.minimum(2.5 * (odd + 0.5) / (involved + 1), 1))


def neighbours(indices: IntArray, sizes: Array, count: int) -> IntArray:
    """Terms one or two degrees above the chosen ones, whose coefficients have these `sizes`.

    Two steps are needed because symmetry makes every other coefficient zero. A term is expected to be as large
    as its parents times the importance of the input that it raises, and smaller for each parent that is missing.
    """
    N = indices.shape[1]
    (log_sizes, importance) = _log_sizes(indices, sizes)
    keys = keys_of(indices)
    steps = key_steps(N)
    once = keys[:, None] + steps
    # A double step counts only past a missing term, so that each candidate is reached once along each input.
    parent, column = np.nonzero(~contains(keys, once))
    twice = once[parent, column] + steps[column]
    new = ~contains(keys, twice)
    edges = np.concatenate([once[parent, column], twice[new]])
    stride = np.repeat([1, 2], [len(parent), new.sum()])
    parent = np.concatenate([parent, parent[new]])
    column = np.concatenate([column, column[new]])

    _, first, slot, reached = np.unique(edges, return_index=True, return_inverse=True, return_counts=True)
    score = np.bincount(slot, log_sizes[parent] + importance[column] - (stride - 1)) / reached
    parent = parent[first]
    column = column[first]
    stride = stride[first]
    degree = indices[parent, column]
    score -= _MISSING_PARENT * ((indices > 0).sum(axis=1)[parent] + (degree == 0) - reached)
    odds = odd_odds(indices)
    score -= 2 * (((indices & 1) @ odds)[parent] + odds[column] * ((degree + stride) % 2 - degree % 2))

    best = np.argsort(-score, kind="stable")[: min(count, _MAX_ENTRIES // N)]
    candidates = indices[parent[best]]
    candidates[np.arange(len(best)), column[best]] += stride[best]
    return candidates


def wide_search(indices: IntArray, sizes: Array, count: int) -> list[IntArray]:
    """Terms that need no parent among the chosen ones, in three lists of up to about `count`.

    They are all terms of low total degree, high degrees in single inputs, and products of the important inputs.
    """
    N = indices.shape[1]
    count = min(count, _MAX_ENTRIES // N)
    axes: np.ndarray = np.kron(np.arange(1, max(min(count // (8 * N), 256), 2) + 1)[:, None], np.eye(N, dtype=np.int64))
    _, importance = _log_sizes(indices, sizes)
    prices = np.round(4 * (1 + np.minimum(importance.max() - importance, 12))).astype(int)
    return [_lowest_terms(N, count), axes, _cheapest_terms(tuple(prices.tolist()), count)]


def _lowest_terms(N: int, count: int) -> IntArray:
    """The largest set of total degree with at most `count` terms. Many counts share one set."""
    size = max(itertools.takewhile(lambda size: size <= count, (math.comb(m + N, N) for m in range(257))))
    return _cheapest_terms((1,) * N, size)


@lru_cache(maxsize=2)
def _cheapest_terms(prices: tuple[int, ...], count: int) -> IntArray:
    """The largest anisotropic set with these whole-number weights that has at most `count` terms, cheapest first."""
    # terms[c] counts the terms that cost exactly c: the coefficients of the product of 1/(1 − x^price).
    terms = np.eye(1, 256 * min(prices) + 1)[0]
    for price in prices:
        padded = np.concatenate([terms, np.zeros(-len(terms) % price)])
        terms = np.minimum(padded.reshape(-1, price).cumsum(axis=0).ravel()[: len(terms)], 1e12)
    indices = anisotropic(prices, int(np.searchsorted(terms.cumsum(), count, side="right")) - 1)
    # The cache outlives the run, so it keeps small numbers.
    return indices[np.argsort(indices @ prices, kind="stable")].astype(np.int16)


def _log_sizes(indices: IntArray, sizes: Array) -> tuple[Array, Array]:
    """The logarithms of each term's size and of each input's importance, beside the largest varying term."""
    varies = indices.any(axis=1)
    largest = sizes[varies].max(initial=0) or 1.0
    sizes = np.maximum(np.where(varies, sizes, largest) / largest, 1e-100)
    return np.log(sizes), np.log(np.maximum(np.sqrt(sizes**2 @ (indices > 0)), sizes.min() / 2))


def ranked(lists: Sequence[tuple[IntArray, Array]], chosen: IntArray, highest: Array) -> tuple[IntArray, Array]:
    """Merge lists of terms with ranks, keeping each new and allowed term once, at its best rank."""
    indices = np.concatenate([part[0] for part in lists])
    ranks = np.concatenate([part[1] for part in lists])
    order = np.argsort(ranks, kind="stable")
    keys = keys_of(indices)
    order = order[np.sort(np.unique(keys[order], return_index=True)[1])]
    order = order[~contains(keys_of(chosen), keys[order]) & (indices[order] <= highest).all(axis=1)]
    return indices[order], ranks[order]
