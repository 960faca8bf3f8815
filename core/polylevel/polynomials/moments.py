"""An expansion's moments and indices, and the intervals that its error leaves them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from polylevel._types import Array, PerOutput
from polylevel.polynomials.polynomial import Polynomial
from polylevel.polynomials.sensitivity import Aggregated, Part, Sensitivity, fractions, no_error, warn_of_constants
from polylevel.polynomials.tails import assess_tails
from polylevel.polynomials.variance import VarianceParts

#: The most numbers in a covariance matrix (1 GB).
_MOST_COVARIANCES = 2**27
#: The moments of correlated inputs take each law from a table, which is about this good.
_TABLE_ERROR = 1e-5


class Moments(Polynomial, Sensitivity):
    @property
    def mean(self) -> PerOutput:
        """The mean under the inputs' law. For independent inputs, it is the coefficient of the constant."""
        return self._shaped(self.modes.values(self._parts.mean(self._columns)))

    @property
    def variance(self) -> PerOutput:
        """The variance under the inputs' law. For independent inputs, the sum of the other coefficients' squares."""
        return self._shaped(self._for_values(self._parts.variance))

    @property
    def std(self) -> PerOutput:
        """The standard deviation under the inputs' law."""
        return np.sqrt(self.variance)

    @property
    def norm(self) -> PerOutput:
        """The L2 norm under the inputs' law."""
        if self.inputs.copula or self.modes.shapes:
            return np.hypot(self.mean, self.std)
        return np.hypot.reduce(self.coefficients, axis=0, initial=0)

    def covariance(self, rows: Any = slice(None), columns: Any = None) -> Array:
        """The covariances between the outputs, or between the values of a field.

        Parameters
        ----------
        rows, columns : slice, or sequence of int, optional
            The positions of the values, by default all. Without `columns`, they are the rows.

        Returns
        -------
        2-D array
            Of at most 2^27 numbers.
        """
        positions = np.arange(sum(self.outputs.sizes) or self._columns.shape[1])
        left, right = (np.atleast_1d(positions[own]) for own in (rows, rows if columns is None else columns))
        if len(left) * len(right) > _MOST_COVARIANCES:
            raise ValueError(
                f"A matrix of {len(left):,} by {len(right):,} covariances is past the limit of {_MOST_COVARIANCES:,} "
                "numbers. Choose some values, as in covariance(slice(None, None, 100))."
            )
        if not self.modes.shapes:
            return self._parts.covariance(self._columns[:, left], self._columns[:, right])
        of_modes = self._parts.covariance(self._columns, self._columns)
        return self.modes.selected(self.modes.selected(of_modes, left).T, right)

    @cached_property
    def aggregated(self) -> Aggregated:
        """The indices of all its values together, each weighted by its variance; for a field, in the field's norm."""
        return Aggregated(self, self._columns, None if self.error is None else self._whole_bound)

    @property
    def mean_interval(self) -> tuple[PerOutput, PerOutput]:
        """The lower and upper ends of mean ± `error`, widened for inputs that are cut off or correlated."""
        return self.mean - self._bound, self.mean + self._bound

    @property
    def std_interval(self) -> tuple[PerOutput, PerOutput]:
        """The lower and upper ends of std ± `error`, widened likewise, and at least 0."""
        return np.maximum(self.std - self._bound, 0), self.std + self._bound

    @property
    def variance_interval(self) -> tuple[PerOutput, PerOutput]:
        """The squares of `std_interval`."""
        low, high = self.std_interval
        return low**2, high**2

    @property
    def _sizes(self) -> tuple[Array, Array]:
        """Each output's mean and standard deviation; of a field, their norms."""
        stds = np.sqrt(self._parts.variance(self._columns))
        return self.modes.norms(self._parts.mean(self._columns)), self.modes.norms(stds)

    def _for_values(self, statistic: Callable[[Array], Array]) -> Array:
        return np.concatenate(list(map(statistic, self.modes.blocks(self._columns))), axis=-1)

    @cached_property
    def _output_bounds(self) -> Array:
        """The L2 error, and what cut tails and quadrature can do to a moment."""
        if self.error is None:
            raise no_error()
        error = np.broadcast_to(self.error, self._output_count)
        widths = np.array(self.modes.widths or 1)
        tails = assess_tails(self.space, self._columns, (error / np.sqrt(widths)).repeat(widths))
        std = np.sqrt(self._parts.variance(self._columns))
        # The polynomials of laws other than the uniform one come from a quadrature rule that is about this good.
        rule_error = 0.0 if all(law.is_uniform for law in self.inputs.marginals) else 2e-7
        further = rule_error * std + sum(tail.shift for tail in tails)
        if self.inputs.copula:
            coarse = self._coarse_parts
            changes = coarse.mean(self._columns) - self._parts.mean(self._columns)
            further += 2 * np.hypot(changes, np.sqrt(coarse.variance(self._columns)) - std) + _TABLE_ERROR * std
        return error + self.modes.norms(further)

    def _whole_bound(self) -> float:
        return float(np.linalg.norm(self._output_bounds))

    @property
    def _bound(self) -> PerOutput:
        self._require_own_errors()
        return self._shaped(self._output_bounds)

    def _require_own_errors(self) -> None:
        if self.error is None:
            raise no_error()
        if self.modes.shapes:
            raise ValueError(
                "A field's error is one number in its norm. It bounds the error of the whole mean and standard "
                "deviation in that norm, but of no single value. Use s[name] for the other outputs, s.aggregated for a "
                "field's indices, or make that value an output of its own."
            )

    def _fractions(self, part: Part, parts: VarianceParts) -> Array:
        shares = self._for_values(lambda coefficients: fractions(part, parts, coefficients))
        is_constant = np.isnan(shares.reshape(-1, shares.shape[-1])[0]) & np.isfinite(self.coefficients).all()
        if self.modes.shapes:
            # Where a field is pinned, as on a boundary, its surrogate varies only by its error.
            return np.where(self._is_of_field & (self.std < self._errors_of_values), np.nan, shares)
        if is_constant.any():
            listed = [self.outputs[q] if self.outputs else q for q in np.flatnonzero(is_constant).tolist()]
            warn_of_constants("The surrogate is" if self.coefficients.ndim == 1 else f"Outputs {listed} are")
        return self._shaped(shares)

    @property
    def _relative_error(self) -> PerOutput:
        return self._bound / self.std
