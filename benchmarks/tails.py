"""Tail probabilities of exact surrogates against closed forms, and their times.

python benchmarks/tails.py
"""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import integrate, optimize, stats

import polylevel as pl

NORMAL = stats.norm()
PROBABILITIES = 10.0 ** -np.arange(3, 9)


class Case(NamedTuple):
    law: object
    N: int
    #: The degree in single inputs, and whether products of two inputs are needed.
    degree: int
    has_pairs: bool
    f: Callable[[np.ndarray], np.ndarray]
    survival: Callable[[float], float]

    def surrogate(self) -> pl.Expansion:
        single = [k * np.eye(self.N, dtype=int) for k in range(1, self.degree + 1)]
        indices = np.unique(np.vstack([pl.total_degree(self.N, 1 + self.has_pairs), *single]), axis=0)
        space = pl.Space([self.law] * self.N, indices)
        y, weights = pl.sample(space, 4 * len(space) + 20, rng=0)
        return pl.Expansion(space, pl.fit(space, y, self.f(y), weights).coefficients, error=0.0)

    def threshold(self, probability: float) -> float:
        with np.errstate(all="ignore"):
            return optimize.brentq(lambda t: self.survival(t) - probability, -50, 3000, xtol=1e-18, maxiter=500)


def _hidden_power(t: float) -> float:
    """P(u + 1e-6 x^10 > t) for standard normal u and x."""
    knee = [(1e6 * max(t, 1)) ** 0.1]
    return 2 * integrate.quad(lambda x: NORMAL.pdf(x) * NORMAL.sf(t - 1e-6 * x**10), 0, 10, points=knee, epsabs=0)[0]


def _products(pairs: int, t: float) -> float:
    """A sum of products of pairs of normals is a difference of two gamma variables."""
    if t <= 0:
        return 1 - _products(pairs, max(-t, 1e-3))
    law = stats.gamma(pairs / 2)
    return integrate.quad(lambda x: law.pdf(x) * law.sf(t + x), 0, 80, epsabs=0)[0]


def _fourth_powers(N: int, t: float) -> float:
    """By convolution on a grid."""
    if t <= 0:
        return 1.0
    single = 2 * NORMAL.sf(((np.arange(4000) + 0.5) * t / 3999.5) ** 0.25)
    masses, survival = -np.diff(single, prepend=1), single
    for _ in range(N - 1):
        survival = single + np.convolve(masses, survival)[: len(single)]
    return survival[-1]


def _cases(N: int) -> Iterator[tuple[str, Case]]:
    def total(y: np.ndarray) -> np.ndarray:
        return y.sum(axis=1)

    chi2, gamma = stats.chi2(N), stats.gamma(N)
    yield "sum of normals", Case(NORMAL, N, 1, False, total, stats.norm(0, N**0.5).sf)
    yield (
        "corner of a cube",
        Case(stats.uniform(), N, 1, False, lambda y: -total(y), lambda t: stats.irwinhall(N).cdf(-t)),
    )
    yield "sum of exponentials", Case(stats.expon(), N, 1, False, total, gamma.sf)
    yield "its lower tail", Case(stats.expon(), N, 1, False, lambda y: -total(y), lambda t: gamma.cdf(-t))
    yield (
        "lognormals",
        Case(stats.lognorm(0.3), N, 1, False, lambda y: total(np.log(y)), stats.norm(0, 0.3 * N**0.5).sf),
    )
    yield "outside a sphere", Case(NORMAL, N, 2, False, lambda y: total(y**2), chi2.sf)
    yield "two sides", Case(NORMAL, N, 2, True, lambda y: total(y) ** 2, stats.chi2(1, scale=N).sf)
    yield "fourth powers", Case(NORMAL, N, 4, False, lambda y: total(y**4), partial(_fourth_powers, N))
    if N > 1:
        yield "inside a sphere", Case(NORMAL, N, 2, False, lambda y: -total(y**2), lambda t: chi2.cdf(-t))
        yield (
            "products of pairs",
            Case(NORMAL, N, 2, True, lambda y: total(y[:, ::2] * y[:, 1::2]), partial(_products, N // 2)),
        )
        yield (
            "a hidden power",
            Case(
                NORMAL, N, 10, False, lambda y: total(y[:, 1:]) / (N - 1) ** 0.5 + 1e-6 * y[:, 0] ** 10, _hidden_power
            ),
        )
    if N > 3:
        axes = stats.ortho_group.rvs(N, random_state=1)[:, :3]
        yield (
            "a slanted tube",
            Case(NORMAL, N, 2, True, lambda y: -total((y @ axes) ** 2), lambda t: stats.chi2(3).cdf(-t)),
        )


@cache
def cases(N: int) -> dict[str, Case]:
    return dict(_cases(N))


def rough_polynomial(N: int, degree: int, law: object, seed: int) -> pl.Expansion:
    """300 random terms with random coefficients, whose tail has very many separate regions."""
    rng, indices = np.random.default_rng(seed), pl.total_degree(N, degree)
    indices = indices[rng.permutation(len(indices))[:300]]
    return pl.Expansion(pl.Space([law] * N, indices), rng.normal(size=len(indices)) * 0.6 ** indices.sum(axis=1))


def timed_exceedance(s: pl.Expansion, threshold: float, seed: int) -> tuple[float, float]:
    started = time.perf_counter()
    try:
        value = s.exceedance(threshold, rng=seed)
    except ValueError:
        value = np.nan
    return value, time.perf_counter() - started


def main() -> None:
    cases(1)["two sides"].surrogate().exceedance(10)
    for N in (1, 2, 6, 12, 20):
        rows = []
        for case in cases(N).values():
            s = case.surrogate()
            for p in PROBABILITIES:
                threshold = case.threshold(p)
                rows += [np.divide(timed_exceedance(s, threshold, seed), [p, 1]) for seed in range(100, 103)]
        ratios, seconds = np.transpose(rows)
        errors = np.abs(ratios - 1)
        print(f"N = {N}: {len(rows)} answers, worst error {errors.max():.1%}, longest {seconds.max():.2f} s")
    for N, degree in ((8, 4), (12, 4), (20, 2), (20, 3)):
        for name, law in {"normal": NORMAL, "uniform": stats.uniform()}.items():
            s = rough_polynomial(N, degree, law, seed=N)
            threshold = s.quantile(1 - 1e-8)
            values, seconds = np.transpose([timed_exceedance(s, threshold, seed) for seed in range(1, 9)])
            spread = np.nanmax(np.abs(values / np.nanmean(values) - 1))
            print(
                f"Random terms of degree {degree} in {N} {name} inputs at 1e-8: 8 seeds within {spread:.0%} of their "
                f"mean, {np.isnan(values).sum()} refused, longest {seconds.max():.2f} s"
            )


if __name__ == "__main__":
    main()
