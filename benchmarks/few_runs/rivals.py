"""The errors of kriging, LARS and co-kriging on optimised Latin hypercubes."""

import contextlib
import io
import warnings

import numpy as np
import openturns as ot
from scipy.special import ndtri
from scipy.stats import qmc
from smt.applications.mfk import MFK
from smt.surrogate_models import KRG

from few_runs.problem import Problem

#: The hyperbolic norms and degrees that LARS is tried with.
_BASES = ((1, 1), (1, 2), (1, 3), (0.75, 4), (0.75, 6), (0.5, 9))


def design(problem: Problem, runs: int, seed: int) -> np.ndarray:
    return problem.at(qmc.LatinHypercube(len(problem.laws), optimization="random-cd", rng=seed).random(runs))


def _scaled(problem: Problem, y: np.ndarray) -> np.ndarray:
    """Lognormal inputs as their logarithms, and all but uniform ones as standard normal scores."""
    shares = np.column_stack([law.cdf(column) for law, column in zip(problem.laws, y.T, strict=True)])
    is_uniform = [law.dist.name == "uniform" for law in problem.laws]
    return np.where(is_uniform, 2 * shares - 1, ndtri(shares))


def _trained(problem: Problem, surrogate: KRG) -> float:
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        surrogate.train()
        return problem.error(lambda y: surrogate.predict_values(_scaled(problem, y))[:, 0])


def kriging(problem: Problem, runs: int, seed: int) -> float:
    y = design(problem, runs, seed)
    surrogate = KRG(theta0=[1e-2] * y.shape[1], n_start=2, print_global=False)
    surrogate.set_training_values(_scaled(problem, y), problem.f(y))
    return _trained(problem, surrogate)


def co_kriging(problem: Problem, fine_runs: int, coarse_runs: int, seed: int) -> float:
    """Each point of a small hypercube replaces its nearest in a large one, so that the designs are nested."""
    fine = design(problem, fine_runs, seed)
    coarse = design(problem, coarse_runs, seed + 1000)
    for point in _scaled(problem, fine):
        coarse = np.delete(coarse, np.linalg.norm(_scaled(problem, coarse) - point, axis=1).argmin(), axis=0)
    coarse = np.vstack([coarse, fine])
    surrogate = MFK(theta0=[1e-2] * fine.shape[1], n_start=2, print_global=False)
    surrogate.set_training_values(_scaled(problem, coarse), problem.coarse(coarse), name=0)
    surrogate.set_training_values(_scaled(problem, fine), problem.f(fine))
    return _trained(problem, surrogate)


def lars(problem: Problem, runs: int, seed: int) -> float:
    """With the basis whose corrected leave-one-out error is least."""
    ot.Log.Show(ot.Log.NONE)
    y = design(problem, runs, seed)
    laws = [ot.Uniform() if law.dist.name == "uniform" else ot.Normal() for law in problem.laws]
    families = [ot.StandardDistributionPolynomialFactory(law) for law in laws]
    fits = []
    for norm, degree in _BASES:
        order = ot.HyperbolicAnisotropicEnumerateFunction(len(laws), norm)
        basis = ot.FixedStrategy(
            ot.OrthogonalProductPolynomialFactory(families, order),
            order.getStrataCumulatedCardinal(order.getMaximumDegreeStrataIndex(degree)),
        )
        selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
        strategy = ot.LeastSquaresStrategy(selection)
        algorithm = ot.FunctionalChaosAlgorithm(
            _scaled(problem, y), problem.f(y)[:, None], ot.JointDistribution(laws), basis, strategy
        )
        # It gives up on a basis in which it finds no term.
        with contextlib.suppress(RuntimeError, TypeError):
            algorithm.run()
            fits.append((min(algorithm.getResult().getErrorHistory()), algorithm.getResult().getMetaModel()))
    best = min(fits, key=lambda fit: fit[0])[1]
    return problem.error(lambda y: np.array(best(_scaled(problem, y)))[:, 0])
