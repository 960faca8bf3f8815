"""Independent points from the optimal, arcsine or input measure, with their least-squares weights."""

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array, Seed, one_of, whole_number
from polylevel.polynomials.space import Space
from polylevel.sampling import arcsine
from polylevel.sampling.mixture import Mixture
from polylevel.sampling.optimal import SAMPLERS

MEASURES = ("optimal", "arcsine", "input")
MAX_ENTRIES = 200_000_000


def sample(
    space: Space, M: int, measure: str = "optimal", *, sampler: str | None = None, rng: Seed = None
) -> tuple[Array, Array]:
    """Draw independent points from a measure ν, with their least-squares weights.

    Parameters
    ----------
    space : Space
        The space to be fitted, with K terms in N inputs whose law is μ.
    M : int
        The number of points.
    measure : {"optimal", "arcsine", "input"}
        "optimal" needs the fewest points for a stable fit, of the order K log K (Cohen and Migliorati, 2017).
        "arcsine", for bounded inputs, does not depend on the space, but may need 2^N times as many.
        "input" is μ itself, and may need K². For correlated inputs, "optimal" is the optimal measure of the same
        inputs apart, carried over by their copula.
    sampler : {"rejection", "inversion", "marginalisation"}, optional
        How the optimal measure is drawn. "rejection" is exact, for uniform inputs only, and their default;
        "inversion" is the default otherwise; "marginalisation" is slower, for comparison.
    rng : int or Generator, optional
        The seed.

    Returns
    -------
    y : (M, N) array
        The points, in physical units.
    w : (M,) array
        The weights dμ/dν, for `fit`.

    Examples
    --------
    >>> import polylevel as pl
    >>> space = pl.Space(pl.Inputs.uniform(2), pl.total_degree(2, 3))
    >>> y, w = pl.sample(space, 40, rng=0)
    >>> y.shape, w.shape
    ((40, 2), (40,))
    """
    one_of("measure", measure, MEASURES)
    inputs = space.inputs
    generator = np.random.default_rng(rng)
    shape = (whole_number("M", M, 1, MAX_ENTRIES // len(inputs)), len(inputs))
    if measure == "optimal" and inputs.copula:
        if sampler not in (None, "inversion"):
            raise ValueError("Correlated inputs are drawn by inversion. Leave out sampler=.")
        y = inputs.physical(_coupled_measure(space).draw(generator, shape[0]))
    elif measure == "optimal":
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
    """The least-squares weights w(y) = dμ/dν of points that were drawn from a measure ν.

    Parameters
    ----------
    space : Space
        The space that they were drawn for. μ is its inputs' law.
    y : (M, N) array or labelled data
        The points, in physical units.
    measure : {"optimal", "arcsine", "input"}
        ν, as for `sample`.

    Returns
    -------
    (M,) array
        K/Σ φ_k(y)² for the optimal measure, and 1 for the input measure.
    """
    one_of("measure", measure, MEASURES)
    points = space.inputs.points(y)
    if measure == "optimal" and space.inputs.copula:
        return _coupled_measure(space).weights(space.inputs.standardise(points))
    if measure == "optimal":
        return 1 / space.optimal_density(points)
    if measure == "arcsine":
        arcsine.require_bounded(space.inputs)
        return arcsine.weights(space.inputs, space.inputs.standardise(points))
    return np.ones(len(points))


def _coupled_measure(space: Space) -> Mixture:
    return Mixture.empty(space.inputs, "optimal").batch(space.indices, np.ones(len(space)), len(space))
