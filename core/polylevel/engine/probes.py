"""Runs where models break: at the corners of the inputs' range, at the output's extremes, and on a deeper level.

Thresholds such as yield, contact or a change of mode sit where inputs or the output are extreme, which a few random
points miss. The same points serve on every level, so none is run twice.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from polylevel import constants
from polylevel._types import Array
from polylevel.engine.estimate import Term
from polylevel.least_squares.cells import cells_of, has_cells, unseen_cells
from polylevel.models.budget import Budget
from polylevel.models.runs import CORNER as CORNER
from polylevel.models.runs import Batch
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.inputs import Inputs

INTERIOR = "interior"
EXTREME = "extreme"
CELL = "combination"
#: The interior points on every level, and in a deep look-ahead: an error that oscillates can vanish at two.
INTERIOR_POINTS = 2
LOOK_AHEAD_POINTS = 3
_MOST_CORNERS = 16


@dataclass(frozen=True, eq=False)
class Probe:
    """Some points, and their values on the levels where they have been run."""

    kind: str
    y: Array
    z: Array
    values: dict[int, Array] = field(default_factory=dict)

    def has(self, levels: Iterable[int]) -> bool:
        return all(level in self.values for level in levels)


class Probes:
    def __init__(self, inputs: Inputs, seed: int) -> None:
        self._inputs = inputs
        self._seed = seed
        self._made: dict[bytes, Probe] = {}
        #: The drawn points and the chosen terms that the coarsest level had when unseen cells were last run.
        self._cells_run_at: list[int] = []

    @staticmethod
    def is_probe(batch: Batch) -> bool:
        return batch.role.get("use") in (CORNER, INTERIOR, EXTREME, CELL)

    def take(self, batch: Batch) -> None:
        new = Probe(batch.role["use"], batch.y, self._inputs.standardise(batch.y))
        self._made.setdefault(batch.y.tobytes(), new).values.update(batch.columns)
        self._cells_run_at = batch.role.get("after", self._cells_run_at)

    def on(self, levels: Sequence[int], kind: str | None = None) -> list[Probe]:
        """Those that have been run on all these levels."""
        return [probe for probe in self._made.values() if probe.has(levels) and kind in (None, probe.kind)]

    def fixed(self, levels: Sequence[int]) -> list[Batch]:
        """What is missing of the corners and the interior points on these levels."""
        return self._missing(CORNER, levels) + self.interior(levels, INTERIOR_POINTS)

    def extremes(self, levels: Sequence[int], surrogate: Expansion, always: bool) -> list[Batch]:
        """The surrogate's lowest and highest point; unless `always`, only if no probe on these levels is as far out."""
        values = surrogate.space.products.apply(self._pool, surrogate.coefficients)
        probed = np.vstack([self._pool[:0], *(probe.z for probe in self.on(levels))])
        seen = surrogate.space.products.apply(probed, surrogate.coefficients)
        batches = []
        for sign in (-1, 1):
            far = np.quantile(sign * values, 1 - 5 * constants.PROBE_PROBABILITY, axis=0)
            shortfall = (far - (sign * seen).max(axis=0, initial=-np.inf)) / (values.std(axis=0) + 1e-300)
            # Many outputs would each want their own, so one round of them must do.
            is_done = len(self.on(levels, EXTREME)) >= 2 * min(values.shape[1], 4)
            if always or (shortfall.max() > 1e-9 and not is_done):
                # The ends of one ordering are two points even where all values are equal.
                best = np.argsort(values[:, shortfall.argmax()], kind="stable")[-1 if sign > 0 else 0]
                y = self._inputs.physical(self._pool[[best]])
                batches += self._lacking(EXTREME, y, levels)
        return batches

    def cells(self, term: Term, negligible: float) -> list[Batch]:
        """The most probable combinations of counts that the coarsest level lacks, once for each of its fits."""
        inputs = self._inputs
        state = [term.points, len(term.polynomial.space) * (term.resolved is None)]
        if not has_cells(inputs) or self._cells_run_at == state:
            return []
        # Where most draws fall into new cells, they are check enough.
        if len(np.unique(cells_of(inputs, term.z))) > 0.8 * len(term.z):
            return []
        z, probabilities = unseen_cells(inputs, np.vstack([term.z, *(probe.z for probe in self.on([term.level]))]))
        y = inputs.physical(z[probabilities > negligible][: constants.UNSEEN_CELLS])
        return [Batch((term.level,), y, {"use": CELL, "after": state})] if len(y) else []

    def look_ahead(self, levels: Sequence[int], budget: Budget) -> list[Batch]:
        """Interior points on a level past these, unless they have been about as deep as can be afforded."""
        L = levels[-1]
        work = budget.work + budget.reused_work - budget.given_work
        level, count = look_ahead(L, budget.model.max_level, budget.cost, work)
        deepest = max((max(probe.values) for probe in self.on([], INTERIOR)), default=0)
        # The look-ahead's own cost must not buy a deeper one, and so on for ever.
        if deepest > L and deepest >= level - 1:
            return []
        if budget.costs_are_seconds:
            # A level's cost is only a guess until the one before has been timed.
            level = max(deepest, L) + 1
        return self.interior((*levels, level), count)

    def interior(self, levels: Sequence[int], count: int) -> list[Batch]:
        """What is missing of the first `count` interior points on these levels."""
        return self._missing(INTERIOR, levels, count)

    def _missing(self, kind: str, levels: Sequence[int], count: int | None = None) -> list[Batch]:
        # Those of an earlier call come first: another processor may compute them with other rounding.
        made = [probe.y for probe in self.on([], kind)]
        points = made + self._fixed_points[kind][len(made) :]
        return [batch for y in points[:count] for batch in self._lacking(kind, y, levels)]

    def _lacking(self, kind: str, y: Array, levels: Sequence[int]) -> list[Batch]:
        probe = self._made.get(y.tobytes())
        lacking = tuple(level for level in levels if probe is None or level not in probe.values)
        return [Batch(lacking, y, {"use": kind})] if lacking else []

    @cached_property
    def _fixed_points(self) -> dict[str, list[Array]]:
        N = len(self._inputs)
        rng = np.random.default_rng([self._seed, 2**32])
        # A corner of several inputs is further out than each of them, and one input's ends go about as far.
        beyond = constants.PROBE_PROBABILITY ** (1.5 if N == len(self._inputs.fixed) + 1 else 1)
        varies = self._inputs.max_degrees > 0
        signs = _corner_signs(int(varies.sum()), rng) @ np.eye(N)[varies]
        corners = self._inputs.quantile(0.5 + (0.5 - beyond) * signs)
        if self._inputs.copula:
            corners = np.clip(corners, *self._inputs.independent.quantile(np.outer([beyond, 1 - beyond], np.ones(N))))
        strata = rng.permuted(np.tile(np.arange(INTERIOR_POINTS)[:, None], N), axis=0)
        spread = (strata + rng.random(strata.shape)) / INTERIOR_POINTS
        interior = self._inputs.quantile(np.vstack([spread, rng.random((LOOK_AHEAD_POINTS - INTERIOR_POINTS, N))]))
        return {CORNER: [corners], INTERIOR: list(interior[:, None])}

    @cached_property
    def _pool(self) -> Array:
        """Draws from the inputs' law, in the standard variables, of which the furthest is past the probes' quantile."""
        rng = np.random.default_rng([self._seed, 2**32 + 1])
        uniforms = rng.random((round(2 / constants.PROBE_PROBABILITY), len(self._inputs)))
        return self._inputs.standardise(self._inputs.quantile(uniforms, tabulated=True))


def corner_count(N: int) -> int:
    return min(1 << N.bit_length(), _MOST_CORNERS)


def count(N: int) -> int:
    """The corners, the interior points, and the lowest and the highest point."""
    return corner_count(N) + INTERIOR_POINTS + 2


def look_ahead(L: int, max_level: int, cost: Callable[[int], float], work: float) -> tuple[int, int]:
    """The level and the number of points, after `work` on levels up to L. One run on the next level is the least."""
    deeper = range(L + 2, min(L + int(np.log2(constants.LOOK_AHEAD_FACTOR)), max_level) + 1)
    dearest = min(constants.LOOK_AHEAD_SHARE * work / LOOK_AHEAD_POINTS, constants.LOOK_AHEAD_FACTOR * cost(L))
    affordable = [level for level in deeper if cost(level) <= dearest]
    return (affordable[-1], LOOK_AHEAD_POINTS) if affordable else (L + 1, 1)


def _corner_signs(N: int, rng: np.random.Generator) -> Array:
    """Columns of a Hadamard matrix: two inputs meet in all four corners and, of few inputs, three in all eight."""
    rows = np.arange(corner_count(N))
    columns = sorted(rows[1:].tolist(), key=lambda column: (column.bit_count() % 2 == 0, column.bit_count()))
    chosen = rng.permutation(np.resize(columns, N))
    return (1.0 - 2 * (np.bitwise_count(rows[:, None] & chosen) % 2)) * rng.choice([-1, 1], N)
