"""Independent points from the optimal, arcsine or input measure, with their least-squares weights."""

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array, Seed, one_of, whole_number
from polylevel.polynomials.space import Space
from polylevel.sampling import arcsine
from polylevel.sampling.optimal import SAMPLERS

MEASURES = ("optimal", "arcsine", "input")
MAX_ENTRIES = 200_000_000


def sample(
    space: Space, M: int, measure: str = "optimal", *, sampler: str | None = None, rng: Seed = None
) -> tuple[Array, Array]:
    """Draw M independent points from a measure ν, and return them with the weights w = dμ/dν.

    "optimal" needs the fewest points for a stable fit, of the order K log K (Cohen and Migliorati, 2017).
    "arcsine" does not depend on the space, but may need 2^N times as many; "input" may need K².

    `sampler` chooses how the optimal measure is drawn: "rejection" (exact, uniform inputs only, and their
    default), "inversion" (the default otherwise) or "marginalisation" (slower, for comparison).
    """
    one_of("measure", measure, MEASURES)
    inputs = space.inputs
    generator = np.random.default_rng(rng)
    shape = (whole_number("M", M, 1, MAX_ENTRIES // len(inputs)), len(inputs))
    if measure == "optimal":
        if sampler is None:
            sampler = "rejection" if all(law.is_uniform for law in inputs.marginals) else "inversion"
        one_of("sampler", sampler, SAMPLERS)
        y = inputs.physical(SAMPLERS[sampler](space, shape[0], generator))
    elif sampler is not None:
        raise ValueError(f"sampler= applies to the optimal measure only. Leave it out for measure={measure!r}.")
    elif measure == "arcsine":
        y = inputs.physical(arcsine.quantiles(generator.random(shape)))
    else:
        y = inputs.quantile(generator.random(shape))
    return y, weights(space, y, measure)


def weights(space: Space, y: ArrayLike, measure: str = "optimal") -> Array:
    """w(y) = dμ/dν for points that were drawn from the measure ν."""
    one_of("measure", measure, MEASURES)
    points = space.inputs.points(y)
    if measure == "optimal":
        return 1 / space.optimal_density(points)
    if measure == "arcsine":
        arcsine.require_bounded(space.inputs)
        return arcsine.weights(space.inputs, space.inputs.standardise(points))
    return np.ones(len(points))
