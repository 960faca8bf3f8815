"""How a function's best polynomial error falls with the total degree: measured up to one degree, extended past it."""

from dataclasses import dataclass

import numpy as np

from polylevel._types import Array
from polylevel.least_squares.fit import Fit
from polylevel.least_squares.validation import ROUND_OFF, root_mean_square

#: From a power of the degree, at 0, through geometric decay, at 1, to that of entire functions.
_BENDS = np.linspace(0, 1.3, 14)
_RATES = (0.1, 40.0)
#: An error this small beside the norm is round-off.
_EXACT = 100 * ROUND_OFF


def best_errors(fit: Fit, output: int) -> Array:
    """The norm of what was fitted, then its distance from the polynomials of degree 0, 1, ... up to the fit's."""
    seen = fit.diagnostics
    K = len(fit.space)
    in_sample = root_mean_square(seen.residuals, seen.system.weights)[output]
    beyond = in_sample**2 / (1 - K / seen.samples)
    # Each coefficient carries an even share of the sampling noise.
    noise = beyond / (seen.samples - K)
    shells = np.bincount(fit.space.indices.sum(axis=1), fit.coefficients[:, output] ** 2 - noise).clip(0)
    squares = np.append(np.cumsum(shells[::-1])[::-1], 0) + beyond
    return np.sqrt(squares) + ROUND_OFF * np.sqrt(squares[0]) + 1e-150


@dataclass(frozen=True, eq=False)
class Decay:
    #: As `best_errors` returns them.
    errors: Array
    #: −d log(error)/d log(degree + 1) at the last measured degree, and the power of the degree with which that grows.
    rate: float
    bend: float

    @classmethod
    def of(cls, errors: Array) -> "Decay":
        # Round-off is no part of the trend.
        by_degree = errors[1 : max(int(np.sum(errors > _EXACT * errors[0])) + 1, 3)]
        # A symmetric function gains nothing from every other degree, so degrees are compared two apart.
        degrees = np.arange(len(by_degree))[:: -2 if len(by_degree) > 2 else -1]
        degrees = degrees[: max(3, len(degrees) * 2 // 3)]
        x = (degrees + 1) / len(by_degree)
        fall = np.log(by_degree[degrees] / by_degree[-1])
        fits = []
        for bend in _BENDS if len(degrees) > 2 else [0.5]:
            shape = -_box_cox(x, bend)
            rate = shape @ fall / (shape @ shape)
            fits.append((np.sum((fall - rate * shape) ** 2), np.clip(rate, *_RATES), bend))
        return cls(errors, *map(float, min(fits)[1:]))

    @property
    def degree(self) -> int:
        return len(self.errors) - 2

    @property
    def is_exact(self) -> bool:
        return bool(self.errors[-1] <= _EXACT * self.errors[0])

    def extended(self, degree: int, rate: float) -> Array:
        """The errors up to `degree`, falling at `rate` where the measurements end."""
        further = np.arange(1, degree - self.degree + 1, dtype=float)
        if self.degree >= 2:
            # The first of two degrees gains the same share of their fall as it did last time.
            before, between, last = np.log(self.errors[-3:])
            further[::2] += 2 * (before - between) / max(before - last, 1e-12) - 1
        fall = np.exp(-rate * _box_cox(1 + further / (self.degree + 1), self.bend))
        floor = ROUND_OFF * self.errors[0]
        return np.concatenate([self.errors, np.maximum(self.errors[-1] * fall, floor)])[: degree + 2]


def _box_cox(x: Array, power: float) -> Array:
    return (x**power - 1) / power if power else np.log(x)
