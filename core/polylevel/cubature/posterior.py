"""The Gaussian-process posterior of an integral, in O(n log n), and the fit of its kernel to the values.

With λ̊ the eigenvalues of C − 1, λ = λ̊ but for λ_0 = n + λ̊_0, and S = Σ_{k≥1} |ŷ_k|²/λ_k, the estimate is the
mean of the values and the half-width of its 99% interval is

    "mle"   2.58 √(S λ̊_0/λ_0)/n
    "full"  t_{n−1} √(S λ̊_0/(n − 1))/n
    "gcv"   2.58 √((λ̊_0/λ_0) Σ_{k≥1} |ŷ_k/λ_k|² / (n Σ 1/λ_k))

1 − n/λ_0 appears only as λ̊_0/λ_0, which does not cancel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from polylevel._types import Array
from polylevel.cubature.designs import Lattice, Sobol

CRITERIA = ("full", "mle", "gcv")
PROBABILITY = 0.995
_LOG_SHAPES = (-14.0, 5.0)
_SCAN_POINTS = 14
_STEP = 0.7


@dataclass(frozen=True)
class GaussianCheck:
    """If f were a draw from the process, the ŷ_k/√λ_k would be independent normal variables of one scale."""

    #: Their fourth moment over that of a normal law. Far above 1, a few modes hold much more than the kernel expects.
    kurtosis: float
    #: The mean square of those with small λ_k over that of all. Above 1, f is rougher than the kernel.
    roughness: float
    #: Whether both are within five standard errors, or a quarter, of 1.
    plausible: bool


@dataclass(frozen=True, eq=False)
class Posterior:
    n: int
    order: int
    #: γ.
    shape: float
    #: What the criterion minimises.
    score: float
    #: λ̊, each raised by `nugget`.
    eigenvalues: Array
    nugget: float
    power: Array
    multiplicities: Array | None

    @cached_property
    def _whitened(self) -> Array:
        return self.power[1:] / self.eigenvalues[1:]

    @cached_property
    def sum_of_squares(self) -> float:
        """S."""
        return float(_total(self._whitened, self.multiplicities))

    def half_width(self, criterion: str) -> float:
        n = self.n
        ring = self.eigenvalues[0]
        if criterion == "full":
            return float(stdtrit(n - 1, PROBABILITY) * np.sqrt(self.sum_of_squares * ring / (n - 1)) / n)
        scale = self.sum_of_squares / n
        if criterion == "gcv":
            trace = _total(1 / self.eigenvalues[1:], self.multiplicities) + 1 / (n + ring)
            scale = float(_total(self._whitened / self.eigenvalues[1:], self.multiplicities) / trace)
        return float(ndtri(PROBABILITY) * np.sqrt(scale * ring / (n + ring) / n))

    @cached_property
    def check(self) -> GaussianCheck:
        squares = self._whitened / max(self._whitened.mean(), 1e-300)
        # The error of the integral is made of modes as rough as those with the smallest eigenvalues.
        sample = np.sort(self.eigenvalues[1 :: len(squares) // 512 | 1])
        rough = self.eigenvalues[1:] <= sample[len(sample) // 4]
        # A Walsh mode is a real normal variable, and a Fourier mode a complex one.
        fourth, spread = (3, 3.3) if self.multiplicities is None else (2, 1.0)
        kurtosis = float(squares @ squares) / len(squares) / fourth
        roughness = float(squares @ rough / rough.sum())
        kurtosis_margin = max(0.25, 5 * spread / np.sqrt(len(squares)))
        roughness_margin = max(0.25, 5 * np.sqrt((fourth - 1) / rough.sum()))
        plausible = abs(kurtosis - 1) < kurtosis_margin and abs(roughness - 1) < roughness_margin
        return GaussianCheck(kurtosis, roughness, bool(plausible))


def posteriors(
    design: Sobol | Lattice, n: int, power: Array, order: int, log_shapes: Array, criterion: str
) -> list[Posterior]:
    """The posterior for each γ, from the squared transform of the values."""
    shapes = np.exp(log_shapes)
    counts = design.multiplicities(n)
    column = design.column(n, order, shapes)
    # Round-off blurs every eigenvalue by about this much. Adding it to all of them is the same as allowing for
    # that much noise in the values: no eigenvalue is zero or negative, and no width comes out too small.
    noise = np.sqrt(np.einsum("sn,sn->s", column, column) * n / column.shape[1])
    nuggets = 8 * np.finfo(float).eps * np.sqrt(design.d + np.log2(n)) * noise
    rings = design.eigenvalues(column)
    np.maximum(rings, 0, out=rings)
    rings += nuggets[:, None]
    first = n + rings[:, 0]
    rest = rings[:, 1:]
    if criterion == "gcv":
        # Scaling by the least eigenvalue leaves the score as it is, and keeps the squares in range.
        least = rest.min(axis=1)
        inverse = least[:, None] / rest
        scores = np.log(_total(power[1:] * inverse**2, counts) + 1e-300)
        scores -= 2 * np.log(_total(inverse, counts) + least / first)
    else:
        scores = np.log(_total(power[1:] / rest, counts) + 1e-300) + (_total(np.log(rest), counts) + np.log(first)) / n
    return [
        Posterior(n, order, float(shape), float(score), ring, float(nugget), power, counts)
        for shape, score, ring, nugget in zip(shapes, scores, rings, nuggets, strict=True)
    ]


def fit_kernel(
    design: Sobol | Lattice, n: int, power: Array, order: int, criterion: str, start: float | None
) -> Posterior:
    """The best γ, to about a tenth: by a walk from γ = `start`, or else from the best of a scan over all γ.

    The score can have several minima, so a walk is only for following one that a scan has found.
    """
    # Beyond this, C(x, x) is so large that the kernel is white noise.
    low = _LOG_SHAPES[0]
    high = min(_LOG_SHAPES[1], float(np.log(np.expm1(min(150 / design.d, 50)) / 3.3)))

    def at(*log_shapes: float) -> list[Posterior]:
        return posteriors(design, n, power, order, np.array(log_shapes), criterion)

    if start is None:
        step = (high - low) / (_SCAN_POINTS - 1)
        row = at(*np.linspace(low, high, _SCAN_POINTS))
    else:
        step = _STEP
        centre = float(np.clip(np.log(start), low + _STEP, high - _STEP))
        row = at(centre - step, centre, centre + step)
        while row[0].score < row[1].score and np.log(row[0].shape) - step > low:
            row = at(np.log(row[0].shape) - step) + row[:2]
        while row[2].score < row[1].score and np.log(row[2].shape) + step < high:
            row = row[1:] + at(np.log(row[2].shape) + step)

    best = min(range(len(row)), key=lambda i: row[i].score)
    if not 0 < best < len(row) - 1:
        return row[best]
    left, middle, right = (posterior.score for posterior in row[best - 1 : best + 2])
    offset = step * (left - right) / max(2 * (left - 2 * middle + right), 1e-300)
    if abs(offset) < 0.1:
        return row[best]
    return min([row[best], *at(np.log(row[best].shape) + offset)], key=lambda posterior: posterior.score)


def _total(terms: Array, multiplicities: Array | None) -> Array:
    """The sum over modes k ≥ 1."""
    return terms.sum(axis=-1) if multiplicities is None else terms @ multiplicities[1:]
