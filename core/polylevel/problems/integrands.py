"""Classic integrands on the unit cube, with their exact integrals. Several are from Genz's test families."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import erf, hyp1f1, ndtr, ndtri

from polylevel._types import Array


@dataclass(frozen=True, eq=False)
class Integrand:
    """A function on the unit cube, with its exact integral.

    Attributes
    ----------
    function : callable
        Takes (n, d) points, and returns (n,) values.
    d : int
        The dimension.
    exact : float
        The integral over [0, 1]^d.
    """

    function: Callable[[Array], Array]
    d: int
    exact: float


def integrands() -> dict[str, Integrand]:
    """Classic test integrands. They range from smooth to discontinuous, and from 2 dimensions to 100.

    Returns
    -------
    dict of Integrand
        By name, such as "Keister, d = 3".
    """
    frequencies = np.arange(1, 5) / 2
    return {
        "Keister, d = 3": _keister(3),
        "Keister, d = 8": _keister(8),
        "Oscillation, d = 4": Integrand(
            lambda x: np.sin(x @ frequencies), 4, np.prod(np.expm1(1j * frequencies) / (1j * frequencies)).imag
        ),
        "Product peak, d = 3": Integrand(
            lambda x: 1 / np.prod(1 + 25 * (x - 0.3) ** 2, axis=1), 3, ((math.atan(3.5) + math.atan(1.5)) / 5) ** 3
        ),
        "Corner peak, d = 5": Integrand(lambda x: (1 + x.sum(axis=1) / 5) ** -6, 5, 5**5 / math.prod(range(6, 11))),
        "Gaussian peak, d = 6": Integrand(
            lambda x: np.exp(-4 * np.sum((x - 0.4) ** 2, axis=1)), 6, (np.pi**0.5 / 4 * (erf(1.2) + erf(0.8))) ** 6
        ),
        "Kink, d = 4": Integrand(
            lambda x: np.exp(-2 * np.abs(x - 0.3).sum(axis=1)), 4, (1 - (math.exp(-0.6) + math.exp(-1.4)) / 2) ** 4
        ),
        "Jump, d = 2": Integrand(
            lambda x: np.exp(x.sum(axis=1)) * (x < [0.3, 0.7]).all(axis=1), 2, math.expm1(0.3) * math.expm1(0.7)
        ),
        "Normal orthant, d = 5": Integrand(_orthant, 5, 1 / 7),
        "Asian option, d = 12": _asian_call(12, price=100, rate=0.05, volatility=0.2),
        "Fading product, d = 100": Integrand(lambda x: np.prod(1 + (x - 0.5) / np.arange(1, 101) ** 2, axis=1), 100, 1),
    }


def _keister(d: int) -> Integrand:
    """∫ cos‖x‖ exp(−‖x‖²) over all of space (Keister, 1996)."""

    def function(x: Array) -> Array:
        return np.pi ** (d / 2) * np.cos(np.sqrt(np.sum(ndtri(x) ** 2, axis=1) / 2))

    return Integrand(function, d, np.pi ** (d / 2) * hyp1f1(d / 2, 0.5, -0.25))


def _orthant(x: Array) -> Array:
    """P(X ≤ 0) for six standard normals with correlation ½, by conditioning on one after another (Genz, 1992)."""
    factor = np.linalg.cholesky((1 + np.eye(6)) / 2)
    normals = np.empty_like(x)
    chance = np.full(len(x), 0.5)
    product = np.full(len(x), 0.5)
    for j in range(1, 6):
        normals[:, j - 1] = ndtri(x[:, j - 1] * chance)
        chance = ndtr(-(normals[:, :j] @ factor[j, :j]) / factor[j, j])
        product *= chance
    return product


def _asian_call(d: int, price: float, rate: float, volatility: float) -> Integrand:
    """A one-year call, at the money, on the geometric mean of d prices, with the path built step by step."""
    remaining = np.arange(d, 0, -1) / d
    loadings = volatility * remaining / math.sqrt(d)
    drift = (rate - volatility**2 / 2) * remaining.mean()
    spread = float(np.linalg.norm(loadings))
    worth = price * math.exp(-rate)
    exact = worth * (math.exp(drift + spread**2 / 2) * ndtr(drift / spread + spread) - ndtr(drift / spread))
    return Integrand(lambda x: worth * np.maximum(np.expm1(drift + ndtri(x) @ loadings), 0), d, exact)
