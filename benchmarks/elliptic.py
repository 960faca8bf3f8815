"""Accuracy, work and time on the elliptic problems.

python benchmarks/elliptic.py [schedules] [adaptive] [one_mesh] [large] [cookies]
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import polylevel as pl

PUBLISHED_COOKIES_MEAN = 0.064202367186117


def _over_seeds(N: int, tol: float, method: str, seeds: int) -> None:
    model = pl.problems.mixed_regularity(N, d=2, r=1, s=3)
    results = [pl.approximate(model, tol, method=method, rng=seed, progress=False) for seed in range(seeds)]
    errors = (
        np.array([model.reference.error(result.surrogate) if result.converged else np.inf for result in results]) / tol
    )
    work, seconds = np.median([(result.work, result.seconds) for result in results], axis=0)
    print(
        f"{method:12} N = {N}, tol = {tol:.0e}: {np.sum(errors <= 1)} of {seeds} within tolerance, median error "
        f"{np.median(errors):.2f} tol, work {work:.2g}, {seconds:.2f} s",
        flush=True,
    )


def schedules() -> None:
    for N, tol in [(2, 1e-4), (3, 1e-4), (4, 1e-3)]:
        _over_seeds(N, tol, "theorem", seeds=20)
        _over_seeds(N, tol, "single-level", seeds=3)


def adaptive() -> None:
    for N, tol in [(2, 1e-3), (2, 1e-4), (2, 1e-5), (3, 1e-3), (3, 1e-4), (4, 1e-3)]:
        _over_seeds(N, tol, "adaptive", seeds=20)


def one_mesh() -> None:
    """The adaptive method on the coarsest mesh whose true bias is below the tolerance."""
    model = pl.problems.mixed_regularity(2, d=2, r=1, s=3)
    level, tol = 5, 1e-4
    mesh = pl.Model(lambda y: model(y, level), model.inputs, cost=model.cost(level))
    results = [pl.approximate(mesh, tol, rng=seed, progress=False) for seed in range(15)]
    error = np.median([model.reference.error(result.surrogate) for result in results]) / tol
    work = np.median([result.work for result in results])
    print(f"one mesh, N = 2, tol = {tol:.0e}: median error {error:.2f} tol, work {work:.2g}", flush=True)


def _large_run(N: int, tol: float) -> str:
    if N == 100:
        model = pl.problems.log_diffusion(N)
        result = pl.approximate(model, rtol=tol, rng=0, progress=False)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        y = np.random.default_rng(1).uniform(-1, 1, (1000, N))
        error = np.sqrt(np.mean((result.surrogate(y) - (4 * model(y, 5) - model(y, 4)) / 3) ** 2))
    else:
        model = pl.problems.mixed_regularity(N, d=2, r=1, s=3)
        result = pl.approximate(model, tol, rng=0, progress=False)
        peak, error = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, model.reference.error(result.surrogate))
    return (
        f"N = {N}, {tol:.0e}: converged {result.converged}, error {error / result.tolerance:.2f} tol, work "
        f"{result.work:.2g}, {len(result.surrogate.space)} terms, {result.seconds:.1f} s, {peak / 2**20:.2f} GB"
    )


def large() -> None:
    # A process for each run, so that each has its own peak of memory.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        print(*pool.map(_large_run, [3, 4, 6, 100], [1e-5, 1e-4, 1e-3, 1e-2]), sep="\n")


def cookies() -> None:
    model = pl.problems.cookies()
    for seed in range(5):
        result = pl.approximate(model, 5e-5, rng=seed, progress=False)
        print(
            f"cookies, tol = 5e-05: converged {result.converged}, mean off by "
            f"{abs(result.surrogate.mean - PUBLISHED_COOKIES_MEAN):.1e}, "
            f"work {result.work:.2g}, {result.seconds:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (schedules, adaptive, one_mesh, large, cookies)}
    for name in sys.argv[1:] or studies:
        studies[name]()
