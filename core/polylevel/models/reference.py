"""A known answer, for measuring a surrogate's true error. The methods never see it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array, PerOutput
from polylevel.polynomials.inputs import Inputs

TEST_POINTS = 2**14


@dataclass(frozen=True, eq=False)
class Reference:
    """The model's target as a function of y, good to `accuracy` in the L2 norm."""

    function: Callable[[Array], Array]
    inputs: Inputs
    accuracy: float

    def __call__(self, y: ArrayLike) -> Array:
        return self.function(self.inputs.points(y))

    def error(self, surrogate: Callable[[Array], Array]) -> PerOutput:
        """The surrogate's L2 distance from the reference, over 16,384 scrambled Sobol' points."""
        y, values = self._test_set
        return np.sqrt(np.mean((surrogate(y) - values) ** 2, axis=0))

    def resolves(self, error: float) -> bool:
        """Whether an error is far enough above the reference's own, ten times, to be called true."""
        return bool(error >= 10 * self.accuracy)

    @property
    def mean(self) -> PerOutput:
        return self._test_set[1].mean(axis=0)

    @property
    def std(self) -> PerOutput:
        return self._test_set[1].std(axis=0)

    @cached_property
    def _test_set(self) -> tuple[Array, Array]:
        from scipy.stats import qmc

        y = self.inputs.quantile(qmc.Sobol(len(self.inputs), rng=0).random(TEST_POINTS))
        return y, self(y)
