"""Small budgets. The rivals' errors come from benchmarks/few_runs, which also has the whole study."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polylevel as pl
from few_runs import tuning
from polylevel.least_squares.shrinkage import shrunk
from polylevel.models.budget import Budget

MODELS = {problem.name: problem for problem in (*tuning.models(), *tuning.pairs())}
CUBE = pl.Inputs.uniform(3, 0, 1)
LINEAR = pl.Model(lambda y: 1 + y @ [1, 2, 3], CUBE, 1)


def relative_error(problem, result):
    return problem.error(result.surrogate) / problem.test_set[1].std()


def runs_by_level(result):
    return result.runs.level.value_counts().sort_index().tolist()


@pytest.fixture
def tunings(monkeypatch):
    calls = []
    learn = shrunk.learn
    monkeypatch.setattr(shrunk, "learn", lambda data, *rest: calls.append(data.z.tobytes()) or learn(data, *rest))
    return calls


@pytest.mark.parametrize(
    ("name", "better_peer"), [("fin", 0.12), ("footing", 0.047), ("epidemic", 0.21), ("mount", 0.25)]
)
def test_eight_runs_an_input_beat_kriging_and_lars(name, better_peer):
    problem = MODELS[name]
    result = pl.approximate(pl.Model(problem.f, problem.laws, 1), max_work=8 * len(problem.laws), rng=0)
    assert result.work == result.levels[0].samples == 8 * len(problem.laws)
    assert relative_error(problem, result) < 0.6 * better_peer
    assert problem.error(result.surrogate) <= result.error


@pytest.mark.parametrize(("name", "co_kriging"), [("fin pair", 0.28), ("pump pair", 0.16)])
def test_two_fidelities_beat_co_kriging_at_its_cost(name, co_kriging):
    problem = MODELS[name]
    result = pl.approximate(pl.Model([problem.coarse, problem.f], problem.laws, [1, 20]), max_work=300, rng=0)
    assert result.work == 300
    assert relative_error(problem, result) < 0.8 * co_kriging
    assert problem.error(result.surrogate) <= result.error


@pytest.mark.parametrize("budget", [5, 8, 12, 23])
def test_a_linear_function_is_exact_from_two_more_runs_than_inputs(budget):
    assert pl.approximate(LINEAR, max_work=budget, rng=0).surrogate.variance == pytest.approx(7 / 6)


def test_an_exact_fit_of_a_few_runs_does_not_end_the_search():
    model = pl.Model(lambda y: y[:, 0] + 20 * np.maximum(0.04 - np.sum((y - 0.5) ** 2, axis=1) / 3, 0), CUBE, 1)
    result = pl.approximate(model, max_work=14, rng=0)
    assert result.work >= 13 and result.error > 1e-3


def test_a_budget_too_small_for_the_checks_is_named_as_the_cause():
    assert pl.approximate(LINEAR, tol=1, max_work=100, rng=0).converged
    result = pl.approximate(LINEAR, tol=1, max_work=50, rng=0)
    assert result.status is pl.Status.WORK_SPENT and result.error < 1e-9
    assert "confirm" in result.message and "loosen" not in result.message


@pytest.mark.parametrize("N", [100, 300])
def test_many_linear_inputs_take_about_two_runs_each(N, rng):
    slopes = rng.normal(size=N)
    result = pl.approximate(pl.Model(lambda y: y @ slopes, pl.Inputs.uniform(N), 1), rtol=1e-2, rng=0)
    assert result.converged and result.work < 2.2 * N + 64
    assert result.surrogate.variance == pytest.approx(slopes @ slopes / 3)


def test_a_sparse_function_gets_its_few_terms():
    model = pl.Model(lambda y: y[:, 0] * y[:, 1] + y[:, 2] ** 3, CUBE, 1)
    result = pl.approximate(model, max_work=40, rng=0)
    assert result.levels[0].terms == 7 and result.error < 1e-10


def test_a_product_of_lognormals_has_the_moments_of_f_and_not_of_its_logarithm():
    model = pl.Model(lambda y: y.prod(axis=1), [stats.lognorm(0.25)] * 6, 1)
    result = pl.approximate(model, rtol=1e-2, rng=0)
    law = stats.lognorm(0.25 * np.sqrt(6))
    assert result.converged and result.work < 150
    assert (result.surrogate.mean, result.surrogate.std) == pytest.approx((law.mean(), law.std()), abs=result.error)


def test_a_coarse_model_that_does_not_help_is_given_up_early():
    problem = MODELS["mount"]
    model = pl.Model([lambda y: np.sin(y[:, 0] * y[:, 3]), problem.f], problem.laws, [1, 4])
    result = pl.approximate(model, max_work=160, rng=0)
    assert result.dropped_levels == (0,) and runs_by_level(result)[0] <= 0.2 * 160


def test_a_coarse_model_that_is_all_but_exact_gets_most_of_the_budget():
    problem = MODELS["mount"]
    model = pl.Model([lambda y: 0.8 * problem.f(y) + 3, problem.f], problem.laws, [1, 10])
    assert runs_by_level(pl.approximate(model, max_work=150, rng=0))[0] >= 100


def test_each_level_keeps_to_its_cap():
    problem = MODELS["fin pair"]
    model = pl.Model([problem.coarse, problem.f], problem.laws, [1, 20])
    assert runs_by_level(pl.approximate(model, max_runs=[30, 8], rng=0)) == [30, 8]
    result = pl.approximate(model, 1e-9, max_runs=[None, 6], max_work=160, rng=0)
    assert runs_by_level(result) == [40, 6] and result.status is pl.Status.WORK_SPENT
    assert "cap of 2 runs" in pl.approximate(model, max_runs=[2, 2]).message
    with pytest.raises(ValueError, match="2 levels but max_runs has 1"):
        pl.approximate(model, max_runs=10)


def test_a_study_tunes_no_prior_twice_and_agrees_with_approximate(tunings):
    problem = MODELS["filter"]
    study = pl.Study(problem.laws, max_runs=24, rng=0)
    while len(batch := study.ask(4)):
        study.tell(batch.assign(f=problem.f(batch.iloc[:, 2:].to_numpy())))
    assert len(tunings) == len(set(tunings)) > 2
    result = pl.approximate(pl.Model(problem.f, problem.laws, 1), max_runs=24, rng=0)
    assert np.array_equal(study.result.surrogate.coefficients, result.surrogate.coefficients)


@pytest.mark.parametrize(("options", "thinks"), [({"cost": 1}, True), ({"cost": 1, "cheap": True}, False)])
def test_runs_are_dear_unless_the_model_says_otherwise(options, thinks, tunings):
    assert pl.approximate(
        pl.Model(lambda y: np.exp(np.sin(y.sum(axis=1))), CUBE, **options), rtol=1e-2, rng=0
    ).converged
    assert bool(tunings) is thinks


@pytest.mark.parametrize(("seconds", "is_dear"), [(1e-4, False), (1.0, True)])
def test_measured_seconds_tell_where_no_cost_is_declared(seconds, is_dear):
    budget = Budget(pl.Model(np.sum, CUBE))
    budget.count(0, 10, 10 * seconds)
    assert budget.is_dear([0]) is is_dear


def test_a_table_gets_the_same_estimator(rng):
    problem = MODELS["footing"]
    y = problem.at(rng.random((60, len(problem.laws))))
    inputs = dict(zip("abcdef", problem.laws, strict=True))
    result = pl.fit_table(pd.DataFrame(y, columns=list(inputs)).assign(load=problem.f(y)), inputs, "load")
    assert relative_error(problem, result) < 0.02 and result.levels[0].terms > len(y)
    assert problem.error(result.surrogate) <= result.error


def smooth(y):
    return np.exp(y[:, 0]) * np.sin(1 + y[:, 2]) + 1 / (2 + y.mean(axis=1) ** 2)


def frame_of(y, **columns):
    return pd.DataFrame(y, columns=CUBE.names).assign(**columns)


@pytest.mark.parametrize("row", range(0, 60, 12))
def test_an_outlier_in_any_row_shows_in_the_error(row, rng):
    y = rng.random((60, 3))
    values = smooth(y) + 1e3 * (np.arange(60) == row)
    assert pl.fit_table(frame_of(y, f=values), CUBE, "f").error > 1e3 / np.sqrt(60)


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_a_bump_that_an_early_run_has_hit_shows_in_the_error(seed):
    model = pl.Model(lambda y: smooth(y) + 100 * (np.linalg.norm(y - 0.4, axis=1) < 0.2), CUBE, 1)
    result = pl.approximate(model, max_work=60, rng=seed)
    assert result.runs.f.max() > 100 and result.error > 100 * np.sqrt(4 / 3 * np.pi * 0.2**3)


@pytest.mark.parametrize("budget", [{"max_work": 20}, {"max_runs": [10, 5]}])
def test_given_fine_runs_are_used_though_their_coarse_twins_cannot_be_paid_for(budget, rng, tmp_path):
    y = rng.random((30, 3))
    model = pl.Model([lambda y: 0.8 * smooth(y) + y[:, 1], smooth], CUBE, [1, 10])
    result = pl.approximate(model, runs=frame_of(y, f=smooth(y), level=1), rng=0, store=tmp_path / "s.db", **budget)
    assert result.dropped_levels == (0,) and result.levels[0].samples > 30 and result.error < 0.02
    again = pl.approximate(model, max_work=10, store=tmp_path / "s.db", store_check=False)
    assert again.levels[0].samples == result.levels[0].samples + 1


def test_a_coarse_model_that_correlates_but_cannot_be_fitted_is_given_up():
    model = pl.Model([lambda y: 1.0 * (y[:, 0] > 0.5), smooth], CUBE, [1, 10])
    assert pl.approximate(model, max_work=300, rng=0).dropped_levels == (0,)


def test_a_budget_in_seconds_starts_with_the_least_runs():
    first = next(pl.approximate_steps(pl.Model([lambda y: y[:, 0], smooth], CUBE), max_work=100, rng=0))
    assert runs_by_level(first) == [4, 4]


def test_caps_are_a_budget_only_if_every_level_has_one():
    with pytest.raises(ValueError, match="or a budget"):
        pl.approximate(pl.Model([smooth, smooth], CUBE, [1, 10]), max_runs=[None, 8])
    model = pl.Model.hierarchy(lambda y, n: smooth(y) + 4.0**-n * y[:, 0] ** 3, CUBE, lambda n: 4**n)
    assert runs_by_level(pl.approximate(model, max_runs=[20, 10, 7], rng=0)) == [20, 10, 7]
