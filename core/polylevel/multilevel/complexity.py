"""The complexity theorem: reaching an error ε takes work of order ε^−λ |log ε|^t."""

import math
from dataclasses import dataclass

from polylevel.models.rates import RatesLike, as_rates


@dataclass(frozen=True)
class Complexity:
    """The complexity theorem's result: an error ε takes work of order ε^−λ |log ε|^t. `complexity` returns one.

    Attributes
    ----------
    regime : str
        "polynomial", "balanced", "mesh" or "improved".
    exponent, log_power : float
        λ and t of the multilevel method, up to a factor log |log ε|.
    single_level_exponent : float
        λ of the single-level method, γ/β_w + σ/α. Its t is 1.
    """

    regime: str
    exponent: float
    log_power: float
    single_level_exponent: float

    @property
    def description(self) -> str:
        """What the regime means, in plain words."""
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
    """λ and t in the work ε^−λ |log ε|^t for an error ε (Haji-Ali, Nobile, Tempone and Wolfers, arXiv:1707.00026).

    - "polynomial", if γ/β_s < σ/α: λ = σ/α and t = 2.
    - "balanced", if γ/β_s = σ/α: λ = σ/α and t = 3 + σ/α.
    - "mesh", if γ/β_s > σ/α and β_w = β_s: λ = γ/β_s and t = 1.
    - "improved", if γ/β_s > σ/α and β_w > β_s: λ = γ/β_w + (1 − β_s/β_w) σ/α. The finest level's degree grows
      with L, so log M adds a factor and t is 2.

    Parameters
    ----------
    rates : Rates or dict
        A dict must have exactly the fields of `Rates` as its keys.

    Returns
    -------
    Complexity

    Examples
    --------
    >>> import polylevel as pl
    >>> found = pl.complexity(pl.Rates(alpha=4, beta_s=2, beta_w=2, gamma=2, sigma=2))
    >>> found.regime, found.exponent, found.single_level_exponent
    ('mesh', 1.0, 1.5)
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
