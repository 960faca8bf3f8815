import numpy as np
import pytest
from scipy import stats

import polylevel as pl

RATES = {"alpha": 3, "beta_s": 2, "beta_w": 2, "gamma": 2, "sigma": 1}
LINE = [stats.uniform(-1, 2)]


@pytest.mark.parametrize(("N", "tol", "seeds"), [(2, 1e-4, 5), (3, 1e-4, 2), (4, 1e-3, 2)])
def test_the_true_error_meets_the_tolerance(N, tol, seeds):
    model = pl.problems.mixed_regularity(N, 2, 1, 3)
    for seed in range(seeds):
        result = pl.approximate(model, tol, method="theorem", rng=seed)
        assert result.converged
        assert model.reference.error(result.surrogate) <= tol


def test_many_levels_need_a_fifth_of_the_work_of_one():
    model = pl.problems.mixed_regularity(2, 2, 1, 3)
    many, one = (pl.approximate(model, 1e-4, method=method, rng=0) for method in ("theorem", "single-level"))
    assert one.converged and model.reference.error(one.surrogate) <= 1e-4
    assert many.work <= one.work / 5
    assert [level.degree for level in many.levels] == [step.degree for step in pl.schedule(model.rates, many.L, 2)]


@pytest.mark.parametrize("method", ["theorem", "single-level"])
def test_a_declared_rate_that_is_too_good_is_overruled(method):
    model = pl.Model.hierarchy(lambda y, n: y[:, 0] + 2.0**-n, LINE, lambda n: 4**n)
    result = pl.approximate(model, 0.02, method=method, rates=RATES | {"beta_s": 3, "beta_w": 3}, rng=0)
    assert result.converged and abs(result.surrogate.mean) <= 0.02
    assert result.observed_rates["beta_w"] == pytest.approx(1)


def test_an_ill_conditioned_level_draws_more_points():
    model = pl.Model(lambda y: np.exp(y[:, 0]), LINE, 1, rates=RATES)
    (level,) = pl.approximate(model, 1e-3, method="theorem", m0=50, measure="input", rng=0).levels
    assert level.samples > 4 * level.terms
    assert level.gram_deviation < 3


def test_the_theorems_sample_sizes_make_every_level_stable():
    model = pl.problems.mixed_regularity(2, 1, 1, 3)
    result = pl.approximate(model, 1e-2, method="theorem", samples="theorem", conditioned=True, rng=0)
    assert result.converged and model.reference.error(result.surrogate) <= 1e-2
    assert max(level.gram_deviation for level in result.levels) <= 0.5


def test_the_conditioned_estimator_with_few_samples_does_not_claim_convergence():
    model = pl.problems.mixed_regularity(2, 1, 1, 3)
    assert not pl.approximate(model, 1e-2, method="theorem", conditioned=True, max_work=1e4, rng=0).converged


@pytest.mark.parametrize("method", ["theorem", "single-level"])
def test_a_list_is_followed_to_its_last_level_and_then_the_degree_rises(method):
    functions = [lambda y: np.exp(y[:, 0]), lambda y: np.exp(y[:, 0]), lambda y: np.exp(2 * y[:, 0])]
    result = pl.approximate(pl.Model(functions, LINE, [1, 4, 16]), 1e-6, method=method, rates=RATES, rng=0)
    assert result.converged and result.L == 2
    assert result.surrogate.mean == pytest.approx(np.sinh(2) / 2, abs=1e-6)


def test_limits_end_the_run_with_the_reason():
    too_many = pl.approximate(pl.problems.mixed_regularity(10, 1, 4, 1), 1e-6, method="single-level", rng=0)
    assert not too_many.converged and "terms" in too_many.message and too_many.levels
    shallow = pl.Model.hierarchy(lambda y, n: y[:, 0] + 4.0**-n, LINE, max_level=3, rates=RATES)
    assert "max_level" in pl.approximate(shallow, 1e-6, method="theorem", rng=0).message


def test_rates_are_required():
    with pytest.raises(ValueError, match="rates="):
        pl.approximate(pl.problems.ishigami(), 0.1, method="theorem")
