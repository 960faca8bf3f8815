"""A few cheap fits that measure a model's rates and costs."""

import itertools
import math
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from polylevel._types import Array, Seed, whole_number
from polylevel.models.budget import Halt
from polylevel.models.model import Model
from polylevel.models.rates import Rates
from polylevel.models.runner import Runner, RunOptions
from polylevel.multilevel.bias import NOISE_FLOOR
from polylevel.multilevel.planning.decay import Decay, best_errors
from polylevel.multilevel.planning.prediction import Pilot
from polylevel.multilevel.term import Term

_POINTS_PER_TERM, _LEAST_POINTS = 3, 12
#: All predictions past the pilot's degree hang on the coarsest fit's residual, which fewer points misjudge.
_BASE_POINTS = 100
#: In one input, few terms already reach degrees that no plan needs.
_MAX_DEGREE = 40
#: Each level has at most this share of the terms of the one below, and no more than the same work pays for.
_SHRINK = 0.4
_MAX_RATE, _NOISE = 20.0, 0.5
_LEAST_LEVELS, _MOST_LEVELS = 4, 6


def pilot(
    model: Model,
    *,
    terms: int = 1000,
    output: int = 0,
    rng: Seed = None,
    **run_options: Unpack[RunOptions],
) -> Pilot:
    """Fit the coarsest level with up to `terms` terms, and the differences above it with ever fewer.

    Each fit takes three runs a term, and the first at least 100. No level costs much more than the coarsest, unless
    its least fit, of degree 1, does. A list is run on all its levels, and a hierarchy on four, or up to six while they
    are cheap. Of several outputs, the pilot speaks for `output`. `run_options` are those of `approximate_steps`; a
    budget that runs out raises a ValueError.
    """
    runner, N = Runner(model, **run_options), len(model.inputs)
    room = whole_number("terms", terms, 1, 5000)
    whole_number("output", output)
    fitted: list[Term] = []
    try:
        seed, _ = runner.resume("pilot", np.random.default_rng(rng))
        for level in range(model.max_level + 1):
            # Levels of one degree get the same points, so that chance drops out of their ratio.
            term = Term(runner, (level - 1, level)[level == 0 :], "optimal", np.random.default_rng(seed))
            if model.is_hierarchy and not _is_worth_running(term, fitted, output):
                break
            if fitted:
                room = int(len(fitted[-1].fit.space) * min(_SHRINK, fitted[-1].cost / term.cost))
            highest = min(_MAX_DEGREE, int(model.inputs.max_degrees.min()))
            space = term.space(max(m for m in range(1, highest + 1) if m == 1 or math.comb(m + N, N) <= room))
            term.fit_stably(space, max(_POINTS_PER_TERM * len(space), _LEAST_POINTS if fitted else _BASE_POINTS))
            whole_number("output", output, 0, term.fit.coefficients.shape[1] - 1)
            fitted.append(term)
    except Halt as halt:
        cause = str(halt).replace("loosen the tolerance", "lower terms=")
        raise ValueError(f"The pilot ended on level {len(fitted)}. {cause}") from halt
    finally:
        runner.close()

    errors = [best_errors(term.fit, output) for term in fitted]
    decay, costs = Decay.of(errors[0]), tuple(runner.cost(level) for level in range(len(fitted)))
    coefficients = [term.fit.coefficients[:, output] for term in fitted]
    rates = _rates(decay, errors, costs, N)
    means = np.array([part[0] for part in coefficients])
    is_steady = len(errors) < 4 or bool(np.ptp(np.diff(np.log2([level[0] for level in errors[-3:]]))) <= _NOISE)
    seen = decay, errors[1:], _cosines(coefficients), np.sign(means), is_steady
    return Pilot(model, output, rates, costs, runner.work, *seen)


def _is_worth_running(term: Term, fitted: Sequence[Term], output: int) -> bool:
    if len(fitted) < _LEAST_LEVELS:
        return True
    base, last = fitted[0], fitted[-1]
    is_cheap = (
        max(_LEAST_POINTS, _POINTS_PER_TERM * (len(term.mixture.inputs) + 1)) * term.cost
        <= 2 * base.mixture.size * base.cost
    )
    # A solver's round-off would soon pass for a slow rate.
    is_clear = last.fit.norm[output] > 1e-8 * base.fit.norm[output]
    return len(fitted) < _MOST_LEVELS and is_cheap and is_clear


def _rates(decay: Decay, errors: Sequence[Array], costs: Sequence[float], N: int) -> Rates:
    """From the last levels, since the coarsest ones are seldom in the asymptotic range."""
    weak = strong = gamma = 1.0
    if len(errors) > 1:
        pairs = list(itertools.pairwise(errors[len(errors) > 2 :]))[-2:]
        is_exact = errors[-1][0] <= NOISE_FLOOR * errors[0][0]
        weak = _MAX_RATE if is_exact else _halvings([coarse[0] / fine[0] for coarse, fine in pairs])
        strong = _halvings([coarse[len(fine) - 1] / fine[-1] for coarse, fine in pairs])
        # A few points measure these rates only roughly, so it takes a clear gap to tell them apart.
        strong = strong if strong < weak - _NOISE else weak
        gamma = _halvings([costs[-1] / costs[-2]])
    # The terms grow as the degree to the power N only in the limit.
    sigma = N * (decay.degree + 1) / (decay.degree + (N + 1) / 2)
    return Rates(alpha=decay.rate, beta_s=strong, beta_w=weak, gamma=gamma, sigma=sigma)


def _halvings(ratios: Sequence[float]) -> float:
    """The last of these rates, or their mean if they differ by no more than noise."""
    rates = np.log2(ratios)
    return float(np.clip(rates.mean() if np.ptp(rates) <= _NOISE else rates[-1], 0.05, _MAX_RATE))


def _cosines(coefficients: Sequence[Array]) -> Array:
    """Between the varying parts of each two levels, on the terms that both have."""
    cosines = np.eye(len(coefficients))
    for i, j in itertools.combinations(range(len(coefficients)), 2):
        first, second = coefficients[i][1 : len(coefficients[j])], coefficients[j][1:]
        cosines[i, j] = cosines[j, i] = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300)
    return cosines
