"""The values that a study was given and did not ask for: those of a table, or those that a store had already.

A store keeps them apart from the solver's own runs, since they may be rounded and so cannot vouch for a solver.
"""

from collections import defaultdict
from functools import cached_property

from polylevel._types import Array
from polylevel.models.store import GIVEN_RUN, Run, RunStore

_OUTPUTS = "given outputs"


class GivenValues:
    def __init__(self, store: RunStore | None) -> None:
        self._store = store
        #: The number of outputs, once a table has been given.
        self.outputs: int | None = store.fact(_OUTPUTS) if store else None

    def on(self, level: int) -> dict[bytes, Run]:
        """This level's runs, by the bytes of their points."""
        return self._by_level[level]

    def find(self, level: int, y: Array) -> list[tuple[int, Array, float]]:
        """The row, values and seconds of each of these points that has a given value on this level."""
        known = self.on(level)
        found = (known.get(point.tobytes()) for point in y) if known else ()
        return [(row, run.values, run.seconds) for row, run in enumerate(found) if run]

    def note(self, run: Run) -> None:
        """For this call only."""
        self.on(run.level).setdefault(run.point.tobytes(), run)

    def keep(self, runs: list[Run]) -> None:
        """For later calls too."""
        for run in runs:
            self.note(run)
        if runs:
            self.outputs = len(runs[0].values)
        if runs and self._store:
            self._store.set_fact(_OUTPUTS, self.outputs)
            self._store.add_given(runs)

    @cached_property
    def _by_level(self) -> defaultdict[int, dict[bytes, Run]]:
        levels: defaultdict[int, dict[bytes, Run]] = defaultdict(dict)
        for run in self._store.runs(GIVEN_RUN) if self._store and self.outputs else ():
            levels[run.level][run.point.tobytes()] = run
        return levels
