"""A shrunk fit of all runs, with residuals from priors that were tuned before those runs came."""

import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from polylevel._types import Array, Checkpoint
from polylevel.least_squares.continued import Continued, Function
from polylevel.least_squares.estimator import MAX_TERMS, Data
from polylevel.least_squares.re_expansion import re_expand
from polylevel.least_squares.shrinkage.average import Average, Borrowed, Member, learn
from polylevel.least_squares.validation import PriorValidation, Validation
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.reach import cut_sides

#: A prior is tuned on at most this many runs, and fitted to at most the second number, since both take M³ operations.
MOST_TUNING_RUNS = 500
MOST_RUNS = 1500
_MOST_INPUTS = 50
_MOST_OUTPUTS = 1000
#: Fewer runs say nothing of a prior. Up to the second number, they may be cross-validated in so many folds.
_LEAST_RUNS = 2
_MOST_FOLDED_RUNS = 40
_FOLDS = 4
#: A polynomial this close to a fit, beside the fit's own error, adds half a per cent to that.
_CLOSENESS = 0.1


def can_shrink(data: Data) -> bool:
    M, N = data.z.shape
    return N <= _MOST_INPUTS and data.difference.shape[1] <= _MOST_OUTPUTS and M > _least_runs(data)


@dataclass(frozen=True, eq=False)
class Shrunk:
    data: Data
    #: Tuned on all runs, or nearly.
    fit: Average
    #: Fits of the same runs, each with the rows that had no say in its prior.
    checks: list[tuple[slice, Average]]
    #: All rows from this one on are among those.
    first_fresh: int

    @cached_property
    def leave_one_out(self) -> Array:
        """Runs past the limit are left out of the fit anyway."""
        rest = self.data.of_rows(slice(MOST_RUNS, None))
        if not len(rest.z):
            return self.fit.leave_one_out
        return np.vstack([self.fit.leave_one_out, rest.less(self.fit.slope) - self.fit(rest.z)])

    @cached_property
    def residuals(self) -> Array:
        """Each run is left out of the fit and, if it is fresh, of the prior's tuning."""
        residuals = self.leave_one_out.copy()
        for rows, fit in self.checks:
            residuals[rows] = fit.leave_one_out[rows]
        return residuals

    @cached_property
    def validation(self) -> Validation:
        """Each residual is weighed by the error's mean square over its own, as the prior expects them.

        So residuals speak for the inputs' law even where the runs were not drawn from it.
        """
        everywhere, shares = self.fit.leader.everywhere(np.random.default_rng(0))
        mean_square = shares @ (everywhere.variances + everywhere.noise)
        weights = mean_square / np.maximum(self.fit.leader.left_out_variances, mean_square / 10)
        is_fresh = np.arange(len(weights)) >= self.first_fresh
        parameters = 1 + (self.data.control is not None)
        return PriorValidation(self.residuals, weights, is_fresh, weights[is_fresh], parameters)

    @cached_property
    def continued(self) -> Continued:
        """The fit for all values of the inputs, with its error in their tails, past the runs."""
        data = self.data.of_rows(slice(MOST_RUNS))
        data = replace(data, difference=data.less(self.fit.slope), control=None)
        folds = range(_FOLDS if cut_sides(data.inputs).any() and len(data.z) >= _FOLDS else 0)
        priors = zip(folds, itertools.cycle(fit for _, fit in self.checks))
        parts = [prior.fitted_to(data.of_rows(np.arange(len(data.z)) % _FOLDS != fold)) for fold, prior in priors]
        return Continued(self.fit, parts, data.inputs, data.z, data.difference)


class Shrinkage:
    """Fits runs that arrive in order. Whatever takes long is kept in `memo`, which a study's replays can share."""

    def __init__(self, checkpoint: Checkpoint, memo: dict[Hashable, Any]) -> None:
        self.checkpoint = checkpoint
        self._memo = memo
        #: The priors, by the number of runs that they were tuned on.
        self._stages: dict[int, list[Member]] = {}

    def fit(self, data: Data, borrowed: Borrowed | None, may_fold: bool = True) -> Shrunk:
        """Checked by priors from earlier runs or, with `may_fold` and few runs, from all but a fold of them."""
        used = data.of_rows(slice(MOST_RUNS))
        M = len(used.z)
        if M > 1.1 * max(self._stages, default=0):
            self._add_stage(used, min(M, MOST_TUNING_RUNS), borrowed)
        if may_fold and _FOLDS <= M <= _MOST_FOLDED_RUNS:
            checks = []
            for fold in range(_FOLDS):
                members = self._learn(used.of_rows(np.arange(M) % _FOLDS != fold), borrowed, [])
                checks.append((slice(fold, M, _FOLDS), Average(members, used)))
            return Shrunk(data, Average(self._stages[max(self._stages)], used), checks, 0)

        # At least a quarter of the runs are to be fresh, and no prior so old that it misjudges the present one.
        latest = min(max(3 * M // 4, _least_runs(data)), MOST_TUNING_RUNS)
        first = max((count for count in self._stages if count <= latest), default=0)
        if first < min(0.6 * M, latest):
            first = latest
            self._add_stage(used, first, borrowed)
        counts = sorted(count for count in self._stages if count >= first)
        fits = {count: Average(self._stages[count], used) for count in counts}
        checks = [(slice(start, end), fits[start]) for start, end in itertools.pairwise([*counts, M])]
        return Shrunk(data, fits[counts[-1]], checks, first)

    def expand(self, shrunk: Shrunk, error: Array, allowed: Array) -> tuple[Expansion, Array]:
        """The fit as one polynomial, much closer to it than its own `error`; and the error that it has besides.

        `allowed` is the error that a tolerance allows, or 0. It spares terms that it does not need, and gets more
        than usual if it needs them.
        """
        data = shrunk.data.of_rows(slice(MOST_RUNS))
        # Under a tolerance, what a fit does past its runs sends the next ones there, so it must not be wild.
        # Without one, no run will go there, and the doubt is part of the error.
        function: Function = partial(shrunk.fit, is_tame=True) if allowed.any() else shrunk.continued
        beyond = 0.0 if allowed.any() else shrunk.continued.error
        error = np.hypot(error, beyond)
        floor = 1e-13 * np.abs(data.difference).max(axis=0) + 1e-100
        aim = np.maximum(_CLOSENESS * np.maximum(error, allowed), floor)
        # Further terms take seconds, which a tolerance that needs them is worth, and so are many runs.
        enough = np.where((allowed > 0) | (len(data.z) > MAX_TERMS / 10), np.maximum(error, allowed / 2), np.inf)
        expand = partial(re_expand, function, data.inputs, aim, enough, self.checkpoint)
        polynomial, distance = self._remembered("polynomial", data, expand)
        return polynomial, np.hypot(distance, beyond)

    def _add_stage(self, data: Data, count: int, borrowed: Borrowed | None) -> None:
        before = max((fewer for fewer in self._stages if fewer < count), default=0)
        self._stages[count] = self._learn(data.of_rows(slice(count)), borrowed, self._stages.get(before, []))

    def _learn(self, data: Data, borrowed: Borrowed | None, earlier: list[Member]) -> list[Member]:
        members: list[Member] = self._remembered(
            "prior", data, partial(learn, data, borrowed, earlier, self.checkpoint)
        )
        return members

    def _remembered(self, kind: str, data: Data, compute: Callable[[], Any]) -> Any:
        key = kind, data.z.tobytes(), hash(data.difference.tobytes())
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]


def _least_runs(data: Data) -> int:
    return _LEAST_RUNS + (data.control is not None)
