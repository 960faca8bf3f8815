"""The cookies benchmark of the UM-Bridge project: an oven with eight cookies of uncertain conductivity."""

import numpy as np
from numpy.typing import NDArray

from polylevel._types import Array, whole_number
from polylevel.fem import Diffusion
from polylevel.polynomials.inputs import Inputs
from polylevel.problems.meshes import DiffusionModel, DoublingMeshes

_RADIUS = 0.13
_CENTRES = [(x, y) for y in (0.2, 0.5, 0.8) for x in (0.2, 0.5, 0.8) if (x, y) != (0.5, 0.5)]


def cookies(levels: int = 5) -> DiffusionModel:
    """The cookies benchmark of the UM-Bridge project: an oven with eight cookies of uncertain conductivity.

    f(y) = ∫_F u, where −div(a ∇u) = 100 on F = [0.4, 0.6]² and 0 elsewhere in the unit square. a is 1 + y_n in
    disc n and 1 outside, with y uniform on [−0.99, −0.2]^8. The meshes do not follow the discs, so they converge
    irregularly.

    Parameters
    ----------
    levels : int
        The number of fidelities, from 1 to 6: bilinear elements with 25, 50, ... cells a side.

    Returns
    -------
    DiffusionModel
        Its target is the last fidelity: by default the published 400 cells a side. It has no reference.
    """
    problem = Diffusion(2, 1, _coefficient, _source, _in_centre, domain=(0, 1), quadrature=5, features=_disc_numbers)
    meshes = DoublingMeshes(problem, coarsest=25)
    finest = whole_number("levels", levels, 1, 6) - 1
    return DiffusionModel.on(meshes, Inputs.uniform(8, -0.99, -0.2), finest, is_hierarchy=False)


def _disc_numbers(x: Array) -> NDArray[np.uint8]:
    """0 outside the discs, and n within disc n."""
    numbers = np.zeros(len(x), dtype=np.uint8)
    for number, (across, up) in enumerate(_CENTRES, start=1):
        numbers[(x[:, 0] - across) ** 2 + (x[:, 1] - up) ** 2 < _RADIUS**2] = number
    return numbers


def _coefficient(disc_numbers: NDArray[np.uint8], y: Array) -> Array:
    return np.column_stack([np.ones(len(y)), 1 + y]).take(disc_numbers, axis=1)


def _in_centre(x: Array) -> Array:
    return (np.abs(x - 0.5) < 0.1).all(axis=1).astype(float)


def _source(x: Array) -> Array:
    return 100 * _in_centre(x)
