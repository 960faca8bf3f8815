"""Sobol indices from coefficients, and how far an L2 error can move them."""

import warnings

import numpy as np

from polylevel._types import Array, PerOutput

#: A standard deviation this small beside the mean is what a fit's round-off leaves of a constant.
ROUND_OFF = 1e-13


def variance_shares(coefficients: Array, varies: np.ndarray, membership: np.ndarray) -> Array:
    """The share of the variance in each group of terms; column g of `membership` marks group g."""
    largest = np.abs(coefficients).max(axis=0)
    squares = np.square(coefficients / np.where(largest > 0, largest, 1))
    variance = squares[varies].sum(axis=0)
    constant = variance <= ROUND_OFF**2
    if constant.any():
        subject = "The surrogate is" if constant.ndim == 0 else f"Outputs {np.flatnonzero(constant).tolist()} are"
        warnings.warn(f"{subject} constant, so Sobol indices are undefined (NaN).", RuntimeWarning, stacklevel=4)
    return (membership.T @ squares) / np.where(constant, np.nan, variance)


def share_interval(shares: Array, std: PerOutput, error: PerOutput) -> tuple[Array, Array]:
    """The range of a variance share over all functions within `error` of the surrogate.

    A share is sin² of the angle between the centred function and the terms left out of the group, and a
    change of norm `error` turns that function by at most arcsin(error/std).
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        turn = np.arcsin(np.minimum(np.divide(error, std), 1))
    angle = np.arcsin(np.sqrt(np.clip(shares, 0, 1)))
    return np.sin(np.maximum(angle - turn, 0)) ** 2, np.sin(np.minimum(angle + turn, np.pi / 2)) ** 2
