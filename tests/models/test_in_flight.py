"""Runs that are under way when a call ends, and runs that never end."""

import _thread
import multiprocessing
import sqlite3
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from distributed import Client, LocalCluster

import polylevel as pl
import simulators
from polylevel.models import late_runs
from polylevel.models.pacing import Pace
from simulators import INPUTS

pytestmark = pytest.mark.xdist_group("in flight")


@pytest.fixture(scope="module", params=["threads", "own threads", "processes", "dask"])
def executor(request):
    if request.param == "dask":
        options = {"n_workers": 1, "threads_per_worker": 4, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(**options) as cluster, Client(cluster) as client:
            yield client
        return
    spawned = partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("spawn"))
    with {"threads": ThreadPoolExecutor, "own threads": pl.WorkerThreads, "processes": spawned}[request.param](
        4
    ) as pool:
        yield pool


@pytest.fixture
def store(tmp_path):
    return tmp_path / "runs.db"


@pytest.fixture
def meeting(tmp_path):
    yield pl.Model(partial(simulators.meeting, str(tmp_path)), INPUTS, 1, vectorized=False)
    (tmp_path / "go").touch()


@pytest.fixture
def hang():
    released = threading.Event()
    yield partial(released.wait, 100)
    released.set()


def stored_runs(store):
    for run in late_runs._IN_FLIGHT.copy():
        assert run.store != store or run.arrived.wait(60)
    with closing(sqlite3.connect(store)) as db:
        return db.execute("SELECT count(*) FROM runs").fetchone()[0]


def began(folder):
    return len(list(folder.glob("began *")))


def test_when_one_run_of_four_fails_the_others_are_kept(executor, meeting, store):
    with pytest.raises(pl.ModelError, match="diverged"):
        pl.evaluate(meeting, np.outer(np.arange(12) / 12, [1, 1]), executor=executor, store=store)
    assert not late_runs.in_flight(store)
    assert (began(store.parent), stored_runs(store)) == (4, 3)


def test_runs_that_outlast_their_call_are_kept_when_they_arrive(executor, meeting, store, monkeypatch):
    monkeypatch.setattr("polylevel.models.dispatch.GRACE_SECONDS", 0.1)
    options = {"executor": executor, "store": store, "should_stop": lambda: began(store.parent) == 4}
    assert "Stopped" in pl.approximate(meeting, 1e-3, **options).message
    (store.parent / "go").touch()
    assert (stored_runs(store), began(store.parent)) == (4, 4)


def test_a_run_that_ends_after_its_dask_client_is_found_by_the_next_call(meeting, store, monkeypatch):
    monkeypatch.setattr("polylevel.models.dispatch.GRACE_SECONDS", 0)
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster:
        with Client(cluster) as client:
            pl.approximate(meeting, 1, executor=client, store=store, should_stop=lambda: began(store.parent))
        with pytest.raises(pl.ModelError, match="shut down"):
            pl.evaluate(meeting, [[0.5, 0.5]], executor=client)
        (store.parent / "go").touch()
        for _ in range(6000):
            if list(store.parent.glob("runs.db.late/*.json")):
                break
            time.sleep(0.01)
    assert pl.approximate(meeting, 1, store=store, store_check=False, max_work=0.1).reused_work == 1


def test_a_failure_is_reported_though_another_run_hangs(hang, store, monkeypatch):
    monkeypatch.setattr("polylevel.models.dispatch._UNTIMED_SECONDS", 0)
    monkeypatch.setattr("polylevel.models.dispatch.GRACE_SECONDS", 0.1)
    model = pl.Model(lambda y: hang() if y[0] else 1 / 0, INPUTS, vectorized=False)
    with pytest.raises(pl.ModelError, match="ZeroDivisionError"):
        pl.evaluate(model, [[1, 1], [0, 0]], executor=pl.WorkerThreads(2), store=store)
    assert late_runs.in_flight(store)


def test_a_worker_times_its_run_out(executor, tmp_path):
    model = pl.Model(partial(simulators.meeting, str(tmp_path)), INPUTS, vectorized=False, timeout=0.1)
    with pytest.raises(pl.ModelError, match=r"did not return within 0.1 s at k=0.5, q=0.25.*timeout"):
        pl.evaluate(model, [[0.5, 0.25]], executor=executor)
    (tmp_path / "go").touch()


@pytest.mark.parametrize("vectorized", [True, False])
def test_a_time_out_needs_no_executor_and_loses_no_earlier_run(hang, store, vectorized):
    model = pl.Model(lambda y: hang() if y.max() > 0.9 else y[..., 0], INPUTS, vectorized=vectorized, timeout=0.5)
    with pytest.raises(pl.ModelError, match="did not return within"):
        pl.evaluate(model, [[0, 0], [0.1, 0], [0.2, 0], [1, 0]], store=store)
    assert stored_runs(store) == 3


@pytest.mark.parametrize("ending", ["max_time", "Ctrl-C"])
def test_a_call_returns_while_a_worker_hangs_and_leaves_the_store_free(hang, store, ending, monkeypatch):
    monkeypatch.setattr("polylevel.models.dispatch.GRACE_SECONDS", 0.1)
    monkeypatch.setattr("polylevel.models.late_runs._SPARE_SECONDS", 0.1)
    calls, returns = [], []

    def solver(y):
        calls.append(y)
        if len(calls) == 23:
            if ending == "Ctrl-C":
                _thread.interrupt_main()
            hang()
        returns.append(y)
        return np.exp(y[0] * y[1])

    model = pl.Model(solver, INPUTS, 1, vectorized=False)
    pl.approximate(pl.Model(np.sum, INPUTS, vectorized=False), 1)
    result = pl.approximate(
        model, 1e-4, executor=pl.WorkerThreads(), store=store, max_time=1 + 99 * (ending != "max_time")
    )
    assert ("time budget" if ending == "max_time" else "Interrupted") in result.message and len(returns) == 22
    again = pl.approximate(model, 1e-4, store=store)
    assert again.converged and again.reused_work == 22


def test_ctrl_c_before_the_first_fit_is_raised_and_keeps_the_runs(store):
    calls = []

    def solver(y):
        calls.append(y)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return y[0]

    model = pl.Model(solver, INPUTS, 1, vectorized=False)
    with pytest.raises(KeyboardInterrupt):
        pl.approximate(model, 1e-2, store=store)
    assert pl.approximate(model, 1e-2, store=store).reused_work == 3


def test_a_late_run_does_not_enter_the_store_of_another_solver(store, monkeypatch):
    monkeypatch.setattr("polylevel.models.dispatch.GRACE_SECONDS", 0)
    started, released = threading.Event(), threading.Event()
    old = pl.Model(lambda y: started.set() or released.wait(60), INPUTS, 1, vectorized=False)
    pl.approximate(old, 1, executor=pl.WorkerThreads(), store=store, should_stop=started.is_set)
    pl.evaluate(pl.Model(lambda y: y[:, 0], INPUTS), [[0, 0]], store=store)
    released.set()
    assert stored_runs(store) == 1


@pytest.mark.parametrize("workers", [0, 4])
def test_a_slow_start_up_leaves_batches_large(store, workers):
    sizes = []

    def solver(y):
        sizes.append(len(y))
        time.sleep(0.06)
        return y[:, 0]

    executor = pl.WorkerThreads(workers) if workers else None
    pl.evaluate(pl.Model(solver, INPUTS), np.random.default_rng(0).random((256, 2)), store=store, executor=executor)
    assert sum(sizes) == 256 and len(sizes) <= 4 + 4 * workers


@pytest.mark.parametrize(
    ("start_up", "each", "low", "high"), [(30, 1e-3, 1000, np.inf), (0, 60, 1, 1), (30, 1, 240, 240)]
)
def test_calls_are_sized_by_their_start_up(start_up, each, low, high):
    pace, size = Pace(), 2
    for _ in range(3):
        pace.note(size, start_up + size * each)
        size = int(pace.size(1, shares_start_up=True))
    assert low <= size <= high
