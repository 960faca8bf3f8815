"""Does `converged` mean that the tolerance is met? Run a method over a catalogue, and count.

python benchmarks/error_bounds.py {tuning,thresholds,held-out} [--method adaptive] [--seeds 10] [--only TEXT] [--cheap]

The constants may be set on the first two catalogues only.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

import catalogue
import held_out
import polylevel as pl
import thresholds
from catalogue import Case

CATALOGUES: dict[str, Callable[[int], dict[str, Case]]] = {
    "tuning": lambda seed: catalogue.cases(),
    "thresholds": thresholds.cases,
    "held-out": held_out.cases,
}
METHODS = ("adaptive", "theorem", "single-level", "plan", "expectation")
#: A study of a model that is not smooth ends, unconverged, at a fit of this many points.
MOST_POINTS = 4000


class Trial(NamedTuple):
    name: str
    tolerance: float
    is_smooth: bool
    converged: bool
    #: The true error over the tolerance, and whether the reported error was at least the true one.
    ratio: float
    is_bounded: bool
    work: float
    seconds: float
    status: str


def _limited(steps: Iterable[pl.Result], case: Case) -> pl.Result:
    for result in steps:
        if not case.smooth and max((level.samples for level in result.levels), default=0) > MOST_POINTS:
            break
    return result


def _plans(model: pl.Model, tol: float, seed: int) -> Iterable[pl.Result]:
    """As a user would: ever larger plans, until one converges or none can run."""
    for stage in range(2, 20):
        plan = pl.Plan.from_schedule(pl.schedule(model.rates, stage, len(model.inputs))[: model.max_level + 1])
        if max(step.terms for step in plan.steps(len(model.inputs))) > 10_000 or max(plan.degrees) > 250:
            return
        yield (result := pl.run_plan(model, plan, tol, rng=seed + 1000 * stage))
        if result.converged:
            return


def trial(case: Case, tolerance: float, seed: int, method: str) -> Trial:
    y, values = case.test_set
    tol = tolerance * values.std()
    if method == "expectation":
        # A mean is far easier than a surrogate.
        tol /= 3
        result = pl.expectation(case.model, tol, rng=seed, max_n=2**18, progress=False)
        error = abs(result.estimate - values.mean())
    else:
        steps = (
            _plans(case.model, tol, seed)
            if method == "plan"
            else pl.approximate_steps(case.model, tol, method=method, rng=seed)
        )
        result = _limited(steps, case)
        error = float(np.sqrt(np.mean((result.surrogate(y) - values) ** 2)))
    spent = result.work, result.seconds
    return Trial(
        case.name,
        tolerance,
        case.smooth,
        result.converged,
        error / tol,
        error <= result.error,
        *spent,
        result.status.value,
    )


def trials(name: str, method: str, only: str, cheap: bool, seed: int) -> list[Trial]:
    cases = [case for case in CATALOGUES[name](seed).values() if only in case.name]
    for case in cases:
        case.model.cheap |= cheap
    usable = (case for case in cases if case.model.rates or method in ("adaptive", "expectation"))
    return [trial(case, tolerance, seed, method) for case in usable for tolerance in case.tolerances]


def summary(found: list[Trial]) -> str:
    ratios = np.array([run.ratio for run in found if run.converged])
    unmet = sum(run.is_smooth and not run.converged for run in found)
    work = np.exp(np.mean([np.log(run.work) for run in found if run.work]))
    return (
        f"{len(found)} runs, {len(ratios)} converged; {unmet} smooth "
        f"ones did not. {np.sum(ratios > 1)} wrong, so {np.mean(ratios <= 1):.2%} within tolerance; median "
        f"{np.median(ratios):.2f}, worst {ratios.max():.2f}, {np.sum(ratios > 3)} over 3. The bound held in "
        f"{np.mean([run.is_bounded for run in found]):.1%}. Work {work:.4g}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogue", choices=CATALOGUES)
    parser.add_argument("--method", choices=METHODS, default="adaptive")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="")
    parser.add_argument("--cheap", action="store_true", help="declare every model cheap, so that no prior is tuned")
    parser.add_argument("--rows", choices=("all", "faults", "none"), default="faults")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    with ProcessPoolExecutor() as pool:
        by_seed = list(
            pool.map(partial(trials, arguments.catalogue, arguments.method, arguments.only, arguments.cheap), seeds)
        )
    rows = defaultdict(dict)
    for seed, found in zip(seeds, by_seed, strict=True):
        for run in found:
            rows[run.name, run.tolerance][seed] = run
    for (name, tolerance), runs in rows.items():
        wrong = [f"seed {seed}: {run.ratio:.1f}" for seed, run in runs.items() if run.converged and run.ratio > 1]
        unmet = [f"seed {seed}: {run.status}" for seed, run in runs.items() if run.is_smooth and not run.converged]
        unmet += [f"seed {seed}: unbounded, {run.ratio:.2f}" for seed, run in runs.items() if not run.is_bounded]
        if arguments.rows == "all" or (arguments.rows == "faults" and wrong + unmet):
            work, seconds = np.median([(run.work, run.seconds) for run in runs.values()], axis=0)
            converged = sum(run.converged for run in runs.values())
            print(
                f"{name:46} {tolerance:6.0e} {converged:3} converged, work {work:8.2g}, {seconds:5.2f} s",
                *wrong,
                *unmet,
                sep="; ",
            )
    print(summary([run for found in by_seed for run in found]))


if __name__ == "__main__":
    main()
