"""The time until a surrogate's true error is below ε, on the elliptic problems, with our solver on every side.

All sides are stopped by hindsight, and measuring the true error is not timed. OpenTURNS has no loop of its own, so it
is also told the best mesh and degree, and is timed while its design doubles, with every run reused.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import openturns as ot
from pyapprox.probability import UniformMarginal
from pyapprox.surrogates.affine.indices.admissibility import Max1DLevelsCriteria
from pyapprox.surrogates.affine.indices.growth_rules import ClenshawCurtisGrowthRule
from pyapprox.surrogates.sparsegrids import adaptive_fitter, basis_factory, error_indicators, subspace_factory
from pyapprox.util.backends.numpy import NumpyBkd

import polylevel as pl
from timing import Row

CASES = [(N, goal) for N in (2, 3, 4, 6) for goal in (1e-3, 1e-4)]
_SEEDS, _SLOW_SEEDS = 9, 3
#: A peer is given up after this many seconds, or once the aim is met if that is later. It then has only one setting.
_LIMIT, _AIM = 15, 10
_INDICATORS = ("L2SurplusIndicator", "L2GlobalSurplusIndicator", "VarianceChangeIndicator")
Error = Callable[[Callable], float]


def _distance(y: np.ndarray, truth: np.ndarray, surrogate: Callable) -> float:
    return float(np.sqrt(np.mean((np.ravel(surrogate(y)) - truth) ** 2)))


def _ours(model: pl.Model, goal: float, error: Error, seed: int) -> tuple[float, float]:
    """The seconds until the true error meets the goal, and until the method itself is sure of that."""
    steps = list(pl.approximate_steps(model, goal, rng=seed))
    return next((step.seconds for step in steps if error(step.surrogate) <= goal), math.inf), steps[-1].seconds


def _collocation(model: pl.Model, goal: float, error: Error, indicator: type, limit: float) -> float:
    backend, N, started = NumpyBkd(), len(model.inputs), time.perf_counter()
    bases = [basis_factory.ClenshawCurtisLagrangeFactory(UniformMarginal(-1.0, 1.0, backend), backend)] * N
    fitter = adaptive_fitter.MultiFidelityAdaptiveSparseGridFitter(
        backend,
        subspace_factory.TensorProductSubspaceFactory(backend, bases, ClenshawCurtisGrowthRule()),
        Max1DLevelsCriteria(np.array([8] * N + [model.max_level]), backend),
        nconfig_vars=1,
        error_indicator=indicator(backend),
        cost_model=lambda config: model.cost(config[0]),
    )
    seconds, checked, credited = time.perf_counter() - started, 0.0, math.inf
    while min(seconds, credited) < limit:
        started = time.perf_counter()
        if (samples := fitter.step_samples()) is None:
            break
        fitter.step_values({config: model(y.T, config[0])[None] for config, y in samples.items()})
        seconds += time.perf_counter() - started
        # Measuring its error is slow, so it gets credit for the first step after the last one that failed.
        credited = min(credited, seconds)
        if seconds > 1.15 * checked:
            started, checked = time.perf_counter(), seconds
            surrogate = fitter.result().surrogate
            assembly = time.perf_counter() - started
            if error(lambda y, surrogate=surrogate: surrogate(y.T.copy())) <= goal:
                return credited + assembly
            credited = math.inf
    return math.inf


def _lars(model: pl.Model, goal: float, error: Error, level: int, degree: int, limit: float) -> float:
    N, seconds, values = len(model.inputs), 0.0, np.empty(0)
    factory = ot.OrthogonalProductPolynomialFactory([ot.Uniform()] * N)
    design = model.inputs.quantile(pl.cubature_points("sobol", N, 2**14, rng=0))
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    for M in 2 ** np.arange(5, 15):
        started = time.perf_counter()
        values = np.concatenate([values, model(design[len(values) : M], level)])
        strategies = ot.FixedStrategy(factory, math.comb(N + degree, N)), ot.LeastSquaresStrategy(selection)
        algorithm = ot.FunctionalChaosAlgorithm(design[:M], values[:, None], factory.getMeasure(), *strategies)
        algorithm.run()
        seconds += time.perf_counter() - started
        if error(algorithm.getResult().getMetaModel()) <= goal:
            return seconds
        # The next step would take as long as all so far, or longer.
        if 2 * seconds > limit:
            break
    return math.inf


def _best_lars(model: pl.Model, goal: float, error: Error, limit: float) -> float:
    """Over the two coarsest meshes and the three lowest even degrees that could reach the goal at all."""
    N, best = len(model.inputs), math.inf
    y = model.inputs.quantile(pl.cubature_points("sobol", N, 32, rng=0))
    biases = ((level, np.sqrt(np.mean((model(y, level) - model.reference(y)) ** 2))) for level in itertools.count())
    coarsest = next(level for level, bias in biases if bias < goal)

    def is_enough(degree: int) -> bool:
        space = pl.Space(model.inputs, 2 * pl.total_degree(N, degree // 2))
        points, weights = pl.sample(space, 20 * len(space), rng=0)
        return error(pl.fit(space, points, model.reference(points), weights)) < goal

    lowest = next(filter(is_enough, itertools.count(2, 2)))
    settings = list(itertools.product((coarsest, coarsest + 1), (lowest, lowest + 2, lowest + 4)))
    for level, degree in settings if limit == _LIMIT else settings[:1]:
        best = min(best, _lars(model, goal, error, level, degree, min(best, limit)))
    return best


def rows() -> Iterator[Row]:
    for N, goal in CASES:
        model = pl.problems.mixed_regularity(N, d=2, r=1, s=3)
        y = model.inputs.quantile(pl.cubature_points("sobol", N, 2048, rng=1))
        error = partial(_distance, y, model.reference(y))

        # No side pays for building the meshes, or for compiling.
        for level in range(8):
            model(y[:1], level)
        _collocation(model, 0.1, error, error_indicators.L2SurplusIndicator, _LIMIT)
        runs = [_ours(model, goal, error, seed) for seed in range(_SLOW_SEEDS)]
        runs += [_ours(model, goal, error, seed) for seed in range(_SLOW_SEEDS, _SEEDS) if runs[0][1] < 1]
        reached, sure = np.median(runs, axis=0)
        collocation, limit = math.inf, max(_LIMIT, math.ceil(_AIM * reached))
        for name in _INDICATORS if limit == _LIMIT else _INDICATORS[:1]:
            indicator = getattr(error_indicators, name)
            collocation = min(collocation, _collocation(model, goal, error, indicator, min(collocation, limit)))
        peers = {"pyapprox": collocation, "OpenTURNS": _best_lars(model, goal, error, limit)}
        case = f"N = {N}, ε = {goal:.0e}".replace("e-0", "e-")
        print(f"{case}: our own bound meets ε after {1000 * sure:.0f} ms.")
        yield Row("True error ε", case, reached, peers, _AIM, limit)
