"""Fit, evaluate and sample on spaces of total degree. Building a space is not timed, for any side."""

from collections.abc import Callable, Iterator
from functools import partial

import chaospy
import numpy as np
import openturns as ot
import openturns.experimental
import Tasmanian
from pyapprox.optimization.linear import LeastSquaresSolver, RidgeRegressionSolver
from pyapprox.probability import UniformMarginal
from pyapprox.surrogates.affine.expansions import create_pce_from_marginals
from pyapprox.util.backends.numpy import NumpyBkd
from scipy import stats

import polylevel as pl
from timing import Row, best_time

CASES = [(2, 20), (6, 6), (10, 4)]
_POINTS = 100_000
#: OpenTURNS takes minutes for a whole design, so it draws this many points, and its time is scaled up.
_FEW_DRAWS = {2: 200, 6: 20, 10: 10}


def _target(y: np.ndarray) -> np.ndarray:
    return np.exp(y @ (0.5 / np.arange(1, y.shape[1] + 1)))


def _in_blocks(function: Callable, y: np.ndarray, sizes: tuple[int, ...]) -> tuple[float, np.ndarray]:
    """A peer forms its whole basis matrix, so it gets the block size that suits it best."""

    def evaluate(size: int) -> np.ndarray:
        return np.concatenate([np.ravel(function(y[start : start + size])) for start in range(0, len(y), size)])

    return min((best_time(partial(evaluate, size)) for size in sizes), key=lambda found: found[0])


class _Case:
    def __init__(self, N: int, degree: int) -> None:
        self.N, self.degree, self.space = N, degree, pl.Space(pl.Inputs.uniform(N), pl.total_degree(N, degree))
        self.K, self.name = len(self.space), f"N = {N}, degree {degree}"
        self.y, self.w = pl.sample(self.space, 4 * self.K, rng=0)
        self.values, self.test = _target(self.y), np.random.default_rng(1).uniform(-1, 1, (_POINTS, N))
        self.factory = ot.OrthogonalProductPolynomialFactory([ot.Uniform()] * N)
        for term in range(self.K):
            self.factory.build(term)

    def fit_pyapprox(self) -> tuple[float, Callable]:
        backend = NumpyBkd()
        expansion = create_pce_from_marginals([UniformMarginal(-1.0, 1.0, backend)] * self.N, self.degree, backend)
        # A ridge of almost nothing gives the normal equations, several times as fast as its least-squares solver.
        seconds = []
        for solver in (LeastSquaresSolver(backend), RidgeRegressionSolver(backend, 1e-300)):
            solver.set_weights(self.w)
            seconds.append(best_time(partial(expansion.fit, self.y.T.copy(), self.values[None], solver))[0])
        return min(seconds), lambda y: expansion(y.T.copy())

    def fit_openturns(self) -> tuple[float, Callable]:
        def fit() -> ot.Function:
            data = self.y, self.w / len(self.w), self.values[:, None]
            algorithm = ot.LeastSquaresExpansion(*data, self.factory.getMeasure(), self.factory, self.K, "Cholesky")
            algorithm.run()
            return algorithm.getResult().getMetaModel()

        return best_time(fit)

    def fit_chaospy(self) -> tuple[float, Callable]:
        """It takes no weights, so it solves the unweighted problem."""
        basis = chaospy.generate_expansion(self.degree, chaospy.Iid(chaospy.Uniform(-1, 1), self.N), normed=True)
        seconds, polynomial = best_time(partial(chaospy.fit_regression, basis, self.y.T, self.values))
        return seconds, lambda y: polynomial(*y.T)

    def in_tasmanian(self, surrogate: pl.Expansion) -> Callable:
        """It interpolates, so it is given our polynomial's values on its own grid for the same space."""
        grid = Tasmanian.makeSequenceGrid(self.N, 1, self.degree, "iptotal", "leja")
        assert grid.getNumPoints() == self.K
        grid.loadNeededValues(surrogate(grid.getPoints())[:, None])
        return grid.evaluateBatch

    def rows(self) -> Iterator[Row]:
        ours, surrogate = best_time(partial(pl.fit, self.space, self.y, self.values, self.w))
        fits = {"pyapprox": self.fit_pyapprox(), "OpenTURNS": self.fit_openturns(), "chaospy": self.fit_chaospy()}
        yield Row("Fit", self.name, ours, {name: fit[0] for name, fit in fits.items()}, 4)

        (ours, expected), peers = best_time(partial(surrogate, self.test)), {}
        error = np.abs(expected - _target(self.test)).max()
        functions = {name: fit[1] for name, fit in fits.items()} | {"Tasmanian": self.in_tasmanian(surrogate)}
        for name, function in functions.items():
            sizes = (250, 1000, 10_000) if name in ("pyapprox", "Tasmanian") else (10_000,)
            peers[name], values = _in_blocks(function, self.test, sizes)
            assert np.abs(values - expected).max() <= (10 * error if name == "chaospy" else 0) + 1e-8, name
        yield Row("100,000 values", self.name, ours, peers, 3)

        few, M = _FEW_DRAWS[self.N], 4 * self.K
        measure = openturns.experimental.ChristoffelDistribution(self.factory, self.K)
        (first, _), (more, drawn) = (best_time(partial(measure.getSample, count)) for count in (few, 2 * few))
        ours, (y, _) = best_time(partial(pl.sample, self.space, M, rng=2))
        assert stats.ks_2samp(np.ravel(drawn), y.ravel()).pvalue > 1e-4
        theirs = first + (more - first) * (M / few - 1)
        yield Row("Optimal points", self.name, ours, {"OpenTURNS": theirs}, 200)


def rows() -> Iterator[Row]:
    ot.RandomGenerator.SetSeed(0)
    found = [row for case in CASES for row in _Case(*case).rows()]
    yield from (row for start in range(3) for row in found[start::3])
