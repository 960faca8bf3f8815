"""Change widgets at random and in quick succession, then compare the page with a fresh one at its address.

python benchmarks/random_changes.py [--changes 200] [--seeds 5]
"""

import argparse
import contextlib
import json
import random
import tempfile
import time
from collections.abc import Callable

from playwright.sync_api import Browser, Error, Locator

from browser import Visitor, chromium, serving
from polylevel_dashboard.settings import PRESETS
from polylevel_dashboard.store import VIEWS

#: The data of the sources that the visible plots draw, and the visible tables.
_SHOWN = """() => {
  const data = []
  for (const view of Bokeh.index.query(view => view.model.type === "Figure")) {
    if (view.el.checkVisibility({visibilityProperty: true})) {
      for (const {data_source} of view.model.renderers) {
        const round = (_, v) => ArrayBuffer.isView(v) ? Array.from(v) : typeof v === "number" ? v.toPrecision(4) : v
        data.push(JSON.stringify(Object.entries(data_source?.data ?? {}).sort(([a], [b]) => a.localeCompare(b)), round))
      }
    }
  }
  return data
}"""
#: Faster than any hand: a change every 10 ms.
_BURST = """async (widgets, picks) => {
  for (const [share, key] of picks) {
    const widget = widgets[Math.floor(share * widgets.length)]
    const press = new KeyboardEvent("keydown", {key, bubbles: true})
    widget.localName === "input" ? widget.dispatchEvent(press) : widget.click()
    await new Promise(resolve => setTimeout(resolve, 10))
  }
}"""
_KEYS = ["ArrowLeft", "ArrowLeft", "ArrowRight", "ArrowRight", "Home", "End"]
_BUTTONS = (
    "^(Draw 1|Draw 100|Reset|Run|Pin|Theorem|Multilevel, .*|Single level|Pilot's optimum|Adaptive run|Slices|Levels|"
)
_BUTTONS += "Statistics|PDE|Lattice|Independent|Stop|Run again|Edit|✕|Next|Back)$"


def change_at_random(visitor: Visitor, changes: int, seed: int) -> None:
    """A widget may vanish under the pointer, so only the changes that land are counted."""
    rng, page = random.Random(seed), visitor.page

    def one_of(found: Locator) -> Locator:
        return found.nth(rng.randrange(max(found.count(), 1)))

    def choose() -> None:
        one_of(page.locator("div[role=combobox]:visible")).click()
        page.get_by_role("menuitem").first.wait_for()
        one_of(page.get_by_role("menuitem")).click()

    def type_number() -> None:
        field = one_of(page.locator("input[type=number]:visible"))
        field.fill(str(rng.choice([0, 1, 2, 3.5, 6, 11, -1, 400, 1e12, ""])))
        field.press("Enter")

    def slide() -> None:
        handle = one_of(page.locator(".MuiSlider-root:visible input[type=range]"))
        handle.press(rng.choice(_KEYS))

    actions: dict[Callable[[], object], float] = {
        slide: 10,
        choose: 2,
        lambda: type_number() if page.locator("input[type=number]:visible").count() else slide(): 3,
        lambda: one_of(page.locator(f'button:visible:enabled:text-matches("{_BUTTONS}")')).click(): 4,
        lambda: visitor.open_tab(rng.choice(list(VIEWS.values()))): 3,
        lambda: visitor.pick("Presets", rng.choice([title for group in PRESETS.values() for title in group])): 0.5,
    }
    page.set_default_timeout(3000)
    while changes:
        try:
            rng.choices(list(actions), list(actions.values()))[0]()
            changes -= 1
        except Error:
            page.keyboard.press("Escape")
    page.set_default_timeout(60_000)


def burst(visitor: Visitor, changes: int, seed: int) -> None:
    rng = random.Random(seed)
    widgets = visitor.page.locator(
        ".MuiSlider-root:visible input[type=range], [role=tab], .MuiToggleButton-root:visible"
    )
    widgets.evaluate_all(_BURST, [(rng.random(), rng.choice(_KEYS)) for _ in range(changes)])


def settled(visitor: Visitor) -> str:
    """What the page shows once nothing runs and nothing has changed for a moment."""
    shown = None
    while True:
        visitor.wait_until_idle()
        time.sleep(0.6)
        tables = visitor.page.locator(".plan table:visible").all_inner_texts()
        earlier, shown = shown, json.dumps([visitor.page.evaluate(_SHOWN), tables])
        if shown == earlier:
            return shown


def stale_views(browser: Browser, visitor: Visitor, titles: list[str]) -> list[str]:
    """The views that differ from what a new visitor to the same address sees."""
    stale = []
    # Short runs end alike for both, and the time budget still has its say in long ones.
    visitor.open_tab("Convergence")
    visitor.slide("tolerance", "Home")
    for title in titles:
        visitor.open_tab(title)
        settled(visitor)
        # What was stopped by hand is not in the address.
        if visitor.page.get_by_role("button", name="Run again").count():
            visitor.press("Run again")
        shown, fresh = settled(visitor), Visitor(browser, visitor.page.evaluate("location.href"))
        with contextlib.closing(fresh.page):
            stale += [title] * (settled(fresh) != shown)
    return stale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    with chromium() as browser, tempfile.TemporaryFile("w+") as log, serving(log=log) as (url, _):
        for seed in range(options.seeds):
            visitor = Visitor(browser, url)
            visitor.wait_for_points()
            started = time.perf_counter()
            change_at_random(visitor, options.changes, seed)
            burst(visitor, options.changes, seed)
            seconds = time.perf_counter() - started
            stale = stale_views(browser, visitor, list(VIEWS.values())[:-2])
            print(f"Seed {seed}, {seconds:.0f} s: JavaScript errors {visitor.errors}, stale views {stale}", flush=True)
            visitor.page.close()
        log.seek(0)
        faults = [line for line in log if not line[:4].isdigit() or "rror" in line]
        print(f"Lines of errors in the server's log: {len(faults)}", *faults[:60], sep="\n")


if __name__ == "__main__":
    main()
