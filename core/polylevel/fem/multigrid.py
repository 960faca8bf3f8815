"""Conjugate gradients with a geometric multigrid preconditioner, whose cost grows as the number of unknowns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from polylevel._kernels import kernel
from polylevel._types import Array
from polylevel.fem.axis import axis
from polylevel.fem.grid import Grid, apply_along_axes, assemble

_MAX_ITERATIONS = 1000
Pattern = NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class _Layer:
    """One mesh of the cycle. Its matrices are symmetric, so only their upper triangles are stored."""

    stiffness: Array
    slots: NDArray[np.int32]
    starts: Pattern
    columns: Pattern


@dataclass(frozen=True, eq=False)
class _Transfer:
    """The one-dimensional maps between a layer and the next coarser one."""

    prolong: sparse.csr_array
    restrict: sparse.csr_array
    average: sparse.csr_array


class Multigrid:
    """Degree 1 on the same mesh, then meshes of half as many cells a side, each with cell-mean coefficients.

    `tolerance` is the squared relative error in the energy norm at which a sample's iteration stops.
    """

    def __init__(self, grid: Grid, tolerance: float) -> None:
        self._grid = grid
        self._tolerance = tolerance
        self.batch_size = max(1, 2**19 // grid.entries)
        self._layers = [_layer(grid, grid.stiffness)]
        self._transfers = []
        fine = grid.axis
        while fine.size > 1:
            coarse = axis(fine.cells if fine.degree > 1 else (fine.cells + 1) // 2, 1, 2)
            mesh = Grid(coarse, grid.d)
            self._layers.append(_layer(mesh, mesh.stiffness.sum(axis=0, keepdims=True)))
            prolong = fine.prolongation(coarse)
            owner = np.arange(fine.cells) * coarse.cells // fine.cells
            average = sparse.csr_array((1 / np.bincount(owner)[owner], (owner, np.arange(fine.cells))))
            self._transfers.append(_Transfer(prolong, sparse.csr_array(prolong.T), average))
            fine = coarse

    def solve(self, coefficients: Array, load: Array) -> Array:
        matrices = self._matrices(coefficients)
        top = self._layers[0]
        residual = np.tile(load, (len(coefficients), 1))
        solution = np.zeros_like(residual)
        direction = self._cycle(matrices, residual)
        energy = _dot(residual, direction)
        goal = self._tolerance * energy
        for _ in range(_MAX_ITERATIONS):
            # A sample stops by its own residual, so its result does not depend on the others in its batch.
            running = energy > goal
            if not running.any():
                return solution
            image = _multiply(top.starts, top.columns, matrices[0], direction)
            step = np.divide(energy, _dot(direction, image), out=np.zeros_like(energy), where=running)
            solution += step * direction
            residual -= step * image
            smoothed = self._cycle(matrices, residual)
            previous = energy
            energy = _dot(residual, smoothed)
            direction *= np.divide(energy, previous, out=np.zeros_like(energy), where=running)
            direction += smoothed
        raise ArithmeticError(
            f"Multigrid did not converge in {_MAX_ITERATIONS} iterations. The coefficient ranges from "
            f"{coefficients.min():.3g} to {coefficients.max():.3g}; reduce that contrast."
        )

    def _matrices(self, coefficients: Array) -> list[Array]:
        fields = [coefficients]
        cells = self._grid.axis.cells**self._grid.d
        means = np.einsum("scp->sc", coefficients.reshape(len(coefficients), cells, -1)) * cells / coefficients.shape[1]
        for transfer in self._transfers:
            means = apply_along_axes(transfer.average, means, self._grid.d)
            fields.append(means)
        return [
            assemble(field, layer.stiffness, layer.slots, len(layer.columns))
            for field, layer in zip(fields, self._layers, strict=True)
        ]

    def _cycle(self, matrices: list[Array], load: Array, depth: int = 0) -> Array:
        layer = self._layers[depth]
        d = self._grid.d
        x, residual = _sweep_forward(layer.starts, layer.columns, matrices[depth], load)
        if depth < len(self._transfers):
            transfer = self._transfers[depth]
            correction = self._cycle(matrices, apply_along_axes(transfer.restrict, residual, d), depth + 1)
            x += apply_along_axes(transfer.prolong, correction, d)
            _sweep_backward(layer.starts, layer.columns, matrices[depth], load, x)
        return x


def _layer(grid: Grid, stiffness: Array) -> _Layer:
    pattern = grid.upper_pattern()
    slots = grid.slots(pattern.indptr)
    return _Layer(stiffness, slots, pattern.indptr.astype(np.uint32), pattern.indices.astype(np.uint32))


def _dot(left: Array, right: Array) -> Array:
    return np.einsum("si,si->s", left, right)[:, None]


_kernel = kernel(nogil=True, fastmath={"contract"}, error_model="numpy")


@_kernel
def _multiply(starts: Pattern, columns: Pattern, matrices: Array, vectors: Array) -> Array:
    products = np.zeros(vectors.shape)
    for sample in range(len(vectors)):
        entries = matrices[sample]
        x = vectors[sample]
        out = products[sample]
        for i in range(len(x)):
            own = x[i]
            total = entries[starts[i]] * own
            for k in range(starts[i] + np.uint64(1), np.uint64(starts[i + 1])):
                total += entries[k] * x[columns[k]]
                out[columns[k]] += entries[k] * own
            out[i] += total
    return products


@_kernel
def _sweep_forward(starts: Pattern, columns: Pattern, matrices: Array, loads: Array) -> tuple[Array, Array]:
    """One Gauss-Seidel sweep from zero, and the residual that it leaves."""
    iterates = loads.copy()
    residuals = np.empty(loads.shape)
    for sample in range(len(loads)):
        entries = matrices[sample]
        x = iterates[sample]
        residual = residuals[sample]
        for i in range(len(x)):
            own = x[i] * (1 / entries[starts[i]])
            x[i] = own
            for k in range(starts[i] + np.uint64(1), np.uint64(starts[i + 1])):
                x[columns[k]] -= entries[k] * own
        for i in range(len(x)):
            total = 0.0
            for k in range(starts[i] + np.uint64(1), np.uint64(starts[i + 1])):
                total -= entries[k] * x[columns[k]]
            residual[i] = total
    return iterates, residuals


@_kernel
def _sweep_backward(starts: Pattern, columns: Pattern, matrices: Array, loads: Array, iterates: Array) -> None:
    for sample in range(len(loads)):
        entries = matrices[sample]
        x = iterates[sample]
        rest = loads[sample].copy()
        for i in range(len(x)):
            own = x[i]
            for k in range(starts[i] + np.uint64(1), np.uint64(starts[i + 1])):
                rest[columns[k]] -= entries[k] * own
        for i in range(len(x) - 1, -1, -1):
            total = rest[i]
            for k in range(starts[i] + np.uint64(1), np.uint64(starts[i + 1])):
                total -= entries[k] * x[columns[k]]
            x[i] = total * (1 / entries[starts[i]])
