"""The accuracy that the user asked for."""

from dataclasses import dataclass

import numpy as np

from polylevel._types import Array, positive_number


@dataclass(frozen=True)
class Tolerance:
    absolute: float | None
    relative: float | None

    def __post_init__(self) -> None:
        if self.absolute is None and self.relative is None:
            raise ValueError(
                "Give tol= (an L2 error in the output's units), rtol= (relative to its std), or both."
            )
        for name, value in (("tol", self.absolute), ("rtol", self.relative)):
            if value is not None:
                positive_number(name, value)

    def goal(self, std: Array, norm: Array) -> Array:
        """max(tol, rtol·std) for each output. Under rtol alone, a constant must be met to round-off."""
        least = np.maximum(2e-13 * norm, 1e-300) if self.absolute is None else self.absolute
        return np.maximum(least, (self.relative or 0) * std)
