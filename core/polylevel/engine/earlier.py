"""The runs that exist already and that a plan has not taken up: those of a table, and the rest of the store."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from polylevel._types import Array
from polylevel.engine.probes import LOOK_AHEAD_POINTS, Probes
from polylevel.least_squares.estimator import MAX_DESIGN
from polylevel.models.budget import Budget
from polylevel.models.model import Model
from polylevel.models.runs import GIVEN, Batch, Runs
from polylevel.models.store import SOLVER_RUN, Run

#: A plan takes no more points from the rest of a store once it has been given this many. They suffice for the most
#: terms that a level may have, and more would lower that limit.
MOST_FROM_STORE = 5000


def most_points(inputs: int, outputs: int) -> int:
    """How many points a study can be given: half of what a level can hold, since it must draw some of its own."""
    return min(50_000, MAX_DESIGN // max(8 * outputs, 4 * inputs))


def earlier_batches(runs: Runs, model: Model) -> list[Batch]:
    """See `Context.earlier_runs`."""
    own = [*runs.stored, *runs.batches]
    # The lowest level on which each of the plan's points would be new to it.
    new_from: dict[bytes, int] = {}
    for batch in own:
        for key in map(np.ndarray.tobytes, batch.y):
            new_from[key] = max(new_from.get(key, 0), batch.levels[-1] + 1)

    known: defaultdict[bytes, dict[int, Run]] = defaultdict(dict)
    for level in range(model.max_level + 1):
        for key, run in runs.given.on(level).items():
            if level >= new_from.get(key, 0):
                known[key][level] = run
    taken = sum(len(batch.y) for batch in set(own) if batch.is_given)
    room = min(MOST_FROM_STORE, most_points(len(model.inputs), runs.output_count)) - taken
    for run in _stored(runs, model):
        if len(known) >= room:
            break
        if run.level >= new_from.get(run.point.tobytes(), 0):
            known[run.point.tobytes()].setdefault(run.level, run)
    _fill_from_store(runs, known, model.max_level)

    deepest = _deepest_in_use(model, own, [max(levels) for levels in known.values()])
    groups: defaultdict[tuple[int, int], list[Array]] = defaultdict(list)
    for key, levels in sorted(known.items()):
        finest = max((level for level in levels if level <= deepest), default=-1)
        if finest >= new_from.get(key, 0):
            groups[finest, new_from.get(key, 0)].append(levels[finest].point)
            for run in levels.values():
                runs.given.note(run)
    return [_batch(runs, *group, np.array(points)) for group, points in sorted(groups.items())]


def take_given(runs: Runs, budget: Budget, batch: Batch) -> None:
    """Fill in a batch's given values. They are free, and their seconds say nothing of this solver's pace."""
    for level in batch.levels:
        runs.look_up_given(batch, level)
        if batch.is_given and level >= batch.role.get("new from", 0):
            seconds = [run[2] for run in runs.given.find(level, batch.y)]
            budget.reused_work += sum(seconds) if budget.costs_are_seconds else len(seconds) * budget.cost(level)


def _stored(runs: Runs, model: Model) -> Iterator[Run]:
    """The solver's runs within the range that models run in, from the finest level down, read as they are asked for."""
    lower, upper = np.transpose([(law.lower, law.upper) for law in model.inputs.marginals])
    for run in runs.store.runs(SOLVER_RUN, model.max_level) if runs.store else ():
        if ((lower <= run.point) & (run.point <= upper)).all():
            yield run


def _fill_from_store(runs: Runs, known: dict[bytes, dict[int, Run]], max_level: int) -> None:
    """Add what the store has of these points on any level. The solver's own digits are better than a table's."""
    points = [next(iter(levels.values())).point for levels in known.values()]
    for level in range(max_level + 1):
        if points and runs.store and runs.store.count(level):
            for row, values, seconds in runs.store.find(level, False, np.array(points)):
                known[points[row].tobytes()][level] = Run(level, points[row], values, seconds)


def _deepest_in_use(model: Model, own: list[Batch], finest: list[int]) -> int:
    """A look-ahead's few runs must not bring their dear level into use, or each study would go deeper than the last."""
    if not model.is_hierarchy:
        return model.max_level
    counts = sorted(Counter(finest).items(), reverse=True)
    totals = itertools.accumulate(count for _, count in counts)
    populous = [level for (level, _), total in zip(counts, totals, strict=True) if total > LOOK_AHEAD_POINTS]
    return max([0, *populous, *(batch.levels[-1] for batch in own if not Probes.is_probe(batch))])


def _batch(runs: Runs, finest: int, new_from: int, y: Array) -> Batch:
    role = {"use": GIVEN, "chosen": len(y)} | ({"new from": new_from} if new_from else {})
    batch = Batch(tuple(range(finest + 1)), y, role)
    for level in batch.levels:
        runs.look_up_given(batch, level)
    return batch
