"""The theorem's multilevel method and the single-level baseline: raise L until the estimated error is met.

S_L f = Σ_ℓ Π_{L−ℓ} (f_ℓ − f_{ℓ−1})
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from polylevel.models.budget import Halt
from polylevel.models.rates import Rates
from polylevel.models.runner import Runner
from polylevel.models.store import StoredBatch
from polylevel.multilevel.assessment import Assessment, observed_rates
from polylevel.multilevel.bias import exhausted_levels
from polylevel.multilevel.bounds import BASE_POINTS
from polylevel.multilevel.result import Result
from polylevel.multilevel.schedules import POINTS_PER_TERM, Step
from polylevel.multilevel.term import Term, bias_beyond
from polylevel.multilevel.tolerance import Tolerance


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
    differences: dict[int, Term] = {}
    bases: dict[int, Term] = {}
    progress, quadratic = [], math.comb(len(model.inputs) + 2, 2)
    # The points depend on the seed alone, so the stored one leads through all stored batches.
    seed, stored = resume()
    rng, stored_stage = np.random.default_rng(seed), max((batch.role["stage"] for batch in stored), default=-1)
    for stage in itertools.count():
        # Once the levels run out, the degrees go on rising.
        L = min(stage, model.max_level)
        steps = schedule(stage)[: L + 1]
        if excess := steps[0].excess(model.inputs):
            raise Halt(f"L = {stage} would need {excess}. Loosen the tolerance, or use the adaptive method.")
        base = bases.setdefault(L * single, Term(runner, (L * single,), measure, rng))
        if L:
            differences.setdefault(L, Term(runner, (L - 1, L), measure, rng))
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

        norms, bias = bias_beyond(runner, base, list(differences.values()), 2**-rates.beta_w)
        assessment = Assessment([term.part() for term, _ in plan], bias, tolerance)
        progress.append((steps[0].degree, steps[0].terms, float(base.error.max())))
        seen = observed_rates(runner, norms.max(axis=1), progress)
        # Declared rates alone prove nothing: two differences must show a rate of their own.
        is_checked = model.max_level == L and base.mixture.size >= BASE_POINTS
        trusted = (len(norms) >= 2 or is_checked) and stage >= stored_stage
        yield assessment.result(runner, method, trusted, observed_rates=seen)

        if obstacle := assessment.tail_obstacle():
            raise Halt(obstacle)
        if model.max_level == L and (bias >= assessment.goal).any():
            raise Halt(exhausted_levels(L, bias.max()))
