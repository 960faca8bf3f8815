"""A known answer, for measuring a surrogate's true error. The methods never see it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array, PerOutput
from polylevel.polynomials.inputs import Inputs, as_inputs

TEST_POINTS = 2**14


@dataclass(frozen=True, eq=False)
class Reference:
    """A model's known target as a function of y, for measuring a surrogate's true error. The methods never see it.

    Attributes
    ----------
    function : callable
        Takes (M, N) points in physical units, and returns (M,) or (M, Q) values.
    inputs : Inputs
        Such as `model.inputs`. A dict or a list of distributions is converted.
    accuracy : float
        The function's own distance from the target, in the L2 norm.
    """

    function: Callable[[Array], Array]
    inputs: Inputs
    accuracy: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", as_inputs(self.inputs))

    def __call__(self, y: ArrayLike) -> Array:
        """Evaluate the reference.

        Parameters
        ----------
        y : (M, N) array or labelled data
            Points in physical units.

        Returns
        -------
        (M,) or (M, Q) array
        """
        return self.function(self.inputs.points(y))

    def error(self, surrogate: Callable[[Array], Array]) -> PerOutput:
        """A surrogate's L2 distance from the reference, over 16,384 scrambled Sobol' points that are always the same.

        Parameters
        ----------
        surrogate : callable
            An `Expansion`, or any function of (M, N) points whose values have the shape of the reference's.

        Returns
        -------
        float or (Q,) array
        """
        y, values = self._test_set
        return np.sqrt(np.mean((surrogate(y) - values) ** 2, axis=0))

    def resolves(self, error: PerOutput) -> PerOutput:
        """Whether an error is far enough above the reference's own, ten times, to be called true.

        Parameters
        ----------
        error : float or (Q,) array
            A measured error, as `error` gives it.

        Returns
        -------
        bool or (Q,) array
        """
        is_resolved = np.asarray(error) >= 10 * self.accuracy
        return is_resolved if is_resolved.ndim else bool(is_resolved)

    @property
    def mean(self) -> PerOutput:
        """The mean over the points that `error` uses, so it has their sampling error."""
        return self._test_set[1].mean(axis=0)

    @property
    def std(self) -> PerOutput:
        """The standard deviation over the same points."""
        return self._test_set[1].std(axis=0)

    @cached_property
    def _test_set(self) -> tuple[Array, Array]:
        from scipy.stats import qmc

        y = self.inputs.quantile(qmc.Sobol(len(self.inputs), rng=0).random(TEST_POINTS))
        return y, self(y)
