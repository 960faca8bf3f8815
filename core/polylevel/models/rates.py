"""The rates that the complexity theorem is stated in."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TypeAlias

from polylevel._types import positive_number


@dataclass(frozen=True, kw_only=True)
class Rates:
    """How errors fall and costs grow: the rates α, β_s, β_w, γ and σ of the complexity theorem.

    All are positive, and each law holds up to a constant factor. The mesh rates are powers of 2 a level.

    Attributes
    ----------
    alpha : float
        The best polynomial of degree m errs by m^−alpha.
    beta_s : float
        Level ℓ errs by 2^(−beta_s ℓ) in the strong norm, which measures smoothness in y.
    beta_w : float
        Level ℓ errs by 2^(−beta_w ℓ) in the weak norm, L2. It is at least `beta_s`.
    gamma : float
        A run on level ℓ costs 2^(gamma ℓ).
    sigma : float
        The space of degree m has m^sigma terms.
    """

    alpha: float
    beta_s: float
    beta_w: float
    gamma: float
    sigma: float

    def __post_init__(self) -> None:
        for rate in fields(self):
            positive_number(f"The rate {rate.name}", getattr(self, rate.name))
        if self.beta_w < self.beta_s:
            raise ValueError(
                f"beta_w ({self.beta_w}) cannot be below beta_s ({self.beta_s}): the L2 norm is the weaker one, so "
                "errors fall at least as fast in it. Swap them, or make them equal."
            )


RatesLike: TypeAlias = Rates | Mapping[str, float]


def as_rates(rates: RatesLike) -> Rates:
    if isinstance(rates, Rates):
        return rates
    names = [rate.name for rate in fields(Rates)]
    if not isinstance(rates, Mapping) or set(rates) != set(names):
        raise ValueError(f"rates must be a dict with exactly the keys {', '.join(names)}, not {rates!r}.")
    return Rates(**rates)
