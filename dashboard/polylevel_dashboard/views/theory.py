"""The complexity theorem in words and in symbols."""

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
    sign = {"polynomial": "&lt;", "balanced": "="}.get(theory.regime, "&gt;")
    gamma, beta, sigma, alpha = map(formats.number, (rates.gamma, rates.beta_s, rates.sigma, rates.alpha))
    comparison = f"[γ]/[βs] = {gamma}/{beta} {sign} [σ]/[α] = {sigma}/{alpha}".replace(" = ", "&nbsp;=&nbsp;")
    return f"<b>{_HARDER[theory.regime]}:</b> {comparison}."


def formulas(rates: pl.Rates | None) -> tuple[str, ...]:
    """Those that give this problem's slopes."""
    if rates is None:
        return ("[work] ≈ constant × [ε]<sup>−[λ]</sup>",)
    return BOUND, IMPROVED if pl.complexity(rates).regime == "improved" else USUAL, SINGLE


def for_a_digit(exponent: float) -> str:
    """The factor on the work for a tenth of the error."""
    return f"×&nbsp;{formats.number(10**exponent)}" if exponent == exponent else "–"
