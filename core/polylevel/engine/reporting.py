"""From a certificate to what the user gets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.engine.corrections import Correction
from polylevel.engine.estimate import PolynomialSum, Term
from polylevel.engine.loop import Context, Standing
from polylevel.engine.result import Level, Result
from polylevel.engine.runs_frame import RunsFrame, held_out_prediction
from polylevel.models.budget import Budget
from polylevel.polynomials.expansion import Expansion, add
from polylevel.polynomials.space import Space


def common_fields(context: Context, standing: Standing) -> dict[str, Any]:
    """Those of a `Report`, but for the blind spot."""
    runs = context.runs
    tolerance = runs.filled(context.goal.absolute or (0 if context.goal.has_tolerance else np.nan))
    if standing.certificate and context.goal.has_tolerance:
        tolerance = runs.shaped(standing.certificate.tolerance)
    budget = context.budget
    spent = {"work": budget.work, "reused_work": budget.reused_work, "seconds": budget.elapsed}
    reason = f"{standing.cause} {standing.remedy}".strip()
    return {"status": standing.status, "reason": reason, "tolerance": tolerance, **spent}


def result_of(context: Context, standing: Standing, method: str, **details: Any) -> Result:
    runs = context.runs
    certificate = standing.certificate
    frame = RunsFrame(runs.inputs, None, tuple(runs.batches))
    fields: dict[str, Any] = common_fields(context, standing) | details | {"method": method}
    if certificate is None:
        unknown = runs.filled(np.inf)
        # A surrogate of NaN cannot pass for a fit.
        space = Space(runs.inputs, np.eye(2, len(runs.inputs), -1))
        surrogate = Expansion(space, np.array([runs.filled(np.nan)] * 2), unknown)
        parts = {"discretisation_error": unknown, "polynomial_error": unknown, "tail_error": runs.filled(0)}
        return Result(surrogate=surrogate, error=unknown, blind_spot=1, _runs=frame, **parts, **fields)

    total = certificate.total
    assert isinstance(certificate.estimate, PolynomialSum) and total.surrogate is not None
    terms = certificate.estimate.terms
    held = tuple(tail.column for tail in total.tails if tail.hold)

    def public(space: Space, coefficients: Array) -> Expansion:
        return Expansion(space, runs.shaped(coefficients), held=held)

    levels = tuple(
        Level(
            term.level,
            context.budget.model.label(term.level),
            public(term.polynomial.space, term.polynomial.coefficients * multiplier),
            term.samples,
            runs.shaped(error),
            term.work,
            term.blind_spot,
            term.gram_deviation,
        )
        for term, multiplier, error in zip(terms, total.multipliers, total.errors, strict=True)
    )
    return Result(
        surrogate=replace(public(total.surrogate.space, total.surrogate.coefficients), error=runs.shaped(total.error)),
        error=runs.shaped(total.error),
        discretisation_error=runs.shaped(certificate.bias),
        polynomial_error=runs.shaped(total.sampling_error),
        tail_error=runs.shaped(total.tail_error),
        blind_spot=levels[0].blind_spot,
        levels=levels,
        extrapolated=bool(certificate.limit.richardson.any()),
        _runs=replace(frame, predict=partial(held_out_prediction, terms)),
        _differences=partial(_differences, terms, np.shape(runs.filled(0)), held),
        **fields,
    )


def _differences(terms: Sequence[Term], shape: tuple[int, ...], held: tuple[int, ...]) -> tuple[Expansion, ...]:
    sums = [terms[0].polynomial]
    for term in terms[1:]:
        sums.append(add([term.polynomial, sums[-1] * term.slope]))
    return tuple(Expansion(own.space, own.coefficients.reshape(-1, *shape), held=held) for own in sums)


def observed_rates(
    budget: Budget, L: int, corrections: Sequence[Correction], growth: Sequence[tuple[int, int, float]]
) -> dict[str, float]:
    """From the corrections up to level L, the costs, and the coarsest level's (degree, terms, error) as it grew."""

    def slope(x: np.ndarray, y: Array) -> float:
        centred = x - x.sum() / len(x)
        return float(centred @ np.log2(y) / (centred @ centred))

    rates = {}
    sizes = np.array([correction.size.max() for correction in corrections[-3:]])
    if len(sizes) >= 2 and (sizes > 0).all():
        levels = np.arange(L - len(sizes), L) + 1
        rates["beta_w"] = -slope(levels, sizes)
        rates["gamma"] = slope(levels, np.array([budget.cost(level) for level in levels.tolist()]))
    degree, terms, error = np.reshape([row for row in growth if min(row) > 0 and row[2] < np.inf], (-1, 3)).T
    if len(set(degree)) >= 3:
        rates["alpha"] = -slope(np.log2(degree), error)
        rates["sigma"] = slope(np.log2(degree), terms)
    return rates
