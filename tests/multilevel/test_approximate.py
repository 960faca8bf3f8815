"""What every method promises."""

import dataclasses
import pickle
import time

import numpy as np
import pytest
from scipy import stats

import polylevel as pl

RATES = {"alpha": 3, "beta_s": 2, "beta_w": 2, "gamma": 2, "sigma": 2}
pytestmark = pytest.mark.parametrize("method", ["adaptive", "theorem", "single-level"])


def hierarchy(spy=lambda y, level: None, scales=1.0):
    def g(y, level):
        spy(y, level)
        return np.multiply.outer(np.exp(y[:, 0] * y[:, 1]) * (1 + 4.0**-level), scales)

    def no_peeking():
        raise AssertionError("A method asked for the reference.")

    return pl.Model.hierarchy(g, [stats.uniform()] * 2, lambda level: 4**level, rates=RATES, reference=no_peeking)


MEAN = 1.3179021514544


def test_work_is_the_cost_of_every_run(method):
    costs = []
    result = pl.approximate(hierarchy(lambda y, level: costs.append(len(y) * 4**level)), 1e-3, method=method, rng=0)
    assert result.converged and result.work == sum(costs)
    assert abs(result.surrogate.mean - MEAN) <= result.error <= 1e-3


def test_a_seed_fixes_the_result_whatever_the_clock_does(method):
    jitter = np.random.default_rng()
    plain = pl.approximate(hierarchy(), 1e-2, method=method, rng=3)
    slowed = hierarchy(lambda y, level: time.sleep(0.003 * jitter.random()))
    again = pl.approximate(slowed, 1e-2, method=method, rng=3, should_stop=lambda: False)
    assert np.array_equal(plain.surrogate.coefficients, again.surrogate.coefficients)
    assert plain.work == again.work


def test_snapshots_are_usable_and_stay_as_they_were(method):
    seen = [
        (step, step.surrogate([0.5, 0.5])) for step in pl.approximate_steps(hierarchy(), 1e-2, method=method, rng=0)
    ]
    assert all(step.surrogate([0.5, 0.5]) == value for step, value in seen)
    assert [step.finished for step, _ in seen] == [False] * (len(seen) - 1) + [True]
    last = seen[-1][0]
    assert sum(level.correction([0.5, 0.5]) for level in last.levels) == pytest.approx(seen[-1][1])
    assert pickle.loads(pickle.dumps(last)).levels[0].gram_deviation == last.levels[0].gram_deviation
    with pytest.raises(dataclasses.FrozenInstanceError):
        last.error = 0


def test_each_output_meets_its_own_tolerance(method):
    scales = np.array([1e-9, 1, 1e6])
    result = pl.approximate(hierarchy(scales=scales), rtol=1e-2, method=method, rng=0)
    assert result.converged and result.error.shape == (3,)
    np.testing.assert_allclose(result.tolerance, 1e-2 * result.surrogate.std)
    assert (np.abs(result.surrogate.mean - MEAN * scales) <= result.tolerance).all()


@pytest.mark.parametrize("budget", [1, 30, 300, 600])
def test_the_work_budget_is_never_passed(method, budget):
    result = pl.approximate(hierarchy(), 1e-9, method=method, max_work=budget, rng=0)
    assert not result.converged and "max_work" in result.message
    assert result.work <= budget
    assert np.isnan(result.surrogate.mean) == (not result.levels)


def test_the_time_budget_ends_the_run(method):
    result = pl.approximate(hierarchy(lambda y, level: time.sleep(0.02)), 1e-12, method=method, max_time=0.2, rng=0)
    assert not result.converged and "time budget" in result.message


def test_ctrl_c_leaves_the_best_result_so_far(method):
    def press(y, level):
        if level == 3:
            raise KeyboardInterrupt

    result = pl.approximate(hierarchy(press), 1e-6, method=method, rng=0)
    assert not result.converged and "Interrupted" in result.message
    assert result.surrogate.mean == pytest.approx(MEAN, abs=0.15)


def test_arcsine_sampling(method):
    result = pl.approximate(hierarchy(), 1e-3, method=method, measure="arcsine", rng=0)
    assert result.converged and abs(result.surrogate.mean - MEAN) <= 1e-3


def test_text_and_notebook_forms(method):
    model = pl.Model.hierarchy(lambda y, n: y[:, 0] + 4.0**-n, [stats.uniform()], rates=RATES, labels=lambda n: "<b>")
    result = pl.approximate(model, 1e-2, method=method, rng=0)
    assert all(word in str(result) for word in ("Converged", "discretisation", "polynomial", "samples", "(<b>)"))
    assert "(&lt;b&gt;)" in result._repr_html_()


def test_long_runs_show_a_progress_bar(method, capsys, monkeypatch):
    monkeypatch.setattr("polylevel.engine.driver.PROGRESS_DELAY_SECONDS", 0)
    pl.approximate(hierarchy(), 1e-2, method=method, rng=0)
    assert capsys.readouterr().err == ""
    pl.approximate(hierarchy(), 1e-2, method=method, rng=0, progress=True)
    assert "%|" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Give tol="),
        ({"tol": -1}, "positive"),
        ({"rtol": np.nan}, "positive"),
        ({"tol": 1, "max_work": 0}, "max_work"),
        ({"tol": 1, "measure": "x"}, "one of"),
    ],
)
def test_bad_options_are_refused_before_any_run(method, options, cause):
    with pytest.raises(ValueError, match=cause):
        pl.approximate_steps(hierarchy(), method=method, **options)
