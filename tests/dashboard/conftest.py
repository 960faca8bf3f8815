import os

import pytest
from playwright.sync_api import expect

from browser import Visitor, chromium, find_chromium, serving

expect.set_options(timeout=40_000)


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
    # Tornado logs an error if a page closes in the middle of a message to it.
    stop = visitor.page.get_by_role("button", name="Stop", exact=True)
    if stop.count():
        stop.dispatch_event("click")
    visitor.wait_until_idle()
    visitor.page.wait_for_timeout(200)
    visitor.page.close()
    assert visitor.errors == []
    assert visitor.outside == []
    assert "Traceback" not in log.read_text(), log.read_text()
