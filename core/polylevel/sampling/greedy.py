"""Choose, from a pool of points, those that most reduce the variance of a fit."""

from collections.abc import Callable

import numpy as np

from polylevel._types import Array, IntArray


def choose_rows(
    images: Array, covariance: Callable[[int], Array], variances: Array, noise: Array | float, count: int
) -> IntArray:
    """The `count` points of a pool whose runs, one after another, most reduce a fit's squared error.

    Row p of `images` is the covariance of a run at point p with parts of the error whose squares add up to the whole.
    That run lowers the sum by |images[p]|²/(variances[p] + noise). `covariance(p)` is that of the fit's errors at p and
    at every point. For least squares with rows a, these are G⁻¹a, aᵀG⁻¹a + 1 and AG⁻¹a, and the sum is trace(G⁻¹).
    Chosen points are not independent draws.
    """
    squares = np.einsum("pk,pk->p", images, images)
    # What is left of a variance after many steps may be round-off.
    least = noise + 1e-6 * np.abs(variances) + 1e-300
    variances = variances + noise
    # After s steps, row p's image is images[p] − Σ_s couplings[s, p] × directions[s].
    directions = np.empty((count, images.shape[1]))
    couplings = np.empty((count, len(images)))
    chosen = np.empty(count, dtype=np.int64)
    for step in range(count):
        variances = np.maximum(variances, least)
        gains = squares / variances
        gains[chosen[:step]] = -np.inf
        pick = int(np.argmax(gains))
        chosen[step] = pick
        earlier = couplings[:step, pick]
        direction = (images[pick] - earlier @ directions[:step]) / np.sqrt(variances[pick])
        coupling = (covariance(pick) - earlier @ couplings[:step]) / np.sqrt(variances[pick])
        # No correlation is past 1, but for round-off, which would grow.
        most = np.sqrt(np.maximum(variances - noise, 0))
        coupling = np.clip(coupling, -most, most)
        along = images @ direction - (directions[:step] @ direction) @ couplings[:step]
        squares += coupling * (coupling * (direction @ direction) - 2 * along)
        variances = variances - coupling**2
        directions[step] = direction
        couplings[step] = coupling
    return chosen
