"""What happens without each tuned constant, on the tuning catalogues, with every model declared cheap.

python benchmarks/ablation.py [SEEDS] [NAME[=VALUE] ...]

Each constant in turn gets the value that switches its rule off. The constants of cubature and of tables are not
reached by the adaptive method; cubature.py and false_convergence.py measure those.
"""

import ast
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from error_bounds import Trial, summary, trials
from polylevel import constants

SWITCHED_OFF = {
    "SCATTER_MARGIN": 1,
    "STALE_EVIDENCE": 1,
    "LEAST_NARROWING": 1e9,
    "BASE_POINTS": 16,
    "FIDELITY_POINTS": 8,
    "IRREGULAR_POINTS": 0,
    "LEAST_CORRECTIONS": 2,
    "PROBE_PROBABILITY": 0.2,
    "LOOK_AHEAD_SHARE": 0,
    "STEADY_MARGIN": 1,
    "IRREGULAR_MARGIN": 1,
    "IRREGULAR_RATIO": 0.01,
    "ALIGNED": 0,
    "EXTRAPOLATION_DOUBT": 0,
    "CREEP": 1e9,
    "SURPRISE": 1,
    "CONCENTRATED": 2,
    "NEXT_TERMS_SHARE": 1e-9,
    "LEAST_GROWTH": 0,
}


def _trials(changes: dict[str, float], job: tuple[str, int]) -> list[Trial]:
    vars(constants).update(changes)
    return trials(job[0], "adaptive", "", True, job[1])


def measure(changes: dict[str, float], seeds: int) -> str:
    # The fixed problems of the first catalogue vary less from seed to seed.
    jobs = [("tuning", seed) for seed in range(seeds // 3)] + [("thresholds", seed) for seed in range(seeds)]
    with ProcessPoolExecutor() as pool, np.errstate(all="ignore"):
        return summary([run for found in pool.map(partial(_trials, changes), jobs) for run in found])


def main() -> None:
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 12
    print("As they are:", measure({}, seeds), flush=True)
    for argument in sys.argv[2:] or SWITCHED_OFF:
        pairs = (change.partition("=") for change in argument.split(","))
        changes = {name: ast.literal_eval(value) if value else SWITCHED_OFF[name] for name, _, value in pairs}
        print(f"{changes}:", measure(changes, seeds), flush=True)


if __name__ == "__main__":
    main()
