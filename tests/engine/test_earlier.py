"""Which earlier runs a method is offered, and how tables of them are read."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polylevel as pl
from polylevel.engine import earlier
from polylevel.engine.driver import reports
from polylevel.engine.goal import Goal
from polylevel.engine.loop import Method
from polylevel.models.budget import Budget
from polylevel.models.runner import Runner
from polylevel.studies.given_table import GivenTable

INPUTS = {"a": stats.uniform(0, 1), "b": stats.norm(1, 0.2)}
Y = np.column_stack([np.linspace(0.013, 0.987, 12), np.linspace(0.7, 1.3, 12) ** 1.1])


def solver(y, level):
    return np.exp(y[:, 0]) * y[:, 1] + 2.0**-level


ONE = pl.Model(lambda y: solver(y, 0), INPUTS, 1)
PAIR = pl.Model([lambda y: solver(y, 0), lambda y: solver(y, 1)], INPUTS, [1, 10])
HIERARCHY = pl.Model.hierarchy(solver, INPUTS, lambda level: 2**level)


class Taker(Method):
    """Takes up its stored batches, then the earlier runs, and ends."""

    def steps(self):
        yield from self.context.stored_rounds()
        self.new = self.context.earlier_runs()
        if self.new:
            yield self.new

    def report(self, standing):
        return self


def take(model, runs=None, store=None, store_check=True):
    runner = Runner(Budget(model), None, store, store_check)
    give = GivenTable.read(runs, model, "adaptive").add_to
    *_, taker = reports(Taker, "taker", Goal(1.0), runner, 0, give=give)
    return taker


def shapes(taker):
    return [(batch.levels, len(batch.y)) for batch in taker.new]


def table(y=Y, **columns):
    return pd.DataFrame({"a": y[:, 0], "b": y[:, 1], **(columns or {"f": solver(y, 0)})})


def on_level(y, level):
    return table(y, level=level, f=solver(y, level))


def test_points_are_grouped_by_their_finest_level_and_completed():
    taker = take(PAIR, pd.concat([on_level(Y[:8], 0), on_level(Y[6:], 1)]))
    assert shapes(taker) == [((0,), 6), ((0, 1), 6)]
    assert (taker.budget.reused_work, taker.budget.work) == (8 + 60, 4)
    for batch in taker.new:
        assert batch.is_given and batch.role["chosen"] == len(batch.y)
        assert all(np.allclose(batch.values[level], solver(batch.y, level)[:, None]) for level in batch.levels)


def test_a_resumed_store_counts_them_once_however_they_are_rounded(tmp_path):
    store = tmp_path / "s.db"
    take(ONE, table(), store)
    for runs in (None, table(), table().to_csv(float_format="%.6g").encode()):
        again = take(ONE, runs, store)
        assert again.new == [] and (again.budget.reused_work, again.budget.work) == (12, 0)


def test_rounded_values_do_not_count_against_the_solver(tmp_path):
    store = tmp_path / "s.db"
    take(ONE, table().round(3), store)
    assert pl.evaluate(ONE, Y.round(3), store=store) == pytest.approx(solver(Y.round(3), 0), rel=1e-14)
    assert take(pl.Model(lambda y: solver(y, 0) + 0, INPUTS, 1), store=store).budget.reused_work == 12


def test_a_table_at_odds_with_the_store_is_refused(tmp_path):
    take(ONE, table(), tmp_path / "s.db")
    with pytest.raises(pl.StoreError, match=r"Row 0 .* but the store has"):
        take(ONE, table(f=solver(Y, 1)), tmp_path / "s.db")
    with pytest.raises(pl.StoreError, match="2 outputs"):
        take(ONE, table(f1=Y[:, 0], f2=Y[:, 1]), tmp_path / "s.db")


def test_the_rest_of_a_store_is_used_once_it_is_checked(tmp_path):
    store = tmp_path / "s.db"
    pl.evaluate(ONE, Y, store=store)
    with pytest.raises(pl.StoreError, match="now returns"):
        take(pl.Model(lambda y: solver(y, 1), INPUTS, 1), store=store)
    assert shapes(take(ONE, store=store)) == [((0,), 12)]
    again = take(ONE, store=store, store_check=False)
    assert again.new == [] and (again.budget.reused_work, again.budget.work) == (12, 0)


def test_a_finer_run_at_a_known_point_is_new_only_on_its_level(tmp_path):
    take(PAIR, on_level(Y, 0), tmp_path / "s.db")
    pl.evaluate(PAIR, Y[:3], 1, store=tmp_path / "s.db")
    taker = take(PAIR, store=tmp_path / "s.db", store_check=False)
    assert shapes(taker) == [((0, 1), 3)] and taker.new[0].role["new from"] == 1
    assert (taker.budget.reused_work, taker.budget.work) == (12 + 30, 0)


def test_a_large_store_gives_its_finest_points_and_no_more_later(tmp_path, monkeypatch, rng):
    monkeypatch.setattr(earlier, "MOST_FROM_STORE", 600)
    store = tmp_path / "s.db"
    pl.evaluate(PAIR, PAIR.inputs.quantile(rng.random((2000, 2))), 0, store=store)
    pl.evaluate(PAIR, np.vstack([Y, [5, 1]]), 1, store=store)
    assert shapes(take(PAIR, store=store)) == [((0,), 588), ((0, 1), 12)]
    assert take(PAIR, store=store).new == []


def test_a_look_ahead_does_not_bring_its_level_into_use():
    runs = pd.concat([on_level(Y, 0), on_level(Y[:5], 1), on_level(Y[:3], 4)])
    assert shapes(take(HIERARCHY, runs)) == [((0,), 7), ((0, 1), 5)]


@pytest.mark.parametrize("as_csv", [False, True])
def test_the_runs_of_a_study_are_read_as_they_are(as_csv):
    study = pl.Study({"level": stats.uniform(), "b": stats.norm()}, ["lift", "drag"], rtol=0.1, rng=0)
    batch = study.ask(10)
    study.tell(batch.assign(drag=batch.b, lift=batch.level.where(batch.id != 3)))
    runs = study.result.runs
    model = pl.Model(lambda y: y, {"level": stats.uniform(), "b": stats.norm()}, 1)
    assert set(runs.outcome) == {"done", "failed", "open"}
    (batch,) = take(model, runs.to_csv().encode() if as_csv else runs).new
    assert len(batch.y) == 9 and np.array_equal(batch.values[0], batch.y)


@pytest.mark.parametrize(
    ("runs", "outputs"),
    [
        (table(stress=Y[:, 0]), Y[:, :1]),
        (table(note=1, F=Y[:, 0]), Y[:, :1]),
        (table(f2=Y[:, 1], f1=Y[:, 0], mesh=3), Y),
        (table(id=7, stress=Y[:, 0], seconds=2).to_csv().encode(), Y[:, :1]),
    ],
)
def test_the_outputs_are_found(runs, outputs):
    assert np.array_equal([run.values for run in GivenTable.read(runs, ONE, "adaptive").runs], outputs)


@pytest.mark.parametrize(
    ("model", "runs", "complaint"),
    [
        (ONE, table(lift=1, drag=2), "'lift', 'drag' could be an output"),
        (ONE, table(f1=1, f3=2), "could be an output"),
        (ONE, table(f=1, f1=2), "could be an output"),
        (ONE, table(level=0), "No column is left"),
        (ONE, table().drop(columns="b"), "no column 'b'"),
        (ONE, table(f=np.nan), "No row"),
        (ONE, on_level(Y, 1), "only level 0"),
        (PAIR, table(), "needs a column 'level'"),
        (PAIR, on_level(Y, 0.5), "levels 0 to 1"),
        (ONE, table(Y * [10, 1]), "outside its distribution's range"),
        (ONE, table(np.vstack([Y] * 9 + [[0.5, 2.3]])), "all but never"),
        (ONE, pd.concat([table(), table(f=0)], ignore_index=True), "Rows 0 and 12"),
    ],
)
def test_a_doubtful_table_is_refused_at_once(model, runs, complaint):
    with pytest.raises(ValueError, match=complaint):
        pl.approximate_steps(model, 0.1, runs=runs)


def test_a_schedule_takes_no_earlier_runs():
    rates = {"alpha": 2, "beta_s": 1, "beta_w": 1, "gamma": 1, "sigma": 2}
    with pytest.raises(ValueError, match="cannot take runs="):
        pl.approximate(HIERARCHY, 0.1, method="theorem", rates=rates, runs=on_level(Y, 0))


def test_a_table_with_too_few_outputs_is_refused():
    with pytest.raises(pl.ModelError, match="given runs have 1"):
        pl.approximate(pl.Model(lambda y: y, INPUTS, 1), 0.1, runs=table())


def test_a_short_time_still_fits_all_stored_runs_and_a_small_budget_names_the_check(tmp_path):
    model = pl.Model(lambda y: np.exp(y[:, 0] * y[:, 1]), pl.Inputs.uniform(2), 20, cheap=True)
    options = {"store": tmp_path / "runs.db", "rng": 0}
    first = pl.approximate(model, rtol=1e-4, **options)
    hurried = pl.approximate(model, rtol=1e-9, max_time=1e-6, store_check=False, **options)
    assert hurried.status is pl.Status.TIME_SPENT and hurried.reused_work == first.work
    assert hurried.error < 1e-3 * first.surrogate.std
    unchecked = pl.approximate(model, rtol=1e-4, max_work=5, **options)
    assert unchecked.status is pl.Status.WORK_SPENT and "store_check=False" in unchecked.message
