"""Conjugate gradients on the normal equations, with no matrix stored."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg

from polylevel._types import Array, Checkpoint
from polylevel.polynomials.products import Products

_MAX_ITERATIONS = 200
#: Coefficients of size 1 count as found within this distance. A direction that the points miss stays within it in
#: one case of 400, and a grid or a curve misses many.
_FOUND = 3e-3


class Solution(NamedTuple):
    coefficients: Array
    #: The least and greatest eigenvalue of G, where the solver met them on its way.
    extremes: tuple[float, float] | None = None


class Iteration:
    def __init__(self, products: Products, z: Array, weights: Array, checkpoint: Checkpoint) -> None:
        self._products = products
        self._z = z
        self._weights = weights / len(z)
        self._checkpoint = checkpoint

    def solve(self, values: Array, accuracy: float) -> Solution | None:
        """For one output. None if the iteration does not converge."""
        scale = float(np.abs(values).max()) or 1.0
        steps = []
        sizes = []
        for coefficients, residual, size, step in self._iterates(values / scale):
            steps.append(step)
            sizes.append(size)
            if size <= max(1e-28 * sizes[0], accuracy**2 * float(self._weights @ residual**2)):
                return Solution(coefficients * scale, _ritz_values(np.array(steps[1:]), np.array(sizes[:-1])))
        return None

    def determines_all_terms(self) -> bool:
        """Whether random coefficients are found again from their values.

        The iteration converges even where the points leave some terms open, and gives no sign of that.
        """
        planted = np.random.default_rng(0).standard_normal(self._products.size)
        for coefficients, _, size, _ in self._iterates(self._products.combine(self._z, planted)):
            distance = np.linalg.norm(coefficients - planted)
            if distance < _FOUND or size < 1e-20:
                return bool(distance < _FOUND)
        return False

    def _iterates(self, residual: Array) -> Iterator[tuple[Array, Array, float, float]]:
        """The coefficients, the residual, the squared gradient, and the length of the step that led there."""
        products = self._products
        z = self._z
        weights = self._weights
        coefficients, direction = np.zeros((2, products.size))
        size = np.inf
        step = 0.0
        for _ in range(_MAX_ITERATIONS):
            gradient = products.project(z, weights * residual)
            before = size
            size = float(gradient @ gradient)
            yield coefficients, residual, size, step
            self._checkpoint()
            direction = gradient + size / before * direction
            image = products.combine(z, direction)
            step = size / float(weights @ image**2)
            coefficients = coefficients + step * direction
            residual = residual - step * image


def _ritz_values(steps: Array, sizes: Array) -> tuple[float, float] | None:
    """The steps define Lanczos's tridiagonal matrix, whose outer eigenvalues approach those of G."""
    if not len(steps):
        return None
    ratios = sizes[1:] / sizes[:-1]
    diagonal = 1 / steps + np.concatenate([[0], ratios / steps[:-1]])
    ritz = linalg.eigvalsh_tridiagonal(diagonal, np.sqrt(ratios) / steps[:-1])
    return float(ritz[0]), float(ritz[-1])
