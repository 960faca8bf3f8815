"""A polynomial space with an orthonormal basis."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array, IntArray
from polylevel.polynomials.index_sets import as_index_set
from polylevel.polynomials.inputs import Inputs, InputsLike, as_inputs
from polylevel.polynomials.products import Products, products_of


class Space:
    """The span of the products φ_p(y) = ∏ φ_{p_n}(y_n), p in `indices`, orthonormal for the inputs' law.

    `len(space)` is the number of terms, written K or |Λ|. Both arguments are kept as attributes.

    Parameters
    ----------
    inputs : Inputs, dict or list
        The N inputs, as for `Model`.
    indices : (K, N) array of int
        One row of degrees a term, with no row repeated, such as `total_degree(N, 4)`. The set need not be
        downward closed, though only then is the span also that of the monomials y^p.

    Examples
    --------
    >>> import polylevel as pl
    >>> from scipy import stats
    >>> space = pl.Space({"k": stats.uniform(1, 2), "load": stats.norm()}, pl.total_degree(2, 3))
    >>> space
    Space(10 terms up to degree 3 in k, load)
    >>> space.basis([[2.0, 0.0], [1.5, 1.0]]).shape
    (2, 10)
    """

    inputs: Inputs
    indices: IntArray

    def __init__(self, inputs: InputsLike, indices: ArrayLike) -> None:
        self.inputs = as_inputs(inputs)
        self.indices = as_index_set(indices)
        self.indices.flags.writeable = False
        if self.indices.shape[1] != len(self.inputs):
            raise ValueError(
                f"The index set is for {self.indices.shape[1]} inputs, but there are {len(self.inputs)}. "
                f"Build it with N={len(self.inputs)}."
            )
        too_high = self.indices.max(axis=0) > self.inputs.max_degrees
        if too_high.any():
            j = too_high.argmax()
            raise ValueError(
                f"Input {self.inputs.names[j]!r} allows degrees up to {self.inputs.max_degrees[j]}, "
                f"not {self.indices[:, j].max()}. Lower the degree."
            )

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        return f"Space({len(self)} terms up to degree {self.degree} in {', '.join(self.inputs.names)})"

    @property
    def degree(self) -> int:
        """The highest total degree."""
        return int(self.indices.sum(axis=1).max())

    @cached_property
    def products(self) -> Products:
        """The basis as an operator on points in the standard variables, for the library's own use."""
        return products_of(self.inputs, self.indices)

    def basis(self, y: ArrayLike) -> Array:
        """Evaluate every basis function at every point.

        Parameters
        ----------
        y : (M, N) array or labelled data
            Points in physical units.

        Returns
        -------
        (M, K) array
            Column k belongs to row k of `indices`.
        """
        return self.products.matrix(self.inputs.standardise(self.inputs.points(y)))

    def optimal_density(self, y: ArrayLike) -> Array:
        """ρ*(y) = Σ φ_k(y)²/K, the density of the optimal measure relative to the inputs' law.

        Parameters
        ----------
        y : (M, N) array or labelled data
            Points in physical units.

        Returns
        -------
        (M,) array
        """
        z = self.inputs.standardise(self.inputs.points(y))
        return self.products.combine(z, np.full(len(self), 1 / len(self)), squared=True)
