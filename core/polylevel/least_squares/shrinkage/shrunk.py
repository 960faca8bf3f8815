"""A shrunk fit of all runs, with residuals from priors that were tuned before those runs came."""

import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from polylevel._types import Array, Checkpoint
from polylevel.least_squares.estimator import MAX_TERMS, Data
from polylevel.least_squares.re_expansion import re_expand
from polylevel.least_squares.shrinkage.average import Average, Borrowed, Member, learn
from polylevel.least_squares.validation import PriorValidation, Validation
from polylevel.polynomials.expansion import Expansion

#: A prior is tuned on at most this many runs, and fitted to at most the second number, since both take M³ operations.
MOST_TUNING_RUNS = 500
MOST_RUNS = 1500
_MOST_INPUTS = 50
_MOST_OUTPUTS = 1000
#: A polynomial this close to a fit, beside the fit's own error, adds half a per cent to that.
_CLOSENESS = 0.1
#: Fewer runs say nothing of a prior.
_LEAST_RUNS = 2


def can_shrink(data: Data) -> bool:
    M, N = data.z.shape
    is_small = M <= MOST_RUNS and N <= _MOST_INPUTS and data.difference.shape[1] <= _MOST_OUTPUTS
    return is_small and M > _LEAST_RUNS + (data.control is not None)


@dataclass(frozen=True, eq=False)
class Shrunk:
    data: Data
    #: Tuned on all runs, or nearly.
    fit: Average
    #: For each fit that was tuned on only the first runs: the later rows that it answers for.
    earlier: list[tuple[slice, Average]]

    @cached_property
    def residuals(self) -> Array:
        """Each run is left out of the fit. From `first_fresh` on, it had no say in the prior either."""
        residuals = self.fit.leave_one_out.copy()
        for rows, fit in self.earlier:
            residuals[rows] = fit.leave_one_out[rows]
        return residuals

    @property
    def first_fresh(self) -> int:
        return int(self.earlier[0][0].start)

    @cached_property
    def validation(self) -> Validation:
        """Each residual is weighed by the error's mean square over its own, as the prior expects them.

        So residuals speak for the inputs' law even where the runs were not drawn from it.
        """
        everywhere, shares = self.fit.leader.everywhere(np.random.default_rng(0))
        mean_square = shares @ (everywhere.variances + everywhere.noise)
        weights = mean_square / np.maximum(self.fit.leader.left_out_variances, mean_square / 10)
        is_fresh = np.arange(len(weights)) >= self.first_fresh
        return PriorValidation(
            self.residuals, weights, is_fresh, weights[is_fresh], 1 + (self.data.control is not None)
        )


class Shrinkage:
    """Fits runs that arrive in order. Whatever takes long is kept in `memo`, which a study's replays can share."""

    def __init__(self, checkpoint: Checkpoint, memo: dict[Hashable, Any]) -> None:
        self.checkpoint = checkpoint
        self._memo = memo
        #: The priors, by the number of runs that they were tuned on.
        self._stages: dict[int, list[Member]] = {}

    def fit(self, data: Data, borrowed: Borrowed | None) -> Shrunk:
        M = len(data.z)
        least = _LEAST_RUNS + (data.control is not None)
        wanted = [min(M, MOST_TUNING_RUNS)] if M > 1.1 * max(self._stages, default=0) else []
        # At least a quarter of the runs are to be fresh, and no prior so old that it misjudges the present one.
        usable = range(max(min(M // 2, MOST_TUNING_RUNS), least), max(3 * M // 4, least) + 1)
        if not any(count in usable for count in (*self._stages, *wanted)):
            wanted.append(max(min(2 * M // 3, MOST_TUNING_RUNS), least))
        for count in sorted(wanted):
            first = data.of_rows(slice(count))
            before = self._stages.get(max((fewer for fewer in self._stages if fewer < count), default=0), [])
            tune = partial(learn, first, borrowed, before, self.checkpoint)
            self._stages[count] = self._remembered("prior", first, tune)
        counts = sorted(count for count in self._stages if count >= usable.start)
        fits = {count: Average(self._stages[count], data) for count in counts}
        earlier = [(slice(*ends), fits[ends[0]]) for ends in itertools.pairwise([*counts, M]) if ends[0] < M]
        return Shrunk(data, fits[counts[-1]], earlier)

    def expand(self, shrunk: Shrunk, error: Array, allowed: Array) -> tuple[Expansion, Array]:
        """The fit as one polynomial, much closer to it than its own `error`; and a bound on the distance that is left.

        `allowed` is the error that a tolerance allows, or 0. It spares terms that it does not need, and gets more
        than usual if it needs them.
        """
        data = shrunk.data
        floor = 1e-13 * np.abs(data.difference).max(axis=0) + 1e-100
        aim = np.maximum(_CLOSENESS * np.maximum(error, allowed), floor)
        # Further terms take seconds, which a tolerance that needs them is worth, and so are many runs.
        enough = np.where((allowed > 0) | (len(data.z) > MAX_TERMS / 10), np.maximum(error, allowed / 2), np.inf)
        # Under a tolerance, what a fit does past its runs sends the next ones there, so it must not be wild.
        function = partial(shrunk.fit, is_straight=bool(allowed.any()))
        expand = partial(re_expand, function, data.inputs, aim, enough, self.checkpoint)
        polynomial, distance = self._remembered("polynomial", data, expand)
        return polynomial, distance

    def _remembered(self, kind: str, data: Data, compute: Callable[[], Any]) -> Any:
        key = kind, data.z.tobytes(), hash(data.difference.tobytes())
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]
