import numpy as np
import pytest

import polylevel as pl

# f for a = 1 + |x|^r + t, by (d, r), from an independent spectral Galerkin solver; good to two units of the last digit.
T = np.array([0, 0.5, 1, 8])
EXACT = {
    (1, 1): [0.386294361, 0.298715307, 0.243720865, 0.068403537],
    (1, 2): [0.429203673, 0.322787336, 0.259160497, 0.069496674],
    (1, 3): [0.46209812, 0.340550416, 0.270310072, 0.070240344],
    (1, 4): [0.487495494, 0.353972239, 0.278633288, 0.070777456],
    (2, 1): [0.302692185, 0.238026183, 0.196248693, 0.056946222],
    (2, 2): [0.320904842, 0.24822743, 0.202764442, 0.057392974],
    (2, 3): [0.335284755, 0.255802299, 0.207410409, 0.057664781],
    (2, 4): [0.346415335, 0.261347912, 0.210670953, 0.057814831],
    (3, 1): [0.3265401, 0.2601958, 0.2163618, 0.064596],
    (3, 2): [0.3287749, 0.26057, 0.2161693, 0.0644465],
    (3, 3): [0.3292443, 0.2594472, 0.2147693, 0.0641226],
    (3, 4): [0.3282751, 0.2571919, 0.2124605, 0.0636432],
}
# With N = 8 and s = 2, these points have |y|^s = t.
POINTS = np.sqrt(T / 8)[:, None] * np.ones(8)


@pytest.mark.parametrize(("d", "r"), EXACT)
def test_the_reference_matches_independent_values(d, r):
    reference = pl.problems.mixed_regularity(8, d, r, 2).reference
    assert reference(POINTS) == pytest.approx(EXACT[d, r], abs=2e-9 if d < 3 else 2e-7)
    assert reference.accuracy < (1e-10 if d < 3 else 1e-8)
    assert reference.resolves(20 * reference.accuracy) and not reference.resolves(5 * reference.accuracy)


def test_the_reference_is_as_accurate_as_it_says():
    reference, t = pl.problems.mixed_regularity(1, 1, 1, 1).reference, np.linspace(0, 1, 9)
    closed_form = 1 - 2 * (1 + t) + 2 * (1 + t) ** 2 * np.log((2 + t) / (1 + t))
    assert np.abs(reference(t[:, None]) - closed_form).max() <= reference.accuracy


@pytest.mark.parametrize(("d", "r"), EXACT)
def test_the_elements_match_them_too(d, r):
    model = pl.problems.mixed_regularity(8, d, r, 2)
    values = (4 * model(POINTS, 4) - model(POINTS, 3)) / 3 if r == 1 else model(POINTS, 3)
    assert values == pytest.approx(EXACT[d, r], rel=1e-4)


@pytest.mark.parametrize(
    ("d", "r", "level", "rate"),
    [
        (1, 1, 4, 2),
        (1, 2, 4, 4),
        (1, 3, 3, 6),
        (1, 4, 2, 8),
        (2, 1, 4, 2),
        (2, 2, 4, 3.5),
        (2, 3, 4, 3.9),
        (2, 4, 4, 3.9),
        (3, 1, 3, 2),
        (3, 4, 3, 3.4),
    ],
)
def test_the_mesh_rates(d, r, level, rate):
    model = pl.problems.mixed_regularity(8, d, r, 2)
    coarse, fine = (abs(model(POINTS[1:2], n) - model.reference(POINTS[1:2]))[0] for n in (level - 1, level))
    assert np.log2(coarse / fine) >= max(rate, model.rates.beta_w) - 0.15


@pytest.mark.parametrize(
    ("N", "mean", "std"),
    [(2, 0.2354842, 0.0452714), (3, 0.2024295, 0.0497314), (4, 0.1736155, 0.0494771), (6, 0.1289922, 0.0428379)],
)
def test_the_statistics(N, mean, std):
    model = pl.problems.mixed_regularity(N, 2, 1, 3)
    s = pl.approximate(model, 5e-4, rng=0).surrogate
    assert (model.reference.mean, model.reference.std) == pytest.approx((mean, std), abs=2e-5)
    assert s.mean_interval[0] < mean < s.mean_interval[1]
    assert s.std_interval[0] < std < s.std_interval[1]


def test_costs_and_declared_rates():
    model = pl.problems.mixed_regularity(N=5, d=3, r=4, s=2)
    assert (model.cost(2), model.label(2)) == (512, "8³ cells")
    assert model.rates == pl.Rates(alpha=2, beta_s=3, beta_w=3, gamma=3, sigma=5)
    with pytest.raises(ValueError, match="d must be a whole number from 1 to 3"):
        pl.problems.mixed_regularity(d=4)
