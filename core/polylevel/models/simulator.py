"""Call a user's function, and check what it returns. This is all that a worker process is sent."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from polylevel._types import Array, IntArray, unmasked


class ModelError(RuntimeError):
    """A run failed, or a model returned something other than one finite value, or row of values, a point."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """The runs of one task that succeeded, and the failure that ended it, if one did."""

    rows: IntArray
    values: Array
    seconds: float
    failure: ModelError | None


@dataclass(frozen=True)
class Simulator:
    function: Callable[[Array, int], Any]
    vectorized: bool
    names: tuple[str, ...]
    has_levels: bool

    def subject(self, level: int) -> str:
        """How a message about a run on this level begins."""
        return f"On level {level} the model" if self.has_levels else "The function"

    def describe(self, point: Array) -> str:
        return ", ".join(f"{name}={float(value)!r}" for name, value in zip(self.names, point, strict=True))

    def attempt(self, y: Array, level: int, ticket: int = 0) -> Outcome:
        """Run these points. `ticket` keeps a scheduler that merges identical calls from doing so."""
        started = time.perf_counter()
        parts: list[Array] = []
        failure = None
        try:
            for start in [0] if self.vectorized else range(len(y)):
                self._call(y if self.vectorized else y[start : start + 1], level, parts)
        except ModelError as error:
            failure = error
        values = np.concatenate(parts) if parts else np.empty(0)
        rows = np.arange(len(values))
        if not np.isfinite(values).all():
            failed = ~np.isfinite(values).reshape(len(values), -1).all(axis=1)
            listed = "; ".join(f"{values[row]} at {self.describe(y[row])}" for row in np.flatnonzero(failed)[:3])
            failure = failure or ModelError(
                f"{self.subject(level)} returned values that are not finite at {failed.sum()} of {len(y)} points: "
                f"{listed}. Repair it there, or narrow the inputs: leaving failed runs out would bias the answer."
            )
            rows, values = np.flatnonzero(~failed), values[~failed]
        return Outcome(rows, values, time.perf_counter() - started, failure)

    def _call(self, y: Array, level: int, parts: list[Array]) -> None:
        """Append the values at `y` to `parts`, up to the first point that fails."""
        try:
            # The model gets a copy, so that it cannot move the points that it is fitted at.
            returned = unmasked(self.function((y if self.vectorized else y[0]).copy(), level))
        except (Exception, SystemExit) as cause:
            if len(y) > 1:
                # Halving finds the point that fails, and saves the runs before it.
                for half in np.split(y, [len(y) // 2]):
                    self._call(half, level, parts)
            where = f"at {self.describe(y[0])}" if len(y) == 1 else f"for a batch of {len(y)} points"
            what = f"failed {where}: {cause}" if isinstance(cause, ModelError) else f"raised {cause!r} {where}."
            raise ModelError(f"{self.subject(level)} {what}{self._hint(cause)}") from cause
        if returned.dtype.kind not in "biuf":
            raise ModelError(
                f"{self.subject(level)} returned {returned.tolist()!r:.60} at {self.describe(y[0])}, not real numbers."
            )
        values, M = (returned if self.vectorized else returned[None]).astype(float), len(y)
        if values.ndim not in (1, 2) or len(values) != M or 0 in values.shape[1:]:
            raise ModelError(
                f"{self.subject(level)} returned shape {values.shape} for {M} points, where ({M},) or ({M}, Q) was "
                f"expected.{self._hint(ValueError())}"
            )
        if parts and parts[0].shape[1:] != values.shape[1:]:
            raise ModelError(f"{self.subject(level)} returned different shapes for different points.")
        parts.append(values)

    def _hint(self, cause: BaseException) -> str:
        if isinstance(cause, TypeError) and "positional argument" in str(cause):
            return " Model takes f(y), and Model.hierarchy takes g(y, level)."
        if self.vectorized and isinstance(cause, IndexError | TypeError | ValueError):
            return " It gets all points at once, with input j in y[:, j]. If it takes one, pass vectorized=False."
        return ""
