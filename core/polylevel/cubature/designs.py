"""Point sets that double, each with the kernel and the fast transform that diagonalise its Gram matrix."""

from functools import cache
from importlib import resources

import numpy as np
from scipy import fft, linalg

from polylevel._types import Array, IntArray, Seed, one_of, whole_number
from polylevel.cubature.kernels import WALSH, bernoulli, less_one

#: The kernel is formed for this many points at a time, which stay in the processor's cache.
_BLOCK = 4096
MAX_DIMENSION = 1000


class Random:
    """Independent points, for comparison. They have no kernel."""

    max_n = 2**26
    orders = ()

    def __init__(self, d: int, rng: np.random.Generator) -> None:
        self.d = d
        self._rng = rng

    def points(self, start: int, stop: int, n: int) -> Array:
        """Points start to stop − 1 of the sequence, which is being extended to n. Calls must come in order."""
        return self._rng.random((stop - start, self.d))


class Sobol:
    """A scrambled Sobol' sequence, with the Walsh kernel and the Walsh-Hadamard transform."""

    max_n = 2**26
    orders = (1,)

    def __init__(self, d: int, rng: np.random.Generator) -> None:
        from scipy.stats import qmc

        self.d = d
        self._engine = qmc.Sobol(d, bits=32, rng=rng)
        self._exponents: list[np.ndarray] = []

    def points(self, start: int, stop: int, n: int) -> Array:
        points = self._engine.random(stop - start)
        digits = (points * 2**32).astype(np.uint32).T.copy()
        if start == 0:
            self._origin = digits[:, :1].copy()
        # The kernel needs only the leading digit of each point's digitwise difference from the first, and the low
        # byte of a float's exponent tells that.
        digits ^= self._origin
        self._exponents.append((digits.astype(float).view(np.int64) >> 52).astype(np.uint8))
        points += 2.0**-33
        return points

    def power(self, values: Array) -> Array:
        """|ŷ_k|² for the values in the order of `points`."""
        return walsh_hadamard(values[None])[0] ** 2

    def multiplicities(self, n: int) -> Array | None:
        return None

    def column(self, n: int, order: int, shapes: Array) -> Array:
        """(shapes, n): the first column of C − 1."""
        if len(self._exponents) > 1:
            self._exponents = [np.concatenate(self._exponents, axis=1)]
        blocks = (self._exponents[0][:, start : min(start + _BLOCK, n)] for start in range(0, n, _BLOCK))
        return np.concatenate([less_one(map(WALSH.take, block), shapes[:, None]) for block in blocks], axis=1)

    def eigenvalues(self, column: Array) -> Array:
        return walsh_hadamard(column)


class Lattice:
    """A shifted rank-1 lattice, x_i = frac(i z/n + Δ), with Bernoulli kernels and the FFT.

    The kernel and the values are real, so modes k and n − k are alike, and only k ≤ n/2 are kept.
    """

    max_n = 2**22
    orders = (1, 2)

    def __init__(self, d: int, rng: np.random.Generator) -> None:
        self.d = d
        self.vector = lattice_vector()[:d]
        self.shift = rng.random(d)
        self._first = 0

    def points(self, start: int, stop: int, n: int) -> Array:
        self._first = self._first or n
        position = np.arange(start, stop)
        # The first batch is a whole lattice, and each doubling adds the odd points of the next.
        index = position if n == self._first else 2 * position - n + 1
        points = (self.vector[:, None] * index & (n - 1)) / n + self.shift[:, None]
        points -= points >= 1
        return points.T

    def in_lattice_order(self, values: Array) -> Array:
        ordered = np.empty_like(values)
        size = self._first
        ordered[:: len(values) // size] = values[:size]
        while size < len(values):
            stride = len(values) // size
            ordered[stride // 2 :: stride] = values[size : 2 * size]
            size *= 2
        return ordered

    def power(self, values: Array) -> Array:
        modes = fft.rfft(self.in_lattice_order(values))
        return modes.real**2 + modes.imag**2

    def multiplicities(self, n: int) -> Array | None:
        counts = np.full(n // 2 + 1, 2.0)
        counts[[0, -1]] = 1
        return counts

    def column(self, n: int, order: int, shapes: Array) -> Array:
        """(shapes, n/2 + 1): the first half of the first column of C − 1."""
        blocks = []
        for start in range(0, n // 2 + 1, _BLOCK + 1):
            index = np.arange(start, min(start + _BLOCK + 1, n // 2 + 1))
            blocks.append(less_one(bernoulli((self.vector[:, None] * index & (n - 1)) / n, order), shapes[:, None]))
        return np.concatenate(blocks, axis=1)

    def eigenvalues(self, column: Array) -> Array:
        return np.asarray(fft.dct(column, type=1))


Design = Random | Sobol | Lattice
DESIGNS: dict[str, type[Design]] = {"sobol": Sobol, "lattice": Lattice, "random": Random}


def cubature_points(design: str, d: int, n: int, *, rng: Seed = None) -> Array:
    """Points of the unit cube from a design that `integrate` uses, before any periodising map.

    The scrambling or shift is not the one that `integrate` derives from the same `rng`.

    Parameters
    ----------
    design : {"sobol", "lattice", "random"}
        A scrambled Sobol' sequence, a shifted rank-1 lattice, or independent points.
    d : int
        The dimension, from 1 to 1,000.
    n : int
        The number of points: a power of 2, from 2 to 2^26, or to 2^22 for a lattice. n × d is at most 2^28.
    rng : int or Generator, optional
        The seed.

    Returns
    -------
    (n, d) array

    Examples
    --------
    Each of eight equal strips holds one of eight Sobol' points:

    >>> import polylevel as pl
    >>> x = pl.cubature_points("sobol", d=2, n=8, rng=0)
    >>> sorted(int(8 * first) for first in x[:, 0])
    [0, 1, 2, 3, 4, 5, 6, 7]
    """
    one_of("design", design, DESIGNS)
    sequence = DESIGNS[design](whole_number("d", d, 1, MAX_DIMENSION), np.random.default_rng(rng))
    return sequence.points(0, power_of_two("n", n, 2, min(sequence.max_n, 2**28 // d)), n)


def power_of_two(name: str, value: int, least: int, most: int) -> int:
    if whole_number(name, value, least, most) & (value - 1):
        raise ValueError(f"{name} must be a power of 2, such as {1 << (int(value).bit_length() - 1)}, not {value}.")
    return int(value)


@cache
def lattice_vector() -> IntArray:
    lines = resources.files(__package__).joinpath("lattice_vector.txt").read_text(encoding="ascii").splitlines()
    return np.array(lines[1:], dtype=np.int64)


def walsh_hadamard(rows: Array) -> Array:
    """The unnormalised transform of each row, four binary digits at a time by matrix products."""
    work = rows.T
    left = rows.shape[1]
    while left > 1:
        size = min(left, 16)
        work = work.reshape(size, -1).T @ _hadamard(size)
        left //= size
    return work.reshape(rows.shape)


@cache
def _hadamard(size: int) -> Array:
    return linalg.hadamard(size, dtype=float)
