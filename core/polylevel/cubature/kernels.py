"""Product kernels C = ∏ (1 + γ ω(δ_j)), in which each ω integrates to zero."""

from collections.abc import Iterable

import numpy as np

from polylevel._types import Array

#: ω = 1 − 3·2^floor(log2 δ) of the Walsh kernel, by the low byte of the exponent of the float δ·2³². For δ = 0 and
#: δ = 2⁻³¹ that byte is the same, and 1 serves for both, since fewer than 2³¹ points never differ by so little.
WALSH = np.ones(256)
WALSH[1:31] = 1 - 3 * 2.0 ** np.arange(-30, 0)


def bernoulli(delta: Array, order: int) -> Array:
    """ω(δ) = Σ_{k≠0} exp(2πikδ)/k^(2·order) for δ in [0, 1]: a multiple of a Bernoulli polynomial."""
    arch = delta * (1 - delta)
    return np.pi**2 / 3 * (1 - 6 * arch) if order == 1 else np.pi**4 / 45 * (1 - 30 * arch**2)


def less_one(omegas: Iterable[Array], shapes: Array | float) -> Array:
    """C − 1 from each coordinate's ω, by a recursion that never forms C and so loses no digits to the 1."""
    coordinates = iter(omegas)
    total = shapes * next(coordinates)
    for omega in coordinates:
        term = shapes * omega
        term *= 1 + total
        total += term
    return total
