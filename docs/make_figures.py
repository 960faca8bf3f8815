"""Picture the `figure` that a page's code makes: PYTHONPATH=benchmarks python docs/make_figures.py"""

import contextlib
import re
import tempfile
from pathlib import Path

import polylevel as pl
from browser import chromium

DOCS = Path(__file__).resolve().parent

with chromium() as browser, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    for name in ("engineering-inputs", "fields"):
        (code,) = re.findall(r"^```python\n(.*?)^```", (DOCS / f"{name}.md").read_text(encoding="utf-8"), re.S | re.M)
        exec(code, names := {})
        pl.plot.save(names["figure"].opts(toolbar=None), "figure.html")
        page = browser.new_page(viewport={"width": 850, "height": 330}, device_scale_factor=1.5)
        page.goto(Path(folder, "figure.html").as_uri())
        page.wait_for_timeout(1500)
        page.screenshot(path=DOCS / f"{name}.png")
