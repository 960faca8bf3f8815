"""The theorem's multilevel method and the single-level baseline: raise L until the estimated error is met.

S_L f = Σ_ℓ Π_{L−ℓ} (f_ℓ − f_{ℓ−1})
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from polylevel._types import Array
from polylevel.least_squares.fit import Fit, solve
from polylevel.least_squares.system import RankError, System
from polylevel.models.budget import Halt
from polylevel.models.rates import Rates
from polylevel.models.runner import Runner
from polylevel.models.store import StoredBatch
from polylevel.multilevel.assessment import Assessment, Part, observed_rates
from polylevel.multilevel.bias import exhausted_levels, remaining_bias
from polylevel.multilevel.bounds import inflation, root_mean_square
from polylevel.multilevel.result import Result
from polylevel.multilevel.schedules import POINTS_PER_TERM, Step
from polylevel.multilevel.tolerance import Tolerance
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.index_sets import total_degree
from polylevel.polynomials.space import Space
from polylevel.sampling.mixture import Mixture

MAX_TERMS = 25_000
MAX_POINTS = 5_000_000
#: A fit whose G has a smaller eigenvalue amplifies its residual too much, and draws more points.
LEAST_EIGENVALUE = 0.04
_MIN_CHECKS = 16
_MAX_TOP_UPS = 8


class _Term:
    """One term of the sum: the runs of f_level, less those of the level below if `is_difference`, and their fit."""

    fit: Fit
    error: Array

    def __init__(self, runner: Runner, level: int, is_difference: bool, measure: str, rng: np.random.Generator) -> None:
        self.runner, self.level, self.is_difference, self.rng = runner, level, is_difference, rng
        self.mixture = Mixture.empty(runner.model.inputs, measure)
        self._z: list[Array] = []
        self._values: list[Array] = []

    @property
    def cost(self) -> float:
        return self.runner.cost(self.level) + (self.runner.cost(self.level - 1) if self.is_difference else 0)

    def missing_work(self, step: Step) -> float:
        return (max(step.samples - self.mixture.size, 0) + max(step.terms, _MIN_CHECKS)) * self.cost

    def draw(self, batch: Mixture, use: str) -> tuple[Array, Array]:
        z, levels = batch.draw(self.rng), range(self.level - self.is_difference, self.level + 1)
        runs = self.runner.run(batch.inputs.physical(z), levels, {"stage": self.stage, "use": use}, batch.described)
        values = runs[self.level] - runs[self.level - 1] if self.is_difference else runs[self.level]
        self.mixture += batch
        self._z.append(z)
        self._values.append(values)
        return z, values

    def refit(self, stage: int, step: Step, conditioned: bool) -> None:
        """Fit, then judge the fit on new points, which join the next fit."""
        self.stage = stage
        space = Space(self.mixture.inputs, total_degree(len(self.mixture.inputs), step.degree))
        self.fit = self._stable_fit(space, step.samples, conditioned)
        checks = self.mixture.batch(space.indices, np.ones(step.terms), max(step.terms, _MIN_CHECKS))
        z, values = self.draw(checks, "check")
        weights = checks.weights(z)
        residuals = values - System(space, z, weights).evaluate(self.fit.coefficients)
        # The fit's own residuals, scaled up for the freedom that it had, guard against lucky check points.
        seen = self.fit.diagnostics
        floor = root_mean_square(seen.residuals, seen.system.weights) / (1 - step.terms / seen.samples)
        self.error = np.maximum(root_mean_square(residuals, weights), floor) * inflation(residuals, weights, len(z))

    def part(self) -> Part:
        seen = self.fit.diagnostics
        correction = Expansion(self.fit.space, self.fit.coefficients)
        deviation = partial(float, seen.gram_deviation)
        return Part(self.level, correction, seen.samples, deviation, self.error, self.mixture.size * self.cost)

    @property
    def norm(self) -> Array:
        """The L2 norm of what this term fits, raised by its sampling error."""
        seen = self.fit.diagnostics
        residual = root_mean_square(seen.residuals, seen.system.weights)
        return np.hypot(self.fit.norm + self.error / np.sqrt(seen.samples), residual)

    def _stable_fit(self, space: Space, size: int, conditioned: bool) -> Fit:
        for _ in range(_MAX_TOP_UPS):
            if size > self.mixture.size:
                self.draw(self.mixture.top_up(space.indices, size), "fit")
            z = np.concatenate(self._z)
            system = System(space, z, self.mixture.weights(z), self.runner.checkpoint)
            try:
                fit = solve(system, np.concatenate(self._values), conditioned)
                if conditioned or fit.diagnostics.extremes[0] >= LEAST_EIGENVALUE:
                    return fit
            except RankError:
                pass
            size = self.mixture.size * 3 // 2
        raise Halt(
            f"Level {self.level} is still ill conditioned with {self.mixture.size:,} points for {len(space):,} terms. "
            "Use measure='optimal'."
        )


def scheduled_steps(
    runner: Runner,
    tolerance: Tolerance,
    resume: Callable[[], tuple[int, list[StoredBatch]]],
    method: str,
    schedule: Callable[[int], Sequence[Step]],
    rates: Rates,
    measure: str,
    conditioned: bool,
) -> Iterator[Result]:
    model, single = runner.model, method == "single-level"
    # The single-level method fits its differences with degree 2, only to estimate the bias.
    differences: dict[int, _Term] = {}
    bases: dict[int, _Term] = {}
    progress, quadratic = [], math.comb(len(model.inputs) + 2, 2)
    # The points depend on the seed alone, so the stored one leads through all stored batches.
    seed, stored = resume()
    rng, stored_stage = np.random.default_rng(seed), max((batch.role["stage"] for batch in stored), default=-1)
    for stage in itertools.count():
        # Once the levels run out, the degrees go on rising.
        L = min(stage, model.max_level)
        steps = schedule(stage)[: L + 1]
        _refuse_oversized(steps, stage, runner)
        base = bases.setdefault(L * single, _Term(runner, L * single, False, measure, rng))
        if L:
            differences.setdefault(L, _Term(runner, L, True, measure, rng))
        plan = list(zip([base, *differences.values()], steps, strict=False))
        probe = (
            [(differences[L], Step(L, 2, quadratic, POINTS_PER_TERM * quadratic))]
            if single and L == stage > 0 and model.is_hierarchy
            else []
        )
        if stage > stored_stage:
            runner.require(sum(term.missing_work(step) for term, step in plan + probe))
        for term, step in plan + probe:
            term.refit(stage, step, conditioned and not (single and term.is_difference))

        norms, bias = _bias(runner, base, list(differences.values()), rates)
        assessment = Assessment([term.part() for term, _ in plan], bias, tolerance)
        progress.append((steps[0].degree, steps[0].terms, float(base.error.max())))
        seen = observed_rates(runner, norms.max(axis=1), progress)
        # Declared rates alone prove nothing: two differences must show a rate of their own.
        trusted = (len(norms) >= 2 or L == model.max_level) and stage >= stored_stage
        yield assessment.result(runner, method, trusted, observed_rates=seen)

        if obstacle := assessment.tail_obstacle():
            raise Halt(obstacle)
        if model.max_level == L and (bias >= assessment.goal).any():
            raise Halt(exhausted_levels(L, bias.max()))


def _bias(runner: Runner, base: _Term, differences: Sequence[_Term], rates: Rates) -> tuple[Array, Array]:
    scale = base.norm
    if not runner.model.is_hierarchy:
        return np.empty((0, len(scale))), np.full(
            len(scale), 0 if len(differences) == runner.model.max_level else np.inf
        )
    norms = np.reshape([term.norm for term in differences], (-1, len(scale)))
    # Total degree lists its terms in the same order at every degree, so the shorter fit lines up with the longer.
    overlaps = [
        np.einsum("kq,kq->q", fine.fit.coefficients, coarse.fit.coefficients[: len(fine.fit.space)])
        for coarse, fine in itertools.pairwise(differences[-3:])
    ]
    one_signed = [all(overlap[q] >= 0 for overlap in overlaps) for q in range(len(scale))]
    ratio, is_finest = 2**-rates.beta_w, len(differences) == runner.model.max_level
    return norms, np.array(
        [remaining_bias(norms[:, q], scale[q], ratio, one_signed[q], is_finest)[0] for q in range(len(scale))]
    )


def _refuse_oversized(steps: Sequence[Step], stage: int, runner: Runner) -> None:
    largest, highest = steps[0], int(runner.model.inputs.max_degrees.min())
    points = MAX_POINTS * 4 // max(len(runner.model.inputs), 4)
    if largest.terms > MAX_TERMS:
        need = f"{largest.terms:,} terms (degree {largest.degree}), past the limit of {MAX_TERMS:,}"
    elif largest.degree > highest:
        need = f"degree {largest.degree:,}, past the limit of {highest:,}"
    elif largest.samples > points:
        need = f"{largest.samples:,} points, past the limit of {points:,}"
    else:
        return
    raise Halt(f"L = {stage} would need {need}. Loosen the tolerance, or use the adaptive method.")
