import json
import multiprocessing
import os
import shutil
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import polylevel as pl
import simulators
from simulators import INPUTS, MEAN, hierarchy, solver

METHODS = {
    "adaptive": pl.approximate,
    "theorem": partial(pl.approximate, method="theorem"),
    "sobol": partial(pl.expectation, rare=0.02),
    "lattice": partial(pl.expectation, design="lattice", rare=0.02),
}
methods = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "runs.db"


def mean(result):
    return result.estimate if hasattr(result, "estimate") else result.surrogate.mean


def query(path, sql):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(sql).fetchall()


@methods
def test_a_second_call_pays_only_for_its_check(method, store):
    plain, first = (method(hierarchy(), 1e-3, store=choice, rng=0) for choice in (None, store))
    again = method(hierarchy(), 1e-3, store=store, rng=1)
    assert mean(plain) == mean(first) == mean(again) and again.converged
    assert (first.work, first.reused_work) == (plain.work, 0)
    assert again.reused_work == first.work and again.work == sum(4**level.level for level in again.levels)
    assert "Reused" in str(method(hierarchy(), 1e-3, store=store, store_check=False, max_work=1))


@methods
def test_another_tolerance_and_seed_use_every_stored_run(method, store):
    loose = method(hierarchy(), 1e-2, store=store, rng=0)
    tight = method(hierarchy(), 5e-4, store=store, store_check=False, rng=0)
    assert tight.converged and abs(mean(tight) - MEAN) <= 5e-4
    assert tight.reused_work == loose.work and tight.work > 0
    looser = method(hierarchy(), 0.1, store=store, store_check=False, rng=5)
    assert (looser.work, looser.reused_work) == (0, loose.work + tight.work)


@methods
@pytest.mark.parametrize("workers", [0, 3])
def test_a_failure_loses_no_finished_run(method, store, workers):
    finished = Counter()

    def failing(y, level, limit):
        if finished.total() >= limit:
            raise OSError("licence server down")
        finished[level, *y] += 1
        return solver(y, level)

    with ThreadPoolExecutor(workers or 1) as pool:
        options = {"store": store, "store_check": False, "executor": pool if workers else None, "rng": 0}
        for limit in (17, 60):
            with pytest.raises(pl.ModelError, match=r"level \d the model raised OSError.*licence.* at k="):
                method(hierarchy(partial(failing, limit=limit), vectorized=False), 1e-2, **options)
        result = method(hierarchy(partial(failing, limit=np.inf), vectorized=False), 1e-2, **options)
    assert result.converged and abs(mean(result) - MEAN) <= 1e-2
    assert max(finished.values()) == 1 and result.reused_work >= 60


@pytest.mark.parametrize("failure", ["exception", "NaN"])
def test_stopped_after_17_runs_of_40(store, failure):
    y, paid = np.column_stack([np.arange(40) / 40, np.zeros(40)]), []

    def broken(y):
        if failure == "exception" and y.max() >= 17 / 40:
            raise RuntimeError("diverged")
        return np.where(y[:, 0] < 17 / 40, y[:, 0], np.nan)

    with pytest.raises(pl.ModelError, match=r"k=0\.425"):
        pl.evaluate(pl.Model(broken, INPUTS), y, store=store)
    mended = pl.Model(lambda y: paid.extend(y) or y[:, 0], INPUTS)
    assert np.array_equal(pl.evaluate(mended, y, store=store, store_check=False), y[:, 0])
    assert len(paid) == 23


def test_a_batch_is_recorded_before_it_is_run(store):
    with pytest.raises(pl.ModelError):
        pl.approximate(hierarchy(lambda y, level: 1 / 0), 1e-3, store=store, rng=0)
    (role, density, points), *_ = query(store, "SELECT role, density, points FROM batches")
    assert json.loads(role)["chosen"] == 0
    assert sum(json.loads(density)["counts"]) == pytest.approx(len(points) / 16)


def test_a_run_killed_ten_times_repeats_only_what_was_in_flight(store, tmp_path):
    log, rng = tmp_path / "log", np.random.default_rng(0)
    log.touch()
    model = hierarchy(partial(simulators.logged, log), vectorized=False, cheap=True)
    # Forks start without importing anything again.
    processes = multiprocessing.get_context("forkserver" if os.name == "posix" else "spawn")
    processes.set_forkserver_preload(["polylevel", "scipy.stats", "scipy.spatial", "scipy.interpolate"])
    for _ in range(10):
        goal = log.read_text().count("\n") + rng.integers(12, 50)
        run = processes.Process(target=pl.approximate, args=(model, 1e-6), kwargs={"store": store})
        run.start()
        while log.read_text().count("\n") < goal:
            assert run.is_alive()
            time.sleep(0.002)
        time.sleep(0.004 * rng.random())
        run.kill()
        run.join()
    result = pl.approximate(model, 1e-6, store=store)
    assert result.converged and abs(result.surrogate.mean - MEAN) <= 1e-6
    runs = log.read_text().splitlines()
    noise_checks = query(store, "SELECT count(*) FROM runs WHERE repeat")[0][0]
    assert len(runs) - len(set(runs)) - noise_checks <= 10 * (1 + len(result.levels))
    assert result.work + result.reused_work >= sum(4 ** int(run.split()[0]) for run in set(runs))


def test_a_changed_solver_is_caught_before_anything_is_written(store):
    pl.approximate(hierarchy(), 1e-2, store=store, rng=0)
    before = query(store, "SELECT * FROM runs")
    with pytest.raises(pl.StoreError, match=r"On level 2.*store_check=False"):
        pl.approximate(hierarchy(lambda y, level: solver(y, level) + 1e-7 * (level == 2)), 1e-4, store=store)
    assert query(store, "SELECT * FROM runs") == before


def test_measured_costs_and_several_outputs_are_stored(store):
    model = pl.Model([lambda y: y, lambda y: y + y**2], INPUTS)
    first, again = (pl.approximate(model, 1e-3, store=store, store_check=False) for _ in range(2))
    assert again.reused_work == pytest.approx(first.work) and again.surrogate.mean == pytest.approx([5 / 6] * 2)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"q": INPUTS["q"], "k": INPUTS["k"]}, "inputs k, q, not q, k"),
        (INPUTS | {"q": stats.beta(1, 1.01)}, "distribution of the input 'q'"),
    ],
)
def test_a_store_of_other_inputs_is_refused(store, inputs, cause):
    pl.approximate(hierarchy(), 0.1, store=store)
    with pytest.raises(pl.StoreError, match=cause):
        pl.approximate(pl.Model.hierarchy(solver, inputs), 0.1, store=store)


def test_other_files_are_refused_and_left_as_they_are(store, tmp_path):
    text, foreign = tmp_path / "runs.csv", tmp_path / "other.db"
    text.write_text("k,q\n1,2\n" * 50)
    query(foreign, "CREATE TABLE notes (text)")
    pl.approximate(hierarchy(), 0.1, store=store)
    query(store, "PRAGMA user_version = 2")
    for path, cause in [(text, "not a polylevel store"), (foreign, "not a polylevel store"), (store, "version 2")]:
        contents = path.read_bytes()
        with pytest.raises(pl.StoreError, match=cause):
            pl.approximate(hierarchy(), 0.1, store=path)
        assert path.read_bytes() == contents
    with pytest.raises(pl.StoreError, match="folder exists"):
        pl.approximate(hierarchy(), 0.1, store=tmp_path / "missing" / "runs.db")


def test_two_runs_cannot_share_a_store(store):
    running = pl.approximate_steps(hierarchy(), 1e-3, store=store)
    next(running)
    with pytest.raises(pl.StoreError, match="Another run is using it"):
        pl.expectation(hierarchy(), 0.1, store=store)
    running.close()
    assert pl.approximate(hierarchy(), 0.1, store=store).reused_work > 0


def test_a_store_of_format_version_1_opens(store):
    """The file holds an adaptive run of `simulators.hierarchy()` to 1e-2."""
    shutil.copy(Path(__file__).with_name("store_version_1.db"), store)
    paid = sum(4**level for (level,) in query(store, "SELECT level FROM runs WHERE NOT repeat"))
    result = pl.approximate(hierarchy(), 1e-2, store=store)
    assert result.converged and result.reused_work >= paid > 0


def test_every_run_of_every_method_in_a_store_from_the_first_release_is_used(store):
    """The file holds what release 0.1.0 ran for these calls, with rng=0."""
    shutil.copy(Path(__file__).with_name("store_version_1_methods.db"), store)
    paid = sum(4**level for (level,) in query(store, "SELECT level FROM runs"))
    options = {"store": store, "store_check": False}
    results = [
        pl.approximate(hierarchy(), 3e-2, method="theorem", **options),
        pl.approximate(hierarchy(), 3e-2, method="single-level", **options),
        pl.run_plan(hierarchy(), pl.Plan([0, 1, 2], [4, 2, 1]), 0.1, **options),
        pl.expectation(hierarchy(), 3e-2, rare=0.02, **options),
    ]
    assert all(result.converged for result in results) and pl.pilot(hierarchy(), terms=10, **options).work == 0
    # The pilot's own runs cost 1,101.
    assert sum(result.reused_work for result in results) >= paid - 1101
