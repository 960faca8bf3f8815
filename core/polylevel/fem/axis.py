"""One axis of a box mesh, built by scikit-fem. Meshes in two and three dimensions are its tensor powers."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import skfem
from scipy import sparse

from polylevel._types import Array, IntArray


@dataclass(frozen=True, eq=False)
class Axis:
    """Continuous elements of one degree on equal cells of [0, 1], zero at both ends."""

    cells: int
    degree: int
    #: (cells, degree + 1): each cell's unknowns, numbered from left to right; −1 at the two ends.
    unknowns: IntArray
    #: (cells, quadrature): the quadrature points.
    points: Array
    #: The quadrature weights, and the shape functions and their slopes at its points, alike in every cell.
    weights: Array
    values: Array
    slopes: Array

    @property
    def size(self) -> int:
        return self.cells * self.degree - 1

    def integrals(self) -> sparse.csr_array:
        """The map from a function's values at the quadrature points to its integral against each unknown."""
        cell, local, point = np.indices((self.cells, *self.values.shape)).reshape(3, -1)
        keep = self.unknowns[cell, local] >= 0
        position = self.unknowns[cell, local][keep], (cell * len(self.weights) + point)[keep]
        entries = (self.values * self.weights)[local, point][keep]
        return sparse.csr_array((entries, position), shape=(self.size, self.points.size))

    def probe(self, x: Array) -> sparse.csr_array:
        """The map from the unknowns to the function's values at `x`."""
        cell = np.minimum((x * self.cells).astype(np.int64), self.cells - 1)
        element = _element(self.degree)
        within = (x * self.cells - cell)[None]
        entries = np.column_stack([element.lbasis(within, i)[0] for i in range(self.degree + 1)])
        row, local = np.nonzero(self.unknowns[cell] >= 0)
        return sparse.csr_array(
            (entries[row, local], (row, self.unknowns[cell[row], local])), shape=(len(x), self.size)
        )

    def prolongation(self, coarse: "Axis") -> sparse.csr_array:
        """The map from the unknowns of a coarser axis of degree 1 to the same function's unknowns here."""
        node = np.arange(1, self.size + 1)
        # The polynomials inside a cell of degree 3 or more play no part in a linear function.
        is_value = (node % self.degree == 0) | (self.degree == 2)
        matrix = sparse.csr_array(coarse.probe(node / (self.size + 1)) * is_value[:, None])
        matrix.eliminate_zeros()
        return matrix


def _element(degree: int) -> skfem.Element:
    """Lagrange elements up to degree 2; above it, hat functions and integrated Legendre polynomials."""
    return skfem.ElementLinePp(degree) if degree > 2 else (skfem.ElementLineP1, skfem.ElementLineP2)[degree - 1]()


@lru_cache(maxsize=256)
def axis(cells: int, degree: int, quadrature: int) -> Axis:
    mesh = skfem.MeshLine(np.linspace(0, 1, cells + 1))
    nodes, weights = np.polynomial.legendre.leggauss(quadrature)
    basis = skfem.Basis(mesh, _element(degree), quadrature=((nodes[None] + 1) / 2, weights / 2))
    # Numbering from left to right keeps the matrix's band narrow.
    number = np.empty(basis.N, dtype=np.int64)
    number[basis.nodal_dofs[0]] = degree * np.arange(cells + 1) - 1
    for i, dofs in enumerate(basis.interior_dofs):
        number[dofs] = degree * np.arange(cells) + i
    number[basis.get_dofs().all()] = -1
    fields = [field for (field,) in basis.basis]
    return Axis(
        cells,
        degree,
        unknowns=number[basis.element_dofs.T],
        points=np.array(basis.global_coordinates())[0],
        weights=basis.dx[0].copy(),
        values=np.array([np.array(field)[0] for field in fields]),
        slopes=np.array([field.grad[0, 0] for field in fields]),
    )
