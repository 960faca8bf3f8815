"""Bayesian cubature against QMCPy's rules at their defaults, as geometric means over the built-in integrands."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
import qmcpy
from scipy.stats import gmean

import polylevel as pl
from timing import Row, best_time

_MAX_N = 2**20


def _theirs(case: pl.problems.Integrand, design: str, tol: float) -> float:
    points = qmcpy.DigitalNetB2(case.d, seed=1) if design == "sobol" else qmcpy.Lattice(case.d, seed=1)
    rule = qmcpy.CubQMCBayesNetG if design == "sobol" else qmcpy.CubQMCBayesLatticeG
    integrand = qmcpy.CustomFun(qmcpy.Uniform(points), case.function)
    return float(np.squeeze(rule(integrand, abs_tol=tol, n_limit=_MAX_N).integrate()[0]))


def _ours(case: pl.problems.Integrand, design: str, tol: float) -> float:
    result = pl.integrate(case.function, case.d, tol, design=design, max_n=_MAX_N, rng=1, progress=False)
    assert abs(result.estimate - case.exact) <= result.half_width
    return result.estimate


def rows() -> Iterator[Row]:
    for (design, title), digits in itertools.product({"sobol": "Sobol'", "lattice": "lattice"}.items(), (3, 4)):
        seconds = []
        for name, case in pl.problems.integrands().items():
            tol = 10.0**-digits * abs(case.exact)
            (ours, theirs), estimates = zip(
                *(best_time(partial(side, case, design, tol)) for side in (_ours, _theirs)), strict=True
            )
            seconds.append((ours, theirs))
            misses = np.abs(np.subtract(estimates, case.exact)) / tol
            print(f"  {name}: {theirs / ours:.2g} times faster; errors over tol {misses[0]:.2g} and {misses[1]:.2g}")
        ours, theirs = gmean(seconds)
        yield Row("Cubature", f"{title}, 1e-{digits}", ours, {"QMCPy": theirs}, 10)
