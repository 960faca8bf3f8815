"""Beside OpenTURNS: python -m real_inputs.beside_openturns [counts correlation field]"""

import resource
import sys
import time

import numpy as np
import openturns as ot
from scipy import stats

import polylevel as pl

SEEDS = range(3)
_RUNS = (12, 16, 20, 25, 32, 40, 50, 64, 80, 100, 128, 160, 200, 256, 320, 400, 512, 640, 800)


def chaos(y, values, law, degree, is_sparse=True):
    """LARS on total degree, with the polynomials and the transformation that OpenTURNS itself picks for the law."""
    marginals = [law.getMarginal(j) for j in range(law.getDimension())]
    if law.hasIndependentCopula():
        families = [ot.StandardDistributionPolynomialFactory(own) for own in marginals]
    else:
        families = [ot.HermiteFactory() for _ in marginals]
    order = ot.HyperbolicAnisotropicEnumerateFunction(len(marginals), 1.0)
    basis = ot.OrthogonalProductPolynomialFactory(families, order)
    terms = order.getBasisSizeFromTotalDegree(degree)
    if any(own.isDiscrete() for own in marginals):
        # A count of n values has no polynomial of degree n, so those terms are left out.
        highest = [own.getSupport().getSize() - 1 if own.isDiscrete() else degree for own in marginals]
        order.setUpperBound(highest)
        basis = ot.OrthogonalProductPolynomialFactory(families, order)
        terms = int((pl.total_degree(len(marginals), degree) <= highest).all(axis=1).sum())
    selection = [ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())] * is_sparse
    strategies = ot.FixedStrategy(basis, terms), ot.LeastSquaresStrategy(*selection)
    algorithm = ot.FunctionalChaosAlgorithm(y, values, law, *strategies)
    algorithm.run()
    return algorithm.getResult().getMetaModel()


def runs_needed(f, inputs, law, targets):
    """For each relative error, the fewest runs at which the median over seeds meets it. OpenTURNS's degree is chosen
    by hindsight."""
    model = pl.Model(f, inputs, 1)
    y = model.inputs.quantile(stats.qmc.Sobol(len(model.inputs), rng=9).random(2**12))

    def error(values):
        return np.sqrt(np.mean((np.ravel(values) - f(y)) ** 2)) / f(y).std()

    def ours(runs, seed):
        return error(pl.approximate(model, max_work=runs, rng=seed).surrogate(y))

    def theirs(runs, seed):
        design = model.inputs.quantile(
            stats.qmc.LatinHypercube(y.shape[1], optimization="random-cd", rng=seed).random(runs)
        )
        return min(error(chaos(design, f(design)[:, None], law, degree)(y)) for degree in (2, 3, 4, 6))

    for name, fit in (("polylevel", ours), ("OpenTURNS", theirs)):
        needed = {}
        for runs in _RUNS:
            median = np.median([fit(runs, seed) for seed in SEEDS])
            needed = {target: runs for target in targets if median <= target} | needed
            if len(needed) == len(targets):
                break
        print(f"  {name}:", ", ".join(f"{target:g} in {needed.get(target, 'over 800')} runs" for target in targets))


def counts():
    def f(y):
        k, a, b, c = y.T
        return np.exp(a * b) * np.sqrt(k + c) + np.sin(k * a / 2) / (1 + c)

    print("A count from 1 to 4, and three uniform inputs")
    law = ot.JointDistribution([ot.UserDefined([[1], [2], [3], [4]]), *[ot.Uniform(0, 1)] * 3])
    runs_needed(f, [stats.randint(1, 5), *[stats.uniform()] * 3], law, (1e-2, 1e-3))


def correlation():
    def f(y):
        a, b, c = y.T
        return np.sin(2 * a) * b + a * np.sqrt(c) + b**2 / 2

    print("Uniform, lognormal and gamma inputs, with rank correlations of 0.6 and -0.4")
    laws = [stats.uniform(), stats.lognorm(0.3), stats.gamma(5)]
    ranks = np.array([[1, 0.6, -0.4], [0.6, 1, 0], [-0.4, 0, 1]])
    inputs = pl.correlated(laws, ranks, rank=True)
    copula = ot.NormalCopula(ot.NormalCopula.GetCorrelationFromSpearmanCorrelation(ot.CorrelationMatrix(ranks)))
    law = ot.JointDistribution([ot.Uniform(0, 1), ot.LogNormal(0, 0.3), ot.Gamma(5, 1)], copula)
    s = pl.approximate(pl.Model(f, inputs, 1), rtol=1e-4, rng=0).surrogate
    design = np.array(ot.LowDiscrepancyExperiment(ot.SobolSequence(), law, 2**11).generate())
    sample = np.array(ot.LowDiscrepancyExperiment(ot.SobolSequence(), law, 2**18).generate())
    theirs = np.ravel(chaos(design, f(design)[:, None], law, 8, is_sparse=False)(sample))
    print(f"  polylevel: mean {s.mean:.4f}, variance {s.variance:.4f}, first {s.sobol_first.round(3)}")
    for name, values in (("OpenTURNS", theirs), ("Monte Carlo", f(sample))):
        first = [values[np.argsort(column)].reshape(256, -1).mean(axis=1).var() / values.var() for column in sample.T]
        print(f"  {name}: mean {values.mean():.4f}, variance {values.var():.4f}, first {np.round(first, 3)}")
    runs_needed(f, inputs, law, (1e-2, 1e-3))


class Temperature:
    """-(a u')' = 1 on [0, 1], with a lognormal coefficient of eight modes. It counts its own seconds."""

    def __init__(self, size):
        self.x = np.linspace(0, 1, size)
        self.modes = np.array([0.8 * np.sin(k * np.pi * self.x) / k for k in range(1, 9)])
        self.seconds = 0.0

    def __call__(self, y):
        started = time.perf_counter()
        values = np.empty((len(y), len(self.x)))
        for point, row in zip(y, values, strict=True):
            inverse = np.exp(-point @ self.modes)
            row[:] = np.cumsum((inverse @ self.x / inverse.sum() - self.x) * inverse) / len(self.x)
        self.seconds += time.perf_counter() - started
        return values

    def error(self, predict):
        y = np.random.default_rng(1).uniform(-1, 1, (200, 8))
        return np.sqrt(np.mean((predict(y) - self(y)) ** 2) / self(y).var(axis=0).mean())


def our_field(size, rtol, cheap=False):
    f = Temperature(size)
    started = time.perf_counter()
    result = pl.approximate(
        pl.Model(f, pl.Inputs.uniform(8), 1, outputs=pl.Field("u", f.x), cheap=cheap), rtol=rtol, rng=0
    )
    s = result.surrogate
    _ = s.mean, s.std, s.aggregated.sobol_first, s.aggregated.sobol_total
    return f, result, time.perf_counter() - started - f.seconds


def their_field(f, runs, threshold, degree, is_sparse):
    """The relative error, and the seconds beyond the runs, of Karhunen-Loève modes and a chaos of their amounts."""
    y = 2 * stats.qmc.Sobol(8, rng=0).random(1024)[:runs] - 1
    values = f(y)
    mesh = ot.RegularGrid(0, f.x[1], len(f.x))
    sample = ot.ProcessSample(mesh, 0, 1)
    for row in values - values.mean(axis=0):
        sample.add(ot.Sample(row[:, None]))
    started = time.perf_counter()
    decomposition = ot.KarhunenLoeveSVDAlgorithm(sample, threshold, True)
    decomposition.run()
    modes = decomposition.getResult()
    amounts = chaos(y, modes.project(sample), ot.JointDistribution([ot.Uniform()] * 8), degree, is_sparse)
    seconds = time.perf_counter() - started
    shapes = np.array([np.ravel(shape) for shape in modes.getScaledModesAsProcessSample()])
    return f.error(lambda points: values.mean(axis=0) + np.array(amounts(points)) @ shapes), seconds


def field():
    our_field(100, 1e-2)
    for rtol in (1e-2, 1e-3):
        f, result, seconds = our_field(100_000, rtol)
        s = result.surrogate
        started = time.perf_counter()
        _ = s.sobol_first, s.sobol_total, s.band(), s.sensitivity_table(), s.covariance(slice(None, None, 100))
        more = time.perf_counter() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"100,000 values at rtol {rtol:g}: {result.status.name} in {result.work:.0f} runs and {seconds:.1f} s more;"
        )
        print(f"  every value's indices and bands take {more:.1f} s; peak memory so far {peak:.2f} GB")
    f = Temperature(1000)
    a, b = np.hsplit(2 * stats.qmc.Sobol(16, rng=0).random(2**13) - 1, 2)
    variance = f(a).var(axis=0).mean()
    total = [np.mean((f(a) - f(np.where(np.arange(8) == j, b, a))) ** 2) / (2 * variance) for j in range(8)]
    first = [1 - np.mean((f(a) - f(np.where(np.arange(8) == j, a, b))) ** 2) / (2 * variance) for j in range(8)]
    gap = np.abs(np.subtract([first, total], [s.aggregated.sobol_first, s.aggregated.sobol_total])).max()
    print(f"  its aggregate indices are within {gap:.4f} of Monte Carlo's")

    for size in (2000, 20_000):
        print(f"{size:,} values")
        target = 0
        for cheap in (False, True):
            f, result, seconds = our_field(size, 1e-2, cheap)
            error = f.error(result.surrogate)
            target = max(target, error)
            print(f"  polylevel with {cheap=}: {error:.1e} in {result.work:.0f} runs and {seconds:.2f} s")
        # Its settings are searched on a small mesh, and the search is not timed.
        small = Temperature(200)
        for basis, is_sparse in (("a full basis", False), ("LARS", True)):
            settings = ((runs, (target / 2) ** 2, degree, is_sparse) for runs in _RUNS[10:] for degree in (3, 4))
            solvable = (own for own in settings if is_sparse or own[0] > len(pl.total_degree(8, own[2])))
            first = next(own for own in solvable if their_field(small, *own)[0] <= target)
            error, seconds = their_field(f, *first)
            print(f"  OpenTURNS with {basis}: {error:.1e} in {first[0]} runs and {seconds:.2f} s")


if __name__ == "__main__":
    ot.Log.Show(ot.Log.NONE)
    for part in (counts, correlation, field):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
