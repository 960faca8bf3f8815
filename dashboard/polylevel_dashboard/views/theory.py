"""The complexity theorem in words and in symbols."""

import math

import polylevel as pl
from polylevel_dashboard import formats

_HARDER = {
    "polynomial": "The polynomials are the harder part",
    "balanced": "Mesh and polynomials are equally hard",
    "mesh": "The mesh is the harder part",
    "improved": "The mesh is the harder part, but its error shrinks faster in size ([βw]) than in roughness ([βs])",
}
BOUND = "[work] ≲ [ε]<sup>−[λ]</sup> |log [ε]|<sup>[t]</sup>"
USUAL = "multilevel: [λ] = max([γ]/[βs], [σ]/[α])"
IMPROVED = "multilevel, improved: [λ] = [γ]/[βw] + (1 − [βs]/[βw]) [σ]/[α]"
SINGLE = "single level: [λ] = [γ]/[βw] + [σ]/[α]"


def regime(rates: pl.Rates) -> str:
    """With glossary marks."""
    theory = pl.complexity(rates)
    mesh, degree = (formats.number(round(own, 2)) for own in (rates.gamma / rates.beta_s, rates.sigma / rates.alpha))
    return (
        f"<b>{_HARDER[theory.regime]}.</b> A finer mesh alone has the slope [γ]/[βs]&nbsp;=&nbsp;{mesh}, and a higher "
        f"degree alone [σ]/[α]&nbsp;=&nbsp;{degree}."
        + " A single level pays their sum, multilevel the larger."
        * (rates.beta_w == rates.beta_s)
    )


def formulas(rates: pl.Rates | None) -> tuple[str, ...]:
    """Those that give this problem's slopes."""
    if rates is None:
        return ("[work] ≈ constant × [ε]<sup>−[λ]</sup>",)
    found = pl.complexity(rates)
    bound = f"{BOUND}, with [t] = {formats.number(found.log_power)}"
    return bound, IMPROVED if found.regime == "improved" else USUAL, SINGLE


def for_a_digit(exponent: float) -> str:
    """The factor on the work for a tenth of the error."""
    return f"×&nbsp;{formats.number(10**exponent)}" if math.isfinite(exponent) else "–"
