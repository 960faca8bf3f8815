"""How often a store refuses a solver that has changed on a tenth of one input's range.

python benchmarks/changed_solver.py
"""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import stats

import polylevel as pl


def smooth(y: np.ndarray, level: int) -> np.ndarray:
    return np.exp(y @ (1 / np.arange(1, y.shape[1] + 1)) / 2) * (1 + 4.0**-level / 10)


def model_of(solver: Callable[[np.ndarray, int], np.ndarray], law: object, N: int, is_hierarchy: bool) -> pl.Model:
    if is_hierarchy:
        return pl.Model.hierarchy(solver, [law] * N, lambda level: 4**level)
    return pl.Model(lambda y: solver(y, 0), [law] * N, 1)


def refusals(law: object, N: int, is_hierarchy: bool, stores: int, changes: int) -> int:
    """Half of the changes lie at an end of the range, and half anywhere in it."""
    rng, refused = np.random.default_rng(N), 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(stores):
            first, copy = Path(folder, f"{seed}.db"), Path(folder, "copy.db")
            pl.approximate(model_of(smooth, law, N, is_hierarchy), rtol=1e-2, store=first, rng=seed)
            for trial in range(changes):
                start = rng.choice([0, 0.9]) if trial % 2 else rng.uniform(0, 0.9)
                column, (low, high) = rng.integers(N), law.ppf([start, start + 0.1])

                def changed(
                    y: np.ndarray, level: int, j: int = column, low: float = low, high: float = high
                ) -> np.ndarray:
                    return smooth(y, level) + ((low < y[:, j]) & (y[:, j] < high))

                try:
                    next(
                        pl.approximate_steps(model_of(changed, law, N, is_hierarchy), 1, store=shutil.copy(first, copy))
                    )
                except pl.StoreError as refusal:
                    refused += "now returns" in str(refusal)
    return refused


def main() -> None:
    for name, law in {"uniform": stats.uniform(), "normal": stats.norm()}.items():
        for N in (1, 2, 4, 8, 20):
            one, several = (refusals(law, N, is_hierarchy, 10, 20) for is_hierarchy in (False, True))
            print(f"{N} {name} inputs: of 200, {one} refused on one level and {several} on a hierarchy", flush=True)


if __name__ == "__main__":
    main()
