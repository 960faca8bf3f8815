"""The accuracy that the user asked for."""

from dataclasses import dataclass

import numpy as np

from polylevel._types import Array, positive_number
from polylevel.models.budget import Halt


@dataclass(frozen=True)
class Tolerance:
    absolute: float | None
    relative: float | None

    def __post_init__(self) -> None:
        if self.absolute is None and self.relative is None:
            raise ValueError("Give tol= (an L2 error in the output's units), rtol= (relative to its std), or both.")
        for name, value in (("tol", self.absolute), ("rtol", self.relative)):
            if value is not None:
                positive_number(name, value)

    def goal(self, std: Array, norm: Array) -> Array:
        """max(tol, rtol·std) for each output. Under rtol alone, a constant must be met to round-off."""
        if self.absolute is None and ((norm > 0) & (norm < 1e-100)).any():
            raise Halt("The values are below 1e-100, where their squares vanish. Rescale them, or give tol= as well.")
        least = 2e-13 * norm if self.absolute is None else np.maximum(self.absolute, 1e-40 * norm)
        # The lower limits are far beyond reach; they only keep ratios to the goal finite.
        return np.maximum(np.maximum(least, 1e-120), (self.relative or 0) * std)
