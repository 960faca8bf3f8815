"""Small models on which a method can call a wrong answer converged. The tests run a few seeds of each.

python benchmarks/false_convergence.py [SEEDS] [TEXT]
"""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy import stats
from scipy.stats import qmc

import polylevel as pl
from catalogue import UNIT, Case, between
from error_bounds import trial

#: A trial takes a seed, and returns the true error in units of what was claimed; NaN if nothing was.
Trial = Callable[[int], float]
RATES = {"alpha": 3, "beta_s": 1, "beta_w": 1, "gamma": 1, "sigma": 1}


def _base(y: np.ndarray) -> np.ndarray:
    return np.exp(y[:, 0]) * np.sin(1 + y[:, 1])


def _hierarchy(name: str, g: Callable, laws: list, growth: int, rtol: float) -> Case:
    model = pl.Model.hierarchy(g, laws, lambda level: growth**level)
    return Case(name, model, partial(g, level=40), (rtol,), False, tuple(laws))


def yielding(seed: int) -> Case:
    def g(y: np.ndarray, level: int) -> np.ndarray:
        return _base(y) * (1 + 0.1 * 4.0**-level) + 5 * np.maximum(y.sum(axis=1) * (1 - 0.3 * 2.0**-level) - 1.6, 0)

    return _hierarchy("yield", g, [UNIT] * 2, 8, 3e-2)


def mode_crossing(seed: int) -> Case:
    def g(y: np.ndarray, level: int) -> np.ndarray:
        return np.minimum(y[:, 0] * (1 + 4.0**-level / 16), y[:, 1] * (1 + 4.0**-level / 4))

    return _hierarchy("mode crossing", g, [stats.norm(1, 0.05), stats.norm(1.13, 0.05)], 8, 1e-2)


def stall(seed: int) -> Case:
    def fine(y: np.ndarray) -> np.ndarray:
        return _base(y) - 0.5 * (y.sum(axis=1) > 1.7)

    return Case("stall", pl.Model([lambda y: 0.9 * _base(y), fine], [UNIT] * 2, [1, 100]), fine, (3e-2,), False)


def hinge(seed: int) -> Case:
    def f(y: np.ndarray) -> np.ndarray:
        return y[:, 0] / (y[:, 1] * y[:, 2]) + 20 * np.maximum(y[:, 0] / y[:, 1] - y[:, 3], 0)

    laws = [stats.norm(1, 0.1), stats.norm(1, 0.05), stats.norm(1, 0.05), stats.norm(1.4, 0.07)]
    return Case("hinge", pl.Model(f, laws, 1), f, (3e-2,), False, tuple(laws), 2**17)


def wall(seed: int) -> Case:
    thickness = np.random.default_rng(seed).uniform(0.2, 0.8)

    def g(y: np.ndarray, level: int) -> np.ndarray:
        t = round(thickness * 4 * 2**level) / (4 * 2**level)
        return (t / y[:, 0] + (1 - t) / y[:, 1]) * (1 + 0.3 * 4.0**-level / 16)

    return _hierarchy("wall", g, [between(0.1, 0.2), between(1, 2)], 2, 1e-2)


def ringing(seed: int) -> Case:
    def g(y: np.ndarray, level: int) -> np.ndarray:
        n = 10.0 * 2**level
        swing = np.exp(-n / 2 * np.log1p((y[:, 1] / n) ** 2)) * np.cos(n * np.arctan(y[:, 1] / n))
        return -y[:, 0] * np.expm1(-n * np.log1p(1 / n)) + 0.05 * swing

    return _hierarchy("ringing", g, [between(1, 2), between(58, 62)], 2, 1e-2)


def _surrogate(family: Callable[[int], Case], seed: int) -> float:
    case = family(seed)
    found = trial(case, case.tolerances[0], seed, "adaptive")
    return found.ratio if found.converged else np.nan


def _mean_of_wall(seed: int) -> float:
    case = wall(seed)
    result = pl.expectation(case.model, rtol=1e-2, rng=seed)
    return abs(result.estimate - case.test_set[1].mean()) / result.tolerance if result.converged else np.nan


def _damped(method: str, seed: int) -> float:
    def g(y: np.ndarray, level: int) -> np.ndarray:
        return ((1 - 10j * y[:, 0] / 2**level) ** -(2 ** (level + 1))).real

    model = pl.Model.hierarchy(g, [between(0.9, 1.1)], lambda level: 2**level, 16, rates=RATES)
    if method == "plan":
        levels = range(3 + seed % 3)
        result = pl.run_plan(model, pl.Plan(levels, [8] * len(levels)), 1e-2, rng=seed)
    else:
        result = pl.approximate(model, 1e-2, method=method, rng=seed)
    truth = pl.Reference(lambda y: np.cos(20 * y[:, 0]), model.inputs, 0)
    return truth.error(result.surrogate) / 1e-2 if result.converged else np.nan


def _integral(f: Callable, inputs: object, exact: float, seed: int, **options: float) -> float:
    result = pl.integrate(f, inputs, rng=seed, progress=False, **options)
    return abs(result.estimate - exact) / result.half_width if result.converged else np.nan


def _table(runs: dict, inputs: dict, truth: Callable, **options: str) -> float:
    """An error counts as wrong when it is three times too small."""
    result = pl.fit_table(runs, inputs, "f", **options)
    error = pl.Reference(truth, result.surrogate.inputs, 0).error(result.surrogate)
    return error / (3 * result.error) if result.converged else np.nan


def _few_rows(seed: int) -> float:
    a, b = qmc.LatinHypercube(2, rng=seed).random(15).T
    return _table({"a": a, "b": b, "f": 1 / (0.1 + a + b)}, {"a": UNIT, "b": UNIT}, lambda y: 1 / (0.1 + y.sum(axis=1)))


def _few_fine_rows(seed: int) -> float:
    def f(x: np.ndarray) -> np.ndarray:
        return (5 * x - 1) ** 2 * np.sin(10 * x - 3)

    coarse = qmc.LatinHypercube(1, rng=seed).random(50)[:, 0]
    fine = qmc.LatinHypercube(1, rng=seed + 1000).random(3 + seed % 4)[:, 0] if seed % 8 < 4 else coarse[: 3 + seed % 4]
    values = np.append(0.6 * f(coarse) + 7 * coarse - 2, f(fine))
    runs = {"x": np.append(coarse, fine), "level": [0] * 50 + [1] * len(fine), "f": values}
    return _table(runs, {"x": UNIT}, lambda y: f(y[:, 0]), level="level")


def _noise(seed: int) -> float:
    a, b, f = np.random.default_rng(seed).random((3, 10 * 2 ** (seed % 6)))
    return np.inf if pl.fit_table({"a": a, "b": b, "f": f}, {"a": UNIT, "b": UNIT}, "f").converged else np.nan


def _four_values(seed: int) -> float:
    def f(y: np.ndarray) -> np.ndarray:
        return y[:, 0] + np.sin(frequency * y[:, 1] + phase)

    rng = np.random.default_rng(seed)
    frequency, phase = rng.uniform([1, 0], [12, 6])
    y = np.column_stack([rng.random(80), np.tile(np.linspace(0, 1, 4), 20)])
    return _table({"a": y[:, 0], "b": y[:, 1], "f": f(y)}, {"a": UNIT, "b": UNIT}, f)


def _beside_a_slope(y: np.ndarray) -> np.ndarray:
    return 10 + y[:, 0] + 1000 * (y.sum(axis=1) / 2**0.5 > 3.09)


def _rare(x: np.ndarray) -> np.ndarray:
    return 1.0 * (x < 1e-3).all(axis=1)


FAMILIES = (yielding, mode_crossing, stall, hinge, wall, ringing)
TRIALS: dict[str, Trial] = {
    **{family.__name__: partial(_surrogate, family) for family in FAMILIES},
    "wall, its mean": _mean_of_wall,
    **{f"damping, {method}": partial(_damped, method) for method in ("adaptive", "theorem", "single-level", "plan")},
    "event beside a slope": partial(
        _integral, _beside_a_slope, [stats.norm()] * 2, 10 + 1000 * stats.norm.sf(3.09), rtol=1e-2
    ),
    "event of 1e-6": partial(_integral, _rare, 2, 1e-6, tol=1e-7),
    "pole in three inputs": partial(_integral, lambda x: x.prod(axis=1) ** -0.5, 3, 8, rtol=1e-2),
    "strong pole": partial(_integral, lambda x: x[:, 0] ** -0.8, 1, 5, rtol=5e-2),
    "no mean": partial(_integral, lambda y: y[:, 0], [stats.pareto(0.95)], np.inf, rtol=0.3),
    "table, 15 rows": _few_rows,
    "table, few fine rows": _few_fine_rows,
    "table, noise": _noise,
    "table, four values": _four_values,
}


def _attempt(name: str, seed: int) -> float:
    return TRIALS[name](seed)


def main() -> None:
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    for name in TRIALS:
        if len(sys.argv) < 3 or sys.argv[2] in name:
            with ProcessPoolExecutor() as pool:
                ratios = np.array(list(pool.map(partial(_attempt, name), range(seeds))))
            claimed = ratios[~np.isnan(ratios)]
            worst = claimed.max(initial=0)
            print(
                f"{name:24} {len(claimed):3} of {seeds} converged, {np.sum(claimed > 1)} wrong; worst {worst:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
