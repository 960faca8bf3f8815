"""Open every view for every built-in problem at four widths, and list errors, empty plots, overlaps and false hints.

python benchmarks/every_view.py [--screenshots FOLDER] [--theme dark]
"""

import argparse
import re
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from browser import Visitor, chromium, serving
from polylevel_dashboard.settings import PROBLEMS
from polylevel_dashboard.store import LESSON_STEPS, PICTURES, VIEWS

SCREENS = ((1920, 1080), (1024, 768), (820, 1180), (390, 844))
#: Those that follow the problem, and those that do not.
OF_A_PROBLEM = [
    *({"view": view} for view in ("convergence", "work", "tune", "regimes", "terms")),
    *({"view": "surrogate", "picture": picture} for picture in PICTURES),
    {"view": "cubature", "integrand": "The current problem"},
]
OTHERS = [
    *({"view": view} for view in ("clouds", "stability", "cubature", "data")),
    *({"view": "lesson", "step": step} for step in range(1, LESSON_STEPS + 1)),
]
assert {case["view"] for case in OF_A_PROBLEM + OTHERS} == set(VIEWS)
#: Advice, and the label of the control that it needs.
_ADVICE = {
    r"(raise|lower|move) N\b": "Uncertain inputs N",
    r"(raise|lower|set) s\b": "Smoothness s",
    r"(raise|lower|set) r\b": "Element degree r",
    r"(tighten|loosen) the tolerance": "[Tt]olerance",
    r"change the seed": "Random seed",
    r"raise the time budget": "Time budget",
    r"raise the degree": "Degree",
    r"choose the .* (problem|function)": "Problem",
    r"compare the methods": "Single level",
    r"max_level|max_work|\w=[ .,]": "no such control",
}
_CHECKS = Path(__file__).with_name("page_checks.js").read_text(encoding="utf-8")


def false_hints(visitor: Visitor) -> list[str]:
    page = visitor.page
    said = " ".join(page.locator(".hint:visible, .notice:visible").all_inner_texts())
    labels = " ".join(page.locator("label:visible, legend:visible, button:visible").all_inner_texts())
    wanted = (label for advice, label in _ADVICE.items() if re.search(advice, said, re.IGNORECASE))
    return [f"“{said}” needs the control {label}" for label in wanted if not re.search(label, labels)]


def faults_of(visitor: Visitor, screenshots: Path | None = None) -> list[str]:
    """Of the open view, on each screen. The window is left wide."""
    page = visitor.page
    visitor.wait_until_idle()
    faults = []
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        # Plots and the sidebar take a moment to follow the window, so only what lasts is a fault.
        for _ in range(12):
            page.wait_for_timeout(250)
            if not (found := page.evaluate(_CHECKS)):
                break
        faults += [f"At {width}: {fault}" for fault in found]
        if width == SCREENS[0][0]:
            faults += false_hints(visitor)
        if screenshots:
            page.screenshot(path=f"{screenshots}-{width}.png")
    page.set_viewport_size({"width": 1280, "height": 720})
    return faults + visitor.errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshots", type=Path)
    parser.add_argument("--theme", default="default")
    options = parser.parse_args()
    cases = OTHERS + [case | {"problem": problem, "budget": 10} for problem in PROBLEMS for case in OF_A_PROBLEM]
    faulty = 0
    with chromium() as browser, tempfile.TemporaryFile("w+") as log, serving(log=log) as (url, _):
        for case in cases:
            visitor = Visitor(browser, f"{url}?{urlencode(case | {'theme': options.theme})}")
            name = "-".join(map(str, case.values()))
            if faults := faults_of(visitor, options.screenshots and options.screenshots / name):
                faulty += 1
                print(name, *faults[:8], sep="\n  ", flush=True)
            visitor.page.close()
        log.seek(0)
        print(f"{faulty} of {len(cases)} pages have a fault; the server logged {log.read().count('Traceback')} errors.")


if __name__ == "__main__":
    main()
