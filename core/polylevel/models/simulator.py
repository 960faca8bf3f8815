"""Call a user's function, and check what it returns. This is all that a worker process is sent."""

import reprlib
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from polylevel._types import Array, IntArray, unmasked
from polylevel.models.returned import Layout, Misfit, flattened, reordered
from polylevel.models.threads import OverdueError, call_within
from polylevel.polynomials.outputs import Outputs

MAX_VALUE = 1e100


class ModelError(RuntimeError):
    """A run failed, or a model returned something other than one finite value, or row of values, a point."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """The runs of one task that succeeded, and the failure that ended it, if one did."""

    rows: IntArray
    values: Array
    seconds: float
    failure: ModelError | None
    #: The names that the values came with, if any.
    layout: Layout = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """The solver's own exception does not survive the way back from a worker process, so its traceback goes."""
        failure = self.failure and ModelError(*self.failure.args)
        if failure and self.failure and self.failure.__cause__:
            failure.add_note("On the worker:\n" + "".join(traceback.format_exception(self.failure.__cause__)))
        elif failure:
            failure.__dict__.update(vars(self.failure))
        return Outcome, (self.rows, self.values, self.seconds, failure, self.layout)

    def in_order(self, layout: Layout) -> "Outcome":
        """With its outputs in this order, if it has the same ones: a dict need not keep its order from run to run."""
        if self.layout == layout or set(self.layout) != set(layout):
            return self
        return replace(self, values=reordered(self.values, self.layout, layout), layout=layout)


@dataclass(frozen=True)
class Fidelities:
    functions: tuple[Callable[..., Any], ...]

    def __call__(self, y: Array, level: int) -> Any:
        return self.functions[level](y)


@dataclass(frozen=True)
class Simulator:
    function: Callable[[Array, int], Any]
    vectorized: bool
    names: tuple[str, ...]
    has_levels: bool
    #: The seconds after which one run has failed.
    timeout: float | None = None
    #: Whether the function only waits for another machine, so that any thread may call it.
    is_remote: bool = False
    outputs: Outputs = field(default_factory=Outputs)

    def subject(self, level: int) -> str:
        """How a message about a run on this level begins."""
        return f"On level {level} the model" if self.has_levels else "The function"

    def describe(self, point: Array) -> str:
        return ", ".join(f"{name}={float(value)!r}" for name, value in zip(self.names, point, strict=True))

    def solver(self, level: int) -> object:
        """What this level's values depend on."""
        return self.function.functions[level] if isinstance(self.function, Fidelities) else self.function

    def overdue(self, y: Array, level: int, seconds: float) -> ModelError:
        others = f" and {len(y) - 1:,} more points" if len(y) > 1 else ""
        return ModelError(
            f"{self.subject(level)} did not return within {seconds:.3g} s at {self.describe(y[0])}{others}. Repair it "
            "there, or raise the model's timeout."
        )

    def attempt(self, y: Array, level: int, expected: float | None = None, ticket: int = 0) -> Outcome:
        """Run these points, in about `expected` seconds. `ticket` keeps a scheduler from merging identical calls."""
        started = time.perf_counter()
        parts: list[tuple[Array, Layout]] = []
        failure = None
        try:
            for start in [0] if self.vectorized else range(len(y)):
                self._call(y if self.vectorized else y[start : start + 1], level, expected, parts)
        except ModelError as error:
            failure = error
        values = np.concatenate([part for part, _ in parts]) if parts else np.empty(0)
        rows = np.arange(len(values))
        if len(values) and not -MAX_VALUE <= values.min() <= values.max() <= MAX_VALUE:
            failed = ~(np.abs(values).reshape(len(values), -1).max(axis=1) <= MAX_VALUE)
            failure = failure or self._unusable(y, level, values, failed)
            rows = np.flatnonzero(~failed)
            values = values[~failed]
        return Outcome(rows, values, time.perf_counter() - started, failure, parts[0][1] if parts else ())

    def _unusable(self, y: Array, level: int, values: Array, failed: np.ndarray) -> ModelError:
        listed = "; ".join(f"{values[row]} at {self.describe(y[row])}" for row in np.flatnonzero(failed)[:3])
        if np.isfinite(values).all():
            return ModelError(
                f"{self.subject(level)} returned values too large to square: {listed}. Rescale the output or, if the "
                "solver is unstable there, start from a finer level."
            )
        return ModelError(
            f"{self.subject(level)} returned values that are not finite at {failed.sum()} of {len(y)} points: "
            f"{listed}. Repair it there, or narrow the inputs: leaving failed runs out would bias the answer."
        )

    def _call(self, y: Array, level: int, expected: float | None, parts: list[tuple[Array, Layout]]) -> None:
        """Append the values at `y` to `parts`, up to the first point that fails."""
        # The model gets a copy, so that it cannot move the points that it is fitted at.
        call = partial(self.function, (y if self.vectorized else y[0]).copy(), level)
        # A call of many quick runs is not given the time-out of each in turn.
        allowed = self.timeout and min(self.timeout * len(y), 10 * (self.timeout + (expected or np.inf)))
        try:
            returned = call_within(allowed, call) if allowed else call()
        except OverdueError:
            raise self.overdue(y, level, allowed or 0) from None
        except (Exception, SystemExit) as cause:
            if len(y) > 1:
                # Halving finds the point that fails, and saves the runs before it.
                for half in np.split(y, [len(y) // 2]):
                    self._call(half, level, expected, parts)
            where = f"at {self.describe(y[0])}" if len(y) == 1 else f"for a batch of {len(y)} points"
            what = f"failed {where}: {cause}" if isinstance(cause, ModelError) else f"raised {cause!r} {where}."
            raise ModelError(f"{self.subject(level)} {what}{self._hint(cause)}") from cause
        try:
            flat, layout = flattened(returned, self.outputs, (len(y),) if self.vectorized else ())
        except Misfit as misfit:
            raise ModelError(f"{self.subject(level)} returned {misfit}") from None
        values = self._as_values(flat, y, level)
        first, first_layout = parts[0] if parts else (values, layout)
        if first.shape[1:] != values.shape[1:] or set(layout) != set(first_layout):
            raise ModelError(f"{self.subject(level)} returned different shapes or names for different points.")
        parts.append((values if layout == first_layout else reordered(values, layout, first_layout), first_layout))

    def _as_values(self, returned: Any, y: Array, level: int) -> Array:
        try:
            array = unmasked(returned)
        except (ValueError, TypeError):
            array = np.array(None)
        if array.dtype.kind not in "biuf":
            shown = reprlib.repr(returned.tolist() if isinstance(returned, np.ndarray) else returned)
            raise ModelError(
                f"{self.subject(level)} returned {shown} at {self.describe(y[0])}, not real numbers in one array. "
                "Return a number for each point, or one flat row of them."
            )
        values = (array if self.vectorized else array[None]).astype(float)
        M = len(y)
        # With as many outputs as points, a tuple of outputs would pass for rows.
        if self.vectorized and isinstance(returned, tuple) and values.shape[1:] == (M,) and M > 1:
            raise ModelError(
                f"{self.subject(level)} returned a tuple of {len(values)} arrays, where a row for each point was "
                "expected. Join the outputs with np.column_stack."
            )
        if values.ndim not in (1, 2) or len(values) != M or 0 in values.shape[1:]:
            raise ModelError(
                f"{self.subject(level)} returned shape {values.shape} for {M} points, where ({M},) or ({M}, Q) was "
                f"expected.{self._hint(ValueError())}"
            )
        if self.outputs and values[0].size != sum(self.outputs.sizes):
            raise ModelError(
                f"{self.subject(level)} returned {values[0].size:,} values a point, but the outputs "
                f"{', '.join(self.outputs)} have {sum(self.outputs.sizes):,}. Return them in that order, or as a dict."
            )
        return values

    def _hint(self, cause: BaseException) -> str:
        if isinstance(cause, TypeError) and "positional argument" in str(cause):
            return " Model takes f(y), and Model.hierarchy takes g(y, level)."
        if isinstance(cause, IndexError | TypeError) and "integer" in str(cause):
            return " All inputs arrive as floats, counts too: convert those with .astype(int)."
        if self.vectorized and isinstance(cause, IndexError | TypeError | ValueError):
            return " It gets all points at once, with input j in y[:, j]. If it takes one, pass vectorized=False."
        return ""


def made_elsewhere(*_: object) -> None:
    """The function of a model whose runs are in a table, or are told."""
    raise AssertionError("This model cannot be run here.")
