"""Measured stability for the three measures, beside what the theorem asks for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polylevel as pl
from polylevel_dashboard.compute.clouds import MAX_DEGREE, spaces
from polylevel_dashboard.settings import MEASURES

MAX_TERMS, TRIALS, QUICK_TRIALS = 150, 40, 15
#: The comparison across N keeps to this total degree.
FIXED_DEGREE, INPUTS = 2, range(1, 11)
_SIZES = 6


class Need(NamedTuple):
    #: The number of terms or of inputs.
    size: int
    #: The M at which half of the trials are stable, and the theorem's M for the measure's general bound on K.
    measured: float
    bound: int


@dataclass(frozen=True)
class Stability:
    terms: int
    curves: dict[str, pl.StabilityCurve] = field(default_factory=dict)
    #: The theorem's M, from each measure's own K on this space.
    thresholds: dict[str, int] = field(default_factory=dict)
    by_terms: dict[str, tuple[Need, ...]] = field(default_factory=dict)
    by_inputs: dict[str, tuple[Need, ...]] = field(default_factory=dict)


def study(N: int, index_set: str, degree: int, seed: int, should_stop: Callable[[], bool]) -> Iterator[Stability]:
    family = spaces(N, index_set, MAX_DEGREE, MAX_TERMS)
    if len(family) < 2:
        raise ValueError(f"With N = {N}, even degree 1 of this index set passes {MAX_TERMS} terms. Lower N.")
    space = family[degree]
    found = Stability(len(space))
    for measure in MEASURES:
        curve = pl.stability_curve(space, measure, trials=TRIALS, should_stop=should_stop, rng=seed)
        threshold = pl.theorem_sample_size(pl.stability_constant(space, measure))
        found = replace(found, curves=found.curves | {measure: curve})
        yield (found := replace(found, thresholds=found.thresholds | {measure: threshold}))

    def grown(needs: dict[str, tuple[Need, ...]], size: int, space: pl.Space) -> dict[str, tuple[Need, ...]]:
        return {m: (*needs.get(m, ()), _need(size, space, m, seed, should_stop)) for m in MEASURES}

    last = len(family) - 1
    for m in sorted({round(last ** (step / (_SIZES - 1))) for step in range(_SIZES)}):
        yield (found := replace(found, by_terms=grown(found.by_terms, len(family[m]), family[m])))
    for n in INPUTS:
        fixed = pl.Space(pl.Inputs.uniform(n), pl.total_degree(n, FIXED_DEGREE))
        yield (found := replace(found, by_inputs=grown(found.by_inputs, n, fixed)))


def _need(size: int, space: pl.Space, measure: str, seed: int, should_stop: Callable[[], bool]) -> Need:
    curve = pl.stability_curve(space, measure, trials=QUICK_TRIALS, until=0.5, should_stop=should_stop, rng=seed)
    K = len(space) * {"optimal": 1, "arcsine": 2 ** len(space.inputs), "input": len(space)}[measure]
    return Need(size, curve.needed(), pl.theorem_sample_size(K))
