"""Every corner of the dashboard's settings, at the tightest tolerance: does each end in time and in memory?

python benchmarks/dashboard_settings.py [--budget 10]
"""

import argparse
import itertools
import resource
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor

from polylevel_dashboard.compute.experiment import compile_kernels, experiment, methods_for
from polylevel_dashboard.store import Store


def run(corner: tuple, budget: int) -> tuple[float, float, str]:
    compile_kernels()
    values = dict(zip(("problem", "N", "d", "r", "s", "modes"), corner, strict=True))
    settings, started = Store(tolerance=1e-6, budget=budget, **values).settings, time.perf_counter()
    (progress,) = deque(experiment(settings, methods_for(settings), lambda: False), maxlen=1)
    endings = " | ".join(str(trace.ending)[:32] for trace in progress.traces.values())
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, endings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, default=10)
    budget = parser.parse_args().budget
    corners = [("elliptic", *corner, 5) for corner in itertools.product((1, 3, 10), (1, 2, 3), (1, 4), (1, 6))]
    corners += [("log-diffusion", 1, d, 1, 1, modes) for d in (1, 2, 3) for modes in (5, 100)]
    corners += [(name, 1, 1, 1, 1, 5) for name in ("cookies", "ishigami", "borehole")]
    overrun = memory = 0.0
    # A process for each setting, so that each has its own peak of memory.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for corner, (seconds, peak, endings) in zip(
            corners, pool.map(run, corners, itertools.repeat(budget)), strict=True
        ):
            print(f"{corner!s:36} {seconds:5.1f} s {peak:5.2f} GB  {endings}", flush=True)
            overrun, memory = max(overrun, seconds - budget), max(memory, peak)
    print(f"\nLongest overrun of the budget: {overrun:.1f} s. Most memory: {memory:.2f} GB.")


if __name__ == "__main__":
    main()
