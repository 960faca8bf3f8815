"""Type aliases and argument checks that every layer shares."""

from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.int64]
Seed: TypeAlias = int | np.random.Generator | None
#: A float for one output, an array with a trailing output axis for several.
PerOutput: TypeAlias = Any
#: Called between the pieces of a long computation; it raises to abandon the computation.
Checkpoint: TypeAlias = Callable[[], None]


def keep_going() -> None:
    """The checkpoint of a computation that nothing interrupts."""


def seed_from(rng: Seed) -> int:
    """The one number that a method takes from `rng`; all its draws follow from that."""
    return int(np.random.default_rng(rng).integers(2**63))


def unmasked(values: Any) -> np.ndarray:
    """`values` as an array, with NaN for masked entries, so that they count as failures and not as data."""
    return np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)


def whole_number(name: str, value: object, least: int = 0, most: int | None = None) -> int:
    if isinstance(value, (int, Integral)) and not isinstance(value, bool):
        number = int(value)
        if least <= number and (most is None or number <= most):
            return number
    limits = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise ValueError(f"{name} must be a whole number {limits}, not {value!r}.")


def positive_number(name: str, value: object) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < np.inf:
        return float(value)
    raise ValueError(f"{name} must be a positive, finite number, not {value!r}.")


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
