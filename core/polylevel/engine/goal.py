"""The accuracy that the user asked for."""

from dataclasses import dataclass

import numpy as np

from polylevel._types import Array, positive_number
from polylevel.models.budget import Budget
from polylevel.models.status import Halt, Status


@dataclass(frozen=True)
class Goal:
    """With neither tolerance, the goal is the least error that the budget buys."""

    absolute: float | None = None
    relative: float | None = None
    #: The drawn points that the coarsest level must have, if not the usual number.
    least_points: int | None = None

    @classmethod
    def of(cls, tol: float | None, rtol: float | None, budget: Budget, least_points: int | None = None) -> "Goal":
        if tol is None and rtol is None and not budget.is_limited:
            raise ValueError(
                "Give tol= (an error in the output's units), rtol= (a relative one), or a budget, as max_work=, "
                "max_runs= or max_time=."
            )
        absolute = None if tol is None else positive_number("tol", tol)
        relative = None if rtol is None else positive_number("rtol", rtol)
        return cls(absolute, relative, least_points)

    @property
    def has_tolerance(self) -> bool:
        return self.absolute is not None or self.relative is not None

    def tolerance(self, size: Array, norm: Array, error: Array) -> Array:
        """max(tol, rtol·size) for each output. With no tolerance, the aim is always to halve the worst error."""
        if self.absolute is None and ((norm > 0) & (norm < 1e-100)).any():
            cause = "The values are below 1e-100, where their squares vanish."
            raise Halt(Status.ROUND_OFF, cause, "Rescale them, or give tol= as well.")
        relative = self.relative or 0.0
        if not self.has_tolerance:
            size = np.maximum(size, np.maximum(error, 1e-120))
            relative = np.max(error / size) / 2
        # Under rtol alone, a constant must be met to round-off. The other limits only keep ratios finite.
        least = 2e-13 * norm if self.absolute is None else np.maximum(self.absolute, 1e-40 * norm)
        return np.maximum(np.maximum(least, 1e-120), relative * size)
