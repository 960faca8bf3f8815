"""A simulator with uncertain inputs, at one fidelity, a few, or a hierarchy of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array, positive_number, unmasked, whole_number
from polylevel.models.rates import Rates, RatesLike, as_rates
from polylevel.models.reference import Reference
from polylevel.polynomials.inputs import Inputs, InputsLike, as_inputs

MAX_LEVEL = 40
Cost: TypeAlias = float | Sequence[float] | Callable[[int], float] | None


class ModelError(RuntimeError):
    """A model raised, or returned something that is not one finite value, or row of values, a point."""


@dataclass(frozen=True)
class _Fidelities:
    functions: tuple[Callable[..., Any], ...]

    def __call__(self, y: Array, level: int) -> Any:
        return self.functions[level](y)


class Model:
    """`Model(f, inputs)` for one fidelity, or `Model([coarse, ..., fine], inputs)`, whose target is the last.

    Each function takes (M, N) points in physical units, with columns in the order of `inputs`, and returns
    (M,) values, or (M, Q) for several outputs. With `vectorized=False` it takes one (N,) point at a time.
    `cost` is that of one run on each level, in any unit; without it, costs are measured seconds.
    """

    inputs: Inputs
    max_level: int
    #: Whether the target is the limit of the levels, not the last of them.
    is_hierarchy: bool = False
    rates: Rates | None

    def __init__(
        self,
        function: Callable[..., Any] | Sequence[Callable[..., Any]],
        inputs: InputsLike,
        cost: Cost = None,
        *,
        vectorized: bool = True,
        rates: RatesLike | None = None,
        labels: Callable[[int], str] | None = None,
        reference: Callable[[], Reference] | None = None,
    ) -> None:
        functions = tuple(function) if isinstance(function, Sequence) else (function,)
        if not 1 <= len(functions) <= MAX_LEVEL + 1 or not all(map(callable, functions)):
            raise TypeError(f"A model is a function, or a list of them from coarse to fine, not {function!r}.")
        self._simulate: Callable[[Array, int], Any] = _Fidelities(functions)
        self.inputs, self.max_level, self.vectorized = as_inputs(inputs), len(functions) - 1, vectorized
        self.rates = None if rates is None else as_rates(rates)
        self._labels, self._build_reference = labels, reference
        self._costs = _read_costs(cost, self.max_level)

    @classmethod
    def hierarchy(
        cls,
        function: Callable[[Array, int], Any],
        inputs: InputsLike,
        cost: Cost = None,
        max_level: int | None = None,
        **options: Any,
    ) -> "Model":
        """`function(y, level)` for levels 0, 1, ..., `max_level`, whose target is their limit.

        `max_level` defaults to the length of a list of costs, or else to 20. `options` are those of `Model`.
        """
        model = cls(function, inputs, **options)
        if cost is not None and not callable(cost) and np.size(cost) < 2:
            raise ValueError("A hierarchy needs a cost for each level: a list, or a function such as lambda l: 4**l.")
        if max_level is None:
            max_level = 20 if cost is None or callable(cost) else np.size(cost) - 1
        model._simulate, model.is_hierarchy = function, True
        model.max_level = whole_number("max_level", max_level, 1, MAX_LEVEL)
        model._costs = _read_costs(cost, model.max_level)
        return model

    def __repr__(self) -> str:
        levels = f"levels 0 to {self.max_level}" if self.max_level else "one level"
        return f"Model({levels}, inputs {', '.join(self.inputs.names)})"

    def __call__(self, y: ArrayLike, level: int | None = None) -> Array:
        """Run the model at (M, N) points. `level` defaults to the last of a list; a hierarchy needs it."""
        points = self.inputs.points(y)
        level = self._level(self.max_level if level is None and not self.is_hierarchy else level)
        if self.vectorized:
            values = self._run(points, level)
        else:
            rows = [self._run(point, level) for point in points]
            if len({row.shape for row in rows}) > 1:
                raise ModelError(f"{self.subject(level)} returned different shapes for different points.")
            values = np.array(rows)
        if values.ndim not in (1, 2) or len(values) != len(points) or 0 in values.shape[1:]:
            M = len(points)
            raise ModelError(
                f"{self.subject(level)} returned shape {values.shape} for {M} points, where ({M},) or "
                f"({M}, Q) was expected.{self._hint}"
            )
        if not np.isfinite(values).all():
            failed = np.unique(np.argwhere(~np.isfinite(values))[:, 0])
            listed = "; ".join(f"{values[row]} at {self.inputs.describe(points[row])}" for row in failed[:3])
            raise ModelError(
                f"{self.subject(level)} returned values that are not finite at {len(failed)} of {len(points)} points: "
                f"{listed}. Repair it there, or narrow the inputs: leaving failed runs out would bias the answer."
            )
        return values

    def cost(self, level: int = 0) -> float | None:
        """The declared cost of one run, or None where costs are measured."""
        level = self._level(level)
        return None if self._costs is None else self._costs[level]

    def label(self, level: int) -> str:
        """What the level is, such as its mesh."""
        return self._labels(self._level(level)) if self._labels else ""

    def subject(self, level: int) -> str:
        """How a message about a run on this level begins."""
        return f"On level {level} the model" if self.max_level else "The function"

    @cached_property
    def reference(self) -> Reference | None:
        """The known answer, where the problem has one. It is computed on first use."""
        return self._build_reference() if self._build_reference else None

    def _level(self, level: object) -> int:
        return whole_number("level", level, 0, self.max_level)

    def _run(self, y: Array, level: int) -> Array:
        try:
            # The model gets a copy, so that it cannot move the points that it is fitted at.
            returned = unmasked(self._simulate(y.copy(), level))
        except Exception as cause:
            where = f"at {self.inputs.describe(y)}" if y.ndim == 1 else f"for a batch of {len(y)} points"
            hint = self._hint if isinstance(cause, IndexError | TypeError | ValueError) else ""
            if isinstance(cause, TypeError) and "positional argument" in str(cause):
                hint = " Model takes f(y), and Model.hierarchy takes g(y, level)."
            raise ModelError(f"{self.subject(level)} raised {cause!r} {where}.{hint}") from cause
        if returned.dtype.kind not in "biuf":
            raise ModelError(f"{self.subject(level)} returned {returned.dtype} values, not real numbers.")
        return returned.astype(float)

    @property
    def _hint(self) -> str:
        if not self.vectorized:
            return ""
        return " It gets all points at once, with input j in y[:, j]. If it takes one at a time, pass vectorized=False."


def _read_costs(cost: Cost, max_level: int) -> tuple[float, ...] | None:
    if cost is None:
        return None
    costs = [cost(level) for level in range(max_level + 1)] if callable(cost) else np.atleast_1d(cost).tolist()
    if len(costs) != max_level + 1:
        raise ValueError(f"There are {max_level + 1} levels but {len(costs)} costs. Give one cost for each level.")
    return tuple(positive_number(f"The cost of level {level}", value) for level, value in enumerate(costs))
