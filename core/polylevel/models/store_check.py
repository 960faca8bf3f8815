"""Decide whether a store's runs are this solver's, by its fingerprint and files, and by repeating some of them."""

import contextlib
import secrets
from collections.abc import Callable, Iterable

import numpy as np

from polylevel._types import Array, IntArray
from polylevel.models.data_files import DataFiles
from polylevel.models.dispatch import Receiver
from polylevel.models.fingerprint import fingerprint
from polylevel.models.model import Model
from polylevel.models.simulator import Outcome
from polylevel.models.store import RunStore, StoreError
from polylevel.models.workers import Task

#: With another fingerprint, this share of a level's runs is repeated, but no more than this many.
REPEATED_SHARE = 0.25
MOST_REPEATS = 30
#: A repeated run may differ from the stored one by this much of the level's values.
_TOLERANCE = 1e-10
#: The most fingerprints, and points of past mismatches, that a level remembers.
_REMEMBERED = 8


class StoreCheck:
    """`run(level, points, receiver)` makes the repeats. Without `is_on`, only the fingerprints are kept up."""

    def __init__(self, store: RunStore, model: Model, is_on: bool, run: Callable[[int, Array, Receiver], None]) -> None:
        self._store = store
        self._model = model
        self._is_on = is_on
        self._run = run
        #: The fingerprint of each level that has passed, as it was before this call ran it.
        self.passed: dict[int, str] = {}
        self.files = DataFiles(store)
        self._pure: set[int] = set()
        self._repeated = np.empty((0, len(model.inputs)))

    def verify(self, levels: Iterable[int]) -> None:
        """Raise a StoreError unless all these levels pass. A solver that has failed on any level must pass there."""
        wanted = set(levels) - set(self.passed)
        if not wanted:
            return
        everywhere = range(self._model.max_level + 1)
        failed = [level for level in everywhere if self._is_on and self._store.fact(f"mismatches {level}")]
        prints = {level: self._fingerprint(level) for level in (*failed, *sorted(wanted)) if level not in self.passed}
        is_known = {level: self._is_known(level, own) for level, own in prints.items()}
        prints = {level: own for level, own in prints.items() if level in wanted or not is_known[level]}
        for level in prints if self._is_on else ():
            self._repeat(level, is_known[level])
        for level, own in prints.items():
            self._trust(level, own, is_known[level])

    def close(self) -> None:
        """A solver may change its own data as it runs, such as a cache or a count. It is still the same solver."""
        with contextlib.suppress(StoreError):
            for level in self._pure:
                solvers = self._solvers(level)
                own = self._fingerprint(level)
                if own not in solvers["current"]:
                    first, *later = solvers["current"]
                    self._store.set_fact(f"solvers {level}", solvers | {"current": [first, *later[-_REMEMBERED:], own]})

    def _is_known(self, level: int, own: str) -> bool:
        has_same_files = self.files.look(level, self._model.simulator.solver(level))
        return has_same_files and own in self._solvers(level)["current"]

    def _fingerprint(self, level: int) -> str:
        return fingerprint(self._model.simulator.solver(level))

    def _solvers(self, level: int) -> dict[str, list[str]]:
        return solvers_of(self._store, level)

    def _trust(self, level: int, own: str, is_known: bool) -> None:
        self.passed[level] = own
        solvers = self._solvers(level)
        has_runs = self._store.count(level) > 0
        is_pure = is_known or self._is_on or not has_runs
        if not is_known:
            # Unchecked, the level may come to hold the runs of two solvers, so neither can be taken on trust.
            current = [own] if is_pure else []
            earlier = [*solvers["earlier"], *solvers["current"], own] if has_runs else []
            self._store.set_fact(f"solvers {level}", {"current": current, "earlier": earlier[-_REMEMBERED:]})
        if is_pure:
            self._pure.add(level)
        self.files.trust(level, is_known)

    def _repeat(self, level: int, is_known: bool) -> None:
        count = self._store.count(level)
        # The look-ahead's few runs are the dearest of all, and the levels below vouch for the same solver.
        if not count or (is_known and self._model.is_hierarchy and level > 0 and REPEATED_SHARE * count < 1):
            return
        mismatches = np.reshape(self._store.fact(f"mismatches {level}") or [], (-1, len(self._model.inputs)))
        points = self._store.some_points(level)
        if is_known:
            # The fingerprint cannot see all that a solver reads. No result depends on which run this is.
            chosen = points[[secrets.randbelow(len(points))]]
        else:
            size = min(max(int(REPEATED_SHARE * count), 1), MOST_REPEATS)
            chosen = points[self._spread(points, max(size - len(mismatches), 1))]
            self._repeated = np.vstack([self._repeated, chosen])
        scale = np.max([np.abs(values) for _, values, _ in self._store.find(level, False, points[:100])], axis=0)
        for y in (mismatches[::-1], chosen):
            self._run(level, y, lambda task, outcome: self._compare(task, outcome, scale))

    def _compare(self, task: Task, outcome: Outcome, scale: Array) -> None:
        store = self._store
        simulator = self._model.simulator
        y = task.y[outcome.rows]
        is_reshaped = list(outcome.values.shape[1:]) != store.fact("output shape")
        for row, stored, _ in store.find(task.level, False, y):
            now = outcome.values[row].ravel()
            if is_reshaped or (np.abs(now - stored) > _TOLERANCE * scale).any():
                self._remember(task.level, y[row].tolist())
                raise StoreError(
                    f"{simulator.subject(task.level)} now returns {now[:4].tolist()} at {simulator.describe(y[row])}, "
                    f"but {store.path} has {stored[:4].tolist()}. If the solver has changed, use a new store. If it "
                    "is noisy, or too costly to check, pass store_check=False."
                )

    def _remember(self, level: int, point: list[float]) -> None:
        earlier = [other for other in self._store.fact(f"mismatches {level}") or [] if other != point]
        self._store.set_fact(f"mismatches {level}", [*earlier, point][-_REMEMBERED:])
        # If the change is one that the fingerprint cannot see, that proves nothing any more.
        own = self._fingerprint(level)
        for other in range(self._model.max_level + 1):
            solvers = self._solvers(other)
            if own in solvers["current"]:
                self._store.set_fact(f"solvers {other}", {"current": [], "earlier": solvers["current"]})
        self._pure.clear()

    def _spread(self, points: Array, size: int) -> IntArray:
        """The rows that reach into most tenths of every input's range, by probability and in its own units."""
        points = points[: max(20_000 // points.shape[1], 4 * size)]
        both = np.vstack([points, self._repeated])
        places = np.hstack(
            [self._model.inputs.probability(both), (both - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-300)]
        )
        starts, ends, worth = _windows()
        inside = ((places[:, :, None] >= starts) & (places[:, :, None] <= ends)).reshape(len(both), -1)
        # Most changes touch every level, so what another level's repeats have reached counts for less.
        worth = np.tile(worth, places.shape[1]) * np.where(inside[len(points) :].any(axis=0), 0.4, 1)
        return _best_cover(inside[: len(points)].astype(np.float32), worth.astype(np.float32), size)


def solvers_of(store: RunStore, level: int) -> dict[str, list[str]]:
    """The fingerprints of the level's solver, and those of the earlier solvers whose runs it has taken over."""
    return store.fact(f"solvers {level}") or {"current": [], "earlier": []}


def _windows() -> tuple[Array, Array, Array]:
    """Parts of [0, 1], and what it is worth to have a point in each. Thresholds mostly lie towards the ends."""
    tenths = [(start, start + 0.1, 1.0) for start in np.linspace(0, 0.9, 91)]
    slivers = [(start, start + 0.04, 0.02) for start in np.linspace(0, 0.96, 25)]
    ends = [(0, 0.1, 10), (0, 0.03, 1), (0, 0.01, 0.2), (0.9, 1, 10), (0.97, 1, 1), (0.99, 1, 0.2)]
    starts, stops, worth = np.transpose(tenths + slivers + ends)
    return starts, stops, worth


def _best_cover(inside: Array, worth: Array, size: int) -> IntArray:
    """Choose rows greedily, then exchange each for the best one given the others, a few times over."""
    chosen: list[int] = []
    hits = np.zeros_like(worth)
    for _ in range(4 * size):
        if len(chosen) == size:
            hits -= inside[chosen.pop(0)]
        gains = inside @ (worth * (hits == 0))
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        hits += inside[chosen[-1]]
    return np.array(chosen)
