import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

import polylevel as pl
from browser import Visitor, serving
from polylevel_dashboard.compute.uploads import MAX_BYTES
from random_changes import burst, change_at_random, settled, stale_views

# Each of the two modules of browser tests keeps to one process, and so to one server.
pytestmark = pytest.mark.xdist_group("browser")


def test_it_opens_running_and_each_of_the_five_controls_changes_the_data(visitor):
    assert "Converged" in visitor.wait_until_finished()
    assert visitor.column("convergence-theorem", "true")[-1] <= 1e-4

    expect(visitor.page.locator(".saving")).to_contain_text("times less work than a single level")
    visitor.slide("tolerance", "ArrowLeft", "ArrowLeft")
    visitor.page.wait_for_function("Bokeh.documents[0].get_model_by_name('convergence-theorem').data.L.length === 4")
    first = visitor.wait_for_points()
    for control in ("N", "d", "r", "s"):
        visitor.slide(control, "ArrowRight")
        first = visitor.wait_for_points(unlike=first)
    expect(visitor.page.locator(".levels")).to_contain_text("2×2×2 cells")


def test_stop_keeps_the_best_result_and_says_so(visitor):
    first = visitor.wait_for_points()
    visitor.slide("tolerance", "End")
    visitor.slide("N", "End")
    visitor.wait_for_points(unlike=first)
    visitor.page.get_by_role("button", name="Stop").click()
    expect(visitor.page.locator(".status:visible")).to_contain_text("Stopped. Its best result is shown.")
    shown = visitor.column("convergence-adaptive", "work")
    visitor.open_tab("Regimes")
    visitor.open_tab("Convergence")
    assert "Stopped" in visitor.wait_until_finished() and visitor.column("convergence-adaptive", "work") == shown


def test_the_work_tab_keeps_predictions_apart_from_measurements(visitor):
    visitor.wait_until_finished()
    visitor.open_tab("Work against ε")
    cells = visitor.wait_for_points("work-theorem", "work")
    expect(visitor.page.locator(".regime")).to_contain_text("The mesh is the harder part")
    (low, high), (most, least) = (visitor.column("slope-theorem", name) for name in ("error", "work"))
    assert most / least == pytest.approx(high / low)
    visitor.page.get_by_role("button", name="Seconds").click()
    assert visitor.wait_for_points("work-theorem", "work", unlike=cells) < cells
    visitor.slide("N", "ArrowRight", "ArrowRight")
    expect(visitor.page.locator(".regime")).to_contain_text("The polynomials are the harder part")


def test_the_clouds_follow_their_controls(visitor):
    visitor.open_tab("Sample clouds")
    caption = visitor.page.locator(".clouds-caption")
    expect(caption).to_contain_text("45 terms")
    visitor.choose("Terms", "Tensor")
    expect(caption).to_contain_text("81 terms")
    visitor.press("Reset")
    expect(caption).to_contain_text(": 0 points a term")
    visitor.press("Draw 1")
    expect(caption).to_contain_text("G is singular")
    expect(visitor.page.get_by_label("Points M")).to_have_value("1")
    settled(visitor)
    first = visitor.download("Sample points")
    visitor.press("Draw 100")
    expect(caption).to_contain_text("1.2 points a term")
    more = visitor.download("Sample points")
    assert (len(first), len(more)) == (3, 303) and more[::101] == first
    visitor.slide("N", "End")
    expect(caption).to_contain_text("ends at 1")
    visitor.choose("Up", "y7")
    visitor.slide("N", "Home")
    expect(caption).to_contain_text("9 terms")


def test_other_problems_and_their_terms(visitor):
    visitor.open_tab("Chosen terms")
    expect(visitor.page.locator(".terms")).to_contain_text("Level 4")
    assert float(visitor.download("Chosen terms")[0]["size"]) == pytest.approx(0.235, abs=0.07)
    visitor.choose("Problem", "Ishigami")
    expect(visitor.page.locator(".terms")).to_contain_text("A cell gathers")
    visitor.open_tab("Convergence")
    expect(visitor.page.locator(".levels")).to_contain_text("true 3.5")
    expect(visitor.page.locator(".control-N")).to_be_hidden()
    assert visitor.column("convergence-theorem", "L") == []


def test_the_credible_band_shrinks_onto_the_true_mean(visitor):
    visitor.open_tab("Cubature")
    for choice, truth in [(None, "2.168309"), ("The current problem", "0.2354842")]:
        if choice:
            visitor.choose("Integrand", choice)
        expect(visitor.page.locator(".status:visible")).to_contain_text(f"The true mean is {truth}. Each way")
        low, high = visitor.column("band", "low"), visitor.column("band", "high")
        assert low[-1] < float(truth) < high[-1] and high[-1] - low[-1] < (high[0] - low[0]) / 20
        assert all(visitor.column(f"mean-{way}", "work") for way in ("random", "lattice", "sobol", "polynomial"))
    expect(visitor.page.locator(".designs circle")).to_have_count(3 * 128)


def test_the_tuner_predicts_runs_pins_and_explains(visitor):
    visitor.open_tab("Tune levels")
    page, notes = visitor.page, visitor.page.locator(".status:visible")
    theorem = visitor.wait_for_points("comparison", "planned")
    visitor.press("Run")
    measured = visitor.wait_for_points("comparison", "measured")
    assert 0.5 < visitor.column("comparison", "predicted")[0] / measured < 2
    assert visitor.column("comparison", "spent") == [theorem]
    visitor.press("Pin")
    expect(page.locator(".pins")).to_contain_text("■ A")

    visitor.press("Pilot's optimum")
    page.wait_for_function("Bokeh.documents[0].get_model_by_name('staircase').data.top.length < 6")
    pinned, optimum = visitor.column("comparison", "planned")
    assert optimum < pinned == theorem
    visitor.type_into("Degree of row 1", 3)
    expect(page.locator(".hint:visible")).to_contain_text("Even out")
    assert visitor.column("staircase", "top")[0] == 3 and visitor.column("comparison", "predicted")[1] > 1e-3

    page.get_by_label("Degree of row 1").fill("6")
    page.get_by_role("button", name="Run", exact=True).click(delay=70)
    expect(page.locator(".plan")).to_contain_text("True error")
    visitor.type_into("Degree of row 1", 3)
    visitor.type_into("Oversampling of row 1", 0.5)
    expect(notes).to_contain_text("5 points for 10 terms")
    expect(page.get_by_role("button", name="Run", exact=True)).to_be_disabled()
    visitor.press("Adaptive run")
    expect(notes).not_to_contain_text("cannot run")
    visitor.type_into("Rate βs", 9)
    expect(notes).to_contain_text("cannot be below")
    visitor.press("Use the pilot's rates")
    expect(notes).not_to_contain_text("cannot be below")
    visitor.type_into("Finest level", 6)
    expect(page.get_by_label("Mesh of row 7")).to_have_value("6")
    visitor.press("Remove row 2")
    expect(page.get_by_label("Mesh of row 2")).to_have_value("2")
    visitor.press("Unpin plan A")
    expect(page.locator(".pins")).not_to_contain_text("■ A")


def test_buttons_come_back_after_quick_changes_in_a_slow_browser(visitor):
    visitor.open_tab("Tune levels")
    visitor.wait_for_points("comparison", "planned")
    visitor.page.context.new_cdp_session(visitor.page).send("Emulation.setCPUThrottlingRate", {"rate": 4})
    for degree in range(10, 13):
        visitor.type_into("Degree of row 1", degree)
        visitor.page.wait_for_timeout(700)
        for name in ("Run again", "Run", "Download CSV", "Copy as Python"):
            expect(visitor.page.get_by_role("button", name=name, exact=True)).to_be_enabled()


def test_presets_move_the_setting_across_the_map_of_regimes(visitor):
    visitor.open_tab("Regimes")
    words = visitor.page.locator(".regime-words")
    expect(words).to_contain_text("4.64 times")
    visitor.pick("Presets", "N = 6")
    expect(words).to_contain_text("The polynomials are the harder part")
    assert visitor.column("regime-here", "y") == [2]
    visitor.pick("Presets", "improved")
    expect(words).to_contain_text("shrinks faster in size")
    assert visitor.query == {"view": "regimes", "problem": "narrow-error"}


def test_measured_stability_stays_below_the_theorems_sample_size(visitor):
    visitor.open_tab("Stability")
    settled(visitor)
    for title in ("Points against terms", "Points against inputs"):
        assert all(
            float(row["M for half of the trials"]) < float(row["theorem's M"]) for row in visitor.download(title)
        )
    last = {row["measure"]: row for row in visitor.download("Probability of stability")}
    assert [row["share stable"] for row in last.values()] == ["1.0"] * 3
    assert int(last["optimal"]["M"]) < int(last["input"]["M"])


def test_the_surrogate_lies_on_the_truth(visitor):
    visitor.wait_until_finished()
    visitor.open_tab("Surrogate")
    settled(visitor)
    centred = visitor.download("Slice")[0]
    visitor.slide("up", "End")
    settled(visitor)
    moved = visitor.download("Slice")[0]
    assert float(moved["surrogate"]) == pytest.approx(float(moved["truth"]), abs=5e-3)
    assert float(moved["truth"]) < float(centred["truth"])
    visitor.press("Levels")
    settled(visitor)
    assert sum(map(float, list(visitor.download("Corrections")[0].values())[1:])) == pytest.approx(
        float(moved["surrogate"])
    )
    visitor.press("Statistics")
    expect(visitor.page.locator(".statistics")).to_contain_text("Mean0.235")
    visitor.press("PDE")
    settled(visitor)
    assert min(float(row["coefficient"]) for row in visitor.download("Coefficient and solution")) == pytest.approx(2)


def test_the_address_brings_another_visitor_to_the_same_page_and_no_further(browser, visitor):
    visitor.slide("N", "ArrowRight")
    visitor.slide("tolerance", "ArrowLeft")
    visitor.open_tab("Tune levels")
    visitor.type_into("Degree of row 2", 5)
    visitor.choose("Points", "Arcsine")
    settled(visitor)
    visitor.press("Run")
    visitor.press("Pin")
    shown, query = settled(visitor), visitor.query
    assert (query["N"], query["measured"]) == ("3", "1") and query["pins"].endswith("@arcsine@elliptic:3:2:1:3@0@A")

    other = Visitor(browser, visitor.page.evaluate("location.href"))
    assert settled(other) == shown and other.query == query
    other.slide("N", "Home")
    other.open_tab("Your data")
    upload(other, b"secret,f\n1,2\n2,3\n4,9\n")
    expect(other.page.locator(".data-report")).to_contain_text("3 rows")
    assert settled(visitor) == shown and visitor.query == query
    visitor.open_tab("Your data")
    expect(visitor.page.locator(".data-report")).to_contain_text("Upload a CSV file")
    assert other.errors == []
    other.page.close()


def test_bad_values_in_the_address_are_named_and_the_good_ones_kept(visitor, server):
    visitor.page.goto(server[0] + "?N=99&rows=1:x&d=1&view=work&<img src%3Dx>=1&tolerance=tiny&s=%FF")
    complaints = visitor.page.locator(".complaints")
    for text in ("N must be a whole number from 1 to 10", "rows must be", "<img src=x>", "not “tiny”"):
        expect(complaints).to_contain_text(text)
    expect(visitor.page.locator(".regime")).to_contain_text("=\u00a00.5,")
    assert visitor.query == {"view": "work", "d": "1"}


def test_the_copied_script_reproduces_the_download(visitor, tmp_path):
    visitor.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visitor.slide("tolerance", "ArrowLeft")
    for typed, taken in [(1e12, "999999"), ("", "999999"), (6.8, "7")]:
        visitor.type_into("Random seed", typed)
        expect(visitor.page.get_by_label("Random seed")).to_have_value(taken)
    settled(visitor)
    rows = visitor.download("Convergence")
    visitor.press("Copy as Python")
    expect(visitor.page.locator(".script")).to_contain_text("rng=7")
    with visitor.page.expect_download() as download:
        visitor.press("Save script")
    assert visitor.page.evaluate("navigator.clipboard.readText()") == download.value.path().read_text()
    printed = subprocess.run([sys.executable, download.value.path()], capture_output=True, text=True, check=True).stdout
    numbers = [
        [float(word) for word in line.split()]
        for line in printed.splitlines()
        if line[:1].isdigit() and "cells" not in line
    ]
    for row in {row["method"]: row for row in rows}.values():
        assert pytest.approx([float(row["error bound"]), float(row["true error"])]) in [line[2:] for line in numbers]


def test_random_changes_leave_no_stale_plot(browser, visitor):
    visitor.slide("budget", "Home")
    change_at_random(visitor, 5, seed=0)
    burst(visitor, 100, seed=0)
    assert stale_views(browser, visitor, ["Convergence"]) == []


def upload(visitor, contents):
    file = {"name": "runs.csv", "mimeType": "text/csv", "buffer": contents}
    visitor.page.locator("input[type=file]").set_input_files(file)


def test_an_upload_is_fitted_and_its_names_stay_text(visitor, tmp_path):
    names = ["<img src=x onerror=alert(1)>", "=1+2", "drag"]
    y = np.random.default_rng(0).random((200, 2))
    rows = [names, *([f"{value:.12f}".replace(".", ",") for value in (a, b, a + 2 * b)] for a, b in y)]
    visitor.open_tab("Your data")
    page, report = visitor.page, visitor.page.locator(".data-report")
    visitor.press("Try an example")
    expect(report).to_contain_text("Fitted 340 rows, taking level = 1")
    upload(visitor, "\n".join(map(";".join, rows)).encode())
    expect(report).to_contain_text("200 rows")
    page.get_by_role("button", name="Fit", exact=True).click()
    expect(report).to_contain_text("cross-validation estimate")
    expect(report).to_contain_text(names[0])
    assert page.locator("img[src=x]").count() == 0

    with page.expect_download() as surrogate:
        page.get_by_role("button", name="Surrogate").click()
    assert pl.load(surrogate.value.path())([0.5, 0.25]) == pytest.approx(1)
    with page.expect_download() as statistics:
        page.get_by_role("button", name="Statistics").click()
    assert "total Sobol index,'=1+2,0." in statistics.value.path().read_text(encoding="utf-8-sig")

    upload(visitor, b"a,f\n0.1,1\n0.2,\n0.4,3\n")
    expect(report).to_contain_text("3 rows")
    page.get_by_role("button", name="Fit", exact=True).click()
    expect(report).to_contain_text("Row 3, column 'f' is empty")

    (tmp_path / "large.csv").write_bytes(b"1" * (MAX_BYTES + 1))
    page.locator("input[type=file]").set_input_files(tmp_path / "large.csv")
    expect(report).to_contain_text("past the limit of 30 MB")
    assert "exceeds" in visitor.errors.pop()


def test_the_command_shows_your_own_model_and_waits_for_start(browser, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import pathlib, numpy, polylevel, scipy.stats\n"
        "def f(y):\n"
        "    pathlib.Path('ran').touch()\n"
        "    return numpy.column_stack([numpy.exp(y[:, 0]), y[:, 1]])\n"
        "solver = polylevel.Model(f, {'<b>k': scipy.stats.uniform(), 'q': scipy.stats.norm()})\n"
    )
    command = [sys.executable, "-c", "from polylevel_dashboard.cli import main; main()", "serve", "mine.py:solver"]
    with serving([*command, "--no-browser", "--store", "runs.db", "--workers", "2"], cwd=tmp_path) as (url, _):
        visitor = Visitor(browser, url)
        expect(visitor.page.locator(".status:visible")).to_contain_text("Press Start")
        visitor.slide("tolerance", "ArrowRight")
        visitor.open_tab("Cubature")
        visitor.choose("Integrand", "The current problem")
        expect(visitor.page.locator(".status:visible")).to_contain_text("would spend")
        assert not (tmp_path / "ran").exists()

        visitor.open_tab("Tune levels")
        expect(visitor.page.locator(".status:visible")).to_contain_text("Press Start")
        assert not (tmp_path / "ran").exists()
        visitor.open_tab("Convergence")
        visitor.page.get_by_role("button", name="Start").click()
        expect(visitor.page.locator(".status:visible")).to_contain_text("Converged")
        expect(visitor.page.locator(".levels")).to_contain_text("true error unknown")
        visitor.page.get_by_role("button", name="Start").click()
        expect(visitor.page.locator(".levels")).to_contain_text("came from the store")
        for title in ("Work against ε", "Chosen terms"):
            visitor.open_tab(title)
        expect(visitor.page.locator(".terms")).to_contain_text("degree in <b>k runs")
        assert visitor.errors == visitor.outside == []
        visitor.page.close()


def test_your_own_run_belongs_to_the_server(browser, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import time, polylevel, scipy.stats\n"
        "def f(y):\n"
        "    with open('log', 'a') as log:\n"
        "        print(*y, file=log)\n"
        "    time.sleep(0.05)\n"
        "    return float(y[0] > y[1])\n"
        "model = polylevel.Model(f, [scipy.stats.uniform()] * 2, 1, vectorized=False)\n"
    )

    def runs():
        return (tmp_path / "log").read_text().splitlines()

    def wait_for_more_runs():
        goal = len(runs()) + 10
        while len(runs()) < goal:
            expect(visitor.page.get_by_role("button", name="Stop")).to_be_enabled()
            visitor.page.wait_for_timeout(100)

    # Sessions expire at once here, as they would after half a minute.
    code = (
        "import functools, panel; from polylevel_dashboard.cli import main\n"
        "brief = dict(unused_session_lifetime_milliseconds=3000, check_unused_sessions_milliseconds=100)\n"
        "panel.serve = functools.partial(panel.serve, **brief); main()"
    )
    command = [sys.executable, "-c", code, "serve", "mine.py", "--no-browser", "--store", "runs.db"]
    with serving(command, cwd=tmp_path) as (url, server):
        visitor = Visitor(browser, url + "?seed=5")
        visitor.press("Start")
        expect(visitor.page.locator(".status:visible")).to_contain_text("Running")
        visitor.page.close()
        time.sleep(4)

        visitor = Visitor(browser, "about:blank")
        page = visitor.page
        page.add_init_script("WebSocket = class extends WebSocket { constructor(a, b) { self.socket = super(a, b) } }")
        page.goto(url)
        expect(page.locator(".status:visible")).to_contain_text("Running")
        assert visitor.query == {"seed": "5"}
        wait_for_more_runs()

        page.set_viewport_size({"width": 390, "height": 720})
        expect(page.locator(".control-tolerance")).to_be_hidden()
        visitor.press("Open drawer")
        expect(page.locator(".MuiBackdrop-root")).to_be_visible()
        page.context.set_offline(True)
        page.evaluate("socket.close()")
        expect(page.locator(".connection-lost")).to_be_visible()
        assert page.evaluate("document.elementFromPoint(20, 20).className") == "connection-lost"
        page.set_viewport_size({"width": 1280, "height": 720})
        page.context.set_offline(False)
        expect(page.locator(".connection-lost")).to_have_count(0)
        wait_for_more_runs()
        visitor.press("Stop")
        expect(page.locator(".status:visible")).to_contain_text("Stopped")
        visitor.press("Start")
        wait_for_more_runs()

        os.kill(server, signal.SIGINT)
        assert psutil.Process(server).wait(30) == 0
        page.close()
    with closing(sqlite3.connect(tmp_path / "runs.db")) as store:
        assert store.execute("SELECT count(*) FROM runs WHERE NOT repeat").fetchone() == (len(set(runs())),)
    assert not list(tmp_path.glob("*.lock"))
