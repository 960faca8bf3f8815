"""A shifted logarithm of the output. It turns a product into a sum, which takes far fewer terms."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import exprel

from polylevel._types import Array


@dataclass(frozen=True)
class OutputMap:
    """t = log(1 + (e^u − 1) r)/u, where r runs from 0 at `low` to 1 at `high`, as t does. With u = 0 it is r."""

    low: float
    high: float
    #: u, the logarithm of the ratio of its slopes at the two ends.
    bend: float

    @classmethod
    def over(cls, values: Array, bend: float) -> "OutputMap":
        return cls(float(values.min()), float(values.max()), bend)

    @classmethod
    def logarithm(cls, values: Array) -> "OutputMap":
        """log |f|, for values of one sign."""
        return cls.over(values, float(np.log(values.max() / values.min())))

    def extended(self, values: Array) -> "OutputMap":
        """The same map with these values' ends or, if they reach its pole, one that bends as much."""
        ends = 1 + np.expm1(self.bend) * self._share(np.array([values.min(), values.max()]))
        return self.over(values, float(np.log(ends[1] / ends[0])) if ends.min() > 0 else self.bend)

    def forward(self, values: Array) -> Array:
        share = self._share(values)
        return np.log1p(np.expm1(self.bend) * share) / self.bend if self.bend else share

    def backward(self, mapped: Array) -> Array:
        return self.low + (self.high - self.low) * mapped * exprel(self.bend * mapped) / exprel(self.bend)

    def stretch(self, mapped: Array) -> Array:
        """df/dt."""
        return (self.high - self.low) * np.exp(self.bend * mapped) / exprel(self.bend)

    def normalised(self, values: Array) -> Array:
        """Scaled to a Jacobian of 1, as Box and Cox do, so that likelihoods under different maps compare."""
        mapped = self.forward(values)
        return mapped * self.stretch(mapped.mean())

    def normalised_by_bend(self, values: Array) -> Array:
        step = 1e-5
        up, down = (replace(self, bend=self.bend + change).normalised(values) for change in (step, -step))
        return (up - down) / (2 * step)

    def _share(self, values: Array) -> Array:
        return (values - self.low) / (self.high - self.low)
