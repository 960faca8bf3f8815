"""Predicted against measured error and work, for random plans on several problems.

python benchmarks/plans.py [--plans 40] [--first-seed 0]
"""

import argparse
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

import polylevel as pl

elliptic = pl.problems.mixed_regularity
PROBLEMS: dict[str, Callable[[], pl.Model]] = {
    "elliptic, N = 2": lambda: elliptic(2),
    "elliptic, N = 3": lambda: elliptic(3),
    "elliptic, N = 4": lambda: elliptic(4),
    "elliptic, N = 6": lambda: elliptic(6),
    "elliptic, N = 1, d = 1, r = 2, s = 1": lambda: elliptic(1, 1, 2, 1),
    "elliptic, N = 2, d = 2, r = 2, s = 2": lambda: elliptic(2, 2, 2, 2),
    "elliptic, N = 2, d = 2, r = 3, s = 1": lambda: elliptic(2, 2, 3, 1),
    "elliptic, N = 3, d = 3, r = 1, s = 5": lambda: elliptic(3, 3, 1, 5),
    "log_diffusion(5)": lambda: pl.problems.log_diffusion(5),
    "log_diffusion(20, d=1)": lambda: pl.problems.log_diffusion(20, 1),
    "ishigami": pl.problems.ishigami,
    "borehole, two fidelities": lambda: pl.problems.borehole(two_fidelities=True),
}
_MOST_WORK, _MOST_TERMS = 3e6, 2000


class Trial(NamedTuple):
    plan: pl.Plan
    prediction: pl.Prediction
    result: pl.Result
    true_error: float


def random_plan(model: pl.Model, rng: np.random.Generator) -> pl.Plan:
    """Up to five rows, with skipped levels, falling degrees, 2 to 6 points a term and any measure."""
    N = len(model.inputs)
    highest = max(m for m in range(61) if math.comb(m + N, N) <= _MOST_TERMS)
    while True:
        finest = int(rng.integers(min(model.max_level, 7) + 1)) if model.is_hierarchy else model.max_level
        levels = [level for level in range(finest + 1) if level == finest or rng.random() < 0.75][-5:]
        degrees = np.round(rng.uniform(1, highest) * rng.uniform(0.4, 0.9) ** np.arange(len(levels))).astype(int)
        measure = rng.choice(["optimal", "arcsine", "input"], p=[0.6, 0.25, 0.15])
        plan = pl.Plan(levels, degrees, rng.choice([2, 2.5, 3, 4, 6], len(levels)), str(measure))
        if sum(step.samples * model.cost(step.level) for step in plan.steps(N)) <= _MOST_WORK:
            return plan


def true_error_of(model: pl.Model) -> Callable[[pl.Expansion], float]:
    if model.reference:
        return model.reference.error
    y = np.random.default_rng(1).uniform(-1, 1, (1000, len(model.inputs)))
    level = 5 if model.cost(1) == 64 else 9
    truth = (4 * model(y, level) - model(y, level - 1)) / 3
    return lambda surrogate: float(np.sqrt(np.mean((surrogate(y) - truth) ** 2)))


def trials(model: pl.Model, seeds: range) -> Iterator[Trial]:
    """Each plan has a pilot of its own. Plans that are refused beforehand are left out."""
    true_error = true_error_of(model)
    for seed in seeds:
        plan = random_plan(model, np.random.default_rng(seed))
        try:
            prediction = pl.pilot(model, rng=seed).predict(plan, rng=seed)
        except ValueError:
            continue
        result = pl.run_plan(model, plan, tol=1, rng=seed)
        yield Trial(plan, prediction, result, true_error(result.surrogate))


def _report(name: str, found: list[Trial]) -> None:
    ratios = np.array([trial.prediction.error / trial.true_error for trial in found])
    close = (ratios >= 0.5) & (ratios <= 2)
    plain = np.array([not trial.prediction.cautions for trial in found])
    work = max(abs(trial.prediction.work / trial.result.work - 1) for trial in found)
    held = np.mean([trial.result.error >= trial.true_error for trial in found])
    print(
        f"{name:40} {close.sum():3} of {len(found):3} within 2×, {close[plain].sum():3} of {plain.sum():3} with no "
        f"caution; ratio {np.median(ratios):.2f} ({ratios[plain].min():.2f} to {ratios[plain].max():.2f}); work off "
        f"by {work:.0%}; the run's bound held in {held:.0%}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plans", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    everything: list[Trial] = []
    for name, build in PROBLEMS.items():
        found = list(trials(build(), range(options.first_seed, options.first_seed + options.plans)))
        _report(name, found)
        everything += found
    _report("all", everything)


if __name__ == "__main__":
    main()
