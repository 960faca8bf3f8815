"""From a certificate to what the user gets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.engine.compression import Decoder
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
    goal = context.goal
    tolerance: Array | float = np.nan
    if standing.certificate and goal.has_tolerance:
        tolerance = standing.certificate.tolerance
    elif goal.has_tolerance:
        tolerance = goal.absolute if isinstance(goal.absolute, float) else 0.0
    budget = context.budget
    return {
        "status": standing.status,
        "reason": f"{standing.cause} {standing.remedy}".strip(),
        "tolerance": context.compression.for_outputs(tolerance),
        "work": budget.work,
        "reused_work": budget.reused_work,
        "seconds": budget.elapsed,
        "outputs": context.runs.outputs,
        "history": tuple(context.history),
    }


def result_of(context: Context, standing: Standing, method: str, **details: Any) -> Result:
    runs = context.runs
    certificate = standing.certificate
    compression = context.compression
    for_outputs = compression.for_outputs
    fields: dict[str, Any] = common_fields(context, standing) | details | {"method": method}
    frame = RunsFrame(runs.inputs, runs.outputs, runs.output_count, tuple(runs.batches))
    if certificate is None:
        unknown = for_outputs(np.inf)
        # A surrogate of NaN cannot pass for a fit.
        space = Space(runs.inputs, runs.inputs.linear_terms[:2])
        surrogate = compression.decoder().expansion(Expansion(space, np.full((2, compression.width), np.nan)), unknown)
        parts = {"discretisation_error": unknown, "polynomial_error": unknown, "tail_error": for_outputs(0.0)}
        return Result(surrogate=surrogate, error=unknown, blind_spot=1, _runs=frame, **parts, **fields)

    total = certificate.total
    assert isinstance(certificate.estimate, PolynomialSum) and total.surrogate is not None
    terms = certificate.estimate.terms
    decoder = compression.decoder(tuple(tail.column for tail in total.tails if tail.hold))
    levels = tuple(
        Level(
            term.level,
            context.budget.model.label(term.level),
            decoder.expansion(term.polynomial * multiplier),
            term.samples,
            for_outputs(error),
            term.work,
            term.blind_spot,
            # With correlated inputs, G is not meant to be near I.
            partial(float, "nan") if runs.inputs.copula else term.gram_deviation,
        )
        for term, multiplier, error in zip(terms, total.multipliers, total.errors, strict=True)
    )
    return Result(
        surrogate=decoder.expansion(total.surrogate, for_outputs(total.error)),
        error=for_outputs(total.error),
        discretisation_error=for_outputs(certificate.bias),
        polynomial_error=for_outputs(total.sampling_error),
        tail_error=for_outputs(total.tail_error),
        blind_spot=levels[0].blind_spot,
        levels=levels,
        extrapolated=bool(certificate.limit.richardson.any()),
        _runs=replace(frame, predict=partial(held_out_prediction, terms), decoder=decoder),
        _differences=partial(_differences, terms, decoder),
        **fields,
    )


def _differences(terms: Sequence[Term], decoder: Decoder) -> tuple[Expansion, ...]:
    sums = [terms[0].polynomial]
    for term in terms[1:]:
        sums.append(add([term.polynomial, sums[-1] * term.slope]))
    return tuple(map(decoder.expansion, sums))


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
