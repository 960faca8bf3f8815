"""The accuracy that the user asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from polylevel._types import Array, positive_number
from polylevel.models.budget import Budget
from polylevel.models.status import Halt, Status
from polylevel.polynomials.outputs import Outputs

#: One for all outputs, one for each by name, or one for each in their order.
Tolerance: TypeAlias = float | Mapping[str, float] | Sequence[float] | Array | None


@dataclass(frozen=True, eq=False)
class Goal:
    """With neither tolerance, the goal is the least error that the budget buys."""

    absolute: Tolerance = None
    relative: Tolerance = None
    #: The drawn points that the coarsest level must have, if not the usual number.
    least_points: int | None = None

    @classmethod
    def of(cls, tol: Tolerance, rtol: Tolerance, budget: Budget, least_points: int | None = None) -> "Goal":
        if tol is None and rtol is None and not budget.is_limited:
            raise ValueError(
                "Give tol= (an error in the output's units), rtol= (a relative one), or a budget, as max_work=, "
                "max_runs= or max_time=."
            )
        goal = cls(_checked("tol", tol), _checked("rtol", rtol), least_points)
        if outputs := budget.model.outputs:
            goal.check(outputs, len(outputs))
        return goal

    @property
    def has_tolerance(self) -> bool:
        return self.absolute is not None or self.relative is not None

    def check(self, outputs: Outputs, count: int) -> None:
        """Refuse tolerances that do not fit these outputs."""
        self.for_columns(outputs, [1] * count)

    def for_columns(self, outputs: Outputs, widths: Sequence[int]) -> "Goal":
        """With each output's tolerance for so many columns. One that an output lacks is 0."""
        absolute = _for_each("tol", self.absolute, outputs, len(widths))
        relative = _for_each("rtol", self.relative, outputs, len(widths))
        if self.has_tolerance and not (has_one := self.given(absolute) + self.given(relative) > 0).all():
            raise ValueError(
                f"The output {outputs.label(int(has_one.argmin()))} has no tolerance. Give each output one in tol= or "
                "rtol=, or give one of those as a number for all."
            )
        absolute, relative = (np.repeat(own, widths) if np.ndim(own) else own for own in (absolute, relative))
        return replace(self, absolute=absolute, relative=relative)

    @staticmethod
    def given(tolerance: Any) -> Array:
        return np.asarray(0.0 if tolerance is None else tolerance)

    def tolerance(self, size: Array, norm: Array, error: Array) -> Array:
        """max(tol, rtol·size) for each column. With no tolerance, the aim is always to halve the worst error."""
        absolute = self.given(self.absolute)
        if ((absolute == 0) & (norm > 0) & (norm < 1e-100)).any():
            cause = "The values are below 1e-100, where their squares vanish."
            raise Halt(Status.ROUND_OFF, cause, "Rescale them, or give tol= as well.")
        relative = self.given(self.relative)
        if not self.has_tolerance:
            size = np.maximum(size, np.maximum(error, 1e-120))
            relative = np.asarray(np.max(error / size) / 2)
        # Under rtol alone, a constant must be met to round-off. The other limits only keep ratios finite.
        least = np.where(absolute == 0, 2e-13 * norm, np.maximum(absolute, 1e-40 * norm))
        return np.maximum(np.maximum(least, 1e-120), relative * size)


def _checked(name: str, tolerance: Any) -> Tolerance:
    if hasattr(tolerance, "items"):
        return {str(key): positive_number(f"{name}[{key!r}]", value) for key, value in tolerance.items()}
    if np.ndim(tolerance) == 1:
        return [positive_number(f"Each entry of {name}", value) for value in tolerance]
    return None if tolerance is None else positive_number(name, tolerance)


def _for_each(name: str, tolerance: Tolerance, outputs: Outputs, count: int) -> Any:
    if isinstance(tolerance, Mapping):
        each = np.zeros(count)
        each[[outputs.position(key) for key in tolerance]] = list(tolerance.values())
        return each
    if isinstance(tolerance, Sequence) and len(tolerance) != count:
        raise ValueError(f"{name} has {len(tolerance)} entries for {count} outputs. Give one for each, or one number.")
    return tolerance
