"""Runs and rounds to a tolerance, in small batches and large; and the seconds of one round.

PYTHONPATH=benchmarks python -m few_runs.rounds [batches] [seconds] [sulfur]
"""

import sys

import numpy as np

import polylevel as pl
from few_runs import published, tuning
from few_runs.problem import Problem

SEEDS = range(3)


def _study(problem: Problem, count: int | None, seed: int, **goal: float) -> tuple[pl.Result, int]:
    """With a count, through `Study.ask`; and the rounds that it took."""
    if count is None:
        steps = list(pl.approximate_steps(pl.Model(problem.f, problem.laws, 1), rng=seed, **goal))
        return steps[-1], len(steps)
    study = pl.Study(problem.laws, rng=seed, **goal)
    rounds = 0
    while len(batch := study.ask(count)):
        study.tell(batch.assign(f=problem.f(batch.iloc[:, 2:].to_numpy())))
        rounds += 1
    return study.result, rounds


def batches() -> None:
    named = {problem.name: problem for problem in (*tuning.models(), published.function("Piston"))}
    for name, rtol in (("Piston", 3e-3), ("shaft", 3e-3), ("pump", 3e-3), ("linkage", 1e-3), ("amplifier", 1e-3)):
        model = pl.Model(named[name].f, named[name].laws, 1)
        default = np.median([pl.approximate(model, rtol=rtol, rng=seed).work for seed in SEEDS])
        least = np.median([pl.approximate(model, rtol=rtol, min_batch=64, rng=seed).work for seed in SEEDS])
        studies = [_study(named[name], 64, seed, rtol=rtol) for seed in SEEDS]
        asked, rounds = np.median([(len(result.runs), rounds) for result, rounds in studies], axis=0)
        print(
            f"{name} at {rtol:g}: {default:g} runs; {least / default:.2f} times that with min_batch=64, and "
            f"{asked / default:.2f} times with ask(64), in {rounds:g} rounds",
            flush=True,
        )


def seconds() -> None:
    problem = published.function("WingWeight")
    model = pl.Model(problem.f, problem.laws, 1)
    pl.approximate(model, max_work=20)
    for goal in ({"max_work": 200}, {"max_work": 2000}, {"rtol": 1e-5, "max_work": 300}):
        steps = list(pl.approximate_steps(model, rng=0, **goal))
        rounds = np.diff([0, *(step.seconds for step in steps)])
        print(goal, *(f"{step.work:g} runs: {own:.1f} s;" for step, own in zip(steps, rounds, strict=True)), flush=True)


def sulfur() -> None:
    problem = published.function("Sulfur")
    for seed in SEEDS:
        result, _ = _study(problem, None, seed, rtol=1e-2)
        error = problem.error(result.surrogate) / result.tolerance
        print(f"Sulfur: {result.status.value} in {result.work:g} runs, with {error:.2f} of the tolerance", flush=True)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (batches, seconds, sulfur)}
    for name in sys.argv[1:] or studies:
        studies[name]()
