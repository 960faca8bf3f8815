import math

import numpy as np
import pytest

import polylevel as pl


def rates(alpha, beta_s, beta_w, gamma, sigma):
    return pl.Rates(alpha=alpha, beta_s=beta_s, beta_w=beta_w, gamma=gamma, sigma=sigma)


@pytest.mark.parametrize(
    ("N", "single", "multilevel", "t", "regime"),
    [
        (2, 5 / 3, 1, 1, "mesh"),
        (3, 2, 1, 4, "balanced"),
        (4, 7 / 3, 4 / 3, 2, "polynomial"),
        (6, 3, 2, 2, "polynomial"),
    ],
)
def test_the_published_experiments(N, single, multilevel, t, regime):
    theory = pl.complexity(pl.problems.mixed_regularity(N, 2, 1, 3).rates)
    assert (theory.single_level_exponent, theory.exponent, theory.log_power) == pytest.approx((single, multilevel, t))
    assert theory.regime == regime


def test_the_improved_case_needs_both_conditions():
    improved = pl.complexity(rates(2, 1, 2, 3, 1))
    assert (improved.regime, improved.exponent, improved.log_power) == ("improved", 3 / 2 + 1 / 4, 2)
    assert [step.degree for step in pl.schedule(rates(2, 1, 2, 3, 1), 2, 1)] == [26, 11, 4]
    assert pl.complexity(rates(1, 2, 3, 1, 1)).regime == "polynomial"
    assert [step.degree for step in pl.schedule(rates(1, 2, 3, 1, 1), 2, 1)] == [16, 6, 2]


def test_the_schedules():
    given = rates(3, 2, 2, 2, 3)
    steps = pl.schedule(given, 3, 3)
    assert [(s.level, s.refinement, s.degree, s.terms, s.samples) for s in steps] == [
        (0, 1, 8, 165, 660), (1, 2, 6, 84, 336), (2, 4, 4, 35, 140), (3, 8, 2, 10, 40),
    ]  # fmt: skip
    (single,) = pl.schedule(given, 6, 3, method="single-level")
    assert (single.level, single.degree) == (6, 32)
    for step in pl.schedule(given, 3, 3, samples="theorem"):
        assert step.terms / pl.kappa(3) <= step.samples / math.log(step.samples) <= 2 * step.terms / pl.kappa(3)


def test_the_two_forms_of_the_multilevel_sum_agree():
    """Σ_{k+ℓ≤L} (Π_k − Π_{k−1}) d_ℓ against Σ_ℓ Π_{L−ℓ} d_ℓ, and the method's own result against both."""
    L, inputs = 3, pl.Inputs.uniform(2)
    given = rates(3, 2, 2, 2, 2)
    spaces = [pl.Space(inputs, pl.total_degree(2, step.degree)) for step in pl.schedule(given, L, 2)[::-1]]
    designs = [pl.sample(space, 4 * len(space), rng=k) for k, space in enumerate(spaces)]

    def both_forms(difference):
        def projection(k, level):
            y, w = designs[k]
            return pl.fit(spaces[k], y, difference(y, level), w)

        zero = 0.0 * projection(0, 0)
        double = [
            projection(k, n) - (projection(k - 1, n) if k else zero) for n in range(L + 1) for k in range(L + 1 - n)
        ]
        return sum(double, zero), sum((projection(L - n, n) for n in range(L + 1)), zero)

    y = np.random.default_rng(0).uniform(-1, 1, (50, 2))
    double, single = both_forms(lambda y, n: np.exp(y[:, 0] - (n + 1) * y[:, 1] ** 2) / 4**n)
    np.testing.assert_allclose(double(y), single(y), atol=1e-12)

    # Where each difference lies in its own level's space, the projections do not depend on the points.
    def difference(y, n):
        return (0.5 + 0.3 * y[:, 0] + 0.2 * y[:, 1]) ** spaces[L - min(n, L)].degree / 4**n

    model = pl.Model.hierarchy(
        lambda y, n: sum(difference(y, k) for k in range(n + 1)), inputs, lambda n: 4**n, rates=given
    )
    result = next(step for step in pl.approximate_steps(model, 1e-9, method="theorem", rng=0) if step.L == L)
    np.testing.assert_allclose(result.surrogate(y), both_forms(difference)[0](y), atol=1e-11)


def synthetic(given):
    """A model in one input with exactly these rates.

    Its Legendre coefficients fall as k^−(α+½). Level ℓ errs by 2^(−β_w ℓ) times a smooth function, and by a term of
    L2 norm 2^(−β_w ℓ) whose degree makes its strong norm 2^(−β_s ℓ).
    """
    inputs, k = pl.Inputs.uniform(1), np.arange(1500)
    space = pl.Space(inputs, k[:, None])
    target = np.maximum(k, 1.0) ** -(given.alpha + 0.5)

    def coefficients(level):
        rough = round(2 * 2 ** (level * (given.beta_w - given.beta_s) / given.alpha))
        return target + 2.0 ** (-given.beta_w * level) * (target + (k == rough))

    model = pl.Model.hierarchy(
        lambda y, level: pl.Expansion(space, coefficients(level))(y),
        inputs,
        lambda n: 2 ** (given.gamma * n),
        rates=given,
    )
    return model, pl.Expansion(space, target)


@pytest.mark.parametrize(
    ("given", "regime", "L"),
    [
        (rates(1.5, 2, 2, 0.5, 1), "polynomial", 7),
        (rates(2, 2, 2, 1, 1), "balanced", 7),
        (rates(3, 1, 1, 2, 1), "mesh", 9),
        (rates(2, 1, 2, 2, 1), "improved", 5),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_work_grows_no_faster_than_the_theorem_says(given, regime, L):
    theory = pl.complexity(given)
    model, target = synthetic(given)

    def slope(method):
        steps = zip(range(L + 1), pl.approximate_steps(model, 1e-12, method=method, rng=0), strict=False)
        error, work = np.transpose([((step.surrogate - target).norm, step.work) for _, step in steps][-4:])
        assert error[-1] < error[0] / 4
        return np.polyfit(-np.log(error), np.log(work), 1)[0], -np.log(error).mean()

    measured, log_error = slope("theorem")
    assert theory.regime == regime
    # The local slope of ε^−λ |log ε|^t is λ + t/|log ε|.
    assert measured <= theory.exponent + theory.log_power / log_error
    assert measured < slope("single-level")[0] <= theory.single_level_exponent + 0.15
    if regime == "improved":
        assert measured < given.gamma / given.beta_s - 0.5
