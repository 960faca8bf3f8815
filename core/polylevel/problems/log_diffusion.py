"""Diffusion through a random medium with many inputs of falling importance."""

import math
from functools import partial

import numpy as np

from polylevel._types import Array, positive_number, whole_number
from polylevel.fem import Diffusion
from polylevel.polynomials.index_sets import total_degree
from polylevel.polynomials.inputs import Inputs
from polylevel.problems.meshes import DiffusionModel, DoublingMeshes

#: The modes are kept at every quadrature point, so this many of their values (400 MB) limit the finest mesh.
_MAX_MODE_VALUES = 50_000_000


def log_diffusion(N: int = 20, d: int = 2, decay: float = 1.5) -> DiffusionModel:
    """Diffusion through a random medium with many inputs of falling importance.

    f(y) = ∫ u, where −div(a ∇u) = 1 on the unit cube and log a = Σ y_n n^−decay ψ_n(x), y uniform on [−1, 1]^N.
    The ψ_n are the products of cos(π k_j x_j), other than the constant, in order of k_1 + ... + k_d.

    Parameters
    ----------
    N : int
        The number of inputs, from 1 to 100.
    d : int
        The dimension of the cube, from 1 to 3.
    decay : float
        How fast the inputs' importance falls; positive.

    Returns
    -------
    DiffusionModel
        A hierarchy with no reference. Level ℓ has 4 × 2^ℓ cells a side, with elements of degree 1, and costs its
        number of cells.
    """
    N = whole_number("N", N, 1, 100)
    d = whole_number("d", d, 1, 3)
    modes = partial(_modes, N=N, decay=positive_number("decay", decay))
    meshes = DoublingMeshes(Diffusion(d, 1, _coefficient, domain=(0, 1), features=modes), coarsest=4)
    affordable = int(math.log2((_MAX_MODE_VALUES / N) ** (1 / d) / (2 * meshes.coarsest)))
    return DiffusionModel.on(meshes, Inputs.uniform(N), min(meshes.max_level, affordable))


def _modes(x: Array, N: int, decay: float) -> Array:
    d = x.shape[1]
    highest = next(k for k in range(N + 1) if math.comb(k + d, d) > N)
    waves = np.cos(np.pi * np.arange(highest + 1)[:, None, None] * x.T)
    frequencies = total_degree(d, highest)[1 : N + 1]
    modes = np.empty((N, len(x)))
    for n, frequency in enumerate(frequencies):
        modes[n] = waves[frequency, np.arange(d)].prod(axis=0) / (n + 1) ** decay
    return modes


def _coefficient(modes: Array, y: Array) -> Array:
    return np.exp(y @ modes)
