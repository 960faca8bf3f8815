"""A kernel interpolant on a lattice, with its posterior standard deviation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from polylevel._pieces import row_blocks
from polylevel._types import Array, Seed, one_of
from polylevel.cubature.designs import Lattice, power_of_two
from polylevel.cubature.integrate import integrand_model
from polylevel.cubature.kernels import bernoulli, less_one
from polylevel.cubature.posterior import Posterior, fit_kernel
from polylevel.models.evaluate import evaluate
from polylevel.polynomials.inputs import Inputs, InputsLike

#: x = ψ(u) and an inverse. Interpolation needs no Jacobian, so each map may cover the interval twice.
_MAPS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "cosine": (lambda u: np.sin(np.pi * u) ** 2, lambda x: np.arcsin(np.sqrt(x)) / np.pi),
    "tent": (lambda u: 1 - np.abs(2 * u - 1), lambda x: x / 2),
    "none": (lambda u: u, lambda x: x),
}


@dataclass(frozen=True, eq=False, repr=False)
class KernelSurrogate:
    """The posterior of a Gaussian process given values on a lattice. A point costs O(n d), or O(n log n) for `std`.

    Attributes
    ----------
    inputs : Inputs
    periodise : str
    nodes, values : array
        The lattice, before the map, and the values there.
    """

    inputs: Inputs
    periodise: str
    nodes: Array
    values: Array
    _posterior: Posterior
    _scale: float

    def __repr__(self) -> str:
        return f"KernelSurrogate({len(self.nodes):,} points, order {self._posterior.order}, {self.inputs})"

    def __call__(self, y: ArrayLike) -> Array:
        """The posterior mean.

        Parameters
        ----------
        y : array of shape (M, N)

        Returns
        -------
        array of shape (M,)
        """
        mean = self.values.mean()
        weights = fft.irfft(fft.rfft(self.values - mean) / self._posterior.eigenvalues)
        return mean + np.concatenate([block @ (weights - weights.mean()) for block in self._covariances(y)])

    def std(self, y: ArrayLike) -> Array:
        """The posterior standard deviation. Its bands are too narrow below about 512 points.

        Parameters
        ----------
        y : array of shape (M, N)

        Returns
        -------
        array of shape (M,)
        """
        posterior = self._posterior
        n = len(self.nodes)
        assert posterior.multiplicities is not None
        prior = less_one(bernoulli(np.zeros((len(self.inputs), 1)), posterior.order), posterior.shape)[0]
        ring = posterior.eigenvalues[0]
        shares = []
        for block in self._covariances(y):
            modes = fft.rfft(block)
            first = modes[:, 0].real
            explained = np.abs(modes[:, 1:]) ** 2 @ (posterior.multiplicities / posterior.eigenvalues)[1:] / n
            # The constant mode's (n + ĉ_0)²/(n λ_0), less the 1 that `prior` also lacks.
            shares.append(prior - explained - (2 * first + first**2 / n - ring) / (n + ring))
        floor = max(posterior.nugget, 64 * np.finfo(float).eps * prior)
        return self._scale * np.sqrt(posterior.sum_of_squares * np.maximum(np.concatenate(shares), floor)) / n

    def _covariances(self, y: ArrayLike) -> Iterator[Array]:
        """C − 1 between blocks of these points and the lattice."""
        points = self.inputs.points(y)
        if complaint := self.inputs.first_outside(points):
            raise ValueError(f"{complaint} The surrogate covers the inputs' range only.")
        u = _MAPS[self.periodise][1](self.inputs.probability(points))
        for rows in row_blocks(max(len(u), 1), len(self.nodes), entries=2**16):
            distances = (np.abs(column[:, None] - nodes) for column, nodes in zip(u[rows].T, self.nodes.T, strict=True))
            yield less_one((bernoulli(delta, self._posterior.order) for delta in distances), self._posterior.shape)


def kernel_surrogate(
    f: Callable[..., Any],
    inputs: int | InputsLike,
    n: int = 1024,
    *,
    periodise: str = "cosine",
    vectorized: bool = True,
    rng: Seed = None,
) -> KernelSurrogate:
    """Interpolate f at the points of a shifted lattice, in O(n log n).

    Use it for pointwise error bands in a few dimensions. `approximate` converges faster on smooth functions.

    Parameters
    ----------
    f, inputs, vectorized
        As in `integrate`, with one output.
    n : int
        The number of points, a power of 2.
    periodise : {"cosine", "tent", "none"}
        The first, x = sin²(πu), keeps f as smooth as it is. The last is for a periodic f.
    rng : int or Generator, optional

    Returns
    -------
    KernelSurrogate
    """
    one_of("periodise", periodise, _MAPS)
    model = integrand_model(f, inputs, vectorized)
    d = len(model.inputs)
    n = power_of_two("n", n, 16, min(Lattice.max_n, 2**27 // d))
    lattice = Lattice(d, np.random.default_rng(rng))
    nodes = lattice.points(0, n, n)
    values = evaluate(model, model.inputs.quantile(_MAPS[periodise][0](nodes))).reshape(n, -1)
    if values.shape[1] > 1:
        raise ValueError(f"A kernel surrogate has one output, and f returned {values.shape[1]}. Build one for each.")
    spread = values[:, 0] - values.mean()
    scale = float(np.abs(spread).max()) or 1.0
    power = lattice.power(spread / scale)
    fits = [fit_kernel(lattice, n, power, order, "mle", None) for order in lattice.orders]
    best = min(fits, key=lambda posterior: posterior.score)
    return KernelSurrogate(model.inputs, periodise, np.asfortranarray(nodes), values[:, 0], best, scale)
