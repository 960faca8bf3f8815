import multiprocessing
import threading
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

import polylevel as pl
import simulators
from simulators import INPUTS, hierarchy

pytestmark = pytest.mark.xdist_group("executors")
SPAWN = multiprocessing.get_context("spawn")


@pytest.fixture(scope="module", params=["threads", "processes", "dask"])
def executor(request):
    if request.param == "dask":
        options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(**options) as cluster, Client(cluster) as client:
            yield client
    else:
        with ThreadPoolExecutor(3) if request.param == "threads" else ProcessPoolExecutor(2, SPAWN) as pool:
            yield pool


def test_every_executor_gives_the_serial_result(executor):
    model = hierarchy(vectorized=False)
    serial, parallel = (pl.approximate(model, 1e-3, executor=choice, rng=1) for choice in (None, executor))
    assert np.array_equal(serial.surrogate.coefficients, parallel.surrogate.coefficients)
    assert (serial.work, serial.error) == (parallel.work, parallel.error)
    serial, parallel = (pl.expectation(hierarchy(), 2e-2, executor=choice, rng=1) for choice in (None, executor))
    assert (serial.estimate, serial.half_width, serial.work) == (parallel.estimate, parallel.half_width, parallel.work)


def test_a_built_in_problem_runs_on_workers(executor):
    model, y = pl.problems.mixed_regularity(), np.random.default_rng(0).uniform(-1, 1, (6, 2))
    assert np.array_equal(pl.evaluate(model, y, 2, executor=executor), model(y, 2))


def test_a_failure_on_a_worker_names_its_point(executor):
    model = pl.Model(np.linalg.cholesky, INPUTS, vectorized=False)
    with pytest.raises(pl.ModelError, match=r"raised LinAlgError.* at k=0\.25, q=0\.5"):
        pl.evaluate(model, [[0.25, 0.5]], executor=executor)


def test_a_solvers_traceback_comes_back_from_its_worker(executor):
    with pytest.raises(pl.ModelError) as caught:
        pl.evaluate(pl.Model(simulators.raising, INPUTS), [[0.25, 0.5]], executor=executor)
    assert "in raising" in "".join(traceback.format_exception(caught.value))


def test_four_runs_on_four_workers_run_at_once():
    together = threading.Barrier(4, timeout=60)

    def waiting(y):
        together.wait()
        return y[:, 0]

    with ThreadPoolExecutor(4) as pool:
        y = np.random.default_rng(0).random((4, 2))
        assert np.array_equal(pl.evaluate(pl.Model(waiting, INPUTS), y, executor=pool), y[:, 0])


def test_a_dead_worker_is_reported_and_finished_runs_are_kept(tmp_path):
    model, y = pl.Model(simulators.crashing, INPUTS, vectorized=False), [[0.1, 0], [0.2, 0], [0.95, 0]]
    with ProcessPoolExecutor(1, SPAWN) as pool, pytest.raises(pl.ModelError, match=r"worker died.*level 0 at k=0\.95"):
        pl.evaluate(model, y, executor=pool, store=tmp_path / "runs.db")
    never = pl.Model(lambda y: 1 / 0, INPUTS)
    assert pl.evaluate(never, y[:2], store=tmp_path / "runs.db", store_check=False).tolist() == [0.1, 0.2]


def test_a_model_that_cannot_be_sent_is_explained():
    with ProcessPoolExecutor(1, SPAWN) as pool, pytest.raises(pl.ModelError, match="top level of a module"):
        pl.approximate(pl.Model(lambda y: y[:, 0], INPUTS), 0.1, executor=pool)
    with pytest.raises(TypeError, match="ThreadPoolExecutor"):
        pl.approximate(hierarchy(), 0.1, executor=8)


def test_min_batch_keeps_many_workers_busy():
    sizes = [
        step.work
        for step in pl.approximate_steps(pl.Model(np.sum, INPUTS, 1, vectorized=False), 1e-3, min_batch=40, rng=0)
    ]
    assert np.diff(sizes, prepend=0).min() >= 40


def test_workers_keep_to_a_budget_in_seconds():
    with ThreadPoolExecutor(8) as pool:
        model = pl.Model(simulators.sleeping, INPUTS, vectorized=False)
        assert "max_work" in pl.expectation(model, 1e-3, max_work=0.5, executor=pool).message
