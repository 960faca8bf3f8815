import os
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

import polylevel as pl
from browser import Visitor, chromium, find_chromium, serving
from polylevel_dashboard import show
from polylevel_dashboard.uploads import MAX_BYTES

# One server and one browser serve all of these, also when tests run in parallel.
pytestmark = pytest.mark.xdist_group("browser")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("The browser tests need chromium on PATH.")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    log = tmp_path_factory.mktemp("server") / "log"
    with log.open("w") as file, serving(log=file) as (url, _):
        yield url, log


@pytest.fixture
def visitor(browser, server):
    url, log = server
    visitor = Visitor(browser, url)
    visitor.wait_for_points()
    yield visitor
    visitor.page.close()
    assert visitor.errors == []
    assert visitor.outside == []
    assert "Traceback" not in log.read_text(), log.read_text()


def test_it_opens_running_and_each_of_the_five_controls_changes_the_data(visitor):
    assert "Converged" in visitor.wait_until_finished()
    assert visitor.column("convergence-theorem", "true")[-1] <= 1e-4

    visitor.slide("tolerance", "ArrowLeft", "ArrowLeft")
    visitor.page.wait_for_function("Bokeh.documents[0].get_model_by_name('convergence-theorem').data.x.length === 3")
    first = visitor.wait_for_points()
    for control in ("N", "d", "r", "s"):
        visitor.slide(control, "ArrowRight")
        first = visitor.wait_for_points(unlike=first)
    assert "Converged" in visitor.wait_until_finished()
    expect(visitor.page.locator(".levels")).to_contain_text("2³ cells")


def test_stop_keeps_the_best_result_and_says_so(visitor):
    first = visitor.wait_for_points()
    visitor.slide("tolerance", "End")
    visitor.slide("N", "End")
    visitor.wait_for_points(unlike=first)
    visitor.page.get_by_role("button", name="Stop").click()
    assert "Stopped. Its best result is shown." in visitor.wait_until_finished()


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
    visitor.choose("Index set", "Tensor")
    expect(caption).to_contain_text("81 terms")
    visitor.slide("M", "Home")
    expect(caption).to_contain_text("G is singular")
    visitor.slide("N", "End")
    expect(caption).to_contain_text("held at 1")
    visitor.choose("Up", "y7")
    visitor.slide("N", "Home")
    expect(caption).to_contain_text("9 terms")


def test_other_problems_and_their_terms(visitor):
    visitor.open_tab("Chosen terms")
    assert visitor.wait_for_points("terms", "size") == pytest.approx(0.235, abs=0.07)
    visitor.choose("Problem", "Ishigami")
    expect(visitor.page.locator(".terms-caption")).to_contain_text("A cell gathers")
    visitor.open_tab("Convergence")
    expect(visitor.page.locator(".levels")).to_contain_text("true ≈ 3.5")
    expect(visitor.page.locator(".control-N")).to_be_hidden()
    assert visitor.column("convergence-theorem", "x") == []


def test_the_credible_band_shrinks_onto_the_true_mean(visitor):
    visitor.open_tab("Cubature")
    for choice, truth in [(None, "2.168309"), ("The current problem", "0.2354842")]:
        if choice:
            visitor.choose("Integrand", choice)
        expect(visitor.page.locator(".cubature-note p")).to_have_text(f"True mean {truth}.")
        low, high = visitor.column("band", "low"), visitor.column("band", "high")
        assert low[-1] < float(truth) < high[-1] and high[-1] - low[-1] < (high[0] - low[0]) / 20
        assert all(visitor.column(f"mean-{way}", "work") for way in ("random", "lattice", "sobol", "polynomial"))
    assert len(visitor.column("points-lattice", "x")) == 128


def upload(visitor, contents):
    file = {"name": "runs.csv", "mimeType": "text/csv", "buffer": contents}
    visitor.page.locator("input[type=file]").set_input_files(file)


def test_an_upload_is_fitted_and_its_names_stay_text(visitor):
    names = ["<img src=x onerror=alert(1)>", "=1+2", "drag"]
    y = np.random.default_rng(0).random((200, 2))
    rows = [names, *([f"{value:.12f}".replace(".", ",") for value in (a, b, a + 2 * b)] for a, b in y)]
    visitor.open_tab("Your data")
    page, report = visitor.page, visitor.page.locator(".data-report")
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

    upload(visitor, b"1" * (MAX_BYTES + 1))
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
        assert "Press Start" in visitor.wait_until_finished()
        visitor.slide("tolerance", "ArrowRight")
        visitor.open_tab("Cubature")
        visitor.choose("Integrand", "The current problem")
        expect(visitor.page.locator(".cubature-note")).to_contain_text("would spend")
        assert not (tmp_path / "ran").exists()

        visitor.open_tab("Convergence")
        visitor.page.get_by_role("button", name="Start").click()
        expect(visitor.page.locator(".status")).to_contain_text("Converged")
        expect(visitor.page.locator(".levels")).to_contain_text("true error unknown")
        visitor.page.get_by_role("button", name="Start").click()
        expect(visitor.page.locator(".levels")).to_contain_text("came from the store")
        for title in ("Work against ε", "Chosen terms"):
            visitor.open_tab(title)
        assert visitor.wait_for_points("terms", "size") > 0
        assert visitor.errors == visitor.outside == []
        visitor.page.close()


def test_show_serves_the_page_that_a_notebook_displays(browser):
    dashboard = show(pl.problems.ishigami())
    try:
        assert dashboard.url in dashboard._repr_html_()
        visitor = Visitor(browser, dashboard.url)
        assert "Press Start" in visitor.wait_until_finished()
        visitor.page.get_by_role("button", name="Start").click()
        expect(visitor.page.locator(".status")).to_contain_text("Converged")
        visitor.page.close()
    finally:
        dashboard.stop()
