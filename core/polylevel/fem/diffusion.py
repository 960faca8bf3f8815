"""−div(a ∇u) = g on a box, u = 0 on its boundary, for a batch of coefficients a(·, y)."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from polylevel._pieces import spread
from polylevel._types import Array, whole_number
from polylevel.fem.axis import axis
from polylevel.fem.banded import LANES, Banded
from polylevel.fem.grid import Grid
from polylevel.fem.multigrid import Multigrid

#: The most matrix entries that a mesh may have: 2048² cells of degree 1, or 128³.
MAX_ENTRIES = 60_000_000


class PointValue(NamedTuple):
    """The quantity of interest u(x), for `Diffusion`.

    Attributes
    ----------
    x : sequence of float
        The d coordinates of a point in the box.
    """

    x: Sequence[float]


Field: TypeAlias = float | Callable[[Array], ArrayLike]
Quantity: TypeAlias = Field | PointValue


@dataclass(frozen=True, eq=False)
class _Mesh:
    grid: Grid
    solver: Banded | Multigrid
    features: Any
    load: Array
    functionals: Array


@dataclass(frozen=True, eq=False)
class Diffusion:
    """The problem −div(a ∇u) = g on the box `domain`^d, with u = 0 on its boundary, for a batch of coefficients.

    It is solved by continuous tensor-product elements on equal cells. Each mesh's operators are built once.

    Attributes
    ----------
    d : int
        The dimension of the box, from 1 to 3.
    degree : int
        The degree of the elements, from 1 to 4.
    coefficient : callable
        `coefficient(x, y)` takes (P, d) points and (M, N) parameters, and returns (M, P) positive values of a.
    source : float or callable
        g: a number, or a function from (P, d) points to (P,) values.
    quantity : float, callable, PointValue, or a list of these
        A number or a function q(x), for ∫ q u; or a `PointValue`. A list gives several outputs.
    domain : (float, float)
        The lower and upper end of every axis.
    quadrature : int, optional
        The number of Gauss points along a cell's side, from the default degree + 1 to 16. Raise it for data that
        jump inside cells.
    features : callable, optional
        If the coefficient spends time on x alone, move that into `features(x)`: it runs once a mesh, and its
        result is passed in place of x.

    Examples
    --------
    For a constant a = y on [−1, 1], u is (1 − x²)/(2y), and ∫ u is 2/(3y):

    >>> import polylevel as pl
    >>> problem = pl.fem.Diffusion(d=1, degree=2, coefficient=lambda x, y: y + 0 * x.T)
    >>> problem([[1.0], [2.0]], cells=4).round(4).tolist()
    [0.6667, 0.3333]
    """

    d: int
    degree: int
    coefficient: Callable[[Any, Array], ArrayLike]
    source: Field = 1.0
    quantity: Quantity | list[Quantity] = 1.0
    domain: tuple[float, float] = (-1.0, 1.0)
    quadrature: int | None = None
    features: Callable[[Array], Any] | None = None
    _meshes: dict[int, _Mesh] = field(default_factory=dict, init=False, repr=False)
    _identity: str = field(default_factory=secrets.token_hex, init=False, repr=False)

    def __post_init__(self) -> None:
        whole_number("d", self.d, 1, 3)
        whole_number("degree", self.degree, 1, 4)
        if self.quadrature is not None:
            whole_number("quadrature", self.quadrature, self.degree + 1, 16)
        if not -np.inf < self.domain[0] < self.domain[1] < np.inf:
            raise ValueError(f"domain must be (lower, upper) with lower < upper, not {self.domain}.")

    def __getstate__(self) -> dict[str, Any]:
        # Operators are quicker to rebuild than to send to another process.
        return self.__dict__ | {"_meshes": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _meshes=_meshes_in_worker(state["_identity"]))

    def __call__(self, y: ArrayLike, cells: int) -> Array:
        """Solve for each row of parameters, and return the quantities of interest.

        Parameters
        ----------
        y : (M, N) array
            The parameters of the coefficient.
        cells : int
            The number of cells a side, at least 2. A mesh may have 60 million matrix entries.

        Returns
        -------
        array
            (M,), or (M, Q) if `quantity` is a list.
        """
        mesh = self._mesh(cells)
        values = np.concatenate([np.einsum("si,qi->sq", u, mesh.functionals) for u in self._solutions(y, mesh)])
        return values if isinstance(self.quantity, list) else values[:, 0]

    def solution(self, y: ArrayLike, cells: int, x: ArrayLike) -> Array:
        """Solve for each row of parameters, and return u at given points.

        Parameters
        ----------
        y : (M, N) array
            The parameters of the coefficient.
        cells : int
            The number of cells a side.
        x : (P, d) array
            Points in the box.

        Returns
        -------
        (M, P) array
        """
        mesh = self._mesh(cells)
        probes = self._probes(mesh.grid, x)
        return np.concatenate([u @ probes.T for u in self._solutions(y, mesh)])

    def _solutions(self, y: ArrayLike, mesh: _Mesh) -> Iterator[Array]:
        parameters = np.asarray(y, dtype=float)
        if parameters.ndim != 2 or len(parameters) == 0:
            raise ValueError(f"y must have shape (M, N) with M >= 1, not {parameters.shape}.")
        points = mesh.grid.axis.points.size**self.d
        step = mesh.solver.batch_size * max(1, 2**15 // (mesh.solver.batch_size * points))
        # A small mesh's batch ends before a thread has started, and the largest ones take a gigabyte each.
        threads = min(len(parameters) // step, MAX_ENTRIES // 3 // mesh.grid.entries) if points >= 2**12 else 1
        solve = partial(mesh.solver.solve, load=mesh.load)
        return spread(solve, self._coefficients(parameters, mesh, step), threads)

    def _coefficients(self, parameters: Array, mesh: _Mesh, step: int) -> Iterator[Array]:
        points = mesh.grid.axis.points.size**self.d
        for start in range(0, len(parameters), step):
            batch = parameters[start : start + step]
            values = _filled("coefficient(x, y)", self.coefficient(mesh.features, batch), (len(batch), points))
            if not 0 < values.min() <= values.max() < np.inf:
                row, point = np.argwhere(~((values > 0) & np.isfinite(values)))[0]
                raise ValueError(
                    f"The coefficient must be positive and finite, but it is {values[row, point]:g} at "
                    f"x = {self._points(mesh.grid)[point].tolist()}, y = {batch[row].tolist()}. "
                    "Narrow the inputs' range, or use the exponential of your field."
                )
            yield values

    def _mesh(self, cells: int) -> _Mesh:
        cells = whole_number("cells", cells, 2)
        if cells not in self._meshes:
            if (cells * self.degree * (self.degree + 2)) ** self.d > MAX_ENTRIES:
                raise ValueError(
                    f"A mesh of {cells} cells a side has more than the {MAX_ENTRIES:,} matrix entries that are "
                    "allowed. Use fewer cells."
                )
            self._meshes[cells] = self._build(
                Grid(axis(cells, self.degree, self.quadrature or self.degree + 1), self.d)
            )
        return self._meshes[cells]

    def _build(self, grid: Grid) -> _Mesh:
        x = self._points(grid)
        side = self.domain[1] - self.domain[0]

        def integrals(name: str, weight: Field) -> Array:
            values = _filled(name, weight(x) if callable(weight) else weight, (len(x),))
            if not np.isfinite(values).all():
                raise ValueError(f"{name} must be finite, but is not at x = {x[~np.isfinite(values)][0].tolist()}.")
            return grid.integrate(values)

        # The matrices belong to the unit cube; the box's side moves into the load and the functionals.
        load = integrals("source(x)", self.source) * side**2
        functionals = np.array([
            self._probes(grid, [one.x]).toarray()[0]
            if isinstance(one, PointValue)
            else integrals("quantity(x)", one) * side**self.d
            for one in (self.quantity if isinstance(self.quantity, list) else [self.quantity])
        ])  # fmt: skip
        return _Mesh(
            grid, _solver(grid, load, functionals), self.features(x) if self.features else x, load, functionals
        )

    def _points(self, grid: Grid) -> Array:
        return self.domain[0] + (self.domain[1] - self.domain[0]) * grid.points()

    def _probes(self, grid: Grid, x: ArrayLike) -> sparse.csr_array:
        unit = (np.asarray(x, dtype=float) - self.domain[0]) / (self.domain[1] - self.domain[0])
        if unit.ndim != 2 or unit.shape[1] != self.d or not ((unit >= 0) & (unit <= 1)).all():
            raise ValueError(f"Each point x needs {self.d} coordinates within {self.domain}.")

        def row_products(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
            row = np.repeat(np.arange(len(unit)), np.diff(left.indptr))
            partners = right[row].tocoo()
            entry = partners.row
            position = row[entry], left.indices[entry].astype(np.int64) * right.shape[1] + partners.col
            shape = len(unit), left.shape[1] * right.shape[1]
            return sparse.csr_array((left.data[entry] * partners.data, position), shape=shape)

        return reduce(row_products, [grid.axis.probe(column) for column in unit.T])


@lru_cache(maxsize=2)
def _meshes_in_worker(identity: str) -> dict[int, _Mesh]:
    """A worker gets a new copy of the problem with every task, and all of them share their operators."""
    return {}


def _solver(grid: Grid, load: Array, functionals: Array) -> Banded | Multigrid:
    # Elimination costs bandwidth² an unknown and multigrid a multiple of a row's entries; timings set the factor.
    narrow = grid.bandwidth**2 <= 150 * grid.axis.degree * grid.entries / grid.size
    if grid.d == 1 or (narrow and grid.size * grid.bandwidth * LANES <= 2**23):
        return Banded(grid)
    # Where the quantity is a multiple of the load, its error is the square of the error in the energy norm.
    aligned = (functionals @ load) ** 2 >= (1 - 1e-12) * (load @ load) * (functionals**2).sum(axis=1)
    return Multigrid(grid, tolerance=1e-14 if aligned.all() else 1e-24)


def _filled(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    given = np.asarray(values, dtype=float)
    # A flat array could be one value a sample or one a point, so it must not be guessed at.
    if given.ndim in (0, len(shape)) and all(n in (1, wanted) for n, wanted in zip(given.shape, shape, strict=False)):
        return np.require(given if given.shape == shape else np.broadcast_to(given, shape), requirements=["C", "W"])
    raise ValueError(f"{name} must return an array of shape {shape}, not {given.shape}.")
