"""Π_m (f_ℓ − f_{ℓ−1}): the weighted least-squares projection of one correction on a space of total degree."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from polylevel import constants
from polylevel._types import Array, keep_going
from polylevel.engine.compression import Compression
from polylevel.engine.corrections import Correction
from polylevel.engine.estimate import Term
from polylevel.engine.loop import Context, Steps
from polylevel.least_squares.diagnostics import Diagnostics
from polylevel.least_squares.fit import Fit, solve
from polylevel.least_squares.system import MAX_DENSE_TERMS, RankError, System
from polylevel.least_squares.validation import Validation, root_mean_square
from polylevel.models.runs import Batch
from polylevel.models.status import Halt, Status
from polylevel.multilevel.schedules import Step
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.index_sets import total_degree
from polylevel.polynomials.space import Space
from polylevel.sampling.mixture import Mixture

_MOST_TOP_UPS = 8


class Projection:
    """Of the last of `levels`, less the first if there are two. Its methods that need runs are steps of a method."""

    fit: Fit

    def __init__(self, context: Context, levels: tuple[int, ...], measure: str, rng: np.random.Generator) -> None:
        self.levels = levels
        self.mixture = Mixture.empty(context.runs.inputs, measure)
        #: Noted with its batches, so that a later call knows how far this one came.
        self.stage = 0
        self._context = context
        self._rng = rng
        self._z: list[Array] = []
        self._values: list[Array] = []

    @property
    def cost(self) -> float:
        return self._context.budget.point_cost(self.levels)

    def space(self, degree: int) -> Space:
        inputs = self.mixture.inputs
        indices = total_degree(len(inputs), degree)
        return Space(inputs, indices[((indices <= inputs.max_degrees) | ~inputs.is_discrete).all(axis=1)])

    def work_for(self, step: Step) -> float:
        """What `update` will cost, unless it has to draw more."""
        return (max(step.samples - self.mixture.size, 0) + _validation_points(step)) * self.cost

    def update(self, step: Step, conditioned: bool) -> Steps:
        """Fit, then validate the fit on new points, which join the next fit."""
        space = self.space(step.degree)
        yield from self.fit_stably(space, step.samples, conditioned)
        yield from self.validate(self.mixture.batch(space.indices, np.ones(len(space)), _validation_points(step)))

    def fit_to(self, space: Space, size: int, conditioned: bool = False) -> Steps:
        """Fit all runs, after asking for as many more as it takes to have `size`."""
        if size > self.mixture.size:
            yield from self._draw(self.mixture.top_up(space.indices, size), "fit")
        z = np.concatenate(self._z)
        system = System(space, z, self.mixture.weights(z), self._context.budget.checkpoint, is_drawn=True)
        self.fit = solve(system, np.concatenate(self._values), conditioned)

    def fit_stably(self, space: Space, size: int, conditioned: bool = False) -> Steps:
        """`fit_to`, with half as many runs again for as long as G is ill conditioned."""
        for _ in range(_MOST_TOP_UPS):
            try:
                yield from self.fit_to(space, size, conditioned)
                if conditioned or self.fit.diagnostics.extremes[0] >= constants.LEAST_EIGENVALUE:
                    return
            except RankError:
                pass
            size = self.mixture.size * 3 // 2
        points = f"{self.mixture.size:,} points for {len(space):,} terms"
        cause = f"Level {self.levels[-1]} is still ill conditioned with {points}."
        raise Halt(Status.ILL_CONDITIONED, cause, "Use measure='optimal'.")

    def validate(self, density: Mixture) -> Steps:
        yield from self._draw(density, "check")
        self._validated_on = density

    def term(self) -> Term:
        """The fit, with its residuals at its own points, at the validation points and at the probes."""
        seen = self.fit.diagnostics
        probes = self._context.probes.on(self.levels)
        z = np.concatenate([self._z[-1], *(probe.z for probe in probes)])
        values = np.concatenate([self._values[-1], *(self._correction(probe.values) for probe in probes)])
        weights = self._validated_on.weights(z)
        # Leaving one out scales a residual by about this much. The exact factors would cost more than a large fit.
        own = seen.residuals / (1 - len(self.fit.space) / seen.samples)
        unseen = values - self.fit.space.products.apply(z, self.fit.coefficients)
        fresh = len(self._z[-1])
        is_fresh = np.repeat([False, True, False], [len(own), fresh, len(z) - fresh])
        all_weights = np.concatenate([seen.system.weights, weights])
        validation = Validation(np.vstack([own, unseen]), all_weights, is_fresh, weights[:fresh], len(self.fit.space))
        return Term(
            self.levels[-1],
            Expansion(self.fit.space, self.fit.coefficients),
            np.zeros(values.shape[1]),
            np.vstack([seen.system.z, z]),
            validation,
            seen.samples,
            self.mixture.size,
            self.mixture.size * self.cost,
            partial(float, seen.gram_deviation),
            partial(_held_out, Diagnostics(replace(seen.system, checkpoint=keep_going), seen.values, seen.solution)),
        )

    def _draw(self, density: Mixture, use: str) -> Steps:
        y = density.inputs.physical(density.draw(self._rng))
        batch = Batch(self.levels, y, {"stage": self.stage, "use": use}, density)
        yield [batch]
        self.mixture += density
        self._z.append(density.inputs.standardise(batch.y))
        self._values.append(self._correction(batch.columns))

    def _correction(self, values: dict[int, Array]) -> Array:
        return values[self.levels[-1]] - (values[self.levels[0]] if len(self.levels) > 1 else 0)


def corrections_of(terms: Sequence[Term], compression: Compression) -> list[Correction]:
    """From the fits of successive corrections, each at points of its own."""
    corrections = []
    for earlier, term in zip([None, *terms], terms, strict=False):
        polynomial = term.polynomial
        residual = root_mean_square(term.validation.residuals, term.validation.weights)
        norm = compression.pooled(polynomial.norm)
        size = compression.pooled(np.hypot(norm, residual))
        upper = compression.pooled(np.hypot(norm + term.validation.bound / np.sqrt(term.samples), residual))
        cosine = np.ones_like(size)
        if earlier:
            # Total degree lists its terms in one order, so the shorter fit lines up with the longer.
            K = min(len(polynomial.space), len(earlier.polynomial.space))
            overlap = np.einsum("kq,kq->q", polynomial.coefficients[:K], earlier.polynomial.coefficients[:K])
            cosine = compression.mean(overlap) / np.maximum(norm * compression.pooled(earlier.polynomial.norm), 1e-300)
        corrections.append(Correction(size, upper, cosine))
    return corrections


def _validation_points(step: Step) -> int:
    return max(step.terms, constants.FIRST_POINTS)


def _held_out(seen: Diagnostics) -> tuple[Array, Array]:
    if len(seen.system.space) > MAX_DENSE_TERMS:
        return seen.system.z, np.full_like(seen.values, np.nan)
    return seen.system.z, seen.values - seen.leave_one_out_residuals
