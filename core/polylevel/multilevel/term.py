"""One term of S_L f = Σ_ℓ Π_{L−ℓ} (f_ℓ − f_{ℓ−1}) on a space of total degree, and the bias that such terms leave."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np

from polylevel._types import Array
from polylevel.least_squares.fit import Fit, solve
from polylevel.least_squares.system import RankError, System
from polylevel.models.budget import Halt
from polylevel.models.runner import Runner
from polylevel.multilevel.assessment import Part
from polylevel.multilevel.bias import remaining_bias
from polylevel.multilevel.bounds import inflation, root_mean_square
from polylevel.multilevel.schedules import Step
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.index_sets import total_degree
from polylevel.polynomials.space import Space
from polylevel.sampling.mixture import Mixture

#: A fit whose G has a smaller eigenvalue amplifies its residual too much, and draws more points.
LEAST_EIGENVALUE = 0.04
_MIN_CHECKS = 16
_MAX_TOP_UPS = 8


class Term:
    """The runs on the last of `levels`, less those on the first if there are two, and their fit."""

    fit: Fit
    #: The bound on the fit's L2 error, for each output.
    error: Array

    def __init__(self, runner: Runner, levels: tuple[int, ...], measure: str, rng: np.random.Generator) -> None:
        self.runner, self.levels, self.rng = runner, levels, rng
        self.level, self.is_difference, self.stage = levels[-1], len(levels) > 1, 0
        self.mixture = Mixture.empty(runner.model.inputs, measure)
        self._z: list[Array] = []
        self._values: list[Array] = []

    @property
    def cost(self) -> float:
        return sum(map(self.runner.cost, self.levels))

    @property
    def norm(self) -> Array:
        """The L2 norm of what this term fits, raised by its sampling error."""
        seen = self.fit.diagnostics
        residual = root_mean_square(seen.residuals, seen.system.weights)
        return np.hypot(self.fit.norm + self.error / np.sqrt(seen.samples), residual)

    def missing_work(self, step: Step) -> float:
        """What `refit` will cost, unless it has to draw more."""
        return (max(step.samples - self.mixture.size, 0) + max(step.terms, _MIN_CHECKS)) * self.cost

    def space(self, degree: int) -> Space:
        return Space(self.mixture.inputs, total_degree(len(self.mixture.inputs), degree))

    def fit_to(self, space: Space, size: int, conditioned: bool = False) -> None:
        """Fit all runs, after making as many more as it takes to have `size`."""
        if size > self.mixture.size:
            self._draw(self.mixture.top_up(space.indices, size), "fit")
        z = np.concatenate(self._z)
        system = System(space, z, self.mixture.weights(z), self.runner.checkpoint, is_drawn=True)
        self.fit = solve(system, np.concatenate(self._values), conditioned)

    def fit_stably(self, space: Space, size: int, conditioned: bool = False) -> None:
        """`fit_to`, with half as many runs again for as long as G is ill conditioned."""
        for _ in range(_MAX_TOP_UPS):
            try:
                self.fit_to(space, size, conditioned)
                if conditioned or self.fit.diagnostics.extremes[0] >= LEAST_EIGENVALUE:
                    return
            except RankError:
                pass
            size = self.mixture.size * 3 // 2
        raise Halt(
            f"Level {self.level} is still ill conditioned with {self.mixture.size:,} points for {len(space):,} terms. "
            "Use measure='optimal'."
        )

    def judge(self, checks: Mixture) -> None:
        """Bound the fit's error from new points."""
        z, values = self._draw(checks, "check")
        weights, seen = checks.weights(z), self.fit.diagnostics
        residuals = values - self.fit.space.products.apply(z, self.fit.coefficients)
        # The fit's own residuals, scaled up for the freedom that it had, guard against lucky check points.
        floor = root_mean_square(seen.residuals, seen.system.weights) / (1 - len(self.fit.space) / seen.samples)
        self.error = np.maximum(root_mean_square(residuals, weights), floor) * inflation(residuals, weights, len(z))

    def refit(self, stage: int, step: Step, conditioned: bool) -> None:
        """Fit, then judge the fit on new points, which join the next fit."""
        self.stage, space = stage, self.space(step.degree)
        self.fit_stably(space, step.samples, conditioned)
        self.judge(self.mixture.batch(space.indices, np.ones(step.terms), max(step.terms, _MIN_CHECKS)))

    def part(self) -> Part:
        seen = self.fit.diagnostics
        correction = Expansion(self.fit.space, self.fit.coefficients)
        deviation = partial(float, seen.gram_deviation)
        return Part(self.level, correction, seen.samples, deviation, self.error, self.mixture.size * self.cost)

    def _draw(self, batch: Mixture, use: str) -> tuple[Array, Array]:
        z = batch.draw(self.rng)
        role = {"stage": self.stage, "use": use}
        runs = self.runner.run(batch.inputs.physical(z), self.levels, role, batch.described)
        values = runs[self.level] - runs[self.levels[0]] if self.is_difference else runs[self.level]
        self.mixture += batch
        self._z.append(z)
        self._values.append(values)
        return z, values


def bias_beyond(runner: Runner, base: Term, differences: Sequence[Term], declared_ratio: float) -> tuple[Array, Array]:
    """The norms of evenly spaced differences, and the distance from their finest level to the model's target."""
    scale = base.norm
    is_finest = [base, *differences][-1].level == runner.model.max_level
    if not runner.model.is_hierarchy:
        return np.empty((0, len(scale))), np.full(len(scale), 0 if is_finest else np.inf)
    norms = np.reshape([term.norm for term in differences], (-1, len(scale)))
    overlaps = [overlap(coarse.fit, fine.fit) for coarse, fine in itertools.pairwise(differences[-3:])]
    one_signed = [all(shared[q] >= 0 for shared in overlaps) for q in range(len(scale))]
    return norms, np.array(
        [remaining_bias(norms[:, q], scale[q], declared_ratio, one_signed[q], is_finest)[0] for q in range(len(scale))]
    )


def overlap(first: Fit, second: Fit) -> Array:
    """The inner product of two fits. Total degree lists its terms in one order, so the shorter lines up."""
    K = min(len(first.space), len(second.space))
    return np.einsum("kq,kq->q", first.coefficients[:K], second.coefficients[:K])
