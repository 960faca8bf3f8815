"""A simulator with uncertain inputs, at one fidelity, a few, or a hierarchy of them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array, positive_number, whole_number
from polylevel.models.rates import Rates, RatesLike, as_rates
from polylevel.models.reference import Reference
from polylevel.models.simulator import Fidelities, ModelError, Simulator
from polylevel.polynomials.inputs import Inputs, InputsLike, as_inputs

MAX_LEVEL = 40
Cost: TypeAlias = float | Sequence[float] | Callable[[int], float] | None


class Model:
    """`Model(f, inputs)` for one fidelity, or `Model([coarse, ..., fine], inputs)`, whose target is the last.

    Each function takes (M, N) points in physical units, with columns in the order of `inputs`, and returns
    (M,) values, or (M, Q) for several outputs. With `vectorized=False` it takes one (N,) point at a time.
    `cost` is that of one run on each level, in any unit; without it, costs are measured seconds.
    A run that takes more than `timeout` seconds has failed.
    """

    inputs: Inputs
    max_level: int
    #: Whether the target is the limit of the levels, not the last of them.
    is_hierarchy: bool = False
    rates: Rates | None
    #: Set where two levels with identical values can only be a mistake, to what that mistake is likely to be.
    same_levels_hint: str | None = None

    def __init__(
        self,
        function: Callable[..., Any] | Sequence[Callable[..., Any]],
        inputs: InputsLike,
        cost: Cost = None,
        *,
        vectorized: bool = True,
        timeout: float | None = None,
        rates: RatesLike | None = None,
        labels: Callable[[int], str] | None = None,
        reference: Callable[[], Reference] | None = None,
    ) -> None:
        functions = tuple(function) if isinstance(function, Sequence) else (function,)
        if not 1 <= len(functions) <= MAX_LEVEL + 1 or not all(map(callable, functions)):
            raise TypeError(f"A model is a function, or a list of them from coarse to fine, not {function!r}.")
        self.inputs = as_inputs(inputs)
        self.max_level = len(functions) - 1
        limit = None if timeout is None else positive_number("timeout", timeout)
        self.simulator = Simulator(Fidelities(functions), vectorized, self.inputs.names, self.max_level > 0, limit)
        self.rates = None if rates is None else as_rates(rates)
        self._labels = labels
        self._build_reference = reference
        self._costs = _read_costs(cost, self.max_level)

    @classmethod
    def hierarchy(
        cls,
        function: Callable[[Array, int], Any],
        inputs: InputsLike,
        cost: Cost = None,
        max_level: int | None = None,
        *,
        vectorized: bool = True,
        timeout: float | None = None,
        rates: RatesLike | None = None,
        labels: Callable[[int], str] | None = None,
        reference: Callable[[], Reference] | None = None,
    ) -> Self:
        """`function(y, level)` for levels 0, 1, ..., `max_level`, whose target is their limit.

        `max_level` defaults to the length of a list of costs, or else to 20. `options` are those of `Model`.
        """
        model = cls(
            function, inputs, vectorized=vectorized, timeout=timeout, rates=rates, labels=labels, reference=reference
        )
        if cost is not None and not callable(cost) and np.size(cost) < 2:
            raise ValueError("A hierarchy needs a cost for each level: a list, or a function such as lambda l: 4**l.")
        if max_level is None:
            max_level = 20 if cost is None or callable(cost) else np.size(cost) - 1
        model.simulator = replace(model.simulator, function=function, has_levels=True)
        model.is_hierarchy = True
        model.max_level = whole_number("max_level", max_level, 1, MAX_LEVEL)
        model._costs = _read_costs(cost, model.max_level)
        return model

    def __repr__(self) -> str:
        levels = f"levels 0 to {self.max_level}" if self.max_level else "one level"
        return f"Model({levels}, inputs {', '.join(self.inputs.names)})"

    def __call__(self, y: ArrayLike, level: int | None = None) -> Array:
        """Run the model at (M, N) points. `level` defaults to the last of a list; a hierarchy needs it."""
        outcome = self.simulator.attempt(self.inputs.points(y), self.level_or_last(level))
        if outcome.failure:
            raise outcome.failure
        return outcome.values

    def level_or_last(self, level: int | None) -> int:
        return self._level(self.max_level if level is None and not self.is_hierarchy else level)

    def check_levels_differ(self, values: dict[int, Array]) -> None:
        if not self.same_levels_hint:
            return
        for coarse, fine in itertools.pairwise(sorted(values)):
            if np.array_equal(values[coarse], values[fine]) and np.ptp(values[fine], axis=0).any():
                raise ModelError(
                    f"Levels {coarse} and {fine}, {self.label(coarse)} and {self.label(fine)}, returned identical "
                    f"values at {len(values[fine])} points. {self.same_levels_hint}"
                )

    def cost(self, level: int = 0) -> float | None:
        """The declared cost of one run, or None where costs are measured."""
        level = self._level(level)
        return None if self._costs is None else self._costs[level]

    def label(self, level: int) -> str:
        """What the level is, such as its mesh."""
        return self._labels(self._level(level)) if self._labels else ""

    @cached_property
    def reference(self) -> Reference | None:
        """The known answer, where the problem has one. It is computed on first use."""
        return self._build_reference() if self._build_reference else None

    def _level(self, level: object) -> int:
        return whole_number("level", level, 0, self.max_level)


def _read_costs(cost: Cost, max_level: int) -> tuple[float, ...] | None:
    if cost is None:
        return None
    costs = [cost(level) for level in range(max_level + 1)] if callable(cost) else np.atleast_1d(cost).tolist()
    if len(costs) != max_level + 1:
        raise ValueError(f"There are {max_level + 1} levels but {len(costs)} costs. Give one cost for each level.")
    return tuple(positive_number(f"The cost of level {level}", value) for level, value in enumerate(costs))
