"""A folder beside a store, in which a cluster's workers leave the runs that end after their call has.

A client that is closed throws away what its workers are finishing. The folder exists only while runs are overdue.
"""

import contextlib
import json
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polylevel._types import Array
from polylevel.models.simulator import Outcome, Simulator


class Letter(NamedTuple):
    """Finished runs, and the fingerprint of the solver that made them."""

    solver: str
    level: int
    repeat: bool
    y: Array
    values: Array
    seconds: float
    #: The names that the values came with, if any.
    names: list[str]


class Mailbox(NamedTuple):
    folder: Path
    solver: str
    repeat: bool

    def letter(self, level: int, y: Array, outcome: Outcome) -> Letter:
        names = [name for name, _ in outcome.layout]
        return Letter(self.solver, level, self.repeat, y[outcome.rows], outcome.values, outcome.seconds, names)

    def attempt(self, simulator: Simulator, y: Array, level: int, *arguments: Any) -> Outcome:
        """`simulator.attempt`, on a worker, which may not see the store's disk."""
        outcome = simulator.attempt(y, level, *arguments)
        with contextlib.suppress(OSError):
            if len(outcome.rows) and self.folder.is_dir():
                draft = self.folder / secrets.token_hex(8)
                draft.write_text(json.dumps(self.letter(level, y, outcome), default=np.ndarray.tolist))
                draft.replace(draft.with_suffix(".json"))
        return outcome


def folder_of(store: Path) -> Path:
    return store.with_name(store.name + ".late")


def collect(store: Path, is_last_call: bool) -> Iterator[Letter]:
    """Each letter is removed once the caller has taken it, and the folder too if no more can come."""
    for path in sorted(folder_of(store).glob("*.json")):
        with contextlib.suppress(ValueError):
            solver, level, repeat, y, values, seconds, names = json.loads(path.read_text())
            yield Letter(solver, level, repeat, np.array(y, dtype=float), np.array(values, dtype=float), seconds, names)
        path.unlink()
    if is_last_call:
        with contextlib.suppress(OSError):
            folder_of(store).rmdir()
