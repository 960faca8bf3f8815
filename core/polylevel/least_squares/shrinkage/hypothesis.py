"""One way to see the runs: a choice of axes, a map or a scale of the output, and the prior that suits them best."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from polylevel import constants
from polylevel._types import Array, Checkpoint
from polylevel.least_squares.estimator import Data
from polylevel.least_squares.shrinkage.axes import Axes
from polylevel.least_squares.shrinkage.output_map import OutputMap
from polylevel.least_squares.shrinkage.posterior import Posterior
from polylevel.least_squares.shrinkage.prior import Prior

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

    def tuned(self, data: Data, checkpoint: Checkpoint) -> "Hypothesis":
        """With the most probable scores, by L-BFGS. They are the prior's, then the ridges' turns, then the bend."""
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
            return posterior.deviance + float(x @ x), np.concatenate([by_scores, by_turns.ravel(), [by_bend]]) + 2 * x

        bend = self.output_map.bend / constants.PRIOR_BEND if self.learns_map and self.output_map else 0
        start = np.concatenate([self.prior.scores, np.zeros(first.size), [bend]])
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
        table = self.axes.table(data.z)
        values = self.output_map.forward(data.difference) if self.output_map else data.difference
        dual = self.posterior(self.prior.covariance(table, table), self.scales(data.z), values, data.control).dual[:, 0]
        linear = table[:N, :, 0] * self.prior.variances[:N, :1]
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
