"""What the page says is true of what it shows."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polylevel as pl
from drawing import drawn, run_script, words_of
from polylevel_dashboard import formats, glossary
from polylevel_dashboard.compute.clouds import try_fits
from polylevel_dashboard.compute.slopes import fitted_exponent
from polylevel_dashboard.lesson import plate
from polylevel_dashboard.lesson.steps import STEPS
from polylevel_dashboard.pins import Pin
from polylevel_dashboard.settings import own_problem
from polylevel_dashboard.store import LESSON_STEPS, Store

WRITTEN = {88: "88", 19228: "19,200", 0.01244: "0.0124", 1e-4: "10⁻⁴", -2.5e-7: "−2.5×10⁻⁷", 999.9: "1,000", -0.0: "0"}


@pytest.mark.parametrize("value", WRITTEN)
def test_numbers_are_written_as_people_write_them(value):
    assert formats.number(value).replace("\u202f", "") == WRITTEN[value]


@given(st.floats(1e-30, 1e30))
def test_a_written_number_reads_back(value):
    text = formats.number(value).translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789", ",\u202f"))
    is_power = re.fullmatch("10[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", formats.number(value))
    assert float("1e" + text[2:] if is_power else text.replace("×10", "e")) == pytest.approx(value, rel=6e-3)


def test_the_docs_have_the_pages_glossary():
    assert (Path(__file__).parents[2] / "docs/glossary.md").read_text(encoding="utf-8") == glossary.as_markdown()


def test_the_saving_is_that_of_the_runs():
    model = pl.problems.mixed_regularity(2, 2, 1, 3)
    many, one = (pl.approximate(model, 1e-3, method=method, rng=0).work for method in ("theorem", "single-level"))
    assert f"multilevel took {one / many:.2g} times less work than" in words_of(drawn(Store(tolerance=1e-3)))


def test_the_work_view_has_the_measured_shares_the_right_formula_and_its_own_script():
    view = drawn(Store(view="work", problem="narrow-error", tolerance=1e-2))
    works = [level.work for level in pl.approximate(view.store.setup.model(), 1e-2, method="theorem", rng=0).levels]
    assert f"the coarsest level took {formats.percent(works[0] / sum(works))}" in words_of(view)
    assert "improved: λ = γ/βw + (1 − βs/βw) σ/α" in words_of(view)
    table = {name: np.array(column) for name, column in view.tables()["Work against ε"].items()}
    for method, slope in run_script(view)["slopes"].items():
        rows = table["method"] == method
        assert slope == pytest.approx(
            fitted_exponent({"error": table["error"][rows], "work": table["work in coarse runs"][rows]})
        )


def test_the_lanes_are_the_real_corrections():
    view = drawn(Store(view="surrogate", picture="levels", problem="borehole", tolerance=1e-3))
    names = run_script(view)
    model, line = names["model"], names["line"]
    assert view.tables()["Corrections"]["level 1"] == pytest.approx(model(line, 1) - model(line, 0), rel=0.02)


@pytest.mark.parametrize("name", ["convergence", "work", "surrogate", "terms"])
def test_every_view_of_a_result_says_that_it_has_not_converged_in_the_pages_own_words(name):
    store = Store(view=name, N=8, tolerance=1e-6)
    store.param.budget.objects = [0.6]
    store.budget = 0.6
    words = words_of(drawn(store))
    assert "Not converged" in words and "time budget" in words and not re.search(r"max_|\w=[ .,]", words)


def test_a_model_that_raises_is_reported_over_its_earlier_fit():
    calls = []

    def solver(y):
        calls.append(y)
        return np.sin(9 * y[:, 0]) if len(calls) < 5 else 1 / 0

    store = Store(own_problem(pl.Model(solver, pl.Inputs.uniform(1), 1, cheap=True)), view="surrogate", tolerance=1e-6)
    assert "ZeroDivisionError" in words_of(drawn(store, start=True))


def test_an_abandoned_step_is_a_row_and_the_shares_add_up():
    store = Store(method="theorem", tolerance=1e-6)
    store.param.budget.objects = [1.5]
    store.budget = 1.5
    view = drawn(store)
    shares = map(float, re.findall(r">([\d.]+)%</span>", view._details.object))
    assert sum(shares) == pytest.approx(100, abs=4)


def test_the_regimes_name_the_cap_and_place_a_problem_by_its_pilot():
    assert "cap βs at 3" in words_of(drawn(Store(view="regimes", d=3, r=4)))
    view = drawn(Store(view="regimes", problem="log-diffusion", modes=5))
    assert "A pilot has measured" in words_of(view) and view._here.data["x"] == [pytest.approx(1, abs=0.1)]


def test_stability_shows_the_degree_in_use_and_the_points_needed():
    view = drawn(Store(view="stability", N=8))
    needed = view.tables()["Probability of stability"]["theorem's M"][0]
    assert view._space.widgets[1].value == 2 and formats.rough(needed) in words_of(view)


def test_the_clouds_script_after_a_reset_has_no_point():
    assert run_script(drawn(Store(view="clouds", M=0, degree=2)))["M"] == 0


def test_a_fit_is_good_before_its_points_pass_the_test():
    *_, trials = try_fits(2, "total", 8, 0, lambda: False)
    assert all(trial.excess < 1.5 for own in trials.values() for trial in own if trial.deviation <= 0.5)
    assert any(trial.excess < 1.5 and trial.deviation > 1 for trial in trials["optimal"])


def test_one_input_has_size_against_degree():
    assert "Each term's coefficient" in words_of(drawn(Store(view="terms", problem="narrow-error", tolerance=1e-2)))


def test_the_fields_scale_holds_still_and_the_first_one_is_not_flat():
    scales = []
    for point in [(85, 25, 80), (5, 25, 80)]:
        view = drawn(Store(view="surrogate", picture="fields", problem="log-diffusion", point=point))
        scales.append([heat._colours.high for heat in view._pictures["fields"]._maps.values()])
    assert scales[0] == scales[1]
    table = drawn(Store(view="surrogate", picture="fields", problem="log-diffusion")).tables()
    assert np.ptp(table["Coefficient and solution"]["coefficient"]) > 0.5


def test_the_tuner_cautions_finds_the_closest_plan_and_refuses_one_past_the_budget():
    assert "may be several times this" in words_of(drawn(Store(view="tune", problem="narrow-error")))
    assert "This one is the closest" in words_of(drawn(Store(view="tune", problem="log-diffusion", modes=20)))
    view = drawn(Store(view="tune", fill="edited", rows=((0, 16, 4), (9, 20, 4)), measured=True))
    assert re.search(r"would take about \d[\d.]* minutes, and the time budget is 30 s", words_of(view))
    assert view._run.disabled


def test_a_pin_keeps_its_setting_letter_and_figures():
    pins = tuple(
        Pin(((0, degree, 4),), "optimal", "elliptic", (2, 2, 1, 3), 0, letter) for degree, letter in enumerate("BCDEFG")
    )
    before, after = (drawn(Store(view="tune", pins=pins, s=s, tolerance=1e-2)) for s in (3, 1))
    assert before._pin_grid.rows == after._pin_grid.rows and len(after._pin_grid.rows) == 7
    assert after._new_pin().letter == "A" and len(set(after._comparison._source.data["colour"])) == 7


def test_cubature_says_why_each_way_has_ended():
    words = words_of(drawn(Store(view="cubature", integrand="Jump, d = 2", budget=3)))
    assert "exp(x₁ + x₂)" in words and "The true mean is 0.35467" in words and "allowed" in words


def test_every_scene_of_the_lesson_can_be_drawn_and_makes_its_point():
    assert len(STEPS) == LESSON_STEPS
    for number, step in enumerate(STEPS, 1):
        assert all(glossary.explain(step.scene(value).notice) for value in step.values)
        assert drawn(Store(view="lesson", step=number)).is_current
    uniform, optimal = (plate.typical_draw(measure, STEPS[1].first, 40).error for measure in ("input", "optimal"))
    assert uniform > 10 * optimal
    assert "times less than that of the best fit" in STEPS[4].scene(STEPS[4].first).notice
    slopes = [np.diff(np.log(plate.schedule_curve(method)[:, -2:])) for method in ("single-level", "theorem")]
    assert [-work / error for (error,), (work,) in slopes] == pytest.approx([2, 1], abs=0.25)
