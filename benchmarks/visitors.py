"""A class on one server: how long a change waits beside a heavy run, and what is left once all have gone.

python benchmarks/visitors.py [waiting] [leaving]
"""

import itertools
import sys
import time

import numpy as np
import psutil
from playwright.sync_api import Browser

from browser import Visitor, chromium, serving
from polylevel_dashboard.store import VIEWS

HEAVIEST = {
    "100 inputs in 3-D": "problem=log-diffusion&modes=100&d=3",
    "10 rough inputs in 3-D": "N=10&d=3&r=4&s=1",
    "large fits on a cheap mesh": "N=3&d=1&s=1",
    "cookies": "problem=cookies",
}
_LONGEST = "&tolerance=1e-6&budget=120"
#: Bokeh ends a session 15 s after its page has closed, at a check that it makes every 17 s.
_SESSION_SECONDS = 45


def waiting(browser: Browser) -> None:
    with serving() as (url, _):
        idle = []
        for number in range(19):
            idle.append(Visitor(browser, f"{url}app?seed={number}&view={list(VIEWS)[number % len(VIEWS)]}"))
            idle[-1].wait_until_idle()
        for name, query in HEAVIEST.items():
            heavy, waits = Visitor(browser, f"{url}app?{query}{_LONGEST}"), []
            stop = heavy.page.get_by_role("button", name="Stop")
            time.sleep(5)
            for visitor, control in itertools.product((idle[0], idle[len(VIEWS)]), "Ndrs"):
                # A new seed each time, so that no result is ready.
                first = visitor.wait_for_points()
                visitor.type_into("Random seed", np.random.default_rng().integers(100, 999_999))
                first = visitor.wait_for_points(unlike=first)
                if not stop.is_enabled():
                    heavy.press("Run again")
                    time.sleep(0.3)
                is_busy, started = stop.is_enabled(), time.perf_counter()
                visitor.slide(control, "ArrowRight")
                first = visitor.wait_for_points(unlike=first)
                waits += [time.perf_counter() - started] * is_busy
                visitor.slide(control, "ArrowLeft")
                visitor.wait_for_points(unlike=first)
            print(f"Beside {name}, {len(waits)} changes: median {np.median(waits):.2f} s, worst {max(waits):.2f} s")
            heavy.slide("tolerance", "Home")
            heavy.wait_until_idle()
            heavy.page.close()
        for visitor in idle:
            visitor.page.close()


def leaving(browser: Browser) -> None:
    with serving() as (url, pid):
        server = psutil.Process(pid)

        def after_all_have_left(name: str) -> float:
            time.sleep(_SESSION_SECONDS)
            megabytes, load = server.memory_info().rss / 2**20, server.cpu_percent(5)
            print(f"{name}: {megabytes:.0f} MB, {load:.1f}% of a core", flush=True)
            return megabytes

        first = Visitor(browser, url)
        for title in VIEWS.values():
            first.open_tab(title)
            time.sleep(1)
            first.wait_until_idle()
        first.page.close()
        viewed, heavy = after_all_have_left("After one visitor has opened every view"), list(HEAVIEST.values())
        for query in heavy:
            first = Visitor(browser, f"{url}app?{query}{_LONGEST}")
            time.sleep(5)
            first.page.close()
        warm = after_all_have_left("Warm, after each heavy problem has run as well")

        for wave in range(10):
            # One in ten leaves in the middle of a run that would take two minutes.
            queries = [
                f"seed={10 * wave + n}&N={1 + (n + wave) % 3}&view={view}" for n, view in enumerate(list(VIEWS)[:10])
            ]
            group = [Visitor(browser, f"{url}app?{query}") for query in [*queries[:-1], heavy[wave % 4] + _LONGEST]]
            for visitor in group:
                visitor.page.locator("canvas, .terms svg").first.wait_for(state="attached", timeout=180_000)
            for visitor in group:
                visitor.page.close()
            if wave % 5 == 4:
                left = after_all_have_left(f"After {10 * wave + 10} visitors")
                print(f"That is {left / warm - 1:+.0%} on the warm level, and {left / viewed - 1:+.0%} on the first.")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (waiting, leaving)}
    with chromium() as chrome:
        for study in sys.argv[1:] or studies:
            studies[study](chrome)
