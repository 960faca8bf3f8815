"""A few cheap fits that measure a model's rates and costs."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from polylevel._types import Array, Seed, whole_number
from polylevel.engine.driver import reports
from polylevel.engine.goal import Goal
from polylevel.engine.loop import Context, Method, Standing, Steps
from polylevel.least_squares.validation import ROUND_OFF
from polylevel.models.budget import Budget
from polylevel.models.model import Model
from polylevel.models.rates import Rates
from polylevel.models.runner import Runner
from polylevel.models.status import Status
from polylevel.multilevel.planning.decay import Decay, best_errors
from polylevel.multilevel.planning.plan import require_plain_inputs
from polylevel.multilevel.planning.prediction import Pilot
from polylevel.multilevel.projection import Projection

_POINTS_PER_TERM = 3
_LEAST_POINTS = 12
#: All predictions past the pilot's degree hang on the coarsest fit's residual, which fewer points misjudge.
_BASE_POINTS = 100
#: In one input, few terms already reach degrees that no plan needs.
_MAX_DEGREE = 40
#: Each level has at most this share of the terms of the one below, and no more than the same work pays for.
_SHRINK = 0.4
_MAX_RATE = 20.0
_NOISE = 0.5
_LEAST_LEVELS = 4
_MOST_LEVELS = 6


def pilot(
    model: Model,
    *,
    terms: int = 1000,
    output: int = 0,
    rng: Seed = None,
    max_work: float | None = None,
    max_time: float | None = None,
    should_stop: Callable[[], bool] | None = None,
    executor: Any = None,
    store: str | PathLike[str] | None = None,
    store_check: bool = True,
) -> Pilot:
    """Measure a model's rates and costs, from which the error and work of any plan can be predicted.

    It fits the coarsest level, and the corrections above it with ever fewer terms. Each fit takes three runs a term,
    and the first at least 100. No level costs much more than the coarsest, unless its least fit, of degree 1, does. A
    list is run on all its levels, and a hierarchy on four, or up to six while they are cheap.

    Parameters
    ----------
    model : Model
    terms : int
        The most terms on the coarsest level.
    output : int
        The output that the pilot speaks for, of several.
    rng, max_work, max_time, should_stop, executor, store, store_check : optional
        As in `approximate`.

    Returns
    -------
    Pilot

    Raises
    ------
    ValueError
        If a budget runs out.

    Examples
    --------
    >>> round(pl.pilot(pl.problems.mixed_regularity(N=2), rng=0).rates.beta_w)
    2
    """
    require_plain_inputs(model)
    runner = Runner(Budget(model, max_work, max_time, should_stop), executor, store, store_check)
    build = partial(PilotMethod, terms=whole_number("terms", terms, 1, 5000), output=whole_number("output", output))
    (found,) = reports(build, "pilot", Goal(), runner, rng, compresses=False)
    return found


class PilotMethod(Method[Pilot]):
    def __init__(self, context: Context, terms: int, output: int) -> None:
        super().__init__(context)
        self._terms = terms
        self._output = output
        self._fitted: list[Projection] = []

    def steps(self) -> Steps:
        fitted = self._fitted
        N = len(self.model.inputs)
        highest = min(_MAX_DEGREE, int(self.model.inputs.max_degrees.min()))
        for level in range(self.model.max_level + 1):
            # Levels of one degree get the same points, so that chance drops out of their ratio.
            rng = np.random.default_rng(self.context.seed)
            projection = Projection(self.context, (level - 1, level) if level else (0,), "optimal", rng)
            if self.model.is_hierarchy and not self._is_worth_running(projection):
                return
            room = (
                len(fitted[-1].fit.space) * min(_SHRINK, fitted[-1].cost / projection.cost) if fitted else self._terms
            )
            space = projection.space(max(m for m in range(1, highest + 1) if m == 1 or math.comb(m + N, N) <= room))
            least = _LEAST_POINTS if fitted else _BASE_POINTS
            yield from projection.fit_stably(space, max(_POINTS_PER_TERM * len(space), least))
            whole_number("output", self._output, 0, projection.fit.coefficients.shape[1] - 1)
            fitted.append(projection)

    def report(self, standing: Standing) -> Pilot:
        if standing.status is not Status.RUNNING:
            raise ValueError(
                f"The pilot ended on level {len(self._fitted)}. {standing.cause} Allow more, or lower terms=."
            )
        errors = [best_errors(projection.fit, self._output) for projection in self._fitted]
        decay = Decay.of(errors[0])
        costs = tuple(map(self.budget.cost, range(len(errors))))
        coefficients = [projection.fit.coefficients[:, self._output] for projection in self._fitted]
        rates = _rates(decay, errors, costs, len(self.model.inputs))
        signs = np.sign([part[0] for part in coefficients])
        is_steady = len(errors) < 4 or bool(np.ptp(np.diff(np.log2([level[0] for level in errors[-3:]]))) <= _NOISE)
        seen = decay, errors[1:], _cosines(coefficients), signs, is_steady
        return Pilot(self.model, self._output, rates, costs, self.budget.work, *seen)

    def _is_worth_running(self, projection: Projection) -> bool:
        if len(self._fitted) < _LEAST_LEVELS:
            return True
        base = self._fitted[0]
        least_work = max(_LEAST_POINTS, _POINTS_PER_TERM * (len(self.model.inputs) + 1)) * projection.cost
        # A solver's round-off would soon pass for a slow rate.
        is_clear = self._fitted[-1].fit.norm[self._output] > 1e-8 * base.fit.norm[self._output]
        return len(self._fitted) < _MOST_LEVELS and least_work <= 2 * base.mixture.size * base.cost and is_clear


def _rates(decay: Decay, errors: Sequence[Array], costs: Sequence[float], N: int) -> Rates:
    """From the last levels, since the coarsest ones are seldom in the asymptotic range."""
    weak = strong = gamma = 1.0
    if len(errors) > 1:
        pairs = list(itertools.pairwise(errors[len(errors) > 2 :]))[-2:]
        is_exact = errors[-1][0] <= 2 * ROUND_OFF * errors[0][0]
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
        first = coefficients[i][1 : len(coefficients[j])]
        second = coefficients[j][1:]
        cosines[i, j] = cosines[j, i] = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300)
    return cosines
