"""Maps x = ψ(u) of the unit interval that make an integrand periodic, so that a lattice suits it."""

from collections.abc import Callable

import numpy as np

from polylevel._types import Array

_TURN = 2 * np.pi
#: ψ, and ψ' unless the map keeps the measure. The smoother maps suit smooth integrands in up to four dimensions.
MAPS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array] | None]] = {
    "none": (lambda u: u, None),
    "tent": (lambda u: 1 - np.abs(2 * u - 1), None),
    "c0": (lambda u: u**2 * (3 - 2 * u), lambda u: 6 * u * (1 - u)),
    "c1": (lambda u: u**3 * (10 - 15 * u + 6 * u**2), lambda u: 30 * (u * (1 - u)) ** 2),
    "c1-sine": (lambda u: u - np.sin(_TURN * u) / _TURN, lambda u: 2 * np.sin(np.pi * u) ** 2),
    "c2-sine": (
        lambda u: (8 - 9 * np.cos(np.pi * u) + np.cos(3 * np.pi * u)) / 16,
        lambda u: 0.75 * np.pi * np.sin(np.pi * u) ** 3,
    ),
}
