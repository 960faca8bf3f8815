"""Add the levels up, bound the error, and say whether that meets the tolerance. All methods share this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.models.runner import Runner
from polylevel.multilevel.bounds import ROUND_OFF, combine
from polylevel.multilevel.result import Level, Result
from polylevel.multilevel.tolerance import Tolerance
from polylevel.polynomials.expansion import Expansion, add
from polylevel.polynomials.families import TAIL_PROBABILITY
from polylevel.polynomials.space import Space
from polylevel.polynomials.tails import Tail, assess_tails

#: A cut tail that moves a moment by less than this much of the standard deviation only widens the intervals.
_NEGLIGIBLE_SHIFT = 1e-5


@dataclass(frozen=True, eq=False)
class Part:
    """A `Level` while the method works on it: coefficients are (K, Q) and the error (Q,), whatever Q is."""

    level: int
    correction: Expansion
    samples: int
    gram_deviation: Callable[[], float]
    error: Array
    work: float


class Assessment:
    """The errors of a sum of parts, each a (Q,) array."""

    def __init__(self, parts: Sequence[Part], bias: Array, tolerance: Tolerance) -> None:
        self.parts, self.bias = parts, bias
        self.total = add([part.correction for part in parts])
        largest = np.max([self.total.norm, *(part.correction.norm for part in parts)], axis=0)
        self.polynomial = np.maximum(combine(part.error for part in parts), ROUND_OFF * largest)
        # An early fit may have found none of the variance yet, which then shows in its error.
        self.goal = tolerance.goal(np.maximum(self.total.std, self.polynomial / 4), self.total.norm)
        self.tails = assess_tails(self.total.space, self.total.coefficients, self.polynomial)
        self.tail = combine([np.zeros_like(bias), *map(self._tail_error, self.tails)])
        self.error = combine([self.bias, self.polynomial, self.tail])

    @property
    def meets_goal(self) -> bool:
        return bool((self.error <= self.goal).all())

    def tail_obstacle(self) -> str | None:
        """Why the inputs' tails rule the tolerance out, if they do now that the rest is accurate enough."""
        enough = np.where(np.isinf(self.tail), 1e-3 * self.total.std, self.goal / 30)
        return self.blame_tails() if ((self.tail > self.goal) & (self.polynomial < enough)).any() else None

    def blame_tails(self) -> str:
        worst = max(self.tails, key=lambda tail: np.max(self._tail_error(tail) / self.goal))
        name = self.total.inputs.names[worst.column]
        if np.isinf(worst.shift).any():
            return (
                f"The output's variance seems to be infinite: it keeps growing with the tails of input {name!r}. "
                "Truncate that input, or approximate a transform of the output, such as its logarithm."
            )
        return (
            f"The tails of input {name!r}, beyond the probability {TAIL_PROBABILITY:g} where no runs are made, "
            f"add about {self.tail.max():.1e} to the error. Truncate that input, or loosen the tolerance."
        )

    def result(self, runner: Runner, method: str, trusted: bool, **details: Any) -> Result:
        """`trusted` says that enough has been checked for the bound to decide convergence."""
        shaped = runner.shaped

        def public(expansion: Expansion) -> Expansion:
            held = tuple(tail.column for tail in self.tails if tail.hold)
            return Expansion(expansion.space, shaped(expansion.coefficients), held=held)

        converged = trusted and self.meets_goal
        return Result(
            surrogate=replace(public(self.total), error=shaped(self.error)),
            error=shaped(self.error),
            tolerance=shaped(self.goal),
            converged=converged,
            finished=converged,
            message="Converged: the error bound meets the tolerance." if converged else "Still running.",
            method=method,
            work=runner.work,
            reused_work=runner.reused_work,
            seconds=runner.elapsed,
            discretisation_error=shaped(self.bias),
            polynomial_error=shaped(self.polynomial),
            tail_error=shaped(self.tail),
            levels=tuple(
                Level(
                    part.level,
                    runner.model.label(part.level),
                    public(part.correction),
                    part.samples,
                    shaped(part.error),
                    part.work,
                    part.gram_deviation,
                )
                for part in self.parts
            ),
            **details,
        )

    def _tail_error(self, tail: Tail) -> Array:
        return np.maximum(tail.error, tail.shift * (tail.shift > _NEGLIGIBLE_SHIFT * self.total.std))


def empty_result(runner: Runner, method: str, tolerance: Tolerance) -> Result:
    """The result of a run that ended before its first fit. Its surrogate is NaN, so it cannot pass for one."""
    inputs, unknown = runner.model.inputs, runner.filled(np.inf)
    surrogate = Expansion(Space(inputs, np.eye(2, len(inputs), -1)), np.array([runner.filled(np.nan)] * 2), unknown)
    goal = runner.filled(tolerance.absolute or np.nan)
    return Result(surrogate, unknown, goal, False, "", method, 0, 0, unknown, unknown, runner.filled(0))


def observed_rates(runner: Runner, norms: Array, progress: Sequence[tuple[int, int, float]]) -> dict[str, float]:
    """Rates from the norms of the differences, the costs, and a level's (degree, terms, error) as it grew."""

    def slope(x: np.ndarray, y: Array) -> float:
        centred = x - x.sum() / len(x)
        return float(centred @ np.log2(y) / (centred @ centred))

    rates, last = {}, norms[-3:]
    if len(last) >= 2 and (last > 0).all():
        rates["beta_w"] = -slope(np.arange(len(last)), last)
        levels = np.arange(len(norms) - len(last), len(norms)) + 1
        rates["gamma"] = slope(levels, np.array([runner.cost(level) for level in levels.tolist()]))
    degree, terms, error = np.reshape([row for row in progress if min(row) > 0 and row[2] < np.inf], (-1, 3)).T
    if len(set(degree)) >= 3:
        rates |= {"alpha": -slope(np.log2(degree), error), "sigma": slope(np.log2(degree), terms)}
    return rates
