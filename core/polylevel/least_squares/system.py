"""A weighted least-squares problem, and the ways to solve it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from polylevel._types import Array, Checkpoint, keep_going
from polylevel.polynomials.space import Space, row_blocks

#: Above this many terms for each output, iterating beats forming G.
ITERATE_ABOVE = 1200
#: The most terms for which K × K matrices are formed (512 MB each).
MAX_DENSE_TERMS = 8000
_MAX_ITERATIONS = 200


class RankError(ValueError):
    """The points do not determine the coefficients."""


class Solution(NamedTuple):
    coefficients: Array
    #: The least and greatest eigenvalue of G, where the solver met them on its way.
    extremes: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class System:
    """Minimise (1/M) Σ w_i (f_i − v(z_i))² over v in the space. The points are in the standard variables."""

    space: Space
    z: Array
    weights: Array
    checkpoint: Checkpoint = keep_going

    @property
    def roots(self) -> Array:
        return np.sqrt(self.weights / len(self.z))

    def blocks(self) -> list[slice]:
        return list(row_blocks(len(self.z), len(self.space), entries=2**23))

    def design(self, rows: slice = slice(None)) -> Array:
        """Rows of A = √(w/M) Φ, for which G = AᵀA."""
        self.checkpoint()
        matrix = self.space.products.matrix(self.z[rows])
        matrix *= self.roots[rows, None]
        return matrix

    def gram(self) -> Array:
        return self._normal_equations(np.empty((len(self.z), 0)))[0]

    def solve(self, values: Array) -> Solution:
        """The (K, Q) coefficients for (M, Q) values."""
        if len(self.space) > ITERATE_ABOVE * values.shape[1] or len(self.space) > MAX_DENSE_TERMS:
            columns = [self._iterate(column) for column in values.T]
            solved = [column for column in columns if column is not None]
            if len(solved) == len(columns):
                ends = [end for column in solved for end in column.extremes or ()]
                coefficients = np.column_stack([column.coefficients for column in solved])
                return Solution(coefficients, (min(ends), max(ends)) if ends else None)
            if len(self.space) > MAX_DENSE_TERMS:
                raise RankError(self._rank_message("are too badly conditioned for"))
        return Solution(self._factorise(values))

    def evaluate(self, coefficients: Array) -> Array:
        if coefficients.shape[1] <= 4:
            return np.column_stack([self.space.products.combine(self.z, column) for column in coefficients.T])
        return np.concatenate([self.space.products.matrix(self.z[rows]) @ coefficients for rows in self.blocks()])

    def triangle(self, values: Array) -> Array:
        """R of the QR factorisation of [A, √(w/M) f], built a block of rows at a time."""
        scaled = values * self.roots[:, None]
        width = len(self.space) + values.shape[1]
        triangle: Any = np.empty((0, width))
        for rows in row_blocks(len(self.z), width, entries=max(2**23, 2 * width**2)):
            stacked = np.vstack([triangle, np.hstack([self.design(rows), scaled[rows]])])
            triangle = np.linalg.qr(stacked, mode="r")[: len(self.space)]
        return triangle

    def _normal_equations(self, values: Array) -> tuple[Array, Array]:
        K = len(self.space)
        if K > MAX_DENSE_TERMS:
            raise ValueError(f"G is formed for at most {MAX_DENSE_TERMS:,} terms, and this space has {K:,}.")
        gram, moments = np.zeros((K, K)), np.zeros((K, values.shape[1]))
        for rows in self.blocks():
            block = self.design(rows)
            gram += block.T @ block
            moments += block.T @ (values[rows] * self.roots[rows, None])
        return gram, moments

    def _factorise(self, values: Array) -> Array:
        """Cholesky where G is well conditioned, which is the rule with optimal points; otherwise QR."""
        gram, moments = self._normal_equations(values)
        # NumPy does the heavy steps: it releases the GIL, and SciPy's own BLAS threads would compete with its.
        try:
            factor = np.linalg.cholesky(gram).T
            reciprocal = linalg.lapack.dpocon(factor, np.abs(gram).sum(axis=0).max())[0]
        except np.linalg.LinAlgError:
            reciprocal = 0.0
        if reciprocal > 1e-9:
            coefficients = linalg.cho_solve((factor, False), moments, check_finite=False)
            if reciprocal < 1e-5:
                # One correction from the true residual wins back the digits that forming G cost.
                residual = (values - self.evaluate(coefficients)) * self.roots[:, None]
                moments = sum((self.design(rows).T @ residual[rows] for rows in self.blocks()), np.zeros_like(moments))
                coefficients += linalg.cho_solve((factor, False), moments, check_finite=False)
            return coefficients
        triangle, projected = np.hsplit(self.triangle(values), [len(self.space)])
        if linalg.lapack.dtrcon(triangle)[0] < 1e-14:
            raise RankError(self._rank_message("do not determine"))
        return linalg.solve_triangular(triangle, projected, check_finite=False)

    def _iterate(self, values: Array) -> Solution | None:
        """Conjugate gradients on the normal equations, with no matrix stored. None if they do not converge."""
        products, z, weights = self.space.products, self.z, self.weights / len(self.z)
        scale = float(np.abs(values).max()) or 1.0
        coefficients, residual = np.zeros(len(self.space)), values / scale
        direction = gradient = products.project(z, weights * residual)
        size = first_size = gradient @ gradient
        steps: list[float] = []
        ratios: list[float] = []
        while size > max(1e-28 * first_size, 1e-16 * (weights @ residual**2)):
            self.checkpoint()
            if len(steps) == _MAX_ITERATIONS:
                return None
            image = products.combine(z, direction)
            steps.append(float(size / (weights @ image**2)))
            coefficients += steps[-1] * direction
            residual = residual - steps[-1] * image
            gradient = products.project(z, weights * residual)
            ratios.append(float(gradient @ gradient / size))
            size *= ratios[-1]
            direction = gradient + ratios[-1] * direction
        if not steps:
            return Solution(coefficients)
        # The steps define Lanczos's tridiagonal matrix, whose outer eigenvalues approach those of G.
        step, ratio = np.array(steps), np.array(ratios[:-1])
        diagonal = 1 / step + np.concatenate([[0], ratio / step[:-1]])
        ritz = linalg.eigvalsh_tridiagonal(diagonal, np.sqrt(ratio) / step[:-1])
        return Solution(coefficients * scale, (float(ritz[0]), float(ritz[-1])))

    def _rank_message(self, verb: str) -> str:
        return (
            f"These {len(self.z):,} points {verb} the {len(self.space):,} terms: they repeat, or lie too close to a "
            "curve or a grid. Draw more of them with sample(), or lower the degree."
        )
