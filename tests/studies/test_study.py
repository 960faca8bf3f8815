import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import polylevel as pl
from simulators import INPUTS, MEAN, RATES, hierarchy, solver


@pytest.fixture
def store(tmp_path):
    return tmp_path / "runs.db"


def solved(batch, model=None):
    values = np.empty(len(batch))
    for level, rows in batch.groupby("level").indices.items():
        values[rows] = (model or hierarchy())(batch.iloc[rows], level)
    return batch.assign(f=values)


def of_the_hierarchy(**options):
    return pl.Study(INPUTS, cost=lambda level: 4**level, hierarchy=True, rng=0, **({"tol": 1e-2} | options))


@pytest.mark.parametrize("seed", range(3))
def test_the_borehole_in_five_rounds_of_a_hundred_reopened_each_time(store, seed):
    model = pl.problems.borehole(two_fidelities=True)

    def reopened():
        return pl.Study(model.inputs, cost=[model.cost(0), model.cost(1)], store=store, rtol=1e-2, rng=seed)

    rounds = 0
    while len(batch := reopened().ask(100)):
        rounds += 1
        reopened().tell(solved(batch, model))
        assert len(batch) <= 100 and rounds <= 5
    result = reopened().result
    assert result.status is pl.Status.CONVERGED and model.reference.error(result.surrogate) <= result.tolerance


@pytest.mark.parametrize("method", ["adaptive", "theorem"])
def test_a_hierarchy_through_files_shuffled_rounded_in_parts_and_twice(store, tmp_path, method):
    study, file = of_the_hierarchy(store=store, method=method, rates=RATES), tmp_path / "done.csv"
    while len(batch := study.ask(200)):
        done = solved(batch).sample(frac=1, random_state=0)
        study.tell(done[: len(done) // 2 + 1])
        done.to_csv(file, sep=";", decimal=",", float_format="%.6g", index=False)
        study.tell(file)
    result = study.result
    assert result.converged and abs(result.surrogate.mean - MEAN) <= 1e-2
    assert result.runs.id.is_unique and result.work == (4.0**result.runs.level).sum()


@settings(max_examples=5)
@given(st.integers(0, 100))
def test_the_order_of_telling_changes_nothing(seed):
    def final(order):
        study = pl.Study(INPUTS, tol=1e-2, rng=0)
        while len(batch := study.ask(40)):
            done = batch.assign(f=solver(batch[["k", "q"]].to_numpy(), 0))[["id", "f"]]
            for part in np.array_split(order(len(done)), min(len(done), 3)):
                study.tell(done.iloc[part])
        return study.result.surrogate.coefficients

    assert np.array_equal(final(np.arange), final(np.random.default_rng(seed).permutation))


def test_open_runs_are_handed_out_again_and_looking_asks_for_none():
    study = of_the_hierarchy()
    assert study.result.status is pl.Status.RUNNING and np.isnan(study.result.surrogate.mean)
    assert len(study.result.runs) == 0
    batch = study.ask(10)
    assert list(batch) == ["id", "level", "k", "q"] and batch.equals(study.ask(10))
    study.tell(solved(batch[:4]))
    assert study.ask(6).id.tolist() == batch.id[4:].tolist()
    assert study.result.runs.outcome.value_counts()["done"] == 4


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda done: pd.concat([done, done[:1].assign(f=7.0)]), "gives the id 0 the value .7.0., but it already has"),
        (lambda done: done.assign(id=done.id + 1000), "1000, which this study has not asked for"),
        (lambda done: done.assign(id=done.id.to_numpy()[::-1]), "column 'k' is .* but that id was given"),
        (lambda done: done.drop(columns="f"), "no column 'f'"),
        (lambda done: done.assign(f=[*done.f[1:], "diverged"]), "'diverged'"),
    ],
)
def test_a_faulty_table_is_refused_whole(spoil, cause):
    study = of_the_hierarchy()
    batch = study.ask(8)
    with pytest.raises(ValueError, match=cause):
        study.tell(spoil(solved(batch)))
    assert study.ask(8).equals(batch)


def test_a_second_value_is_an_error_in_a_later_call_too():
    study = of_the_hierarchy()
    study.tell({"id": study.ask(1).id, "f": [1.0]})
    with pytest.raises(ValueError, match="already has"):
        study.tell({"id": [0], "f": [1.2]})


def test_a_failed_run_holds_the_study_up_until_it_has_a_value(store):
    done = solved(of_the_hierarchy(store=store).ask(1000))
    of_the_hierarchy(store=store).tell(done.assign(f=done.f.where(done.id != 3)))
    study = of_the_hierarchy(store=store)
    assert len(study.ask()) == 0 and study.result.status is pl.Status.FAILED_RUNS and "ids 3." in study.result.message
    assert study.result.runs.query("outcome == 'failed'").id.tolist() == [3]
    study.tell(done)
    assert len(study.ask()) > 0 and study.result.status is pl.Status.RUNNING


def test_a_budget_alone_counts_all_rounds_and_names_are_kept(store):
    def reopened():
        return pl.Study(
            {"id": stats.uniform(), "q": stats.norm()}, ["lift", "drag"], 2, store=store, max_work=90, rng=0
        )

    while len(batch := reopened().ask(16)):
        reopened().tell(batch.assign(lift=np.exp(batch.id * batch.q), drag=np.cos(batch.q)))
    result = reopened().result
    assert result.status is pl.Status.WORK_SPENT and 74 <= result.work <= 90 and "Not converged" not in result.message
    assert {"id_", "id", "lift", "predicted drag"} <= set(result.runs)
    with pytest.raises(pl.StoreError, match="belongs to the outputs"):
        pl.Study({"id": stats.uniform(), "q": stats.norm()}, ["drag", "lift"], store=store, tol=1)


def test_a_study_and_approximate_take_over_each_others_store(store):
    shutil.copy(Path(__file__).parents[1] / "models" / "store_version_1.db", store)
    study = of_the_hierarchy(store=store)
    while len(batch := study.ask(30)):
        study.tell(solved(batch))
    again = pl.approximate(hierarchy(), 1e-2, store=store, store_check=False)
    assert (again.work, again.reused_work) == (0, study.result.work)
    assert again.converged and again.surrogate.mean == study.result.surrogate.mean
