"""How often the error bound holds on the frozen models: python -m real_inputs.bounds [--seeds 4]"""

import argparse
import itertools
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import polylevel as pl
from real_inputs.frozen import MODELS

GOALS = {"rtol 1e-2": {"rtol": 1e-2}, "rtol 1e-3": {"rtol": 1e-3}, "40 runs": {"max_work": 40}}


def true_errors(model: pl.Model, surrogate: pl.Expansion, points: int = 2**13) -> np.ndarray:
    """One for each output, from weighted points that reach far into the tails."""
    inputs = model.inputs
    indices = pl.total_degree(len(inputs), 4)
    y, weights = pl.sample(pl.Space(inputs, indices[(indices <= inputs.max_degrees).all(axis=1)]), points, rng=1)
    squares = weights @ (model(y, model.max_level) - surrogate(y)).reshape(points, -1) ** 2 / points
    outputs = surrogate.outputs
    parts = np.split(squares, np.cumsum(outputs.sizes)[:-1])
    norms = [outputs.fields[name].weights if name in outputs.fields else [1.0] for name in outputs] or [[1.0]]
    return np.sqrt([part @ norm for part, norm in zip(parts, norms, strict=True)])


def trial(case: tuple) -> tuple:
    build, goal, seed = case
    model = build()
    options = dict(GOALS[goal])
    if model.is_hierarchy and "max_work" in options:
        options["max_work"] *= 10
    result = pl.approximate(model, rng=seed, **options)
    true = true_errors(model, result.surrogate)
    return result.converged, np.min(result.error / true), np.max(true / result.tolerance), result.work, result.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with ProcessPoolExecutor() as pool:
        for goal in GOALS:
            found = np.array(list(pool.map(trial, itertools.product(MODELS, [goal], seeds))))
            converged, ratio, miss, _, _ = found.T
            print(
                f"{goal}: {len(found)} runs, {converged.sum():.0f} converged, {np.sum(converged * (miss <= 1)):.0f} of "
                f"them within tolerance; the bound held in {np.sum(ratio >= 1)}, at a median of {np.median(ratio):.1f} "
                f"times the error and at least {ratio.min():.2f}"
            )
            for build, own in zip(MODELS, np.split(found, len(MODELS)), strict=True):
                print(f"  {build.__name__:13} least {own[:, 1].min():5.2f}, work {np.median(own[:, 3]):6.0f}", end="")
                print(f", {np.median(own[:, 4]):5.1f} s", flush=True)


if __name__ == "__main__":
    main()
