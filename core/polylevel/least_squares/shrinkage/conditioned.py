"""A hypothesis's fit to some runs, which need not be those that it was tuned on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polylevel import constants
from polylevel._pieces import row_blocks
from polylevel._types import Array
from polylevel.least_squares.estimator import Data
from polylevel.least_squares.shrinkage.hypothesis import Hypothesis
from polylevel.least_squares.shrinkage.prior import Prior
from polylevel.polynomials.reach import cut_sides
from polylevel.sampling.mixture import Mixture

_QUADRATURE_POINTS = 1000


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The posterior of the mapped output at some points, in units of σ². `stretch` carries it to the output."""

    prior: Prior
    table: Array
    scales: Array
    explained: Array
    mean_part: Array
    stretch: Array

    @property
    def noise(self) -> Array:
        return self.prior.nugget * self.prior.total * self.scales**2

    @property
    def variances(self) -> Array:
        before = self.prior.diagonal(self.table) * self.scales**2
        return np.maximum(before - np.sum(self.explained**2, axis=0) + self.mean_part**2, 0)

    def covariance(self, other: "Uncertainty") -> Array:
        before = self.prior.covariance(self.table, other.table) * np.outer(self.scales, other.scales)
        return before - self.explained.T @ other.explained + np.outer(self.mean_part, other.mean_part)


class Conditioned:
    def __init__(self, hypothesis: Hypothesis, data: Data) -> None:
        self._hypothesis = hypothesis
        self._prior = hypothesis.prior
        self._data = data
        self.z = data.z
        self._table = hypothesis.axes.table(data.z)
        self._scales = hypothesis.scales(data.z)
        self._map = hypothesis.output_map and hypothesis.output_map.extended(data.difference)
        self._values = self._map.forward(data.difference) if self._map else data.difference
        covariance = self._prior.covariance(self._table, self._table)
        self._posterior = hypothesis.posterior(covariance, self._scales, self._values, data.control)
        self.slope = self._posterior.slope

    def __call__(self, z: Array, is_tame: bool) -> Array:
        """The fit less slope × control. With `is_tame`, it goes on as a parabola past the runs in a tail."""
        outward = (z - np.clip(z, *self._extent)) * is_tame
        is_far = outward.any(axis=1)
        mapped = self._mapped(z - outward)
        if is_far.any():
            step = 0.1
            edge = mapped[is_far]
            outer, inner = (self._mapped((z - (1 + h) * outward)[is_far]) for h in (-step, step))
            mapped[is_far] = edge + (outer - inner) / (2 * step) + (outer - 2 * edge + inner) / (2 * step**2)
        variances = np.zeros_like(mapped)
        if self._map and (is_past := ((mapped < 0) | (mapped > 1))[:, 0]).any():
            variances[is_past, 0] = self.uncertainty((z - outward)[is_past]).variances * self._posterior.variance
        return self._unmapped(mapped, variances)

    @cached_property
    def leave_one_out(self) -> Array:
        residuals = self._posterior.leave_one_out
        if self._map is None:
            return residuals
        variances = self._posterior.left_out_variances * self._posterior.variance
        return self._data.difference - self._unmapped(self._values - residuals, variances)

    @property
    def left_out_variances(self) -> Array:
        """What the prior expects of the squares of those residuals, in units of σ²."""
        # At the run's own value, the map's slope would excuse whatever is far out.
        stretch = self._stretch(self._values - self._posterior.leave_one_out)
        return self._posterior.left_out_variances.mean(axis=1) * stretch**2

    def uncertainty(self, z: Array) -> Uncertainty:
        table, scales, cross = self._cross(z)
        stretch = self._stretch(self._posterior.mean + cross.T @ self._posterior.dual)
        return Uncertainty(self._prior, table, scales, *self._posterior.explained(cross), stretch)

    def everywhere(self, rng: np.random.Generator) -> tuple[Uncertainty, Array]:
        """At points that reach far into the tails, with the weights that add its variances up to the squared error."""
        inputs = self._data.inputs
        N = len(inputs)
        indices = np.vstack([np.zeros((1, N), dtype=np.int64), *(k * np.eye(N, dtype=np.int64) for k in (1, 3))])
        mixture = Mixture.empty(inputs, "optimal").batch(indices, np.append(N, np.ones(2 * N)), _QUADRATURE_POINTS)
        z = mixture.draw(rng, stratified=True)
        uncertainty = self.uncertainty(z)
        return uncertainty, mixture.weights(z) * uncertainty.stretch**2 / len(z)

    def _cross(self, z: Array) -> tuple[Array, Array, Array]:
        """The table and the scales at these points, and their covariance with the runs, formed in the cache."""
        table = self._hypothesis.axes.table(z)
        scales = self._hypothesis.scales(z)
        blocks = row_blocks(len(z), len(self._scales), entries=2**16)
        cross = np.hstack([self._prior.covariance(self._table, table[:, rows]) for rows in blocks])
        return table, scales, cross * self._scales[:, None] * scales

    def _mapped(self, z: Array) -> Array:
        blocks = row_blocks(len(z), len(self._scales), entries=2**20)
        return self._posterior.mean + np.vstack([self._cross(z[rows])[2].T @ self._posterior.dual for rows in blocks])

    def _unmapped(self, mapped: Array, variances: Array) -> Array:
        """Mapping back raises a guess to a power, so past the values seen the map's slope may grow only by a factor,
        which is larger the more accurate the fit is."""
        if self._map is None:
            return mapped
        error = np.sqrt(np.mean(self._posterior.leave_one_out**2)) + 1e-10
        furthest = np.log(2 + constants.TRUSTED_ERROR / error) / (abs(self._map.bend) + 1e-3)
        within = np.clip(mapped, 0, 1)
        excess = mapped - within
        # All of an excess of many standard deviations is believed, and half of one of two.
        excess *= excess**2 / (excess**2 + 4 * variances + 1e-300)
        return self._map.backward(within + np.clip(excess, -furthest, furthest))

    def _stretch(self, mapped: Array) -> Array:
        return self._map.stretch(np.clip(mapped[:, 0], 0, 1)) if self._map else np.ones(len(mapped))

    @cached_property
    def _extent(self) -> Array:
        """The lowest and highest run in each input, on the sides where its law has a tail."""
        ends = np.array([self._data.z.min(axis=0), self._data.z.max(axis=0)])
        return np.where(cut_sides(self._data.inputs), ends, [[-np.inf], [np.inf]])
