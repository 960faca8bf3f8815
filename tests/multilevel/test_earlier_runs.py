"""The adaptive method starts from the runs that exist. tests/engine/test_earlier.py has how they are found."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polylevel as pl

INPUTS = {"a": stats.uniform(0, 1), "b": stats.uniform(0, 1)}
MEAN = (np.e - 1) * np.sin(1)


def f(y):
    return np.exp(y[:, 0]) * np.cos(y[:, 1])


MODEL = pl.Model(f, INPUTS, 1)
PAIR = pl.Model([lambda y: f(y) + y[:, 0] / 10, f], INPUTS, [1, 10])
HIERARCHY = pl.Model.hierarchy(lambda y, n: f(y) + 4.0**-n * y[:, 0], INPUTS, lambda n: 2**n)


def table(count):
    y = np.random.default_rng(1).random((count, 2))
    return pd.DataFrame({"a": y[:, 0], "b": y[:, 1], "lift": f(y)})


def given(result):
    return result.runs[result.runs.use == "given"]


def test_given_runs_are_free_and_improve_the_fit():
    alone, helped = (pl.approximate(MODEL, max_work=8, runs=runs, rng=0) for runs in (None, table(200)))
    assert helped.reused_work == len(given(helped)) == 200 and helped.work <= 8
    assert helped.error < alone.error / 100
    assert helped.surrogate.mean == pytest.approx(MEAN, abs=helped.error)


def test_runs_that_evaluate_has_stored_are_used(tmp_path):
    pl.evaluate(MODEL, table(200), store=tmp_path / "s.db")
    result = pl.approximate(MODEL, 1e-6, store=tmp_path / "s.db", rng=0)
    assert result.converged and result.reused_work == len(given(result)) == 200


def test_the_runs_of_another_measure_are_used(tmp_path):
    first = pl.approximate(MODEL, 1e-3, measure="arcsine", store=tmp_path / "s.db", rng=1)
    assert len(given(pl.approximate(MODEL, 1e-3, store=tmp_path / "s.db", rng=0))) == first.work


@pytest.mark.parametrize("model", [MODEL, PAIR, HIERARCHY], ids=["one level", "list", "hierarchy"])
def test_an_earlier_study_with_the_same_seed_is_not_paid_for_again(model, tmp_path):
    first = pl.approximate(model, 1e-2, rng=0)
    first.runs.to_csv(tmp_path / "runs.csv")
    result, from_file = (pl.approximate(model, 1e-3, runs=runs, rng=0) for runs in (first.runs, tmp_path / "runs.csv"))
    assert result.converged and result.surrogate.mean == pytest.approx(MEAN, abs=1e-3)
    assert np.array_equal(result.surrogate.coefficients, from_file.surrogate.coefficients)
    assert len(given(result)) >= len(first.runs) - 3
    assert not result.runs[~result.runs.use.isin(["corner", "repeat"])].duplicated(["level", "a", "b"]).any()


@pytest.mark.parametrize("again", [True, False], ids=["given again", "not given again"])
def test_a_store_resumes_exactly(again, tmp_path):
    runs = table(40).round(7).assign(level=[0, 1] * 20)
    runs["lift"] += np.where(runs.level == 0, runs.a / 10, 0)
    first = pl.approximate(PAIR, 1e-3, runs=runs, store=tmp_path / "s.db", rng=0)
    second = pl.approximate(PAIR, 1e-3, runs=runs if again else None, store=tmp_path / "s.db")
    assert first.reused_work == 20 + 200 and second.reused_work == first.reused_work + first.work
    assert second.work == 1 + 10
    assert np.array_equal(first.surrogate.coefficients, second.surrogate.coefficients)


def test_a_store_does_not_take_a_rounded_copy_of_its_own_runs(tmp_path):
    first = pl.approximate(MODEL, 1e-3, store=tmp_path / "s.db", rng=0)
    copy = first.runs.to_csv(float_format="%.5g").encode()
    second = pl.approximate(MODEL, 1e-3, runs=copy, store=tmp_path / "s.db")
    assert second.reused_work == first.work and given(second).empty


def test_a_study_asks_only_for_what_it_lacks(tmp_path):
    runs = table(30).assign(level=1)
    options = {"cost": [1, 10], "max_work": 200, "store": tmp_path / "s.db", "rng": 0}
    study = pl.Study(INPUTS, "lift", runs=runs, **options)
    paid = 0
    while len(batch := study.ask(64)):
        assert batch[batch.level == 1].merge(runs, on=["a", "b"]).empty
        y = batch[["a", "b"]].to_numpy()
        study.tell(batch.assign(lift=np.where(batch.level == 0, PAIR(y, 0), PAIR(y, 1))))
        paid += np.where(batch.level == 0, 1, 10).sum()
    for result in (study.result, pl.Study(INPUTS, "lift", **options).result):
        assert result.reused_work == 300 and result.work == paid <= 200
        assert result.surrogate.mean == pytest.approx(MEAN, abs=result.error)
