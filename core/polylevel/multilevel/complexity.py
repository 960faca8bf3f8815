"""The complexity theorem: reaching an error ε takes work of order ε^−λ |log ε|^t."""

import math
from dataclasses import dataclass

from polylevel.models.rates import RatesLike, as_rates


@dataclass(frozen=True)
class Complexity:
    #: "polynomial", "balanced", "mesh" or "improved".
    regime: str
    #: λ and t of the multilevel method, up to a factor log |log ε|.
    exponent: float
    log_power: float
    #: λ of the single-level method, whose t is 1.
    single_level_exponent: float

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self.regime]


_DESCRIPTIONS = {
    "polynomial": "The polynomials are the harder part. Most work goes to the coarsest mesh, and the finer meshes "
    "come almost free.",
    "balanced": "Mesh and polynomials are equally hard. Every level takes a like share of the work, which costs "
    "extra logarithms.",
    "mesh": "The mesh is the harder part. Most work goes to a few runs on the finest mesh, and the polynomials "
    "come almost free.",
    "improved": "The mesh is the harder part, and it converges faster in L2 than in the strong norm, so higher "
    "degrees on every level buy a coarser finest mesh.",
}


def complexity(rates: RatesLike) -> Complexity:
    """λ and t for these rates (Haji-Ali, Nobile, Tempone and Wolfers, arXiv:1707.00026).

    In the improved regime the finest level's degree grows with L, so log M adds a factor and t is 2.
    """
    given = as_rates(rates)
    mesh = given.gamma / given.beta_s
    polynomial = given.sigma / given.alpha
    single = given.gamma / given.beta_w + polynomial
    if math.isclose(mesh, polynomial):
        return Complexity("balanced", polynomial, 3 + polynomial, single)
    if mesh < polynomial:
        return Complexity("polynomial", polynomial, 2, single)
    if given.beta_w > given.beta_s:
        return Complexity("improved", single - given.beta_s / given.beta_w * polynomial, 2, single)
    return Complexity("mesh", mesh, 1, single)
