"""The map from an input's physical units to the variable z that its polynomials are written in."""

from dataclasses import dataclass

import numpy as np

from polylevel._types import Array

KINDS = ("linear", "log", "asinh")


@dataclass(frozen=True)
class Transform:
    """z = (g((x − origin)/unit) − shift)/scale, where g is the identity, log or asinh.

    The two curved kinds tame heavy tails, in which polynomials of x itself converge slowly or not at all.
    """

    kind: str
    origin: float
    unit: float
    shift: float = 0.0
    scale: float = 1.0

    def standardise(self, x: Array) -> Array:
        u = (x - self.origin) / self.unit
        if self.kind == "log":
            u = np.log(u)
        elif self.kind == "asinh":
            u = np.arcsinh(u)
        return (u - self.shift) / self.scale

    def physical(self, z: Array) -> Array:
        u = self.shift + self.scale * z
        if self.kind == "log":
            u = np.exp(u)
        elif self.kind == "asinh":
            u = np.sinh(u)
        return self.origin + self.unit * u

    def slope(self, x: Array) -> Array:
        """dz/dx."""
        u = (x - self.origin) / self.unit
        stretch = u if self.kind == "log" else np.hypot(1, u) if self.kind == "asinh" else np.ones_like(u)
        return 1 / (stretch * self.unit * self.scale)
