"""The fast formulas against the dense Gaussian-process ones, and against exact arithmetic."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, special, stats

import polylevel as pl
from polylevel.cubature.designs import Lattice, Sobol, lattice_vector, walsh_hadamard
from polylevel.cubature.posterior import CRITERIA, fit_kernel, posteriors
from polylevel.cubature.search import components

KERNELS = [(Sobol, 1), (Lattice, 1), (Lattice, 2)]


def f(x):
    return np.exp(x[:, 0] * np.sin(3 * x[:, -1])) + x.sum(axis=1) ** 2


def doubled(kind, d, n, first=8):
    design = kind(d, np.random.default_rng(3))
    sizes = [0, *(2**m for m in range(first.bit_length() - 1, n.bit_length()))]
    return design, np.concatenate([design.points(start, stop, stop) for start, stop in itertools.pairwise(sizes)])


def dense_kernel(kind, order, shape, s, t):
    if kind is Sobol:
        delta = ((s[:, None] * 2**32).astype(np.int64) ^ (t * 2**32).astype(np.int64)) / 2**32
        omega = np.where(delta > 0, 1 - 3 * 2.0 ** np.floor(np.log2(np.maximum(delta, 1e-99))), 1)
    else:
        u = (s[:, None] - t) % 1
        polynomial = u**2 - u + 1 / 6 if order == 1 else u**4 - 2 * u**3 + u**2 - 1 / 30
        omega = (-1) ** (order + 1) * (2 * np.pi) ** (2 * order) / special.factorial(2 * order) * polynomial
    return np.prod(1 + shape * omega, axis=2)


def dense_formulas(C, y):
    n, inverse = len(y), np.linalg.inv(C)
    ones = inverse.sum(axis=0)
    mean = ones @ y / ones.sum()
    solved, z = inverse @ (y - mean), stats.norm.ppf(0.995)
    squares, leftover = (y - mean) @ solved, 1 - ones.sum()
    widths = {
        "mle": z * np.sqrt(squares / n * leftover),
        "full": stats.t.ppf(0.995, n - 1) * np.sqrt(squares / (n - 1) * (leftover**2 / ones.sum() + leftover)),
        "gcv": z * np.sqrt(solved @ solved / np.trace(inverse) * leftover),
    }
    likelihood = np.log(n * squares) + np.linalg.slogdet(C)[1] / n
    return (
        mean,
        widths,
        {"mle": likelihood, "full": likelihood, "gcv": np.log(n * solved @ solved / np.trace(inverse) ** 2)},
    )


@pytest.mark.parametrize(("kind", "order"), KERNELS)
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("d", "shape"), [(3, 0.4), (6, 0.05)])
def test_widths_and_scores_match_the_dense_formulas(kind, order, criterion, d, shape):
    design, x = doubled(kind, d, 64)
    mean, widths, scores = dense_formulas(dense_kernel(kind, order, shape, x, x), f(x))
    (fast,) = posteriors(design, 64, design.power(f(x)), order, np.log([shape]), criterion)
    assert f(x).mean() == pytest.approx(mean, rel=1e-8)
    assert fast.half_width(criterion) == pytest.approx(widths[criterion], rel=1e-8)
    assert fast.score == pytest.approx(scores[criterion], abs=1e-8)


@pytest.mark.parametrize(("design", "kind"), [("sobol", Sobol), ("lattice", Lattice)])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_integrate_reports_the_dense_width_at_the_best_kernel(design, kind, criterion):
    seen = []
    options = {"design": design, "criterion": criterion, "periodise": "none", "calibrated": False, "max_n": 64}
    result = pl.integrate(lambda x: seen.append(x) or f(x), 3, 1e-9, rng=0, **options)
    x, ((order, shape),) = np.concatenate(seen), result.levels[0].kernels
    _, widths, scores = dense_formulas(dense_kernel(kind, order, shape, x, x), f(x))
    assert result.half_width == pytest.approx(widths[criterion], rel=1e-8)
    rivals = [
        dense_formulas(dense_kernel(kind, order, g, x, x), f(x))[2][criterion] for g in np.geomspace(1e-4, 100, 40)
    ]
    assert scores[criterion] <= min(rivals) + 0.01


@pytest.mark.parametrize(("kind", "order"), KERNELS)
def test_a_walk_finds_the_minimum_that_a_fine_scan_does(kind, order):
    design, x = doubled(kind, 4, 2048)
    power = design.power(f(x))
    best = min(posterior.score for posterior in posteriors(design, 2048, power, order, np.linspace(-14, 5, 200), "mle"))
    for start in (None, 0.01):
        assert fit_kernel(design, 2048, power, order, "mle", start).score <= best + 2e-3


@pytest.mark.parametrize(("power", "accuracy"), [(10, 1e-3), (13, 0.2), (16, None)])
def test_one_less_n_over_lambda_against_exact_arithmetic(power, accuracy):
    n, design = 2**power, Lattice(2, np.random.default_rng(0))
    # With γ = 45/π⁴ the kernel is rational: γ ω(k/n) = 1 − 30 (k (n − k))²/n⁴.
    factors = [2 * n**4 - 30 * (k * (n - k)) ** 2 for k in range(n)]
    first = Fraction(sum(factors[i] * factors[i * int(design.vector[1]) % n] for i in range(n)), n**8)
    exact = float(1 - n / first)
    (fast,) = posteriors(design, n, np.ones(n // 2 + 1), 2, np.log([45 / np.pi**4]), "mle")
    ours = fast.eigenvalues[0] / (n + fast.eigenvalues[0])
    assert 0 < exact <= ours < exact + 3e-16
    assert (fast.eigenvalues > 0).all()
    if accuracy:
        assert ours == pytest.approx(exact, rel=accuracy)
    else:
        assert 1 - n / float(first) == 0


@given(st.integers(0, 9), st.integers(1, 3))
def test_the_walsh_hadamard_transform(power, rows):
    values = np.random.default_rng(power).normal(size=(rows, 2**power))
    np.testing.assert_allclose(walsh_hadamard(values), values @ linalg.hadamard(2**power), atol=1e-11)


@pytest.mark.parametrize(("kind", "order"), KERNELS)
def test_the_check_accepts_a_draw_from_the_process_and_rejects_a_rougher_one(kind, order, rng):
    design, x = doubled(kind, 3, 512)
    draw = np.linalg.cholesky(dense_kernel(kind, order, 0.3, x, x)) @ rng.normal(size=512)

    def check(values):
        return posteriors(design, 512, design.power(values), order, np.log([0.3]), "mle")[0].check

    assert check(draw).plausible
    noisy = check(draw + 3 * rng.normal(size=512))
    assert not noisy.plausible and noisy.roughness > 1.5


def test_the_search_matches_brute_force():
    def errors(vector, n):
        delta = np.outer(np.arange(n), vector) % n / n
        omega = 2 * np.pi**2 * (delta**2 - delta + 1 / 6)
        return np.prod(1 + 0.5 * np.arange(1, len(vector) + 1) ** -1.5 * omega, axis=1).mean() - 1

    found = list(itertools.islice(components(3, 8), 5))
    for j in range(1, 5):
        table = {z: [errors([*found[:j], z], 2**m) for m in range(3, 9)] for z in range(1, 128, 2)}
        worst = {z: np.max(row / np.min(list(table.values()), axis=0)) for z, row in table.items()}
        assert worst[found[j]] <= min(value for z, value in worst.items() if z not in found[:j]) + 1e-3


def test_the_stored_vector_is_what_the_search_makes():
    vector = lattice_vector()
    assert vector[:4].tolist() == list(itertools.islice(components(), 4))
    assert len(set(vector.tolist())) == 1000 and (vector % 2 == 1).all()


@pytest.mark.parametrize("periodise", ["none", "cosine"])
def test_the_kernel_surrogate_matches_the_dense_posterior(periodise, rng):
    s, t = pl.kernel_surrogate(f, 3, 64, periodise=periodise, rng=0), rng.random((9, 3))
    order, shape = s._posterior.order, s._posterior.shape
    u = t if periodise == "none" else np.arcsin(np.sqrt(t)) / np.pi
    C, c = (dense_kernel(Lattice, order, shape, points, s.nodes) for points in (s.nodes, u))
    solved = np.linalg.solve(C, s.values - s.values.mean())
    prior = dense_kernel(Lattice, order, shape, u[:1], u[:1])[0, 0]
    variance = s.values @ solved / 64 * (prior - np.sum(c * np.linalg.solve(C, c.T).T, axis=1))
    np.testing.assert_allclose(s(t), s.values.mean() + c @ solved, rtol=1e-8)
    np.testing.assert_allclose(s.std(t), np.sqrt(variance), rtol=1e-8)


def test_the_kernel_surrogates_bands_cover_in_physical_units(rng):
    inputs = {"k": stats.uniform(1, 2), "q": stats.beta(2, 2)}
    s = pl.kernel_surrogate(lambda y: np.log(y[:, 0]) * y[:, 1], inputs, 1024, rng=0)
    y = np.column_stack([law.rvs(500, random_state=rng) for law in inputs.values()])
    miss = np.abs(s(y) - np.log(y[:, 0]) * y[:, 1])
    assert np.mean(miss <= 2.58 * s.std(y)) >= 0.95 and miss.mean() < 1e-3
