"""Serve the dashboard on localhost and drive it in Chromium. The browser tests use this too."""

import csv
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import parse_qsl, urlsplit

import psutil
from playwright.sync_api import Browser, sync_playwright

ROOT = Path(__file__).parents[1]
PANEL_SERVE = (
    sys.executable,
    "-m",
    "panel",
    "serve",
    str(ROOT / "dashboard" / "app.py"),
    "--index",
    "app",
    "--address",
    "localhost",
)
_SOURCE = "Bokeh.documents[0].get_model_by_name"


def find_chromium() -> str | None:
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def serving(
    command: Sequence[str] = PANEL_SERVE, log: IO | None = None, **options: object
) -> Iterator[tuple[str, int]]:
    """The address and process id of a server that accepts connections, and has had no visitor yet."""
    with socket.create_server(("localhost", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen(
        [*command, "--port", str(port)], stdout=log or subprocess.DEVNULL, stderr=subprocess.STDOUT, **options
    )
    try:
        for _ in range(1200):
            with socket.socket() as probe:
                if probe.connect_ex(("localhost", port)) == 0:
                    break
            if server.poll() is not None:
                raise RuntimeError(f"The server ended with status {server.returncode}.")
            time.sleep(0.05)
        yield f"http://localhost:{port}/", server.pid
    finally:
        # Jupyter's kernels would outlive it.
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(server.pid).children(recursive=True):
                child.kill()
        server.kill()
        server.wait()


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium())


class Visitor:
    """One open page, with a record of its JavaScript errors and of its requests to other hosts."""

    def __init__(self, browser: Browser, url: str, width: int = 1280, height: int = 720, **options: object) -> None:
        self.page = page = browser.new_page(viewport={"width": width, "height": height}, **options)
        self.errors: list[str] = []
        self.outside: list[str] = []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on(
            "request",
            lambda request: urlsplit(request.url).hostname in (None, "localhost") or self.outside.append(request.url),
        )
        page.goto(url, wait_until="commit")

    def column(self, source: str, name: str) -> list[float]:
        return self.page.evaluate(f"Array.from({_SOURCE}('{source}').data['{name}'])")

    def wait_for_points(self, source: str = "convergence-theorem", name: str = "true", unlike: float = -1.0) -> float:
        """Wait until a plot's first value is there and differs from `unlike`, and return it."""
        first = f"window.Bokeh?.documents?.[0] && {_SOURCE}('{source}')?.data['{name}']?.[0]"
        self.page.wait_for_function(f"(({first}) ?? 0) > 0 && ({first}) !== {unlike!r}", polling=10)
        return self.column(source, name)[0]

    def wait_until_finished(self) -> str:
        """What the page says about each method."""
        self.wait_until_idle()
        return self.page.locator(".status:visible [role=status]").inner_text()

    def wait_until_idle(self) -> None:
        self.page.locator("body[data-work=idle]").wait_for(state="attached")

    def slide(self, control: str, *keys: str) -> None:
        handle = self.page.locator(f".control-{control} input[type=range]")
        for key in keys:
            handle.press(key)

    def choose(self, label: str, option: str) -> None:
        self.page.get_by_role("combobox", name=label).click()
        self.page.get_by_role("menuitem", name=option).click()

    def open_tab(self, title: str) -> None:
        tab = self.page.get_by_role("tab", name=title)
        self.page.get_by_role("tab").first.wait_for()
        if title == "Lesson" and not tab.count():
            self.press("New here? Take the lesson")
        elif tab.count():
            tab.click()
        else:
            self.pick("More", title)
        self.page.get_by_role("tab", name=title, selected=True).wait_for()

    def pick(self, menu: str, item: str) -> None:
        self.press(menu)
        self.page.get_by_role("menuitem", name=item).click()

    def press(self, button: str) -> None:
        self.page.get_by_role("button", name=button, exact=True).click()

    def type_into(self, label: str, value: object) -> None:
        field = self.page.get_by_label(label, exact=True)
        field.fill(str(value))
        field.press("Enter")

    def download(self, title: str) -> list[dict[str, str]]:
        """The rows of a plot's CSV file."""
        with self.page.expect_download() as download:
            self.pick("Download CSV", title)
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.page.evaluate("location.search")[1:]))
