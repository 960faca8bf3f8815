"""A function to be learnt from few runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import qmc

Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Problem:
    name: str
    #: Each input's distribution.
    laws: tuple
    f: Function
    #: A lower fidelity, at a twentieth of the cost.
    coarse: Function | None = None

    def at(self, cube: np.ndarray) -> np.ndarray:
        """The points with these probabilities."""
        return np.column_stack([law.ppf(column) for law, column in zip(self.laws, cube.T, strict=True)])

    @cached_property
    def test_set(self) -> tuple[np.ndarray, np.ndarray]:
        y = self.at(qmc.Sobol(len(self.laws), rng=1).random(2**13))
        return y, self.f(y)

    def error(self, surrogate: Function) -> float:
        """In the L2 norm."""
        y, values = self.test_set
        return float(np.sqrt(np.mean((surrogate(y) - values) ** 2)))
