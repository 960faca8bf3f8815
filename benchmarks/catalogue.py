"""Problems with known answers, for studying whether the error bound holds. The tests use a sample of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import stats
from scipy.stats import qmc

import polylevel as pl

Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    model: pl.Model
    truth: Function
    #: Tolerances, relative to the output's standard deviation.
    tolerances: tuple[float, ...]
    #: Whether the method must converge. Every other case must be right or say that it is not.
    smooth: bool = True
    #: The inputs' distributions, where they are not uniform.
    laws: tuple = ()
    test_points: int = 2**15

    @cached_property
    def test_set(self) -> tuple[np.ndarray, np.ndarray]:
        cube = qmc.Sobol(len(self.model.inputs), rng=1).random(self.test_points)
        if self.laws:
            y = np.column_stack([law.ppf(column) for law, column in zip(self.laws, cube.T, strict=True)])
        else:
            y = self.model.inputs.quantile(cube)
        return y, self.truth(y)

    def run(self, tolerance: float, seed: int, **options: object) -> tuple[pl.Result, float]:
        """The result, and its true error in units of the tolerance."""
        y, values = self.test_set
        tol = tolerance * values.std()
        result = pl.approximate(self.model, tol, rng=seed, progress=False, **options)
        return result, float(np.sqrt(np.mean((result.surrogate(y) - values) ** 2)) / tol)


def _built_in() -> Iterator[Case]:
    for N, d, r, s, tolerances in [
        (2, 2, 1, 3, (2e-2, 2e-3, 2e-4)),
        (3, 2, 1, 3, (2e-2, 2e-3)),
        (4, 2, 1, 3, (2e-2, 5e-3)),
        (6, 2, 1, 3, (2e-2,)),
        (1, 1, 1, 1, (1e-1, 1e-2)),
        (2, 1, 2, 2, (1e-3, 1e-5)),
        (3, 2, 2, 4, (1e-2, 1e-3)),
        (2, 3, 1, 2, (1e-2, 1e-3)),
        (3, 1, 1, 1, (5e-2, 1e-2)),
    ]:
        model = pl.problems.mixed_regularity(N, d, r, s)
        yield Case(f"mixed_regularity({N}, {d}, {r}, {s})", model, model.reference, tolerances)
    for N, d in [(8, 1), (20, 2)]:
        model = pl.problems.log_diffusion(N, d)
        level = 7 if d == 1 else 3

        def limit(y, model=model, level=level):
            return (4 * model(y, level) - model(y, level - 1)) / 3

        yield Case(f"log_diffusion({N}, {d})", model, limit, (5e-2, 1e-2), test_points=2**12)
    model = pl.problems.cookies(levels=2)
    yield Case("cookies(levels=2)", model, model, (1e-1, 3e-2), test_points=2**11)
    for name, model in [
        ("ishigami", pl.problems.ishigami()),
        ("borehole", pl.problems.borehole()),
        ("borehole, two fidelities", pl.problems.borehole(two_fidelities=True)),
    ]:
        yield Case(name, model, model.reference, (1e-1, 1e-2, 1e-3))


def _single(name: str, f: Function, laws: list, tolerances: tuple[float, ...], smooth: bool = True) -> Case:
    return Case(name, pl.Model(f, laws, cost=1), f, tolerances, smooth, tuple(laws))


def between(lower: float, upper: float):
    return stats.uniform(lower, upper - lower)


def forrester(y):
    return (6 * y[:, 0] - 2) ** 2 * np.sin(12 * y[:, 0] - 4)


def forrester_low(y):
    return forrester(y) / 2 + 10 * (y[:, 0] - 0.5) - 5


def otl_circuit(y):
    Rb1, Rb2, Rf, Rc1, Rc2, beta = y.T
    gain = beta * (Rc2 + 9)
    return ((12 * Rb2 / (Rb1 + Rb2) + 0.74) * gain + 11.35 * Rf + 0.74 * Rf * gain / Rc1) / (gain + Rf)


def sobol_g(y):
    a = np.arange(y.shape[1]) / 2
    return np.prod((np.abs(4 * y - 2) + a) / (1 + a), axis=1)


UNIT, CENTRED = between(0, 1), between(-1, 1)
OTL_LAWS = [between(*ends) for ends in [(50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)]]
BOREHOLE_LAWS = [stats.norm(0.1, 0.0161812), stats.lognorm(1.0056, scale=np.exp(7.71))] + [
    between(law.lower, law.upper) for law in pl.problems.borehole().inputs.marginals[2:]
]


def _functions() -> Iterator[Case]:
    usual = (1e-1, 1e-2, 1e-3)
    yield _single("borehole, normal and lognormal", pl.problems.borehole(), BOREHOLE_LAWS, usual)
    yield _single("OTL circuit", otl_circuit, OTL_LAWS, usual)
    yield _single("Forrester", forrester, [UNIT], (1e-1, 1e-3))
    yield _single("Sobol' g", sobol_g, [UNIT] * 8, (0.5, 0.25), smooth=False)
    yield _single("oscillation", lambda y: np.cos(1 + y @ [6, 4, 3, 1]), [UNIT] * 4, usual)
    yield _single("corner peak", lambda y: (1 + y @ [1, 0.7, 0.5, 0.3]) ** -5, [UNIT] * 4, usual)
    yield _single("product peak", lambda y: np.prod(1 / (1 + 25 * (y - 0.3) ** 2), axis=1), [UNIT] * 2, usual)
    yield _single("Gaussian bump", lambda y: np.exp(-6 * ((y - 0.4) ** 2).sum(axis=1)), [UNIT] * 3, usual)
    yield _single("Runge, even", lambda y: 1 / (1 + 25 * y[:, 0] ** 2), [CENTRED], usual)
    yield _single("even only as a whole", lambda y: np.cos(y @ [2, 1.5, 1, 1, 0.5]), [CENTRED] * 5, usual)
    yield _single("pure interaction", lambda y: np.sin(2 * y).prod(axis=1), [CENTRED] * 3, usual)
    yield _single("many inputs", lambda y: 1 / (2 + y @ np.arange(1, 31) ** -2.0), [CENTRED] * 30, (1e-1, 1e-2))
    yield _single("square root", lambda y: np.sqrt(y.sum(axis=1)), [UNIT] * 2, usual)
    yield _single("kink", lambda y: np.abs(y[:, 0] - 0.3) + y[:, 1], [UNIT] * 2, (1e-1, 1e-2), smooth=False)
    yield _single("step", lambda y: 1.0 * (y[:, 0] > 0.3), [UNIT], (0.3, 0.15), smooth=False)
    yield _single("slanted step", lambda y: 1.0 * (y.sum(axis=1) > 1.3), [UNIT] * 2, (0.4, 0.25), smooth=False)
    yield _single("exponential of normals", lambda y: np.exp(y @ [0.6, 0.3, 0.1]), [stats.norm()] * 3, usual)
    yield _single("tanh of a normal", lambda y: np.tanh(y[:, 0]) + 0.3 * y[:, 1], [stats.norm()] * 2, (1e-1, 1e-2))
    skewed = [stats.gamma(3), stats.beta(2, 5), stats.weibull_min(2), stats.triang(0.3)]
    yield _single("skewed inputs", lambda y: np.log1p(y[:, 0] * y[:, 1]) + y[:, 2] * y[:, 3], skewed, (1e-1, 1e-2))


def _smooth(y):
    return np.exp(y[:, 0] / 2) * np.cos(y[:, 1]) + 0.3 * y[:, 1]


def _shape(y):
    return 1 + 0.5 * np.sin(y[:, 0] + y[:, 1] / 2)


def _hierarchies() -> Iterator[Case]:
    signs = np.random.default_rng(5).uniform(-1, 1, 41)
    errors = {
        "first order": (lambda y, n: _shape(y) / 2**n, True),
        "two close rates": (lambda y, n: _shape(y) / 2**n + y[:, 0] / 2 ** (1.5 * n), True),
        "rates that cancel": (lambda y, n: _shape(y) * (1 / 2**n - 4 / 4**n), True),
        "hidden slow part": (lambda y, n: _shape(y) * (1 / 4**n + 0.01 / 2 ** (n / 2)), True),
        "hidden slow part of another shape": (lambda y, n: _shape(y) / 4**n + 0.02 * y[:, 1] / 2**n, True),
        "logarithmic factor": (lambda y, n: _shape(y) * (n + 1) / 4**n, True),
        "rate that varies with y": (lambda y, n: 2 ** (-n * (1.5 + y[:, 0] / 2)), True),
        "alternating": (lambda y, n: _shape(y) * (-0.5) ** n, True),
        "first correction zero": (lambda y, n: _shape(y) / 4 ** max(n, 1), True),
        "second correction zero": (lambda y, n: _shape(y) / 4 ** (n - (n == 2)), True),
        "third correction zero": (lambda y, n: _shape(y) / 4 ** (n - (n == 3)), True),
        "changing shape": (lambda y, n: np.cos(n * n + (1 + n / 2) * y[:, 0] + y[:, 1]) / 3**n, True),
        "irregular": (lambda y, n: _shape(y) * signs[n] / 2**n, False),
        "slow": (lambda y, n: 0.1 * _shape(y) * 0.85**n, False),
        "like 1/level": (lambda y, n: 0.1 * _shape(y) / (n + 1), False),
        "divergent": (lambda y, n: 1e-4 * _shape(y) * n, False),
    }
    for name, (error, smooth) in errors.items():
        model = pl.Model.hierarchy(lambda y, n, error=error: _smooth(y) + error(y, n), [CENTRED] * 2, lambda n: 3**n)
        truth = (lambda y: _smooth(y) + 1e9) if name == "divergent" else _smooth
        yield Case(f"hierarchy: {name}", model, truth, (1e-1, 1e-2, 1e-3), smooth)


def _fidelities() -> Iterator[Case]:
    def peak(y):
        return np.exp(-2 * ((y - 0.2) ** 2).sum(axis=1))

    lists = {
        "useful": [lambda y: 0.8 * peak(y) + 0.1 * y[:, 0], lambda y: peak(y) + 0.02 * np.sin(y[:, 1]), peak],
        "useless coarse level": [lambda y: np.sin(9 * y[:, 0]) * np.cos(7 * y[:, 1]), peak],
        "rough coarse level": [lambda y: peak(y) + 0.02 * np.sin(1e4 * y[:, 0]), peak],
        "a target that departs from the rest": [
            _smooth,
            lambda y: _smooth(y) + 1e-6,
            lambda y: _smooth(y) + peak(2 * y),
        ],
    }
    for name, functions in lists.items():
        model = pl.Model(functions, [CENTRED] * 2, [8**n for n in range(len(functions))])
        yield Case(f"fidelities: {name}", model, functions[-1], (1e-1, 1e-2, 1e-3))
    model = pl.Model([forrester_low, forrester], [UNIT], [1, 10])
    yield Case("fidelities: Forrester", model, forrester, (1e-1, 1e-3))


@cache
def cases() -> dict[str, Case]:
    return {case.name: case for group in (_built_in, _functions, _hierarchies, _fidelities) for case in group()}
