"""Three samplers of the optimal measure ρ* dμ, ρ* = Σ φ_k²/K. Each returns points in the standard variables."""

from collections.abc import Callable

import numpy as np

from polylevel._pieces import row_blocks
from polylevel._types import Array, IntArray
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.space import Space
from polylevel.sampling.univariate import invert, reject


def by_rejection(space: Space, count: int, rng: np.random.Generator) -> Array:
    """Pick a term, then each coordinate by acceptance-rejection (Haji-Ali, Nobile, Tempone and Wolfers)."""
    for name, law in zip(space.inputs.names, space.inputs.marginals, strict=True):
        if not law.is_uniform:
            raise ValueError(f"The rejection sampler needs uniform inputs, and {name!r} is not. Use 'inversion'.")
    return reject(space.indices[rng.integers(len(space), size=count)], rng)


def by_inversion(space: Space, count: int, rng: np.random.Generator) -> Array:
    """Pick a term, then each coordinate from its inverse distribution function."""
    terms = space.indices[rng.integers(len(space), size=count)]
    return term_quantiles(space.inputs, terms, rng.random(terms.shape))


def by_marginalisation(space: Space, count: int, rng: np.random.Generator) -> Array:
    """Draw each coordinate from its law given the earlier ones (Cohen and Migliorati).

    That law is a mixture of the φ_k² dμ, in which a term counts with its squared earlier factors.
    """
    z = np.empty((count, len(space.inputs)))
    for rows in row_blocks(count, len(space)):
        size = len(z[rows])
        shares = np.ones((len(space), size))
        for j, law in enumerate(space.inputs.marginals):
            degrees = space.indices[:, j]
            cumulative = np.cumsum(shares, axis=0)
            term = (cumulative < rng.random(size) * cumulative[-1]).sum(axis=0)
            z[rows, j] = invert(law, degrees[term], rng.random(size))
            shares *= np.square(list(law.polynomials(z[rows, j], degrees.max())))[degrees]
    return z


def term_quantiles(inputs: Inputs, terms: IntArray, probabilities: Array) -> Array:
    """Map each row of `probabilities` to a point that follows φ_p² dμ, where p is that row of `terms`."""
    z = np.empty(terms.shape)
    # Inputs with one family share its table.
    families: dict[int, list[int]] = {}
    for j, law in enumerate(inputs.marginals):
        families.setdefault(id(law.b), []).append(j)
    for columns in families.values():
        drawn = invert(inputs.marginals[columns[0]], terms[:, columns].ravel(), probabilities[:, columns].ravel())
        z[:, columns] = drawn.reshape(len(terms), len(columns))
    return z


SAMPLERS: dict[str, Callable[[Space, int, np.random.Generator], Array]] = {
    "rejection": by_rejection,
    "inversion": by_inversion,
    "marginalisation": by_marginalisation,
}
