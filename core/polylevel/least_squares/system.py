"""A weighted least-squares problem, and the ways to solve it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from polylevel._pieces import row_blocks
from polylevel._types import Array, Checkpoint, keep_going
from polylevel.least_squares.iteration import Iteration, Solution
from polylevel.polynomials.space import Space

#: The most terms for which K × K matrices are formed (512 MB each).
MAX_DENSE_TERMS = 8000


class RankError(ValueError):
    """The points do not determine the coefficients."""


@dataclass(frozen=True, eq=False)
class System:
    """Minimise (1/M) Σ w_i (f_i − v(z_i))² over v in the space. The points are in the standard variables."""

    space: Space
    z: Array
    weights: Array
    checkpoint: Checkpoint = keep_going
    #: Whether the points are known to be random draws, which lie on no grid or curve.
    is_drawn: bool = False
    #: An iteration ends once its coefficients are this close, beside the residual.
    accuracy: float = 1e-8

    @cached_property
    def roots(self) -> Array:
        return np.sqrt(self.weights / len(self.z))

    def blocks(self) -> list[slice]:
        return list(row_blocks(len(self.z), len(self.space), entries=2**23))

    def design(self, rows: slice = slice(None)) -> Array:
        """Rows of A = √(w/M) Φ, for which G = AᵀA."""
        self.checkpoint()
        return self.space.products.matrix(self.z[rows], self.roots[rows])

    def gram(self) -> Array:
        return self._normal_equations(np.empty((len(self.z), 0)))[0]

    def solve(self, values: Array) -> Solution:
        """The (K, Q) coefficients for (M, Q) values."""
        K = len(self.space)
        M, Q = values.shape
        # Forming G costs as much as K/7 iterations, and fewer points a term take more of those.
        if K > min(Q * (200 + 1600 * K / M), MAX_DENSE_TERMS) and (solution := self._iterate(values)):
            return solution
        if K > MAX_DENSE_TERMS:
            raise RankError(self._rank_message("are too badly conditioned for"))
        return Solution(self._factorise(values))

    def evaluate(self, coefficients: Array) -> Array:
        return self.space.products.apply(self.z, coefficients)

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
        gram = np.zeros((K, K))
        moments = np.zeros((K, values.shape[1]))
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
        iteration = Iteration(self.space.products, self.z, self.weights, self.checkpoint)
        if not (self.is_drawn or iteration.determines_all_terms()):
            return None
        solved: list[Solution] = []
        for column in values.T:
            if (solution := iteration.solve(column, self.accuracy)) is None:
                return None
            solved.append(solution)
        ends = [end for solution in solved for end in solution.extremes or ()]
        coefficients = np.column_stack([solution.coefficients for solution in solved])
        return Solution(coefficients, (min(ends), max(ends)) if ends else None)

    def _rank_message(self, verb: str) -> str:
        return (
            f"These {len(self.z):,} points {verb} the {len(self.space):,} terms: they repeat, or lie too close to a "
            "curve or a grid. Draw more of them with sample(), or lower the degree."
        )
