"""One way to see the runs: a choice of axes, a map or a scale of the output, and the prior that suits them best."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import optimize

from polylevel import constants
from polylevel._pieces import row_blocks
from polylevel._types import Array, Checkpoint
from polylevel.least_squares.estimator import Data
from polylevel.least_squares.shrinkage.axes import Axes
from polylevel.least_squares.shrinkage.output_map import OutputMap
from polylevel.least_squares.shrinkage.posterior import Posterior
from polylevel.least_squares.shrinkage.prior import Prior
from polylevel.sampling.mixture import Mixture

_QUADRATURE_POINTS = 1000
_MOST_STEPS = 60
#: The search ends when a step gains less than about this much deviance.
_LEAST_GAIN = 0.01
#: The deviance of scores whose covariance cannot be factorised.
_HOPELESS = 1e6


@dataclass(frozen=True, eq=False)
class Hypothesis:
    axes: Axes
    prior: Prior
    #: Only for one output with no control. Its bend is learnt if `learns_map`.
    output_map: OutputMap | None = None
    learns_map: bool = False
    #: Where a correction may be in proportion to the output: that output's size at given points.
    scale: Callable[[Array], Array] | None = None
    #: −2 log of its posterior density, at the runs that it was tuned on.
    deviance: float = np.inf

    def tuned(self, data: Data, checkpoint: Checkpoint, rng=None) -> "Hypothesis":
        """With the most probable scores, found by L-BFGS. They are the prior's, then the ridges' turns, then the bend."""
        plain = self.axes.of_inputs(data.z)
        scales = self.scales(data.z)
        outer = np.outer(scales, scales)
        count = len(self.prior.scores)
        first = self.axes.directions
        spread = constants.RIDGE_SPREAD * (np.abs(first) + 1 / np.sqrt(len(plain)))

        def turned(x: Array) -> tuple[Array, Array]:
            weights = first + spread * x[count:-1].reshape(first.shape)
            lengths = np.linalg.norm(weights, axis=1, keepdims=True)
            return weights / lengths, lengths

        def at(x: Array) -> Hypothesis:
            output_map = self.output_map
            if self.learns_map:
                output_map = OutputMap.over(data.difference, float(np.clip(constants.PRIOR_BEND * x[-1], -20, 20)))
            axes = replace(self.axes, directions=turned(x)[0])
            return replace(self, axes=axes, prior=replace(self.prior, scores=x[:count]), output_map=output_map)

        def objective(x: Array) -> tuple[float, Array]:
            checkpoint()
            trial = at(x)
            table = trial.axes.with_ridges(plain)
            covariance = trial.prior.covariance(table, table)
            values = trial.output_map.normalised(data.difference) if trial.output_map else data.difference
            try:
                posterior = trial.posterior(covariance, scales, values, data.control)
            except np.linalg.LinAlgError:
                return _HOPELESS, 2 * x
            by_scores, by_table = trial.prior.gradient(table, covariance, posterior.deviance_by_covariance * outer)
            directions, lengths = turned(x)
            by_turns = trial.axes.gradient(table, by_table)
            by_turns = spread * (by_turns - directions * np.vecdot(directions, by_turns)[:, None]) / lengths
            by_bend = 0.0
            if self.learns_map and trial.output_map:
                change = trial.output_map.normalised_by_bend(data.difference)
                by_bend = constants.PRIOR_BEND * np.sum(posterior.deviance_by_values * change)
            return posterior.deviance + (x - centre) @ (x - centre), np.concatenate([by_scores, by_turns.ravel(), [by_bend]]) + 2 * (x - centre)

        bend = self.output_map.bend / constants.PRIOR_BEND if self.learns_map and self.output_map else 0
        start = np.concatenate([self.prior.scores, np.zeros(first.size), [bend]])
        centre = 0 if rng is None else rng * np.random.default_rng(int(abs(rng) * 1000) % 97).standard_normal(len(start))
        # L-BFGS-B stops on a relative gain, so the objective is moved to a known size.
        offset = 1e4 - objective(start)[0]

        def shifted(x: Array) -> tuple[float, Array]:
            value, gradient = objective(x)
            return value + offset, gradient

        options = {"maxfun": _MOST_STEPS, "ftol": _LEAST_GAIN / 1e4, "maxcor": 30}
        best = optimize.minimize(shifted, start, jac=True, method="L-BFGS-B", options=options)
        return replace(at(best.x), deviance=float(best.fun - offset) + constants.RIDGE_COST * first.size)

    def with_ridge(self, data: Data) -> "Hypothesis":
        """The first ridge starts along the linear terms, and later ones along the strongest interaction left."""
        N = self.axes.directions.shape[1]
        linear = self.axes.of_inputs(data.z)[:, :, 0] * self.prior.variances[:N, :1]
        dual = Conditioned(self, data).posterior.dual[:, 0]
        direction = linear @ dual
        if len(self.axes.directions):
            interactions = (linear * dual) @ linear.T
            np.fill_diagonal(interactions, 0)
            direction = np.linalg.svd(interactions)[0][:, 0]
        direction = direction / (np.abs(direction).max() + 1e-300) + 1e-9
        directions = np.vstack([self.axes.directions, direction / np.linalg.norm(direction)])
        return replace(self, axes=replace(self.axes, directions=directions), prior=self.prior.restarted(1))

    def for_more_runs(self, data: Data) -> "Hypothesis":
        return replace(self, output_map=self.output_map and self.output_map.extended(data.difference))

    def scales(self, z: Array) -> Array:
        return np.ones(len(z)) if self.scale is None else self.scale(z)

    def posterior(self, covariance: Array, scales: Array, values: Array, control: Array | None) -> Posterior:
        # Far-out runs have variances whose round-off is more than the nugget.
        noise = self.prior.nugget * self.prior.total + len(scales) * np.finfo(float).eps * covariance.diagonal()
        return Posterior((covariance + np.diag(noise)) * np.outer(scales, scales), values, control)


class Conditioned:
    """A hypothesis's fit to some runs, which need not be those that it was tuned on."""

    def __init__(self, hypothesis: Hypothesis, data: Data) -> None:
        self._hypothesis = hypothesis
        self._prior = hypothesis.prior
        self._data = data
        self._table = hypothesis.axes.table(data.z)
        self._scales = hypothesis.scales(data.z)
        self._map = hypothesis.output_map and hypothesis.output_map.extended(data.difference)
        self._values = self._map.forward(data.difference) if self._map else data.difference
        covariance = self._prior.covariance(self._table, self._table)
        self.posterior = hypothesis.posterior(covariance, self._scales, self._values, data.control)
        self.slope = self.posterior.slope

    def __call__(self, z: Array) -> Array:
        """The fit less slope × control."""
        blocks = row_blocks(len(z), len(self._scales), entries=2**16)
        table = self._hypothesis.axes.table(z)
        scales = self._hypothesis.scales(z)
        return np.vstack([self._values_at(table[:, rows], scales[rows]) for rows in blocks])

    @cached_property
    def leave_one_out(self) -> Array:
        residuals = self.posterior.leave_one_out
        if self._map is None:
            return residuals
        doubt = self.posterior.left_out_variances * self.posterior.variance
        return self._data.difference - self._unmapped(self._values - residuals, doubt)

    @property
    def left_out_variances(self) -> Array:
        """What the prior expects of the squares of those residuals, in the units of `Uncertainty`."""
        return self.posterior.left_out_variances.mean(axis=1) * self._stretch(self._values) ** 2

    def uncertainty(self, z: Array) -> "Uncertainty":
        return self._uncertainty(self._hypothesis.axes.table(z), self._hypothesis.scales(z))

    def everywhere(self, rng: np.random.Generator) -> tuple["Uncertainty", Array]:
        """At points that reach far into the tails, with the weights that turn its squares into the output's mean square."""
        inputs = self._data.inputs
        N = len(inputs)
        indices = np.vstack([np.zeros((1, N), dtype=np.int64), *(k * np.eye(N, dtype=np.int64) for k in (1, 3))])
        shares = np.append(N, np.ones(2 * N))
        mixture = Mixture.empty(inputs, "optimal").batch(indices, shares, _QUADRATURE_POINTS)
        z = mixture.draw(rng, stratified=True)
        uncertainty = self.uncertainty(z)
        return uncertainty, mixture.weights(z) * uncertainty.stretch**2 / len(z)

    def _uncertainty(self, table: Array, scales: Array) -> "Uncertainty":
        cross = self._cross(table, scales)
        stretch = self._stretch(np.clip(self._mapped(cross), 0, 1))
        return Uncertainty(self._prior, table, scales, *self.posterior.explained(cross), stretch)

    def _values_at(self, table: Array, scales: Array) -> Array:
        mapped = self._mapped(self._cross(table, scales))
        if self._map is None:
            return mapped
        past = np.flatnonzero((mapped < 0) | (mapped > 1))
        doubt = np.zeros_like(mapped)
        if len(past):
            doubt[past, 0] = self._uncertainty(table[:, past], scales[past]).variances * self.posterior.variance
        return self._unmapped(mapped, doubt)

    def _unmapped(self, mapped: Array, variances: Array) -> Array:
        """Go past the values seen only as far as the fit is sure of, since mapping back raises a guess to a power."""
        assert self._map is not None
        within = np.clip(mapped, 0, 1)
        excess = mapped - within
        excess *= excess**2 / (excess**2 + 4 * variances + 1e-300)
        return self._map.backward(within + np.clip(excess, -self._furthest, self._furthest))

    @cached_property
    def _furthest(self) -> float:
        """The map's slope may grow past the values seen by a factor that is larger the more accurate the fit is."""
        assert self._map is not None
        error = np.sqrt(np.mean(self.posterior.leave_one_out**2)) + 1e-10
        return float(np.log(2 + constants.TRUSTED_ERROR / error) / (abs(self._map.bend) + 1e-3))

    def _cross(self, table: Array, scales: Array) -> Array:
        return self._prior.covariance(self._table, table) * np.outer(self._scales, scales)

    def _mapped(self, cross: Array) -> Array:
        return self.posterior.mean + cross.T @ self.posterior.dual

    def _stretch(self, mapped: Array) -> Array:
        return self._map.stretch(mapped[:, 0]) if self._map else np.ones(len(mapped))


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
