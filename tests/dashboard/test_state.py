import io
import math
import socket
from collections import deque

import numpy as np
import pandas as pd
import pytest

import polylevel as pl
from polylevel_dashboard import show
from polylevel_dashboard.cli import main
from polylevel_dashboard.compute import uploads
from polylevel_dashboard.compute.clouds import INDEX_SETS, MAX_TERMS, draw_clouds, highest_degree
from polylevel_dashboard.compute.experiment import Point, experiment, methods_for
from polylevel_dashboard.compute.slopes import fitted_exponent, frontier
from polylevel_dashboard.settings import PROBLEMS, Settings
from polylevel_dashboard.store import Store
from polylevel_dashboard.views.experiment import status


def never():
    return False


def finished(tolerance=1e-2, budget=120, **values):
    settings = Settings(Store(modes=5, **values).setup, tolerance, 0, budget)
    return deque(experiment(settings, methods_for(settings), never), maxlen=1)[0]


def test_the_page_shows_what_the_library_computes():
    model = pl.problems.mixed_regularity(2, 2, 1, 3)
    for method, trace in finished().traces.items():
        expected = pl.approximate(model, 1e-2, method=method, rng=0)
        assert (trace.points[-1].work, trace.points[-1].estimate) == (expected.work, expected.error)
        assert trace.points[-1].true_error == model.reference.error(expected.surrogate)


@pytest.mark.parametrize("problem", [name for name in PROBLEMS if name != "cookies"])
def test_each_problem_converges(problem):
    assert all(trace.converged for trace in finished(problem=problem, tolerance=0.1).traces.values())


@pytest.mark.parametrize(
    "changes",
    [{"N": 10, "d": 3, "r": 4, "s": 1}, {"N": 1, "d": 1, "r": 4, "s": 1}, {"problem": "cookies"}],
    ids=["large", "rough", "cookies"],
)
def test_a_setting_that_is_too_hard_ends_with_a_reason(changes):
    progress = finished(tolerance=1e-6, budget=0.5, **changes)
    assert all(trace.ending and not trace.converged for trace in progress.traces.values())
    assert "loosen the tolerance" in status(progress, None, progress.traces).lower()


def test_an_error_that_the_reference_cannot_resolve_is_not_called_true(monkeypatch):
    monkeypatch.setattr(pl.Reference, "resolves", lambda self, error: error > 1e-2)
    errors = [point.true_error for point in finished().traces["theorem"].points]
    assert errors[0] > 1e-2 and math.isnan(errors[-1])


def test_the_fitted_slope_of_a_power_law():
    points = [Point(L, 8.0**L, 1.0, math.inf, 4.0**-L) for L in range(6)]
    assert fitted_exponent(frontier(points, "work")) == pytest.approx(1.5)
    assert math.isnan(fitted_exponent(frontier(points[:2], "work")))


@pytest.mark.parametrize("index_set", INDEX_SETS)
@pytest.mark.parametrize("N", [1, 3, 10])
def test_each_cloud_lies_over_its_own_density(index_set, N):
    (clouds,) = draw_clouds(
        N, index_set, min(3, highest_degree(N, index_set, MAX_TERMS)), 4000 if N < 10 else 500, (N - 1, 0), 0, never
    )
    assert clouds.terms <= MAX_TERMS
    for cloud in clouds.by_measure.values():
        inner = np.abs(clouds.grid) < 0.75
        drawn = np.mean(np.abs(cloud.points[:, 0]) < 0.75)
        assert drawn == pytest.approx(cloud.density[inner].mean() * 0.75, abs=2 / len(cloud.points) ** 0.5)


def test_a_busy_port_is_explained(capsys):
    with socket.create_server(("localhost", 0)) as busy, pytest.raises(SystemExit):
        main(["serve", "--no-browser", "--port", str(busy.getsockname()[1])])
    assert "Choose another with --port" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("target", "cause"), [("missing.py:model", "no file"), ("mine.py", "models there are: solver")]
)
def test_a_model_that_cannot_be_found_is_explained(target, cause, tmp_path, monkeypatch, capsys):
    (tmp_path / "mine.py").write_text("import polylevel\nsolver = polylevel.problems.ishigami()\n")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        main(["serve", target])
    assert cause in capsys.readouterr().err


def test_show_refuses_a_bad_option_at_once():
    with pytest.raises(TypeError, match="argument 'stor'"):
        show(pl.problems.ishigami(), stor="runs.db")


def test_the_first_guess_at_an_uploads_columns():
    table = uploads.read_upload(b"id,x,note,Mesh size,f\n1,0.13,ok,0.5,3\n2,0.87,ok,0.25,4\n")
    assert list(uploads.first_roles(table).values()) == ["Not used", "Uniform input", "Not used", "Mesh size", "Output"]
    assert uploads.guess_parameters(table, "x", "Uniform input") == (0.13, 0.87)
    with pytest.raises(ValueError, match="past the limit"):
        uploads.read_upload(b"1" * (uploads.MAX_BYTES + 1))


def test_the_first_guess_at_a_workbook_with_dates_and_named_levels():
    runs = {"run": [1, 2, 3], "x": [-1e-7, 2, 3], "mesh": ["coarse", "Coarse", "fine"], "f": [3, 4.5, 5]}
    dates = {"day": pd.date_range("2026-03-04", periods=3), "Tag": ["4.3.2026", "5.3.2026", "6.3.2026"]}
    pd.DataFrame(runs | dates).to_excel(file := io.BytesIO(), index=False)
    roles = uploads.first_roles(uploads.read_upload(file.getvalue()))
    assert list(roles.values()) == ["Not used", "Uniform input", "Level", "Output", "Not used", "Not used"]
