"""One integral's points and values as they double, and its interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from polylevel import constants
from polylevel._types import Array, one_of
from polylevel.cubature.designs import DESIGNS, Lattice, Random, Sobol
from polylevel.cubature.periodising import MAPS
from polylevel.cubature.posterior import CRITERIA, PROBABILITY, Posterior, fit_kernel, posteriors
from polylevel.cubature.widths import tail_width

# These only save time: a kernel that is not fitted again gives a wider interval, which decides nothing.
#: γ is fitted again once the interval is within this factor of its goal, or n has grown by the second factor.
_NEAR_GOAL = 1.6
_STALE_GROWTH = 128
#: Up to this n, each fit scans all γ afresh. So it does where the values are this much rougher than the kernel, which
#: a wrong minimum causes, up to the last n.
_SCAN_UP_TO = 2**10
_MISFIT = 2.5
_RESCAN_UP_TO = 2**16
#: A γ from fewer points than this is not carried on.
_LEAST_FIT = 256
#: The smoother kernel is not tried again once its score, a log-likelihood for each point, trails by this much.
_HOPELESS_SCORE = 0.2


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


@dataclass(frozen=True, eq=False)
class Mean:
    """What n values say. Arrays have an entry for each output."""

    n: int
    estimate: Array
    half_width: Array
    #: The values' L2 norm and largest deviation, whether that is only round-off, and whether few points carry it all.
    norm: Array
    spread: Array
    is_constant: np.ndarray
    rests_on_few: np.ndarray
    posteriors: Sequence[Posterior]


class Rule:
    #: (Q, n), in the order of the points, and their mean.
    values: Array
    estimate: Array
    mean: Mean

    def __init__(self, d: int, options: Options, rng: np.random.Generator) -> None:
        self.options = options
        self.design = DESIGNS[options.design](d, rng)
        self.n = 0
        #: For each output, the n of its last fit, and each order still in the running with its γ, the best first.
        self._kernels: dict[int, tuple[int, list[tuple[int, float]]]] = {}

    def points(self, n: int) -> Iterator[tuple[Array, Array | float]]:
        """The points of the open unit cube that lead up to n, a block at a time, each with the map's Jacobian."""
        psi, slope = MAPS[self.options.map]
        step = min(n - self.n, 2 ** (18 - (self.design.d - 1).bit_length()))
        for start in range(self.n, n, step):
            u = self.design.points(start, start + step, n)
            mapped = u if self.options.map == "none" else np.clip(psi(u), 2.0**-53, 1 - 2.0**-53)
            yield mapped, slope(u).prod(axis=1, keepdims=True) if slope else 1.0

    def add(self, parts: list[Array]) -> None:
        self.values = np.concatenate([self.values.T, *parts] if self.n else parts).T.copy()
        self.n = self.values.shape[1]
        # Taking a value out first makes the mean of equal values exact.
        self.estimate = self.values[:, 0] + (self.values - self.values[:, :1]).mean(axis=1)

    def assess(self, goal: Array | float = np.inf, noise: Array | float = 0.0) -> None:
        """Find the interval. While it is far wider than `goal`, the last γ serves, which saves most of the time.

        `noise` is the round-off in the values, where they are differences of larger ones.
        """
        deviations = self.values - self.estimate[:, None]
        # The kernel is fitted to values of size 1, so that no scale can overflow.
        scales = np.maximum(np.maximum(deviations.max(axis=1), -deviations.min(axis=1)), 1e-300)
        deviations /= scales[:, None]
        squares = deviations**2
        variances = squares.sum(axis=1) / self.n
        fourths = np.vecdot(squares, squares) / self.n
        found = []
        if isinstance(self.design, Random) or not variances.any():
            widths = stdtrit(self.n - 1, PROBABILITY) * np.sqrt(variances / (self.n - 1))
            widths *= constants.WIDTH_FACTORS["random", 0] if self.options.calibrated else 1
        else:
            goals = np.broadcast_to(goal, scales.shape)
            found = [
                self._posterior(self.design, q, row, float(goals[q]) / float(scales[q]))
                for q, row in enumerate(deviations)
            ]
            widths = np.array([self._width(posterior) for posterior in found])
        for q in np.flatnonzero(self.options.calibrated & (fourths > constants.HEAVY_KURTOSIS * variances**2)):
            widths[q] = np.hypot(widths[q], tail_width(deviations[q]))
        norm = np.hypot(self.estimate, scales * np.sqrt(variances))
        # Each value, and their mean, is itself rounded.
        round_off = 4 * np.finfo(float).eps * norm
        spread = scales * (variances > 0)
        self.mean = Mean(
            self.n,
            self.estimate,
            np.maximum(widths * scales, round_off),
            norm,
            spread,
            is_constant=spread <= np.maximum(noise, round_off),
            rests_on_few=self.n * variances**2 < min(constants.LEAST_SUPPORT, self.n / 6) * fourths,
            posteriors=found,
        )

    def _posterior(self, design: Sobol | Lattice, output: int, values: Array, goal: float) -> Posterior:
        n = self.n
        power = design.power(values)
        criterion = self.options.criterion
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
        factor = constants.WIDTH_FACTORS[self.options.design, posterior.order]
        # On Sobol' points the factor already allows for values that much rougher than the kernel.
        allowed_roughness = factor if self.options.design == "sobol" else 1
        return width * factor * max(posterior.check.roughness / allowed_roughness, 1) ** 0.5
