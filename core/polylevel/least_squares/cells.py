"""Cells, which are combinations of the discrete inputs' values, that no run has had.

A fit can follow every cell that it has seen exactly, and draws mostly fall into those again, so its residuals say
little of the others.
"""

from functools import lru_cache

import numpy as np

from polylevel._types import Array
from polylevel.least_squares.estimator import LevelFit
from polylevel.polynomials.index_sets import keys_of
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.products import products_of
from polylevel.sampling.mixture import Mixture

#: Cells are found among so many draws, from the optimal measure of so many random terms up to this degree.
_DRAWS = 2**13
_TERMS = 64
_DEGREE = 4
#: So many of the cells with the fewest runs stand for those with none.
_RAREST = 8
#: A leverage of 1, less its round-off.
_WHOLE = 1 - 1e-6


def has_cells(inputs: Inputs) -> bool:
    return bool((inputs.is_discrete & (inputs.max_degrees > 0)).any())


def cells_of(inputs: Inputs, z: Array) -> np.ndarray:
    """A number for each point's cell."""
    columns = np.flatnonzero(inputs.is_discrete)
    return keys_of(np.column_stack([inputs.marginals[j].nearest_atom(z[:, j]) for j in columns]))


def unseen_cells(inputs: Inputs, z: Array) -> tuple[Array, Array]:
    """A point in each cell that has none of these, and that cell's probability. The most probable come first."""
    points, cells, probabilities = _catalogue(inputs)
    is_unseen = ~np.isin(cells, cells_of(inputs, z))
    return points[is_unseen], probabilities[is_unseen]


def error_in_unseen_cells(fit: LevelFit) -> Array:
    """They are taken to be missed by as much as the rarest seen ones would be, had those had no run.

    Beside continuous inputs, a cell is as good as unseen while the terms use up its runs.
    """
    data = fit.data
    inputs = data.inputs
    squares = np.zeros(data.difference.shape[1])
    if not has_cells(inputs):
        return squares
    basis = products_of(inputs, fit.indices).matrix(data.z)
    cells = cells_of(inputs, data.z)
    if unseen := unseen_cells(inputs, data.z)[1].sum():
        distinct, counts = np.unique(cells, return_counts=True)
        rarest = distinct[np.argsort(counts, kind="stable")[:_RAREST]]
        squares += unseen * np.mean([_loss(fit, basis, cells == cell) for cell in rarest], axis=0)
        # A fine level's few runs may be one or two points, which any multiple of the level below goes through.
        if data.control is not None and len(np.unique(data.z, axis=0)) <= len(fit.indices) + 2:
            squares += unseen * np.mean(data.difference**2, axis=0)
    if not inputs.is_discrete.all():
        _, known, probabilities = _catalogue(inputs)
        is_used_up = np.vecdot(basis @ fit.basis.inverse, basis) * data.roots**2 > _WHOLE
        for cell in np.unique(cells[is_used_up]):
            squares += probabilities[known == cell].sum() * _loss(fit, basis, is_used_up & (cells == cell))
    return np.sqrt(squares)


def _loss(fit: LevelFit, basis: Array, rows: np.ndarray) -> Array:
    """The mean square, at these rows, of the part of the fit that they alone determine. Residuals show the rest."""
    weighted = np.asarray(np.linalg.qr(basis[rows] * fit.data.roots[rows, None], mode="r"))
    images = fit.basis.inverse @ weighted.T
    leverages, directions = np.linalg.eigh(weighted @ images)
    free = images @ directions[:, leverages > _WHOLE]
    # Without these rows, the least coefficients that fit the others have no part in those directions.
    lost = free @ np.linalg.lstsq(free[1:], fit.coefficients[1:])[0]
    return np.mean((basis[rows] @ lost) ** 2, axis=0)


@lru_cache(maxsize=4)
def _catalogue(inputs: Inputs) -> tuple[Array, np.ndarray, Array]:
    rng = np.random.default_rng(0)
    degrees = rng.integers(np.minimum(inputs.max_degrees, _DEGREE) + 1, size=(_TERMS, len(inputs))) * inputs.is_discrete
    degrees[0] = 0
    mixture = Mixture.empty(inputs, "optimal").batch(degrees, np.append(_TERMS, np.ones(_TERMS - 1)), _DRAWS)
    z = mixture.draw(rng, stratified=True)
    cells, first, cell = np.unique(cells_of(inputs, z), return_index=True, return_inverse=True)
    probabilities = np.bincount(cell, mixture.weights(z)) / _DRAWS
    order = np.argsort(-probabilities, kind="stable")
    return z[first[order]], cells[order], probabilities[order]
