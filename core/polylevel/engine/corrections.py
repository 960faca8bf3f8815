"""What the runs say of a correction d_ℓ = f_ℓ − f_{ℓ−1}: its size, and how it compares with the one before."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from polylevel._types import Array
from polylevel.least_squares.validation import inflation, support

#: Gives all the columns of a field one value.
Pool: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Correction:
    """Each array has an entry for each output."""

    #: Its L2 norm, or for a mean its mean, and an upper bound on that.
    size: Array
    upper: Array
    #: The cosine of its angle with the correction before.
    cosine: Array
    #: The slowest ratio to the one before that the sample allows, where that says more than their sizes do.
    slowest_ratio: Array | float = 0.0
    regression: "Regression | None" = None

    @classmethod
    def beside(
        cls, values: Array, earlier: Array, weights: Array, earlier_size: Array, mean: Pool = np.asarray
    ) -> "Correction":
        """From a few points at which the correction before is known too, whose size is known from many more."""
        weights = weights / weights.sum()
        earlier_norm = np.sqrt(np.maximum(mean(weights @ earlier**2), 1e-300))
        ratio = mean(weights @ (values * earlier)) / earlier_norm**2
        rest = np.sqrt(mean((values - ratio * earlier) ** 2))
        rest_norm = np.sqrt(weights @ rest**2)
        margin = inflation(rest, weights, len(rest) - 1)
        regression = Regression(ratio, earlier_size, rest_norm, margin, len(rest), support(rest, len(rest) * weights))
        cosine = ratio * earlier_norm / np.sqrt(np.maximum(mean(weights @ values**2), 1e-300))
        # Where the ratio varies with y, the places with the largest one come to rule the error.
        slowest = np.where(2 * rest_norm < ratio * earlier_norm, ratio + 2 * rest_norm / earlier_norm, 0)
        return cls(regression.norm_of(1, 0, False), regression.norm_of(1, 0, True), cosine, slowest, regression)


@dataclass(frozen=True, eq=False)
class Regression:
    """d_ℓ = ratio × d_{ℓ−1} + rest."""

    ratio: Array
    earlier_size: Array
    rest: Array
    #: The factor that makes an upper bound of `rest`, and the points that it comes from.
    margin: Array
    points: int
    #: The probability that the rest sits on.
    support: Array

    def norm_of(self, own: Array | float, other: Array | float, is_bound: bool) -> Array:
        """‖own × d_ℓ − other × d_{ℓ−1}‖."""
        along = np.abs(own * self.ratio - other) * self.earlier_size
        if not is_bound:
            return np.hypot(along, own * self.rest)
        rest = own * self.rest * self.margin
        return np.hypot(along + rest / np.sqrt(self.points), rest)
