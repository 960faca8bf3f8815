"""Operations that no peer is timed on, at a usual size and at ten times that, and the memory of a long evaluation.

python benchmarks/scaling.py
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from scipy import stats

import polylevel as pl
from peers.timing import best_time

_TEMPORARY = tempfile.TemporaryDirectory()
FOLDER = Path(_TEMPORARY.name)
RNG = np.random.default_rng(0)
Call = Callable[[], object]


def _space(N: int, terms: int, inputs: object = None) -> pl.Space:
    degree = next(m for m in count() if len(pl.total_degree(N, m)) >= terms)
    return pl.Space(inputs or pl.Inputs.uniform(N), pl.total_degree(N, degree)[:terms])


def _surrogate(N: int = 6, terms: int = 1000, outputs: tuple[int, ...] = (), inputs: object = None) -> pl.Expansion:
    return pl.Expansion(_space(N, terms, inputs), RNG.standard_normal((terms, *outputs)), error=np.full(outputs, 1e-3))


def _at(function: Callable, s: pl.Expansion, points: int) -> Call:
    return partial(function, s, s.inputs.quantile(RNG.random((points, len(s.inputs)))))


def _fit(space: pl.Space, outputs: tuple[int, ...] = ()) -> Call:
    y, w = pl.sample(space, 4 * len(space), rng=0)
    return partial(pl.fit, space, y, np.multiply.outer(np.cos(y.mean(axis=1)), 1 + RNG.random(outputs)), w)


def _laws(N: int) -> list:
    return [(stats.norm, stats.gamma, stats.lognorm)[j % 3](1 + j / N) for j in range(N)]


def _sobol(s: pl.Expansion) -> tuple:
    return s.sobol_first, s.sobol_total


def _save_and_load(s: pl.Expansion) -> pl.Expansion:
    s.save(FOLDER / "surrogate.npz")
    return pl.load(FOLDER / "surrogate.npz")


def _table(rows: int) -> Call:
    y, path = RNG.random((rows, 4)), FOLDER / f"{rows}.csv"
    np.savetxt(path, np.column_stack([y, np.exp(y.mean(axis=1))]), delimiter=",", header="y1,y2,y3,y4,f", comments="")
    return partial(pl.fit_table, path, pl.Inputs.uniform(4, 0, 1), "f")


def _store(runs: int, is_new: bool) -> Call:
    model, y, names = pl.Model(lambda y: y.sum(axis=1), pl.Inputs.uniform(4), 1), RNG.uniform(-1, 1, (runs, 4)), count()
    call = partial(pl.evaluate, model, y)
    call(store=FOLDER / f"{runs}-{is_new}-0.db")
    return lambda: call(store=FOLDER / f"{runs}-{is_new}-{(next(names) + 1) * is_new}.db")


def _adaptive(N: int = 4, outputs: int = 1, inputs: object = None) -> Call:
    weights, scales = 0.3 / np.arange(1, N + 1) ** 2, np.linspace(1, 2, outputs)
    model = pl.Model(lambda y: np.sin(np.outer(y @ weights, scales)), inputs or pl.Inputs.uniform(N), cost=1)
    return partial(pl.approximate, model, rtol=1e-3, rng=0, progress=False)


values, gradients = pl.Expansion.__call__, pl.Expansion.gradient
#: Each builds its call from the size, which is not timed.
OPERATIONS: dict[tuple[str, int, str], Callable[[int], Call]] = {
    ("One point", 1000, "terms"): lambda n: partial(_surrogate(terms=n), np.zeros(6)),
    ("One gradient", 1000, "terms"): lambda n: partial(_surrogate(terms=n).gradient, np.zeros(6)),
    ("100,000 values", 1000, "terms"): lambda n: _at(values, _surrogate(terms=n), 100_000),
    ("100,000 values", 10, "inputs"): lambda n: _at(values, _surrogate(N=n), 100_000),
    ("100,000 values, other laws", 10, "inputs"): lambda n: _at(values, _surrogate(n, inputs=_laws(n)), 100_000),
    ("10,000 values", 100, "outputs"): lambda n: _at(values, _surrogate(outputs=(n,)), 10_000),
    ("100,000 gradients", 1000, "terms"): lambda n: _at(gradients, _surrogate(terms=n), 100_000),
    ("100,000 gradients", 10, "inputs"): lambda n: _at(gradients, _surrogate(N=n), 100_000),
    ("Fit, four points a term", 1000, "terms"): lambda n: _fit(_space(6, n)),
    ("Fit", 10, "inputs"): lambda n: _fit(_space(n, 1000)),
    ("Fit", 100, "outputs"): lambda n: _fit(_space(6, 1000), (n,)),
    ("Optimal points, four a term", 1000, "terms"): lambda n: partial(pl.sample, _space(6, n), 4 * n),
    ("The same by inversion", 1000, "terms"): lambda n: partial(pl.sample, _space(6, n), 4 * n, sampler="inversion"),
    ("The same by marginalisation", 200, "terms"): lambda n: partial(
        pl.sample, _space(6, n), 4 * n, sampler="marginalisation"
    ),
    ("4,000 points, other laws", 10, "inputs"): lambda n: partial(pl.sample, _space(n, 1000, _laws(n)), 4000),
    ("Setting up other laws", 10, "inputs"): lambda n: partial(pl.Model, np.sum, _laws(n)),
    ("Sobol indices", 1000, "terms"): lambda n: partial(_sobol, _surrogate(N=100, terms=n)),
    ("Sobol indices", 100, "outputs"): lambda n: partial(_sobol, _surrogate(outputs=(n,))),
    ("Save and load", 1000, "terms"): lambda n: partial(_save_and_load, _surrogate(terms=n)),
    ("Save and load", 100, "outputs"): lambda n: partial(_save_and_load, _surrogate(outputs=(n,))),
    ("`fit_table`", 1000, "rows"): _table,
    ("`fit_table`", 10_000, "rows"): _table,
    ("Writing a store", 10_000, "runs"): partial(_store, is_new=True),
    ("Reading a store", 10_000, "runs"): partial(_store, is_new=False),
    ("`approximate`", 10, "inputs"): _adaptive,
    ("`approximate`", 100, "outputs"): lambda n: _adaptive(outputs=n),
    ("`approximate`, other laws", 3, "inputs"): lambda n: _adaptive(n, inputs=[stats.norm()] * n),
}


def long_evaluation() -> None:
    s, y = _surrogate(), RNG.uniform(-1, 1, (10_000_000, 6))
    tracemalloc.start()
    started = time.perf_counter()
    output = s(y).nbytes
    extra = tracemalloc.get_traced_memory()[1] - output
    print(f"Ten million points: {time.perf_counter() - started:.1f} s, {extra / 2**20:.0f} MB beyond input and output.")
    tracemalloc.stop()


def main() -> None:
    print("| Operation | Size | ms | At ten times the size |\n|---|---|---|---|")
    for (name, size, unit), build in OPERATIONS.items():
        if all(word in name for word in sys.argv[1:]):
            usual, large = (float(f"{1000 * best_time(build(n))[0]:.2g}") for n in (size, 10 * size))
            print(f"| {name} | {size:,} {unit} | {usual:,g} | {large:,g} |", flush=True)
    long_evaluation()
    seconds, _ = best_time(partial(subprocess.run, [sys.executable, "-c", "import polylevel"], check=True))
    print(f"Starting Python and importing polylevel: {seconds:.2f} s.")


if __name__ == "__main__":
    main()
