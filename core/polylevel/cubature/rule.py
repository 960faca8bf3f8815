"""One integral's points and values as they double, and its interval."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from polylevel._types import Array, one_of
from polylevel.cubature.designs import DESIGNS, Lattice, Random, Sobol
from polylevel.cubature.periodising import MAPS
from polylevel.cubature.posterior import CRITERIA, PROBABILITY, Posterior, fit_kernel, posteriors

#: The plain formulas cover less than they claim. For each design and order: a factor on the width, and the roughness
#: that this factor already allows for. They are empirical, and benchmarks/cubature.py checks them.
CALIBRATION = {("sobol", 1): (1.5, 1.5), ("lattice", 1): (2.0, 1.0), ("lattice", 2): (3.0, 1.0)}
_MONTE_CARLO_FACTOR = 1.2
#: γ is fitted again once the interval is within this factor of its goal, or n has grown by the second factor.
_NEAR_GOAL, _STALE_GROWTH = 1.6, 128
#: Up to this n, each fit scans all γ afresh.
_SCAN_UP_TO = 2**10
#: So it does, up to a larger n, where the values are this much rougher than the kernel, which a wrong minimum causes.
_RESCAN_UP_TO, _MISFIT = 2**16, 2.5
#: A γ from fewer points than this is not carried on.
_LEAST_FIT = 256
#: The smoother kernel is not tried again once its score, a log-likelihood for each point, trails by this much.
_HOPELESS_SCORE = 0.2
#: Where the values' variation rests on fewer points than this, or than a sixth of them,
#: more of it may lie between the points.
_LEAST_SUPPORT = 10
_HEAVY_KURTOSIS = 50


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
    """`function(x, n)` returns (M, Q) values at (M, d) points of the open unit cube, which lead up to n points."""

    #: (Q,) arrays, once there are values.
    estimate: Array
    half_width: Array
    #: (Q, n), in the order of the points.
    values: Array

    def __init__(
        self, function: Callable[[Array, int], Array], d: int, options: Options, rng: np.random.Generator
    ) -> None:
        self._function, self.options = function, options
        self.design = DESIGNS[options.design](d, rng)
        self.n = 0
        self.posteriors: list[Posterior] = []
        #: For each output, the n of its last fit, and each order still in the running with its γ, the best first.
        self._kernels: dict[int, tuple[int, list[tuple[int, float]]]] = {}

    def extend(self, n: int) -> None:
        """Evaluate up to n points: any power of 2 at first, and then twice as many each time."""
        psi, slope = MAPS[self.options.map]
        step, parts = min(n - self.n, 2 ** (18 - (self.design.d - 1).bit_length())), []
        for start in range(self.n, n, step):
            u = self.design.points(start, start + step, n)
            values = self._function(u if self.options.map == "none" else np.clip(psi(u), 2.0**-53, 1 - 2.0**-53), n)
            parts.append(values * slope(u).prod(axis=1, keepdims=True) if slope else values)
        self.values, self.n = np.concatenate([self.values.T, *parts] if self.n else parts).T.copy(), n
        # Taking a value out first makes the mean of equal values exact.
        self.estimate = self.values[:, 0] + (self.values - self.values[:, :1]).mean(axis=1)

    def assess(self, goal: Array | float = np.inf, noise: Array | float = 0.0) -> None:
        """Find the interval. While it is far wider than `goal`, the last γ serves, which saves most of the time.

        `noise` is the round-off in the values, where they are differences of larger ones.
        """
        spread = self.values - self.estimate[:, None]
        # The kernel is fitted to values of size 1, so that no scale can overflow.
        scales = np.maximum(np.maximum(spread.max(axis=1), -spread.min(axis=1)), 1e-300)
        spread /= scales[:, None]
        squares = spread**2
        variances, fourths = squares.sum(axis=1) / self.n, np.vecdot(squares, squares) / self.n
        self.norm = np.hypot(self.estimate, scales * np.sqrt(variances))
        #: For each output: the largest deviation, whether that is only round-off, and whether few points carry it all.
        self.spread = scales * (variances > 0)
        self.is_constant = self.spread <= np.maximum(noise, 4 * np.finfo(float).eps * self.norm)
        self.rests_on_few = self.n * variances**2 < min(_LEAST_SUPPORT, self.n / 6) * fourths
        if isinstance(self.design, Random):
            widths = stdtrit(self.n - 1, PROBABILITY) * np.sqrt(variances / (self.n - 1))
            widths *= _MONTE_CARLO_FACTOR if self.options.calibrated else 1
        else:
            goals = np.broadcast_to(goal, scales.shape)
            self.posteriors = [
                self._posterior(self.design, q, row, float(goals[q]) / float(scales[q])) for q, row in enumerate(spread)
            ]
            widths = np.array([self._width(posterior) for posterior in self.posteriors])
        if self.options.calibrated:
            # Near a pole or a rare event, what the points have missed is as large as the largest value that they hit.
            widths = np.where(fourths > _HEAVY_KURTOSIS * variances**2, np.maximum(1.4 * widths, 3 / self.n), widths)
        # Each value, and their mean, is itself rounded.
        self.half_width = np.maximum(widths * scales, 4 * np.finfo(float).eps * self.norm)

    def probe(self, rng: np.random.Generator) -> Array:
        """The largest deviation from the estimate at a few independent points. A grid can alias; they cannot."""
        return np.abs(self._function(rng.random((8, self.design.d)), self.n) - self.estimate).max(axis=0)

    def _posterior(self, design: Sobol | Lattice, output: int, values: Array, goal: float) -> Posterior:
        n, power, criterion = self.n, design.power(values), self.options.criterion
        orders = design.orders if self.options.order is None else (self.options.order,)
        fitted_at, kernels = self._kernels.get(output, (0, [(order, 1.0) for order in orders]))
        scan = n <= _SCAN_UP_TO or fitted_at < _LEAST_FIT
        if _LEAST_FIT <= fitted_at > n / _STALE_GROWTH and goal < np.inf:
            order, shape = kernels[0]
            (lagging,) = posteriors(design, n, power, order, np.log([shape]), criterion)
            if lagging.check.roughness > _MISFIT and 4 * fitted_at <= n <= _RESCAN_UP_TO:
                scan = True
            elif self._width(lagging) > _NEAR_GOAL * goal:
                return lagging
        fits = [fit_kernel(design, n, power, order, criterion, None if scan else shape) for order, shape in kernels]
        fits.sort(key=lambda fit: fit.score)
        # A kernel that is too rough only widens the interval, so that one always stays in the running.
        alive = [fit for fit in fits if fit.order == 1 or fit.score < fits[0].score + _HOPELESS_SCORE or scan]
        if power.any():
            self._kernels[output] = n, [(fit.order, fit.shape) for fit in alive]
        return fits[0]

    def _width(self, posterior: Posterior) -> float:
        width = posterior.half_width(self.options.criterion)
        if not self.options.calibrated:
            return width
        factor, allowed_roughness = CALIBRATION[self.options.design, posterior.order]
        return width * factor * max(posterior.check.roughness / allowed_roughness, 1) ** 0.5
