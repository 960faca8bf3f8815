"""The error that few runs buy, beside kriging, LARS and co-kriging.

    PYTHONPATH=benchmarks python -m few_runs [set ...] [--seeds 3] [--plot docs/few-runs.png]

The sets eleven, others, tuning, pairs and tuning-pairs were used in tuning; frozen and frozen-pairs were not.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import polylevel as pl
from few_runs import frozen_models, frozen_pairs, published, rivals, tuning
from few_runs.problem import Problem

SETS: dict[str, Callable[[], list[Problem]]] = {
    "eleven": lambda: list(map(published.function, published.ELEVEN)),
    "tuning": tuning.models,
    "pairs": published.pairs,
    "tuning-pairs": tuning.pairs,
    "others": lambda: list(map(published.function, published.OTHERS)),
    "frozen": frozen_models.models,
    "frozen-pairs": frozen_pairs.pairs,
}
#: Runs for each input; and with two fidelities, the fine runs of co-kriging, which gets ten coarse ones for each.
RUNS_PER_INPUT = (4, 8, 16)
FINE_RUNS = (10, 20)
COSTS = (1, 20)


class Row(NamedTuple):
    """Errors are over the output's standard deviation, with an entry for each seed."""

    name: str
    size: int
    errors: np.ndarray
    bounds: np.ndarray
    peers: dict[str, float]

    @property
    def ratio(self) -> float:
        return float(np.median(self.errors)) / min(self.peers.values())


def peer_errors(problem: Problem, size: int, seeds: int, cache: Path | None) -> dict[str, float]:
    """Each peer's median."""
    file = cache and cache / f"{problem.name} {size} {seeds}.json"
    if file and file.exists():
        return json.loads(file.read_text())
    if problem.coarse:
        runs = {"co-kriging": [rivals.co_kriging(problem, size, 10 * size, seed) for seed in range(seeds)]}
    else:
        runs = {
            name: [rival(problem, size * len(problem.laws), seed) for seed in range(seeds)]
            for name, rival in (("kriging", rivals.kriging), ("LARS", rivals.lars))
        }
    errors = {name: float(np.median(own) / problem.test_set[1].std()) for name, own in runs.items()}
    if file:
        file.write_text(json.dumps(errors))
    return errors


def measure(problem: Problem, size: int, seeds: int, cache: Path | None) -> Row:
    if problem.coarse:
        model = pl.Model([problem.coarse, problem.f], problem.laws, COSTS)
        work = size * (10 * COSTS[0] + COSTS[1])
    else:
        model = pl.Model(problem.f, problem.laws, 1)
        work = size * len(problem.laws)
    results = [pl.approximate(model, max_work=work, rng=seed) for seed in range(seeds)]
    errors = np.array([(problem.error(result.surrogate), result.error) for result in results])
    return Row(problem.name, size, *(errors.T / problem.test_set[1].std()), peer_errors(problem, size, seeds, cache))


def geometric_mean(values: list[float]) -> float:
    return float(np.exp(np.mean(np.log(values))))


def summarise(name: str, rows: list[Row]) -> None:
    sizes = sorted({row.size for row in rows})
    by_size = [f"{size}: {geometric_mean([row.ratio for row in rows if row.size == size]):.2f}" for size in sizes]
    ratios = [row.ratio for row in rows]
    margins = np.concatenate([row.bounds / row.errors for row in rows])
    print(
        f"{name}: error over the better peer's {geometric_mean(ratios):.2f} ({', '.join(by_size)}), median "
        f"{np.median(ratios):.2f}, worst {max(ratios):.2f}; the bound holds in {np.mean(margins >= 1):.1%} of "
        f"{len(margins)} runs, and is {np.median(margins):.1f} times the error in the median"
    )


def plot(sets: dict[str, list[Row]], path: str) -> None:
    import matplotlib.pyplot as plt

    titles = {"eleven": "Eleven published functions", "frozen": "Twelve held-out models"}
    figure, axes = plt.subplots(1, len(titles), figsize=(8, 3.2), layout="constrained")
    for axis, (name, title) in zip(axes, titles.items(), strict=True):
        for method, colour in (("LARS", "#999999"), ("kriging", "#d08a2e"), ("polylevel", "#1f5fa8")):
            errors = [
                geometric_mean([row.peers.get(method, np.median(row.errors)) for row in sets[name] if row.size == size])
                for size in RUNS_PER_INPUT
            ]
            axis.loglog(RUNS_PER_INPUT, errors, "o-", color=colour, label=method)
        axis.set_xticks(RUNS_PER_INPUT, map(str, RUNS_PER_INPUT))
        axis.set_xticks([], minor=True)
        axis.set(title=title, xlabel="runs for each input", ylabel="error / standard deviation")
        axis.spines[["top", "right"]].set_visible(False)
        axis.legend(frameon=False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' errors, which take an hour")
    parser.add_argument("--plot")
    options = parser.parse_args()
    sets = {}
    for name in options.sets:
        sets[name] = []
        for problem in SETS[name]():
            started = time.perf_counter()
            sizes = FINE_RUNS if problem.coarse else RUNS_PER_INPUT
            rows = [measure(problem, size, options.seeds, options.cache) for size in sizes]
            cells = [
                f"{row.ratio:5.2f} ({np.median(row.errors):.1e}, bound ×{np.min(row.bounds / row.errors):.1f})"
                for row in rows
            ]
            print(f"  {problem.name:22}", *cells, f"{time.perf_counter() - started:.0f} s", sep="  ", flush=True)
            sets[name] += rows
        summarise(name, sets[name])
    if options.plot:
        plot(sets, options.plot)


if __name__ == "__main__":
    main()
