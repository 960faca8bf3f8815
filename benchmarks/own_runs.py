"""Speed with a user's own runs: parallel workers, and a large table.

python benchmarks/own_runs.py
"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

import polylevel as pl
import simulators

SPAWN = multiprocessing.get_context("spawn")


def workers() -> None:
    model = pl.Model(simulators.sleeping, simulators.INPUTS, cost=1, vectorized=False)
    pl.approximate(simulators.hierarchy(), 0.1, rng=0)
    pools = {"threads": ThreadPoolExecutor, "processes": partial(ProcessPoolExecutor, mp_context=SPAWN)}
    for method, tol in [(pl.approximate, 1e-7), (pl.expectation, 1e-2)]:
        for name, pool in pools.items():
            seconds = []
            for count in (1, 8):
                with pool(count) as executor:
                    # Starting the workers is not part of a run.
                    for _ in range(1 if count == 1 else 5):
                        pl.evaluate(model, np.full((8 * count, 2), 0.5), executor=executor)
                    result = method(model, tol, executor=executor, rng=0, progress=False)
                seconds.append(result.seconds)
            gain = seconds[0] / seconds[1]
            print(f"{method.__name__}, {name}: {result.work:.0f} runs, 8 workers {gain:.1f} times as fast")


def _function(y: np.ndarray) -> np.ndarray:
    return np.exp(-np.sum((y - 0.3) ** 2 / np.arange(1, 11), axis=1))


def _fit(path: Path) -> str:
    started = time.perf_counter()
    result = pl.fit_table(path, [stats.uniform()] * 10, "f")
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    true = pl.Reference(_function, result.surrogate.inputs, 0).error(result.surrogate)
    return (
        f"100,000 rows of 10 inputs: {seconds:.1f} s, {peak:.2f} GB, {len(result.surrogate.space)} terms, "
        f"estimated error {result.error:.1e}, true {true:.1e}"
    )


def table() -> None:
    y = np.random.default_rng(0).random((100_000, 10))
    header = ",".join([*(f"y{j}" for j in range(1, 11)), "f"])
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, mp_context=SPAWN) as fresh:
        path = Path(folder) / "runs.csv"
        np.savetxt(path, np.column_stack([y, _function(y)]), delimiter=",", header=header, comments="")
        print(fresh.submit(_fit, path).result())


if __name__ == "__main__":
    table()
    workers()
