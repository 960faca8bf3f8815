"""The elliptic example of Haji-Ali, Nobile, Tempone and Wolfers (arXiv:1707.00026)."""

from functools import partial

import numpy as np

from polylevel._types import Array, positive_number, whole_number
from polylevel.fem import Diffusion
from polylevel.models.rates import Rates
from polylevel.models.reference import Reference
from polylevel.polynomials.inputs import Inputs
from polylevel.problems.meshes import DiffusionModel, DoublingMeshes
from polylevel.problems.spectral import ShiftResponse, shift_response


def mixed_regularity(N: int = 2, d: int = 2, r: int = 1, s: float = 3) -> DiffusionModel:
    """The elliptic example of Haji-Ali, Nobile, Tempone and Wolfers (arXiv:1707.00026).

    f(y) = ∫ u, where −div(a ∇u) = 1 on [−1, 1]^d, a = 1 + ‖x‖^r + ‖y‖^s and y is uniform on [−1, 1]^N.

    Parameters
    ----------
    N : int
        The number of inputs.
    d : int
        The dimension of the box, from 1 to 3.
    r : int
        The smoothness in x, from 1 to 4. The elements have degree r, but at most 2 for d = 3, where the cube's
        edges cap the rate anyway.
    s : float
        The smoothness in y; positive.

    Returns
    -------
    DiffusionModel
        A hierarchy with a reference. Level ℓ has 2^(ℓ+1) cells a side and costs its number of cells. The declared
        rates are α = s, γ = d, σ = N, and the mesh rate β_s = β_w = r + 1, at most 4 for d = 2 (corners) and 3 for
        d = 3.

    Examples
    --------
    >>> import polylevel as pl
    >>> model = pl.problems.mixed_regularity(N=2, d=1)
    >>> model.label(4), model.cost(4)
    ('32 cells', 32.0)
    >>> y = [[0.5, 0.5]]
    >>> [round(model(y, level).item(), 3) for level in (0, 2, 6)], round(model.reference(y).item(), 3)
    ([0.27, 0.316, 0.32], 0.32)
    """
    N = whole_number("N", N, 1)
    d = whole_number("d", d, 1, 3)
    r = whole_number("r", r, 1, 4)
    s = positive_number("s", s)
    inputs = Inputs.uniform(N)
    degree = min(r, 2) if d == 3 else r
    beta = min(r + 1, 6 - d)
    meshes = DoublingMeshes(Diffusion(d, degree, partial(_coefficient, s=s), features=partial(_norm_power, power=r)))
    return DiffusionModel.on(
        meshes,
        inputs,
        meshes.max_level,
        rates=Rates(alpha=s, beta_s=beta, beta_w=beta, gamma=d, sigma=N),
        reference=partial(_reference, inputs, d, r, s),
    )


def _norm_power(points: Array, power: float) -> Array:
    return np.einsum("ij,ij->i", points, points) ** (power / 2)


def _coefficient(x_term: Array, y: Array, s: float) -> Array:
    return x_term + (1 + _norm_power(y, s))[:, None]


def _exact(response: ShiftResponse, s: float, y: Array) -> Array:
    return response(_norm_power(y, s))


def _reference(inputs: Inputs, d: int, r: int, s: float) -> Reference:
    """Only the reference uses that f depends on y through ‖y‖^s alone; the model solves at every point."""
    response, accuracy = shift_response(d, r)
    return Reference(partial(_exact, response, s), inputs, accuracy)
