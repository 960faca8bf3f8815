"""A least-squares fit whose terms can come and go without starting again."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polylevel._kernels import kernel
from polylevel._types import Array, IntArray

#: A term with less than this share of its norm outside the span of the others is not determined by the points.
_INDEPENDENCE = 0.02


@dataclass(frozen=True, eq=False)
class Stepwise:
    """Weighted basis columns A, held as the rows of `columns`, with (AᵀA)⁻¹, which is updated as terms change."""

    indices: IntArray
    columns: Array
    inverse: Array

    @classmethod
    def of(cls, indices: IntArray, columns: Array) -> "Stepwise":
        return cls(indices, columns, _or_anew(_invert(columns @ columns.T), columns))

    def solve(self, values: Array) -> tuple[Array, Array]:
        """The coefficients and the residuals for weighted (M, Q) values, with one step of refinement."""
        coefficients = self.inverse @ (self.columns @ values)
        coefficients += self.inverse @ (self.columns @ (values - self.columns.T @ coefficients))
        return coefficients, values - self.columns.T @ coefficients

    @cached_property
    def leverages(self) -> Array:
        return np.einsum("km,km->m", self.inverse @ self.columns, self.columns)

    def without_weak_terms(self, values: Array, threshold: Array, floor: float) -> "Stepwise":
        """Drop each term that explains less than its `threshold` times the noise variance (at least `floor`)."""
        coefficients, residuals = self.solve(values)
        noise = max(float(np.sum(residuals**2)), floor) / max(len(values) - len(self.indices), 1)
        squares = np.sum(coefficients**2, axis=1)
        allowed = threshold * noise
        suspects = np.flatnonzero(squares < allowed * np.diag(self.inverse))
        suspects = suspects[np.argsort(squares[suspects] / np.diag(self.inverse)[suspects], kind="stable")]
        # Terms that stand in for one another each look weak, though together they matter.
        while len(suspects) > 1:
            own = coefficients[suspects]
            if (
                np.sum(own * np.linalg.solve(self.inverse[np.ix_(suspects, suspects)], own))
                <= 2 * allowed[suspects].sum()
            ):
                break
            suspects = suspects[: len(suspects) // 2]
        if not len(suspects):
            return self
        weak = np.bincount(suspects, minlength=len(squares)) > 0
        coupling = self.inverse[np.ix_(~weak, weak)]
        correction = coupling @ np.linalg.solve(self.inverse[np.ix_(weak, weak)], coupling.T)
        columns = self.columns[~weak]
        inverse = self.inverse[np.ix_(~weak, ~weak)] - correction
        return Stepwise(self.indices[~weak], columns, _or_anew(inverse, columns))

    def with_best_terms(
        self,
        indices: IntArray,
        columns: Array,
        penalties: Array,
        residuals: Array,
        room: int,
        floor: float,
        aside: Array | None = None,
        independence: Array | float = 1.0,
    ) -> "Stepwise":
        """Add up to `room` of these terms, so as to minimise M log(sum of squares) + their penalties.

        Terms are taken greedily and the best point of the whole path is kept, since terms of like size only
        stand out once several of them are in. `aside` is a unit vector, orthogonal to the present terms, that the
        caller fits separately; no term gets credit for it. `independence` is the share of each term that lies outside
        the span of the others under the inputs' law itself.
        """
        overlap = self.columns @ columns.T
        projection = self.inverse @ overlap
        own = columns @ columns.T
        schur = own - overlap.T @ projection
        free = len(residuals) - len(self.indices)
        contest = schur
        if aside is not None:
            residuals = residuals - np.outer(aside, aside @ residuals)
            free = free - 1
            contest = schur - np.outer(columns @ aside, columns @ aside)
        total = float(np.sum(residuals**2))
        norms = own.diagonal() * independence
        chosen = _greedy_path(contest, norms, columns @ residuals, penalties, total, free, room, floor)
        if not len(chosen):
            return self
        corner = _invert(schur[np.ix_(chosen, chosen)])
        side = -projection[:, chosen] @ corner
        inverse = _bordered(self.inverse - side @ projection[:, chosen].T, side, corner)
        columns = np.vstack([self.columns, columns[chosen]])
        return Stepwise(np.vstack([self.indices, indices[chosen]]), columns, _or_anew(inverse, columns))


def _or_anew(inverse: Array, columns: Array) -> Array:
    """Each update by blocks multiplies the round-off in an inverse, so it is tried on one vector."""
    if np.abs(inverse @ (columns @ columns.sum(axis=0)) - 1).max() < 1e-10:
        return inverse
    try:
        whitener = np.linalg.inv(np.linalg.cholesky(columns @ columns.T))
    except np.linalg.LinAlgError:
        return inverse
    return whitener.T @ whitener


@kernel(nogil=True, fastmath={"contract"}, error_model="numpy")
def _greedy_path(
    schur: Array, norms: Array, moments: Array, penalties: Array, total: float, free: int, room: int, floor: float
) -> IntArray:
    """Pivoted Cholesky on the candidates' Schur complement, pivoting on the gain that is left after penalty.

    It overwrites `moments`.
    """
    (count, outputs) = moments.shape
    floor = max(floor, 1e-13 * total)
    remaining = np.empty(count)
    factor = np.empty((min(room, count), count))
    path = np.zeros(count, np.int64)
    for c in range(count):
        remaining[c] = schur[c, c]
    score = 0.0
    best_score = 0.0
    best_length = 0
    for step in range(len(factor)):
        pick = -1
        best_merit = -np.inf
        gain = 0.0
        for c in range(count):
            if remaining[c] > _INDEPENDENCE * norms[c] + 1e-300:
                square = 0.0
                for q in range(outputs):
                    square += moments[c, q] * moments[c, q]
                merit = square / remaining[c] * (free - step) / total - penalties[c]
                if merit > best_merit:
                    pick = c
                    best_merit = merit
                    gain = square / remaining[c]
        if pick < 0 or total <= floor or step > 1.5 * best_length + 16:
            break
        row = factor[step]
        root = math.sqrt(remaining[pick])
        for c in range(count):
            row[c] = schur[pick, c] / root
        for earlier in range(step):
            weight = factor[earlier, pick] / root
            for c in range(count):
                row[c] -= weight * factor[earlier, c]
        for c in range(count):
            remaining[c] -= row[c] * row[c]
            for q in range(outputs if c != pick else 0):
                moments[c, q] -= row[c] / root * moments[pick, q]
        before = total
        total = max(total - gain, floor)
        remaining[pick] = 0.0
        path[step] = pick
        score += (free - step - 1) * math.log(before / total) - penalties[pick]
        if score > best_score:
            best_score = score
            best_length = step + 1
    return path[:best_length]


def _invert(matrix: Array) -> Array:
    """The inverse of a positive definite matrix, by halves, so that nearly all the work is matrix products."""
    half = len(matrix) // 2
    if half < 48:
        return np.linalg.inv(matrix)
    first = _invert(matrix[:half, :half])
    projection = first @ matrix[:half, half:]
    corner = _invert(matrix[half:, half:] - matrix[half:, :half] @ projection)
    side = -projection @ corner
    return _bordered(first - side @ projection.T, side, corner)


def _bordered(first: Array, side: Array, corner: Array) -> Array:
    return np.concatenate([np.concatenate([first, side], axis=1), np.concatenate([side.T, corner], axis=1)])
