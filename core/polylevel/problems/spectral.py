"""The exact f(t) = ∫ u for the coefficient 1 + ‖x‖^r + t, by a method that shares nothing with the finite elements.

A spectral Galerkin method on one orthant, in a basis that diagonalises the Laplacian, turns the problem into
f(t) = bᵀ (B + (1 + t) I)⁻¹ b. A few Lanczos steps on B give that as a short sum of poles, for all t at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
from numpy.polynomial import legendre
from scipy import linalg

from polylevel._types import Array

#: For each d, the polynomial degree of the reference and that of the coarser solve that checks it.
_DEGREES = {1: (32, 24), 2: (56, 40), 3: (22, 16)}
_LANCZOS_STEPS = 24


@dataclass(frozen=True, eq=False)
class ShiftResponse:
    poles: Array
    residues: Array

    def __call__(self, t: Array) -> Array:
        return sum((c / (t + pole) for c, pole in zip(self.residues, self.poles, strict=True)), np.zeros_like(t))


@cache
def shift_response(d: int, r: int) -> tuple[ShiftResponse, float]:
    """f, and its accuracy: its largest distance from a solve of lower degree, and at least round-off."""
    fine, coarse = (_solve(d, r, degree) for degree in _DEGREES[d])
    t = np.array([0.0, 0.5, 1, 2, 8])
    return fine, max(float(np.abs(fine(t) - coarse(t)).max()), 1e-13)


def _solve(d: int, r: int, degree: int) -> ShiftResponse:
    nodes, weights = legendre.leggauss(degree + 4)
    x = (nodes + 1) / 2
    weights = weights / 2
    # On [0, 1], the integrals of Legendre polynomials from 1 vanish there and have orthonormal slopes.
    series = np.diag(np.sqrt(2 * np.arange(degree) + 1))
    slopes = legendre.legval(nodes, series).T
    values = legendre.legval(nodes, legendre.legint(series, lbnd=1, scl=0.5)).T
    masses, modes = linalg.eigh(values.T @ (weights[:, None] * values))
    values = values @ modes / np.sqrt(masses)
    slopes = slopes @ modes / np.sqrt(masses)

    scale = reduce(np.add.outer, [1 / masses] * d) ** -0.5
    field = reduce(np.add.outer, [x**2] * d) ** (r / 2) * reduce(np.multiply.outer, [weights] * d)
    gradients = [[slopes if j == k else values for j in range(d)] for k in range(d)]

    def operator(vector: Array) -> Array:
        u = vector.reshape(scale.shape) * scale
        terms = (_contract([m.T for m in part], field * _contract(part, u)) for part in gradients)
        return (sum(terms) * scale).ravel()

    load = (reduce(np.multiply.outer, [weights @ values] * d) * scale).ravel()
    basis = [load / np.linalg.norm(load)]
    images = []
    for _ in range(min(_LANCZOS_STEPS, len(load) - 1)):
        images.append(operator(basis[-1]))
        following = images[-1]
        known = np.array(basis)
        for _ in range(2):
            following = following - (known @ following) @ known
        basis.append(following / np.linalg.norm(following))
    ritz, vectors = linalg.eigh(np.array(basis[:-1]) @ np.array(images).T)
    return ShiftResponse(1 + ritz, 2**d * (load @ load) * vectors[0] ** 2)


def _contract(matrices: Sequence[Array], tensor: Array) -> Array:
    for matrix in matrices:
        tensor = np.tensordot(tensor, matrix, axes=(0, 1))
    return tensor
