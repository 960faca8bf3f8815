"""One integral's points and values as they double, and its interval."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from polylevel._types import Array, one_of
from polylevel.cubature.designs import DESIGNS, Lattice, Random, Sobol
from polylevel.cubature.periodising import MAPS
from polylevel.cubature.posterior import CRITERIA, PROBABILITY, Posterior, fit_kernel, posteriors

#: The plain formulas cover less than they claim. These factors are empirical: benchmarks/cubature.py checks them.
CALIBRATION = {"sobol": 1.5, "lattice": 2.0, "random": 1.2}
#: Up to this n the kernel is fitted at every doubling, and at _RESCAN_AT it is searched for afresh.
_ALWAYS_FIT, _RESCAN_AT = 2**10, 2**11
#: Where the values' variation rests on fewer points than this, more of it may lie between the points.
_LEAST_SUPPORT = 4


@dataclass(frozen=True)
class Options:
    design: str = "sobol"
    criterion: str = "full"
    periodise: str | None = None
    order: int | None = None
    calibrated: bool = True

    def __post_init__(self) -> None:
        one_of("design", self.design, DESIGNS)
        one_of("criterion", self.criterion, CRITERIA)
        one_of("periodise", self.map, MAPS)
        if self.order is not None and self.order not in DESIGNS[self.design].orders:
            raise ValueError(
                f"order={self.order!r} is not available: lattice kernels have order 1 or 2, and Sobol' ones order 1."
            )

    @property
    def map(self) -> str:
        return ("tent" if self.design == "lattice" else "none") if self.periodise is None else self.periodise


class Rule:
    """`function` takes (M, d) points of the open unit cube and returns (M, Q) values."""

    #: (Q,) arrays, once there are values.
    estimate: Array
    half_width: Array
    #: (Q, n), in the order of the points.
    values: Array

    def __init__(self, function: Callable[[Array], Array], d: int, options: Options, rng: np.random.Generator) -> None:
        self._function, self.options = function, options
        self.design = DESIGNS[options.design](d, rng)
        self.n = 0
        self.posteriors: list[Posterior] = []
        #: γ for each output and order.
        self._shapes: dict[tuple[int, int], float] = {}

    def extend(self, n: int) -> None:
        """Evaluate up to n points: any power of 2 at first, and then twice as many each time."""
        psi, slope = MAPS[self.options.map]
        step, parts = min(n - self.n, 2 ** (18 - (self.design.d - 1).bit_length())), []
        for start in range(self.n, n, step):
            u = self.design.points(start, start + step, n)
            values = self._function(u if self.options.map == "none" else np.clip(psi(u), 2.0**-53, 1 - 2.0**-53))
            parts.append(values * slope(u).prod(axis=1, keepdims=True) if slope else values)
        self.values, self.n = np.concatenate([self.values.T, *parts] if self.n else parts).T.copy(), n
        # Taking a value out first makes the mean of equal values exact.
        self.estimate = self.values[:, 0] + (self.values - self.values[:, :1]).mean(axis=1)

    def assess(self, goal: Array | float = np.inf) -> None:
        """Find the interval. While it is far wider than `goal`, the last γ serves, which saves most of the time."""
        spread = self.values - self.estimate[:, None]
        # The kernel is fitted to values of size 1, so that no scale can overflow.
        scales = np.maximum(np.maximum(spread.max(axis=1), -spread.min(axis=1)), 1e-300)
        spread /= scales[:, None]
        squares = spread**2
        self.is_constant = not squares.any()
        self.rests_on_few = bool((squares.sum(axis=1) ** 2 < _LEAST_SUPPORT * (squares**2).sum(axis=1)).any())
        self.norm = np.hypot(self.estimate, scales * np.sqrt(squares.mean(axis=1)))
        if isinstance(self.design, Random):
            widths = stdtrit(self.n - 1, PROBABILITY) * np.sqrt(squares.mean(axis=1) / (self.n - 1))
            widths *= CALIBRATION["random"] if self.options.calibrated else 1
        else:
            goals = np.broadcast_to(goal, scales.shape)
            self.posteriors = [
                self._posterior(self.design, q, row, float(goals[q]) / float(scales[q])) for q, row in enumerate(spread)
            ]
            widths = np.array([self._width(posterior) for posterior in self.posteriors])
        # Each value, and their mean, is itself rounded.
        self.half_width = np.maximum(widths * scales, 4 * np.finfo(float).eps * self.norm)

    def _posterior(self, design: Sobol | Lattice, output: int, values: Array, goal: float) -> Posterior:
        n, power, criterion = self.n, design.power(values), self.options.criterion
        orders = design.orders if self.options.order is None else (self.options.order,)
        if n > _ALWAYS_FIT and n != _RESCAN_AT and self.posteriors:
            last = self.posteriors[output]
            (lagging,) = posteriors(design, n, power, last.order, np.log([last.shape]), criterion)
            if self._width(lagging) > 2 * goal:
                return lagging
        fits = []
        for order in orders:
            start = None if n == _RESCAN_AT else self._shapes.get((output, order))
            fits.append(fit_kernel(design, n, power, order, criterion, start))
            self._shapes[output, order] = fits[-1].shape
        return min(fits, key=lambda posterior: posterior.score)

    def _width(self, posterior: Posterior) -> float:
        width = posterior.half_width(self.options.criterion)
        if not self.options.calibrated:
            return width
        return width * CALIBRATION[self.options.design] * max(posterior.check.roughness, 1) ** 0.5
