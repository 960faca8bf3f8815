"""The polynomials of one input that a prior is written in: of its standard variable, or of its logarithm."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.families import stieltjes
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.marginal import Marginal


@dataclass(frozen=True, eq=False)
class Axes:
    """Engineering formulas are often products of powers, which take fewer terms in the inputs' logarithms."""

    inputs: Inputs
    is_logarithmic: bool

    @property
    def degree(self) -> int:
        """Few inputs leave the runs to determine more degrees of each."""
        return 8 + 16 // len(self.inputs)

    def table(self, z: Array) -> Array:
        """(N, M, degree): each input's orthonormal polynomials from degree 1 up."""
        rows = []
        for law, column in zip(self.inputs.marginals, z.T, strict=True):
            if self.is_logarithmic and has_logarithm(law):
                rows.append(list(_of_logarithm(law, self.degree).polynomials(_logarithm(law, column), self.degree)))
            else:
                rows.append(list(law.polynomials(column, self.degree)))
        return np.ascontiguousarray(np.array(rows)[:, 1:].transpose(0, 2, 1))


def has_logarithm(law: Marginal) -> bool:
    """Whether it is positive, and its polynomials are not in the logarithm already."""
    return law.lower > 0 and law.transform.kind != "log"


def _logarithm(law: Marginal, z: Array) -> Array:
    return np.log(law.physical(z) / law.upper)


@lru_cache(maxsize=1000)
def _of_logarithm(law: Marginal, degree: int) -> Marginal:
    a, b = stieltjes(_logarithm(law, (law.edges[1:] + law.edges[:-1]) / 2), law.masses, degree)
    return replace(law, a=a, b=b)
