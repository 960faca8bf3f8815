"""What a fit can say about itself. Each figure is computed when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from polylevel._types import Array, PerOutput
from polylevel.least_squares.iteration import Solution
from polylevel.least_squares.system import MAX_DENSE_TERMS, System


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """The conditioning and the residuals of one fit, as `Fit.diagnostics`."""

    system: System
    values: Array
    solution: Solution

    @property
    def samples(self) -> int:
        """The number of points."""
        return len(self.values)

    @cached_property
    def eigenvalues(self) -> Array:
        """The spectrum of the Gram matrix G, ascending."""
        return np.linalg.eigvalsh(self.system.gram())

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """G's least and greatest eigenvalue; Lanczos estimates of them for a fit that was solved by iteration."""
        return self.solution.extremes or (float(self.eigenvalues[0]), float(self.eigenvalues[-1]))

    @property
    def gram_deviation(self) -> float:
        """‖G − I‖ in the spectral norm. The stability theorem asks for at most ½."""
        return deviation(*self.extremes)

    @property
    def condition_number(self) -> float:
        """G's greatest eigenvalue over its least; infinite if G is singular."""
        least, greatest = self.extremes
        return greatest / least if least > 0 else np.inf

    @cached_property
    def residuals(self) -> Array:
        """Each value less the fit at its point, unweighted."""
        return self.values - self.system.evaluate(self.solution.coefficients).reshape(self.values.shape)

    @cached_property
    def leave_one_out_residuals(self) -> Array:
        """Each value less its prediction from the other points; NaN where those do not determine one."""
        system = self.system
        K = len(self.system.space)
        if K > MAX_DENSE_TERMS:
            raise ValueError(f"Leave-one-out errors are computed for at most {MAX_DENSE_TERMS:,} terms, not {K:,}.")
        triangle = system.triangle(np.empty((self.samples, 0)))
        solved = (linalg.solve_triangular(triangle, system.design(rows).T, trans="T") for rows in system.blocks())
        slack = 1 - np.concatenate([np.square(block).sum(axis=0) for block in solved])
        return (self.residuals.T / np.where(slack > 1e-9, slack, np.nan)).T

    @property
    def leave_one_out_error(self) -> PerOutput:
        """The weighted root mean square of those residuals: an estimate of the L2 error, not a bound.

        It is NaN, never zero, where there are no points to spare.
        """
        weights = self.system.weights
        return np.sqrt(weights @ self.leave_one_out_residuals**2 / weights.sum())

    def __repr__(self) -> str:
        error = np.max(self.leave_one_out_error) if len(self.system.space) <= MAX_DENSE_TERMS else np.nan
        estimate = "unavailable" if np.isnan(error) else f"{error:.3g}"
        return (
            f"Diagnostics({self.samples} points, {len(self.system.space)} terms, "
            f"||G - I|| = {self.gram_deviation:.3g}, leave-one-out error {estimate})"
        )


def deviation(least: float, greatest: float) -> float:
    """‖G − I‖, from G's outer eigenvalues."""
    return float(max(1 - least, greatest - 1))
