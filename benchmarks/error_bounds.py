"""Does `converged` mean that the tolerance is met? Run the adaptive method over the catalogue and count.

python benchmarks/error_bounds.py [--seeds 10] [--only TEXT]
"""

import argparse

import numpy as np

from catalogue import cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)

    ratios, bounded, works, total, smooth_failures = [], [], [], 0, 0
    print(f"{'case':48} {'rtol':>6} {'converged':>9} {'within':>6} {'median':>6} {'worst':>6} {'work':>8} {'s':>6}")
    for name, case in cases().items():
        for tolerance in case.tolerances if arguments.only in name else ():
            runs = [case.run(tolerance, seed) for seed in seeds]
            met = np.array([ratio for result, ratio in runs if result.converged])
            work, seconds = np.median([(result.work, result.seconds) for result, _ in runs], axis=0)
            spread = f"{np.median(met):6.2f} {met.max():6.2f}" if len(met) else " " * 13
            print(f"{name:48} {tolerance:6.0e} {len(met):9} {(met <= 1).sum():6} {spread} {work:8.2g} {seconds:6.2f}")
            ratios += list(met)
            bounded += [ratio * result.tolerance <= result.error for result, ratio in runs]
            works.append(work)
            total += len(runs)
            smooth_failures += case.smooth * (len(runs) - len(met))

    print(f"\n{total} runs, {len(ratios)} converged; {smooth_failures} smooth runs did not.")
    print(f"Of those that converged, {np.mean(np.array(ratios) <= 1):.1%} are within tolerance.")
    print(f"True error over tolerance: median {np.median(ratios):.2f}, worst {max(ratios):.2f}.")
    print(f"The reported bound holds in {np.mean(bounded):.1%} of all runs.")
    print(f"Geometric mean of the median work: {np.exp(np.mean(np.log(works))):.4g}.")


if __name__ == "__main__":
    main()
