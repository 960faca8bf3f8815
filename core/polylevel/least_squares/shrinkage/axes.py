"""The polynomials of one input that a prior is written in: of its standard variable, or of its logarithm."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.polynomial.hermite_e import hermevander

from polylevel._types import Array
from polylevel.polynomials.families import stieltjes
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.marginal import Marginal


@dataclass(frozen=True, eq=False)
class Axes:
    """Engineering formulas are often functions of a few products of powers, such as a Reynolds number.

    So an input's polynomials may be those of its logarithm, and a weighted sum of the inputs' linear polynomials may be
    one more axis, a ridge. Such a sum is nearly normal, so its polynomials are Hermite's.
    """

    inputs: Inputs
    is_logarithmic: bool
    #: (R, N), a unit row of weights for each ridge.
    directions: Array
    #: The coarsest level's output in standard units, if a correction is taken to depend on it as on one more input.
    coarse: Callable[[Array], Array] | None = None

    @property
    def degree(self) -> int:
        """Few inputs leave the runs to determine more degrees of each."""
        N = len(self.inputs) - len(self.inputs.fixed)
        return max(8 + 16 // N, 48 // N**2)

    def table(self, z: Array) -> Array:
        """(N + R, M, degree): each axis's orthonormal polynomials from degree 1 up."""
        return self.with_ridges(self.of_inputs(z))

    def of_inputs(self, z: Array) -> Array:
        rows = []
        for law, column in zip(self.inputs.marginals, z.T, strict=True):
            if self.is_logarithmic and has_logarithm(law):
                rows.append(list(_of_logarithm(law, self.degree).polynomials(_logarithm(law, column), self.degree)))
            else:
                own = list(law.polynomials(column, min(self.degree, law.max_degree)))
                rows.append(own + [np.zeros_like(column)] * (self.degree + 1 - len(own)))
        table = np.ascontiguousarray(np.array(rows)[:, 1:].transpose(0, 2, 1))
        return table if self.coarse is None else self._with_normal(table, self.coarse(z)[None])

    def with_ridges(self, table: Array) -> Array:
        return self._with_normal(table, self.directions @ table[:, :, 0]) if len(self.directions) else table

    def _with_normal(self, table: Array, variables: Array) -> Array:
        return np.concatenate([table, hermevander(variables, self.degree)[:, :, 1:] / np.cumprod(self._roots)])

    def gradient(self, table: Array, by_table: Array) -> Array:
        """By the directions, of a function whose derivatives by the table are given. φ_k′ is √k φ_{k−1}."""
        N = self.directions.shape[1]
        by_sums = by_table[N:, :, 0] + (by_table[N:, :, 1:] * table[N:, :, :-1]) @ self._roots[1:]
        return by_sums @ table[:N, :, 0].T

    @property
    def _roots(self) -> Array:
        return np.sqrt(np.arange(1.0, self.degree + 1))


def has_logarithm(law: Marginal) -> bool:
    """Whether it is positive and continuous, and its polynomials are not in the logarithm already."""
    return law.lower > 0 and law.transform.kind != "log" and not law.is_discrete


def _logarithm(law: Marginal, z: Array) -> Array:
    return np.log(law.physical(z) / law.upper)


@lru_cache(maxsize=1000)
def _of_logarithm(law: Marginal, degree: int) -> Marginal:
    a, b = stieltjes(_logarithm(law, (law.edges[1:] + law.edges[:-1]) / 2), law.masses, degree)
    return replace(law, a=a, b=b)
