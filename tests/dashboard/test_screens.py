"""The page on any screen, by keyboard and by touch, and inside a notebook."""

import json
import os
import socket
import sys
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect

import polylevel as pl
from browser import Visitor, serving
from every_view import faults_of
from polylevel_dashboard import show
from polylevel_dashboard.glossary import GLOSSARY

pytestmark = pytest.mark.xdist_group("screens")

#: A sample, with each problem once. benchmarks/every_view.py opens every view for every problem.
SAMPLE = [
    {"view": "convergence", "problem": "borehole"},
    {"view": "work", "problem": "ishigami"},
    {"view": "tune", "problem": "narrow-error"},
    {"view": "regimes", "problem": "log-diffusion"},
    {"view": "surrogate", "picture": "levels", "problem": "elliptic"},
    {"view": "surrogate", "picture": "fields", "problem": "cookies"},
    {"view": "clouds"},
    {"view": "lesson", "step": 3},
]


@pytest.mark.parametrize("case", SAMPLE, ids=lambda case: "-".join(map(str, case.values())))
def test_a_view_has_no_error_empty_plot_false_hint_or_overlap_on_any_screen(browser, server, case):
    visitor = Visitor(browser, f"{server[0]}?{urlencode(case | {'budget': 3, 'tolerance': 0.1})}")
    assert faults_of(visitor) == []
    visitor.page.close()
    assert "Traceback" not in server[1].read_text()


def test_a_symbol_explains_itself_by_pointer_keyboard_and_touch(browser, server):
    visitor = Visitor(browser, server[0] + "?view=regimes", has_touch=True)
    page = visitor.page
    meaning = page.locator(".meaning")
    page.locator(".formula .term", has_text="λ").first.hover()
    expect(meaning).to_have_text(GLOSSARY["λ"].meaning)
    page.locator(".formula .term", has_text="λ").first.press("Tab")
    expect(meaning).to_have_text(GLOSSARY["γ"].meaning)
    page.keyboard.press("Escape")
    expect(meaning).to_be_hidden()
    page.locator(".formula .term", has_text="σ").first.tap()
    expect(meaning).to_have_text(GLOSSARY["σ"].meaning)
    expect(meaning).to_be_in_viewport(ratio=1)
    page.close()


def test_the_lesson_is_one_press_away_and_ends_in_the_full_page(visitor):
    page = visitor.page
    page.get_by_role("button", name="Take the lesson").press("Enter")
    page.get_by_role("slider", name="Level").press("ArrowRight")
    expect(page.locator(".status:visible")).to_contain_text("On level 2, one run costs 64 cells")
    assert visitor.query == {"view": "lesson", "setting": "2"}
    for step in range(2, 8):
        page.get_by_role("button", name="Next").press("Enter")
        expect(page.get_by_role("heading", name=f"{step} of 7")).to_be_visible()
    assert visitor.query == {"view": "lesson", "step": "7"}
    visitor.press("Open the full page")
    expect(page.locator(".saving")).to_be_visible()


def test_a_phone_that_opens_with_no_sidebar_goes_on_to_run(browser, server):
    visitor = Visitor(browser, f"{server[0]}?view=lesson&step=7", 390, 844)
    visitor.press("Open the full page")
    expect(visitor.page.locator(".status:visible")).to_contain_text("Converged")
    visitor.wait_until_idle()
    visitor.page.close()
    assert visitor.errors == []


def test_jupyter_under_a_base_url_needs_no_other_port(browser, tmp_path):
    source = "from polylevel_dashboard import show; show().view('regimes')"
    study = "import polylevel as pl; pl.approximate(pl.problems.ishigami(), rtol=1e-2, rng=0)"
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [blank | {"id": "a", "source": source}, blank | {"id": "b", "source": study}]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    (tmp_path / "a.ipynb").write_text(json.dumps(notebook))
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--IdentityProvider.token=t"]
    command += ["--ServerApp.base_url=/user/a/", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    folders = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    with serving(command, cwd=tmp_path, env=os.environ | folders) as (url, _):
        # Every other address goes to a proxy that refuses it.
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            proxy = {"server": f"127.0.0.1:{closed.getsockname()[1]}", "bypass": f"<-loopback>,{urlsplit(url).netloc}"}
            page = Visitor(browser, f"{url}user/a/lab/tree/a.ipynb?token=t", proxy=proxy).page
            page.get_by_role("button", name="Python 3 (ipykernel) | Idle").wait_for()
            page.locator(".jp-Cell .cm-content").first.press("Shift+Enter")
            frame = page.frame_locator("iframe[title=polylevel]")
            expect(frame.locator(".regime-words")).to_contain_text("The mesh is the harder part")
            frame.locator(".control-N input[type=range]").press("End")
            expect(frame.locator(".regime-words")).to_contain_text("The polynomials are the harder part")
            page.locator(".jp-Cell .cm-content").nth(1).press("Shift+Enter")
            shown = page.locator(".jp-Cell").nth(1)
            expect(shown).to_contain_text("Converged: the error bound")
            expect(shown.locator(".bk-Figure")).to_have_count(4)
        box = page.locator("iframe[title=polylevel]").bounding_box()
        assert frame.locator("body").evaluate("innerWidth") == pytest.approx(box["width"], abs=1)
        assert 500 < box["width"] < page.locator(".jp-Cell").first.bounding_box()["width"]
        page.close()


def test_show_leaves_the_allocator_alone_and_gives_its_port_back(browser, monkeypatch):
    monkeypatch.setattr("polylevel_dashboard.memory._M_ARENA_MAX", object())
    dashboard = show(pl.problems.ishigami())
    try:
        visitor = Visitor(browser, dashboard.url)
        visitor.press("Start")
        expect(visitor.page.locator(".status")).to_contain_text("Converged")
        visitor.page.goto(dashboard.view("stability", N=3, degree=2).url)
        expect(visitor.page.locator(".status")).to_contain_text("Done")
        expect(visitor.page.get_by_role("tab")).to_have_count(0)
        with pytest.raises(ValueError, match="N must be a whole number from 1 to 10"):
            dashboard.view("stability", N=30)
        # Only who has the whole address gets in.
        root = visitor.page.request.get(dashboard.url.rsplit("/", 1)[0])
        assert root.status == 404 and urlsplit(dashboard.url).path not in root.text()
    finally:
        dashboard.stop()
    show(port=urlsplit(dashboard.url).port).stop()
    visitor.page.close()
