"""The arcsine (Chebyshev) measure on bounded inputs."""

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.inputs import Inputs


def require_bounded(inputs: Inputs) -> None:
    for name, law in zip(inputs.names, inputs.marginals, strict=True):
        if law.is_discrete or inputs.copula:
            raise ValueError("Arcsine sampling needs continuous, independent inputs. Use measure='optimal'.")
        if not law.is_bounded:
            raise ValueError(
                f"Arcsine sampling needs bounded inputs, and {name!r} is unbounded. "
                "Use measure='optimal', or truncate it."
            )


def quantiles(probabilities: Array) -> Array:
    """Points in the standard variables, which span [−1, 1] for every law."""
    return -np.cos(np.pi * probabilities)


def weights(inputs: Inputs, z: Array) -> Array:
    """dμ/dν, which is ∏ (π/2) √(1 − z²) for uniform inputs."""
    densities = np.column_stack([law.standard_density(z[:, j]) for j, law in enumerate(inputs.marginals)])
    return np.prod(densities * np.pi * np.sqrt(np.maximum(1 - z**2, 0)), axis=1)
