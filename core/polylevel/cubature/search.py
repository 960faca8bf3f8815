"""The component-by-component search that made lattice_vector.txt.

    python -m polylevel.cubature.search > lattice_vector.txt

Each component minimises, over all n = 2^m in a range, the largest ratio of the squared worst-case error to the
best one for that n, so the lattice can be doubled. The odd numbers modulo 2^m are ± the powers of 5, and in
that order the errors of all candidates are one circular correlation for each m (Cools, Kuo and Nuyens, 2006).
"""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from polylevel.cubature.kernels import bernoulli

LEAST_POWER = 5
MOST_POWER = 22
DIMENSIONS = 1000


def weight(j: int) -> float:
    """The importance given to coordinate j = 1, 2, ..."""
    return 0.5 * j**-1.5


def components(least_power: int = LEAST_POWER, most_power: int = MOST_POWER) -> Iterator[int]:
    n = 2**most_power
    powers = np.ones(1, dtype=np.int64)
    while len(powers) < n // 4:
        powers = np.concatenate([powers, powers * pow(5, len(powers), n) % n])
    # Ring m holds the points u/2^m with u odd, one of each pair ±u. Rings 0 and 1 are the single points 0 and ½.
    rings = [bernoulli(powers[: max(2**m // 4, 1)] % 2**m / 2**m, 1) for m in range(most_power + 1)]
    spectra = [fft.rfft(ring) for ring in rings]
    products = [np.ones_like(ring) for ring in rings]
    unused = np.ones(len(powers), dtype=bool)
    for j in range(1, len(powers) + 1):
        total = np.zeros(1)
        worst = np.zeros(1)
        for m, product in enumerate(products):
            correlation = fft.irfft(fft.rfft(product).conj() * spectra[m], len(product))
            added = (np.sum(product - 1) + weight(j) * correlation) * (2 if m > 1 else 1)
            total = np.tile(total, len(product) // len(total)) + added
            worst = np.tile(worst, len(product) // len(worst))
            if m >= least_power:
                worst = np.maximum(worst, total / total.min())
        # Rounding makes the choice between exact ties the same on every machine.
        best = 0 if j == 1 else int(np.argmin(np.where(unused, worst.round(3), np.inf)))
        unused[best] = False
        for product, ring in zip(products, rings, strict=True):
            product *= 1 + weight(j) * np.roll(ring, -best)
        yield int(min(powers[best], n - powers[best]))


if __name__ == "__main__":
    print(f"# Made by polylevel.cubature.search, for n = 2^{LEAST_POWER} to 2^{MOST_POWER}.")
    for _, component in zip(range(DIMENSIONS), components(), strict=False):
        print(component)
