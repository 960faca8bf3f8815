"""Coverage, speed and multilevel savings of the cubature.

python benchmarks/cubature.py [coverage] [plain] [speed] [means] [kernel]
"""

import sys
import time

import numpy as np

import polylevel as pl
from polylevel.cubature import designs

DESIGNS = ("sobol", "lattice")
ELLIPTIC_MEANS = {2: 0.2354842, 3: 0.2024295, 4: 0.1736155, 6: 0.1289922}


def coverage(**options: object) -> None:
    """The interval at which a run stops, for two tolerances; and the worst of the intervals at each fixed n."""
    print(f"{'':26}", *(f"{design:>8}: stop, worst n, median n" for design in DESIGNS), options or "")
    overall: dict[str, list[bool]] = {design: [] for design in DESIGNS}
    for name, case in pl.problems.integrands().items():
        cells = []
        for design in DESIGNS:
            stops, sizes, by_n = [], [], {}
            for rtol, seed in ((rtol, seed) for rtol in (1e-2, 1e-3) for seed in range(100)):
                chosen = {"design": design, "rng": seed, "rtol": rtol, "max_n": 2**17} | options
                for step in pl.integrate_steps(case.function, case.d, **chosen):
                    covers = abs(step.estimate - case.exact) <= step.half_width
                    if rtol == 1e-3:
                        by_n.setdefault(step.n, {})[seed] = covers
                stops.append(covers)
                sizes += [step.n] * (rtol == 1e-3)
            overall[design] += stops
            worst = min(np.mean(list(runs.values())) for runs in by_n.values() if len(runs) >= 50)
            cells.append(f"{np.mean(stops):14.1%} {worst:8.0%} {np.median(sizes):9.0f}")
        print(f"{name:26}", *cells, flush=True)
    print("Overall:", ", ".join(f"{design} {np.mean(runs):.2%}" for design, runs in overall.items()))


def plain() -> None:
    for criterion in ("full", "mle", "gcv"):
        coverage(calibrated=False, criterion=criterion)


def _empty_caches() -> None:
    designs.lattice_vector.cache_clear()
    designs._hadamard.cache_clear()


def speed() -> None:
    inside = []

    def f(x: np.ndarray) -> np.ndarray:
        started = time.perf_counter()
        values = np.exp(-2 * np.abs(x - 0.3).sum(axis=1))
        inside.append(time.perf_counter() - started)
        return values

    pl.integrate(f, 3, 0.1)
    for design in DESIGNS:
        inside.clear()
        _empty_caches()
        result = pl.integrate(f, 3, 1e-15, design=design, max_n=2**20, rng=0, progress=False)
        print(f"{design}: all doublings to n = {result.n:,}, d = 3: {result.seconds - sum(inside):.2f} s beyond f")


def means() -> None:
    for N, exact in ELLIPTIC_MEANS.items():
        model = pl.problems.mixed_regularity(N, d=2, r=1, s=3)
        results = [pl.expectation(model, 1e-5, rng=seed, progress=False) for seed in range(20)]
        met = sum(result.converged and abs(result.estimate - exact) <= 1e-5 for result in results)
        # The coarsest mesh whose true bias leaves any room, with all of that room. The reference stands in for
        # the mesh's own values, which need the same number of points and hours of solving.
        y = model.inputs.quantile(pl.cubature_points("sobol", N, 64, rng=0))
        biases = ((level, abs(np.mean(model(y, level) - model.reference(y)))) for level in range(10))
        level, bias = next(pair for pair in biases if pair[1] < 1e-5)
        single = pl.integrate(model.reference, model.inputs, 1e-5 - bias, rng=0).n * model.cost(level)
        work, seconds = np.median([(result.work, result.seconds) for result in results], axis=0)
        print(
            f"N = {N}: {met} of 20 within 1e-5; work {work:.2g} in {seconds:.1f} s, against {single:.2g} on "
            f"{model.label(level)}: {single / work:.0f} times less",
            flush=True,
        )


def kernel() -> None:
    def f(x: np.ndarray) -> np.ndarray:
        return np.exp(x @ (1 / np.arange(1, x.shape[1] + 1)))

    for d, periodise in [(2, "cosine"), (2, "tent"), (4, "cosine"), (4, "tent")]:
        x, sizes, errors, covered = np.random.default_rng(0).random((1000, d)), 2 ** np.arange(9, 15), [], []
        for n in sizes:
            s = pl.kernel_surrogate(f, d, int(n), periodise=periodise, rng=0)
            miss = s(x) - f(x)
            errors.append(np.sqrt(np.mean(miss**2)))
            covered.append(np.mean(np.abs(miss) <= 2.576 * s.std(x)))
        rate = -np.polyfit(np.log(sizes), np.log(errors), 1)[0]
        print(f"d = {d}, {periodise}: L2 rate {rate:.1f}; 99% bands cover {min(covered):.0%} to {max(covered):.0%}")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (coverage, plain, speed, means, kernel)}
    for chosen_study in sys.argv[1:] or studies:
        studies[chosen_study]()
