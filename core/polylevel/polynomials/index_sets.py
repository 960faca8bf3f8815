"""Sets of multi-indices. Each is a (K, N) integer array whose row p stands for the product of φ_{p_n}(y_n)."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polylevel._types import Array, IntArray, positive_number, whole_number

#: The most entries, terms times inputs, that a set may have.
MAX_ENTRIES = 30_000_000
_ROUNDING = 1e-9


def total_degree(N: int, degree: int) -> IntArray:
    """The index set of all p with p_1 + ... + p_N ≤ degree.

    Parameters
    ----------
    N : int
        The number of inputs.
    degree : int
        The highest total degree.

    Returns
    -------
    (K, N) array of int
        One row of degrees a term, low total degrees first. K is (N + degree)!/(N! degree!).

    Examples
    --------
    >>> import polylevel as pl
    >>> pl.total_degree(2, 2).tolist()
    [[0, 0], [1, 0], [0, 1], [2, 0], [1, 1], [0, 2]]
    """
    N = whole_number("N", N, 1)
    degree = whole_number("degree", degree)
    _check_size(math.comb(N + degree, N), N)
    return anisotropic([1] * N, degree)


def anisotropic(weights: Sequence[float], degree: float) -> IntArray:
    """The index set of all p with Σ weights_n p_n ≤ degree.

    Parameters
    ----------
    weights : sequence of float
        A positive number for each input. An input with a larger weight gets lower degrees.
    degree : float
        The highest weighted degree.

    Returns
    -------
    (K, N) array of int
        One row of degrees a term, low total degrees first.
    """
    prices = [positive_number("Each weight", weight) for weight in weights]
    if not prices or not 0 <= degree < np.inf:
        raise ValueError(f"Give at least one weight and a degree of at least 0, not {prices} and {degree}.")
    return _enumerate(len(prices), degree, lambda j, left: left / prices[j], lambda j, left, p: left - prices[j] * p)


def hyperbolic_cross(N: int, degree: int) -> IntArray:
    """The index set of all p with (p_1 + 1) ··· (p_N + 1) ≤ degree + 1: high degrees alone, low ones in combination.

    Parameters
    ----------
    N : int
        The number of inputs.
    degree : int
        The highest degree of one input alone.

    Returns
    -------
    (K, N) array of int
        One row of degrees a term, low total degrees first.
    """
    N = whole_number("N", N, 1)
    degree = whole_number("degree", degree)
    return _enumerate(N, degree + 1, lambda j, left: left - 1, lambda j, left, p: left / (p + 1))


def tensor(N: int, degree: int | Sequence[int]) -> IntArray:
    """The index set of all p with p_n ≤ degree in every input.

    Parameters
    ----------
    N : int
        The number of inputs.
    degree : int or sequence of int
        One number, or one for each input.

    Returns
    -------
    (K, N) array of int
        One row of degrees a term, low total degrees first.
    """
    N = whole_number("N", N, 1)
    given = [degree] * N if np.ndim(degree) == 0 else list(np.asarray(degree))
    if len(given) != N:
        raise ValueError(f"Give one degree, or one for each of the {N} inputs, not {len(given)}.")
    limits = [whole_number("degree", limit) for limit in given]
    return _enumerate(N, 0, lambda j, left: left + limits[j], lambda j, left, p: left)


def is_downward_closed(indices: ArrayLike) -> bool:
    """Whether an index set holds every q ≤ p along with each of its p.

    Parameters
    ----------
    indices : (K, N) array of int
        One row of degrees a term, with no row repeated.

    Returns
    -------
    bool
    """
    indices = as_index_set(indices)
    keys = keys_of(indices)
    term, column = np.nonzero(indices)
    return bool(contains(keys, keys[term] - key_steps(indices.shape[1])[column]).all())


def as_index_set(indices: ArrayLike) -> IntArray:
    """Check any given set of distinct multi-indices."""
    given = np.asarray(sorted(indices) if isinstance(indices, set | frozenset) else indices)
    if given.ndim != 2 or given.size == 0 or given.dtype.kind not in "iuf":
        raise ValueError("An index set is a (K, N) array with one row of degrees a term, such as total_degree(2, 4).")
    _check_size(*given.shape)
    is_whole = given.dtype.kind != "f" or (np.isfinite(given).all() and (given == np.round(given)).all())
    if not is_whole or given.min() < 0:
        raise ValueError("The degrees in an index set must be whole numbers of at least 0.")
    result = given.astype(np.int64)
    keys = np.sort(keys_of(result))
    if (keys[1:] == keys[:-1]).any():
        raise ValueError("The index set has a repeated row. Keep each once, with np.unique(indices, axis=0).")
    return result


@cache
def key_steps(N: int) -> NDArray[np.uint64]:
    """What one more degree in each input adds to a term's key."""
    return np.random.default_rng(1707).integers(0, 2**64, N, dtype=np.uint64) | np.uint64(1)


def keys_of(indices: IntArray) -> NDArray[np.uint64]:
    """A 64-bit hash of each row. It is linear, so a neighbour's key is known without forming the neighbour."""
    return indices.astype(np.uint64) @ key_steps(indices.shape[1])


def contains(keys: NDArray[np.uint64], wanted: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """`np.isin(wanted, keys)`, which takes several times as long on the short arrays of a selection step."""
    ordered = np.sort(keys)
    return np.asarray(ordered.take(ordered.searchsorted(wanted), mode="clip") == wanted)


def merge(parts: Sequence[tuple[IntArray, Array]]) -> tuple[IntArray, Array]:
    """Add up quantities that are given term by term on several sets. Low degrees come first."""
    indices = np.concatenate([part[0] for part in parts])
    amounts = np.concatenate([part[1] for part in parts])
    keys = keys_of(indices)
    ranked = keys.argsort(kind="stable")
    starts = np.concatenate([[True], keys[ranked[1:]] != keys[ranked[:-1]]]).nonzero()[0]
    first = ranked[starts]
    total = np.add.reduceat(amounts[ranked], starts, axis=0, dtype=float)
    order = np.lexsort((first, indices[first].sum(axis=1)))
    return indices[first[order]], total[order]


def look_up(indices: IntArray, amounts: Array, wanted: IntArray) -> Array:
    """The amount that goes with each wanted term, or zero where it is not among `indices`."""
    keys = keys_of(indices)
    wanted_keys = keys_of(wanted)
    order = np.argsort(keys)
    slot = order[np.minimum(np.searchsorted(keys, wanted_keys, sorter=order), len(keys) - 1)]
    return np.where(keys[slot] == wanted_keys, amounts[slot], 0.0)


def _check_size(terms: float, N: int) -> None:
    if terms * N > MAX_ENTRIES:
        raise ValueError(
            f"This index set has more than the {MAX_ENTRIES // N:,} terms that are allowed in {N} inputs. "
            "Lower the degree, or use a hyperbolic cross."
        )


def _enumerate(
    N: int, allowance: float, highest: Callable[[int, Array], Array], spend: Callable[[int, Array, IntArray], Array]
) -> IntArray:
    """Extend every prefix by each degree that its remaining allowance pays for, one input at a time."""
    left = np.array([float(allowance)])
    history = []
    for j in range(N):
        counts = np.floor(highest(j, left) + _ROUNDING).clip(0) + 1
        _check_size(counts.sum(), N)
        parent = np.repeat(np.arange(len(left)), counts.astype(np.int64))
        degree = np.arange(len(parent)) - np.searchsorted(parent, parent)
        left = spend(j, left[parent], degree)
        history.append((parent, degree))
    indices = np.empty((len(left), N), dtype=np.int64)
    row = np.arange(len(left))
    for j, (parent, degree) in reversed(list(enumerate(history))):
        indices[:, j] = degree[row]
        row = parent[row]
    indices = indices[::-1]
    return indices[np.argsort(indices.sum(axis=1), kind="stable")]
