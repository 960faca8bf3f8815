"""The theorem's choice of mesh n_ℓ, degree m_k and sample size M_k, for meshes that double."""

import math
from dataclasses import dataclass

from polylevel._types import one_of, positive_number, whole_number
from polylevel.least_squares.stability import theorem_sample_size
from polylevel.models.rates import RatesLike, as_rates
from polylevel.multilevel.complexity import complexity
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.marginal import MAX_LEGENDRE_DEGREE

SAMPLE_RULES = ("practical", "theorem")
POINTS_PER_TERM = 4
MAX_TERMS = 25_000
MAX_POINTS = 5_000_000


@dataclass(frozen=True)
class Step:
    """One level's share of a schedule."""

    level: int
    degree: int
    terms: int
    samples: int

    @property
    def refinement(self) -> int:
        """n_ℓ/n_0."""
        return int(2**self.level)

    def excess(self, inputs: Inputs) -> str | None:
        """What this step needs past the limits on size, if anything."""
        highest = int(inputs.max_degrees[~inputs.is_discrete].min(initial=MAX_LEGENDRE_DEGREE))
        points = MAX_POINTS * 4 // max(len(inputs), 4)
        if self.terms > MAX_TERMS:
            return f"{self.terms:,} terms (degree {self.degree}), past the limit of {MAX_TERMS:,}"
        if self.degree > highest:
            return f"degree {self.degree:,}, past the limit of {highest:,}"
        return f"{self.samples:,} points, past the limit of {points:,}" if self.samples > points else None


def schedule(
    rates: RatesLike, L: int, N: int, *, method: str = "theorem", m0: float = 2, samples: str = "practical"
) -> tuple[Step, ...]:
    """The total degree and the sample size with which each level ℓ ≤ L fits f_ℓ − f_{ℓ−1}.

    The degree is m0·2^((L − ℓ)(γ + β_s)/(σ + α)), times 2^(L(β_w − β_s)/α) in the improved regime, rounded up.
    The limits on size are not checked here.

    Parameters
    ----------
    rates : Rates or dict
        As for `complexity`.
    L : int
        The finest level.
    N : int
        The number of inputs.
    method : {"theorem", "single-level"}
        With "single-level" there is one step, which fits f_L with degree m0·2^(L β_w/α).
    m0 : float
        The factor on every degree.
    samples : {"practical", "theorem"}
        Four points a term, or the least M with M/log M ≥ |Λ|/κ_r, for |Λ| terms and r = max(L, 1).

    Returns
    -------
    tuple of Step
        From coarse to fine, each with `level`, `degree`, `terms`, `samples` and `refinement`, which is 2^ℓ.

    Examples
    --------
    >>> import polylevel as pl
    >>> rates = pl.Rates(alpha=2, beta_s=2, beta_w=2, gamma=2, sigma=2)
    >>> for step in pl.schedule(rates, L=2, N=2):
    ...     print(step)
    Step(level=0, degree=8, terms=45, samples=180)
    Step(level=1, degree=4, terms=15, samples=60)
    Step(level=2, degree=2, terms=6, samples=24)
    """
    given = as_rates(rates)
    L = whole_number("L", L)
    N = whole_number("N", N, 1)
    one_of("method", method, ("theorem", "single-level"))
    one_of("samples", samples, SAMPLE_RULES)
    if method == "single-level":
        doublings = {L: L * given.beta_w / given.alpha}
    else:
        boost = L * (given.beta_w - given.beta_s) / given.alpha if complexity(given).regime == "improved" else 0
        growth = (given.gamma + given.beta_s) / (given.sigma + given.alpha)
        doublings = {level: (L - level) * growth + boost for level in range(L + 1)}

    steps = []
    for level, power in doublings.items():
        degree = math.ceil(positive_number("m0", m0) * 2 ** min(power, 60) - 1e-9)
        terms = math.comb(degree + N, N)
        size = POINTS_PER_TERM * terms if samples == "practical" else theorem_sample_size(min(terms, 1e300), max(L, 1))
        steps.append(Step(level, degree, terms, size))
    return tuple(steps)
