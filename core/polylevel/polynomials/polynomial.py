"""An expansion's data, and its values."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from polylevel._pieces import row_blocks, spread
from polylevel._types import Array, PerOutput
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.modes import Modes
from polylevel.polynomials.outputs import Field, Outputs
from polylevel.polynomials.products import Products, products_of
from polylevel.polynomials.space import Space


@dataclass(frozen=True, eq=False, repr=False)
class Polynomial:
    """The first of the layers of `Expansion`, which describes the attributes."""

    space: Space
    coefficients: Array
    error: PerOutput = None
    held: tuple[int, ...] = dataclasses.field(default=(), kw_only=True)
    modes: Modes = dataclasses.field(default=Modes(), kw_only=True)

    def __post_init__(self) -> None:
        coefficients = np.array(self.coefficients, dtype=float)
        if coefficients.ndim not in (1, 2) or len(coefficients) != len(self.space):
            K = len(self.space)
            raise ValueError(f"Coefficients must have shape ({K},) or ({K}, Q), not {coefficients.shape}.")
        if self.outputs and sum(self.modes.widths) != coefficients[0].size:
            raise ValueError(f"The coefficients' {coefficients[0].size} columns do not fit the outputs {self.outputs}.")
        coefficients.flags.writeable = False
        object.__setattr__(self, "coefficients", coefficients)

    @property
    def inputs(self) -> Inputs:
        """The inputs of the space."""
        return self.space.inputs

    @property
    def outputs(self) -> Outputs:
        """The outputs' names, as a tuple. It is empty if they have none."""
        return self.modes.outputs

    @property
    def field(self) -> Field:
        """Its one output, with the coordinates and the norm, if that is a field."""
        if len(self.outputs) != 1 or not self.outputs.fields:
            raise ValueError(f"This is not the surrogate of one field. Its fields are {list(self.outputs.fields)}.")
        return self.outputs.fields[self.outputs[0]]

    def __call__(self, y: ArrayLike) -> PerOutput:
        """Evaluate the polynomial.

        Parameters
        ----------
        y : array or labelled data
            (M, N) points or one (N,) point, in physical units. Labelled data are read by their labels.

        Returns
        -------
        float or array
            (M,) values, or one value for one point, with a last axis for several outputs.

        Warns
        -----
        RuntimeWarning
            If a point is outside its input's range, where the error estimate does not hold.
        """
        return self._over_points(y, (), lambda block: self.space.products.apply(self._z(block), self.coefficients))

    def gradient(self, y: ArrayLike) -> Array:
        """The derivatives with respect to the inputs, in physical units.

        Parameters
        ----------
        y : array or labelled data
            (M, N) points or one (N,) point.

        Returns
        -------
        array
            (M, N), or (N,) for one point, with a last axis for several outputs. `error` does not bound their error.
        """
        return self._over_points(y, (len(self.inputs),), self._gradient)

    @property
    def _columns(self) -> Array:
        return self.coefficients.reshape(len(self.space), -1)

    @property
    def _output_count(self) -> int:
        return len(self.outputs) or self._columns.shape[1]

    def _shaped(self, array: Array) -> PerOutput:
        """Without the last axis, if the coefficients have none for the outputs."""
        return array if self.coefficients.ndim == 2 else array[..., 0][()]

    @property
    def _errors_of_values(self) -> Array:
        errors = np.broadcast_to(0.0 if self.error is None else self.error, len(self.outputs))
        return errors.repeat(self.outputs.sizes)

    @property
    def _is_of_field(self) -> np.ndarray:
        return np.repeat([name in self.outputs.fields for name in self.outputs], self.outputs.sizes)

    def _over_points(self, y: ArrayLike, shape: tuple[int, ...], function: Callable[[Array], Array]) -> PerOutput:
        given = self.inputs.in_order(y)
        single = given.shape == (len(self.inputs),)
        points = self.inputs.points(given[None] if single else given)
        out = np.empty((len(points), *shape, *self.coefficients.shape[1:]))
        self.inputs.warn_outside(points)
        # Temporaries of this size stay in the processor's cache.
        width = min(len(self.inputs), 32) + math.prod(out.shape[1:]) // 8
        blocks = list(row_blocks(len(points), width, entries=2**17))
        # With many outputs, the matrix products have threads of their own.
        threads = len(blocks) if self.coefficients.ndim == 1 else 1
        for rows, values in zip(blocks, spread(function, (points[rows] for rows in blocks), threads), strict=True):
            out[rows] = values
        return self.modes.values(out[0] if single else out)

    def _z(self, y: Array) -> Array:
        z = self.inputs.standardise(y)
        for j in self.held:
            z[:, j] = np.clip(z[:, j], -1, 1)
        return z

    def _gradient(self, y: Array) -> Array:
        z = self._z(y)
        out = np.zeros((*y.shape, *self.coefficients.shape[1:]))
        for j, (products, coefficients) in self._derivatives.items():
            law = self.inputs.marginals[j]
            slope = law.transform.slope(y[:, j])
            if j in self.held:
                slope *= (law.lower <= y[:, j]) & (y[:, j] <= law.upper)
            out[:, j] = (products.apply(z, coefficients).T * slope).T
        return out

    @cached_property
    def _derivatives(self) -> dict[int, tuple[Products, Array]]:
        indices = self.space.indices
        return {
            j: (products_of(self.inputs, indices[terms], derivative=j), self.coefficients[terms])
            for j, terms in enumerate(indices.T > 0)
            if terms.any()
        }
