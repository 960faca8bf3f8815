"""The formulas of the built-in integrands, by the first part of their names. Each x is uniform on the unit cube."""

_X = "[x]<sub><i>j</i></sub>"
FORMULAS = {
    "Keister": (
        "[f] = π<sup>[d]/2</sup> cos √(∑ <i>z<sub>j</sub></i>²/2)",
        f"<i>z<sub>j</sub></i> is the normal quantile of {_X}",
    ),
    "Oscillation": (f"[f] = sin ∑ <i>j</i> {_X}/2",),
    "Product peak": (f"[f] = ∏ 1/(1 + 25 ({_X} − 0.3)²)",),
    "Corner peak": (f"[f] = (1 + ∑ {_X}/5)<sup>−6</sup>",),
    "Gaussian peak": (f"[f] = exp(−4 ∑ ({_X} − 0.4)²)",),
    "Kink": (f"[f] = exp(−2 ∑ |{_X} − 0.3|)",),
    "Jump": ("[f] = exp([x]₁ + [x]₂) if [x]₁ &lt; 0.3 and [x]₂ &lt; 0.7, and else 0",),
    "Normal orthant": ("[f] = the chance that six normals with correlation ½ are all negative, one after another",),
    "Asian option": ("[f] = e<sup>−0.05</sup> max(the geometric mean of 12 monthly prices − 100, 0)",),
    "Fading product": (f"[f] = ∏ (1 + ({_X} − ½)/<i>j</i>²)",),
}
