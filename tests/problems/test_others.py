import numpy as np
import pytest
from scipy import integrate

import polylevel as pl


def test_cookies_match_the_published_values():
    """From the UM-Bridge benchmark's documentation."""
    y = [
        [-0.595] * 8,
        [-0.2, -0.2, -0.3, -0.4, -0.5, -0.6, -0.7, -0.8],
        [
            -0.23939786473373,
            -0.86610045659126,
            -0.21086275315687,
            -0.92604304103162,
            -0.60002531612112,
            -0.55677423053456,
            -0.77546408441658,
            -0.76957620518706,
        ],
    ]
    assert pl.problems.cookies()(y) == pytest.approx(
        [0.062255257529767, 0.05725576523730292, 0.06933717558839111], abs=1e-11
    )


def test_log_diffusion_matches_its_closed_form_in_one_dimension(rng):
    y, x, n = rng.uniform(-1, 1, 6), np.linspace(0, 1, 2001), np.arange(1, 7)
    resistance = np.exp(-np.cos(np.pi * np.outer(x, n)) @ (y / n**1.5))
    m0, m1, m2 = (integrate.simpson(x**k * resistance, x=x) for k in range(3))
    assert pl.problems.log_diffusion(6, d=1)([y], 8) == pytest.approx([m2 - m1**2 / m0], rel=1e-5)


def test_a_hundred_inputs():
    model = pl.problems.log_diffusion(100)
    result = pl.approximate(model, rtol=0.1, rng=0)
    y = np.random.default_rng(1).uniform(-1, 1, (300, 100))
    limit = (4 * model(y, 3) - model(y, 2)) / 3
    assert result.converged
    assert np.sqrt(np.mean((result.surrogate(y) - limit) ** 2)) <= result.tolerance


@pytest.mark.parametrize(
    ("model", "mean", "variance", "first", "total"),
    [
        (pl.problems.ishigami(), 3.5, 13.84458794, [0.31390519, 0.44241114, 0], [0.55758886, 0.44241114, 0.24368366]),
        (
            pl.problems.borehole(two_fidelities=True),
            77.65131652,
            2078.928473,
            [0.82892142, 1.104e-6, 0, 0.04138504, 5.298e-6, 0.04138504, 0.03934199, 0.00952160],
            [0.86683401, 2.322e-6, 0, 0.05410961, 1.0727e-5, 0.05410961, 0.05207731, 0.01273078],
        ),
    ],
    ids=["Ishigami", "borehole"],
)
def test_known_statistics_lie_within_the_intervals(model, mean, variance, first, total):
    s = pl.approximate(model, rtol=1e-3, rng=0).surrogate
    for (low, high), exact in [
        (s.mean_interval, mean),
        (s.variance_interval, variance),
        (s.sobol_interval(s.sobol_first), first),
        (s.sobol_interval(s.sobol_total), total),
    ]:
        assert np.all(low - 1e-8 <= exact) and np.all(exact <= high + 1e-8)
        assert np.all(high - low <= 5e-3 * np.maximum(exact, 1))


def test_the_narrow_error_has_its_declared_rates():
    model, y = pl.problems.narrow_error(), np.linspace(-1, 1, 200_001)[:, None]
    errors = np.array([model(y, level) - model.reference(y) for level in range(3, 8)])
    weak = np.linalg.norm(errors, axis=1)
    # The second derivative, away from the kink, on the scale at which it is square-integrable.
    strong = np.linalg.norm(np.diff(errors, 2) * np.abs(y[1:-1, 0]) ** 0.1, axis=1)
    assert np.log2(weak[:-1] / weak[1:]) == pytest.approx(model.rates.beta_w, abs=0.01)
    assert np.log2(strong[:-1] / strong[1:]) == pytest.approx(model.rates.beta_s, abs=0.15)
    assert pl.complexity(model.rates).regime == "improved"


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_fields_belong_to_the_run(d):
    model, y = pl.problems.mixed_regularity(N=2, d=d, r=2, s=2), np.array([0.6, 0.8])
    x, coefficient, solution = model.fields(y, level=2, points=65)
    assert coefficient == pytest.approx(2 + (x**2 if d == 1 else np.add.outer(x**2, x**2)))
    assert solution.min() == 0 and solution.argmax() == solution.size // 2
    if d < 3:
        assert solution.sum() * (x[1] - x[0]) ** d == pytest.approx(model(y[None], 2)[0], rel=2e-3)


def test_the_rows_of_a_field_follow_the_second_coordinate():
    y = np.full(8, -0.2)
    y[2] = -0.9
    assert pl.problems.cookies(1).fields(y, level=0, points=11).coefficient[2, 8] == pytest.approx(0.1)
