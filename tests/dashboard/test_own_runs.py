"""A user's own model, run by the server."""

import threading

import numpy as np
import pytest

import polylevel as pl
from polylevel_dashboard.cli import main
from polylevel_dashboard.compute.experiment import experiment
from polylevel_dashboard.settings import Settings, Setup, own_problem
from simulators import INPUTS


def test_stop_then_start_resumes_without_running_any_point_twice(tmp_path, monkeypatch):
    monkeypatch.setattr("polylevel.models.dispatch.GRACE_SECONDS", 0.1)
    points, is_busy, may_finish = [], threading.Event(), threading.Event()

    def slow(y):
        points.append(tuple(y))
        if len(points) == 3:
            is_busy.set()
            may_finish.wait(60)
        return np.exp(y[0] * y[1])

    problem = own_problem(pl.Model(slow, INPUTS, 1, vectorized=False), store=tmp_path / "runs.db", store_check=False)
    key = experiment, (Settings(Setup(problem), 1e-2, 0, 600), ("adaptive",))
    runs = problem.own_runs
    runs.start(key, "")
    assert is_busy.wait(60)
    first = runs.find(key)
    runs.stop()
    runs.start(key, "")
    assert first._ended.wait(60)
    may_finish.set()
    assert runs.find(key)._ended.wait(60)
    outcome = runs.find(key).outcome
    assert outcome.failure is None and outcome.value.traces["adaptive"].converged
    assert len(set(points)) == len(points)


@pytest.mark.parametrize(
    ("given", "allowed"),
    [
        ("https://lab.example", "lab.example"),
        ("http://Lab.example:8000/x", "lab.example:8000"),
        ("lab:5006", "lab:5006"),
    ],
)
def test_an_origin_may_be_written_as_a_browser_shows_it(given, allowed, monkeypatch):
    seen = {}
    monkeypatch.setattr("panel.serve", lambda _, **options: seen.update(options))
    main(["serve", "--allow-origin", given])
    assert seen["websocket_origin"][-1] == allowed


def test_a_faulty_origin_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["serve", "--allow-origin", "lab:port"])
    assert "'lab:port' is not an address" in capsys.readouterr().err
