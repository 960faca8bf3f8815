"""Each view, drawn without a browser: its data, its script, and its answer to settings that it cannot show."""

import csv
import io

import numpy as np
import pytest
from scipy import stats

import polylevel as pl
from drawing import drawn, run_script
from polylevel_dashboard.pins import Pin
from polylevel_dashboard.settings import PROBLEMS, own_problem
from polylevel_dashboard.spreadsheet import to_csv
from polylevel_dashboard.store import PICTURES, VIEWS, Store

CASES = [{"view": view} for view in VIEWS if view not in ("surrogate", "data", "lesson")]
CASES += [{"view": "surrogate", "picture": picture} for picture in PICTURES]


def name_of(case):
    return "-".join(map(str, case.values()))


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_every_view_has_data_and_a_script_that_runs(case, capsys):
    view = drawn(Store(tolerance=1e-2, degree=3, **case))
    assert view.is_current and view.tables()
    for columns in view.tables().values():
        header, *rows = csv.reader(io.StringIO(to_csv(columns)))
        assert len(header) >= 2 and len(rows) >= 1
    run_script(view)
    assert capsys.readouterr().out


@pytest.mark.parametrize("problem", [name for name in PROBLEMS if name not in ("elliptic", "cookies")])
@pytest.mark.parametrize(
    "case", [case for case in CASES if case["view"] in ("tune", "surrogate", "regimes")], ids=name_of
)
def test_the_other_problems_are_drawn_or_explained(problem, case):
    view = drawn(Store(problem=problem, modes=5, d=1, tolerance=1e-1, across=7, up=7, point=(0, 100), **case))
    assert view.is_current != (case.get("picture") == "fields" and problem != "log-diffusion")


def test_the_scripts_reproduce_what_is_shown():
    view = drawn(Store(tolerance=1e-3, seed=5, N=3))
    table, results = view.tables()["Convergence"], run_script(view)["results"]
    shown = dict(zip(table["method"], table["error bound"], strict=True))
    assert shown == {method: result.error for method, result in results.items()}

    view = drawn(Store(view="tune", fill="optimum", measure="arcsine", rates=(3, 1, 2, 2, 2), measured=True, seed=5))
    table, names = view.tables()["Predicted and measured"], run_script(view)
    assert table["predicted error"][0] == names["prediction"].error
    assert table["measured error"][0] == names["model"].reference.error(names["result"].surrogate)

    view = drawn(Store(view="clouds", M=70, index_set="cross", seed=5))
    assert list(view.tables()["Eigenvalues"]["input"]) == list(run_script(view)["eigenvalues"])


def test_a_plan_that_cannot_run_is_not_run():
    view = drawn(Store(view="tune", fill="edited", rows=((0, 8, 1),), measured=True))
    assert np.isnan(view.tables()["Predicted and measured"]["measured work"]).all()


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_no_address_spends_a_users_own_runs(case):
    runs = []

    def solver(y, level):
        runs.append(len(y))
        return np.column_stack([np.exp(y[:, 0] / 4) + 4.0**-level, y[:, 1]])

    model = pl.Model.hierarchy(solver, {"=1+2": stats.norm(), "q": stats.uniform()}, cost=lambda level: 2**level)
    pins = (Pin(((0, 30, 4),), "optimal", "own", (), 0, "A"),)
    store = Store(own_problem(model), integrand="The current problem", measured=True, pins=pins, degree=1, N=1, **case)
    drawn(store)
    assert runs == []
    view = drawn(store, start=True)
    assert sum(runs) < 1000
    for columns in view.tables().values() if view.is_current else ():
        assert not [cell for row in csv.reader(io.StringIO(to_csv(columns)[1:])) for cell in row if cell[:1] == "="]


@pytest.mark.parametrize("problem", ["ishigami", "borehole", "log-diffusion"])
def test_the_tuner_opens_on_a_plan_that_can_run(problem):
    table = drawn(Store(view="tune", problem=problem)).tables()["Predicted and measured"]
    std = {"ishigami": 3.72, "borehole": 45.6, "log-diffusion": 6.6e-4}[problem]
    assert table["predicted error"][0] < 0.011 * std


def test_paid_runs_outlast_a_change_of_budget_or_of_a_tolerance_that_they_ignore():
    runs = []
    model = pl.Model(lambda y: runs.append(len(y)) or np.exp(y[:, 0]), pl.Inputs.uniform(1), cost=1)
    store = Store(own_problem(model), view="tune")
    view, paid = drawn(store, start=True), sum(runs)
    store.param.update(budget=600, tolerance=1e-3)
    view.tasks.start()
    view.refresh()
    while view.tasks.is_running:
        view.refresh()
    assert view.is_current and sum(runs) == paid
