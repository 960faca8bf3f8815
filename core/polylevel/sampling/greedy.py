"""Choose, from a pool of points, those that most reduce the variance of a fit."""

import numpy as np

from polylevel._types import Array, IntArray


def choose_rows(inverse_gram: Array, pool: Array, count: int) -> IntArray:
    """The `count` rows a of `pool` whose addition, one after another, most reduces trace(G⁻¹).

    Adding a to G lowers that trace by |G⁻¹a|²/(1 + aᵀG⁻¹a). Both parts are kept up to date for the whole pool.
    Chosen points are not independent draws, so they cannot also estimate an error.
    """
    images = pool @ inverse_gram
    squares = np.einsum("pk,pk->p", images, images)
    leverages = np.einsum("pk,pk->p", images, pool)
    # After s steps, G⁻¹a for row p is images[p] − Σ_s couplings[s, p] × directions[s].
    directions = np.empty((count, pool.shape[1]))
    couplings = np.empty((count, len(pool)))
    chosen = np.empty(count, dtype=np.int64)
    for step in range(count):
        gains = squares / (1 + leverages)
        gains[chosen[:step]] = -np.inf
        pick = np.argmax(gains)
        chosen[step] = pick
        image = images[pick] - couplings[:step, pick] @ directions[:step]
        direction = image / np.sqrt(1 + leverages[pick])
        coupling = pool @ direction
        along = images @ direction - (directions[:step] @ direction) @ couplings[:step]
        squares += coupling * (coupling * (direction @ direction) - 2 * along)
        leverages -= coupling**2
        directions[step] = direction
        couplings[step] = coupling
    return chosen
