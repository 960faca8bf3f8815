"""Laws, random thresholds, and the three kinds of case. Cases get their names from the functions that build them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from scipy import stats
from scipy.stats import qmc

import polylevel as pl
from catalogue import Case, Function

Array = np.ndarray
Law = Any
Tolerances = tuple[float, float]

GRAVITY = 9.81
GAS_CONSTANT = 8.314
SMOOTH = (3e-2, 3e-3)
KINKED = (1e-1, 3e-2)
#: For kinks that are large, or that cut across several inputs.
SHARP = (1.5e-1, 5e-2)
#: For jumps and steep fronts, which polynomials fit more slowly than kinks.
STEEP = (2e-1, 1e-1)


def lognormal(median: float, spread: float) -> Law:
    return stats.lognorm(spread, scale=median)


@cache
def _cube(dimension: int) -> Array:
    return qmc.Sobol(dimension, rng=7).random(2**14)


@dataclass(frozen=True)
class Threshold:
    """The governing quantity exceeds `value` with this probability."""

    governing: Function
    value: float
    probability: float


@dataclass
class Draw:
    """The random choices of one model."""

    rng: np.random.Generator
    thresholds: list[Threshold] = field(default_factory=list)

    def fraction(self) -> float:
        """Log-uniform between 0.3% and 30%."""
        return float(0.003 * 100 ** self.rng.random())

    def threshold(self, governing: Function, laws: list[Law]) -> float:
        """A value that `governing` exceeds with a random probability."""
        probability = self.fraction()
        y = np.column_stack([law.ppf(column) for law, column in zip(laws, _cube(len(laws)).T, strict=True)])
        value = float(np.quantile(governing(y), 1 - probability))
        self.thresholds.append(Threshold(governing, value, probability))
        return value


def _rates(laws: list[Law], smooth: bool, tolerances: Tolerances, order: float, gamma: float) -> dict[str, float]:
    rough = 1.5 if tolerances == STEEP else min(1.5 + len(laws) / 4, 3)
    alpha = min(3.5 + 0.6 * len(laws), 8) if smooth else rough
    return {"alpha": alpha, "beta_s": order, "beta_w": order, "gamma": gamma, "sigma": len(laws)}


def one_level(f: Function, laws: list[Law], tolerances: Tolerances, *, smooth: bool) -> Case:
    model = pl.Model(f, laws, cost=1, rates=_rates(laws, smooth, tolerances, 1, 1))
    return Case("", model, f, tolerances, smooth, laws=tuple(laws))


def listed(
    functions: list[Function], costs: list[float], laws: list[Law], tolerances: Tolerances, *, smooth: bool
) -> Case:
    gamma = float(np.log2(costs[-1] / costs[0])) / (len(costs) - 1)
    model = pl.Model(functions, laws, cost=costs, rates=_rates(laws, smooth, tolerances, 1, gamma))
    return Case("", model, functions[-1], tolerances, smooth, laws=tuple(laws))


def refined(
    scheme: Callable[[Array, int], Array],
    limit: Function,
    laws: list[Law],
    tolerances: Tolerances,
    *,
    order: int,
    gamma: int,
    max_level: int,
    smooth: bool,
) -> Case:
    rates = _rates(laws, smooth, tolerances, order, gamma)
    model = pl.Model.hierarchy(scheme, laws, cost=lambda level: 2 ** (gamma * level), max_level=max_level, rates=rates)
    return Case("", model, limit, tolerances, smooth, laws=tuple(laws))


def sine_eigenvalue(wavenumber: Array | float, step: Array | float) -> Array:
    """What central differences on this step make of wavenumber². A step of 0 gives the limit."""
    return (wavenumber * np.sinc(wavenumber * step / (2 * np.pi))) ** 2
