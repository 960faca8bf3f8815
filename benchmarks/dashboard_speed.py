"""How long a visitor waits, measured in Chromium on the machine that serves.

python benchmarks/dashboard_speed.py
"""

import os
import tempfile
import time

import numpy as np

from browser import Visitor, chromium, serving
from polylevel_dashboard.store import VIEWS


def main() -> None:
    with chromium() as browser, tempfile.TemporaryDirectory() as empty_cache:
        started = time.perf_counter()
        with serving(env=os.environ | {"NUMBA_CACHE_DIR": empty_cache}) as (url, _):
            visitor = Visitor(browser, url)
            visitor.wait_for_points()
            print(f"From `panel serve` to the first plot, nothing compiled: {time.perf_counter() - started:.2f} s")
            visitor.wait_until_finished()
            visitor.page.close()

            times: dict[str, list[float]] = {
                "first plot": [],
                "default setting finished": [],
                "a change's first point": [],
            }
            for _ in range(5):
                started = time.perf_counter()
                visitor = Visitor(browser, url)
                first = visitor.wait_for_points()
                visitor.page.locator("canvas").first.wait_for(state="attached")
                times["first plot"].append(time.perf_counter() - started)
                visitor.wait_until_finished()
                times["default setting finished"].append(time.perf_counter() - started)
                for control in ("N", "d", "r", "s"):
                    time.sleep(0.5)
                    started = time.perf_counter()
                    visitor.slide(control, "ArrowRight")
                    first = visitor.wait_for_points(unlike=first)
                    times["a change's first point"].append(time.perf_counter() - started)
                visitor.slide("tolerance", "Home")
                visitor.wait_until_finished()
                visitor.page.close()

            for title in (title for title in VIEWS.values() if title not in ("Convergence", "Your data")):
                for N in (2, 10):
                    visitor = Visitor(browser, f"{url}app?view=data&N={N}&tolerance=1e-2&seed={len(times)}")
                    visitor.wait_until_idle()
                    time.sleep(1)
                    started = time.perf_counter()
                    visitor.open_tab(title)
                    visitor.page.locator(".results.current:visible").locator("canvas, .terms svg").first.wait_for(
                        state="attached"
                    )
                    times[f"opening {title} at N = {N}"] = [time.perf_counter() - started]
                    visitor.page.close()
    for name, seconds in times.items():
        print(f"Warm server, {name}: median {np.median(seconds):.2f} s, worst {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
