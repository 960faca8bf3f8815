"""Values conditioned on a covariance: values = mean + slope × control + a draw from the prior."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from polylevel._types import Array


class Posterior:
    """The mean has a flat prior, and so has the slope of each of the (M, Q) values on its own control."""

    def __init__(self, covariance: Array, values: Array, control: Array | None) -> None:
        factor, failed = lapack.dpotrf(covariance, lower=True)
        if failed:
            raise np.linalg.LinAlgError
        #: W, with WᵀW = K⁻¹. Products with it keep twice the digits that those with K⁻¹ do.
        self._whitener = lapack.dtrtri(factor, lower=True)[0]
        self._ones = self._whitener.sum(axis=1)
        self._log_determinant = 2 * np.log(factor.diagonal()).sum() + np.log(self._ones @ self._ones)
        self.slope = np.zeros(values.shape[1])
        self._control = np.zeros_like(values)
        self._control_squares = np.ones(values.shape[1])
        self.free = len(values) - 1
        if control is not None:
            self._use_control(control, values)
            values = values - self.slope * control
        self.mean = values[0] + self._ones @ (self._whitener @ (values - values[0])) / (self._ones @ self._ones)
        white = self._centred(values)
        self.squares = np.sum(white**2, axis=0) + 1e-300
        #: α, with the fit mean + K(y, runs) α.
        self.dual = self._whitener.T @ white

    @property
    def variance(self) -> Array:
        """σ² for each output."""
        return self.squares / max(self.free, 1)

    @property
    def deviance(self) -> float:
        """−2 log of the restricted likelihood, with σ² profiled out, for the average output."""
        own = self.free * np.log(self.squares) + np.log(self._control_squares)
        return float(self._log_determinant + own.mean())

    @property
    def deviance_by_covariance(self) -> Array:
        rest = np.hstack([self.dual * np.sqrt(self.free / self.squares), self._control])
        return self._projector.T @ self._projector - rest @ rest.T / len(self.squares)

    @property
    def deviance_by_values(self) -> Array:
        return 2 * self.free * self.dual / self.squares / len(self.squares)

    @cached_property
    def left_out_variances(self) -> Array:
        """Of each run's prediction from the others, in units of σ²."""
        plain = np.sum(self._projector**2, axis=0)[:, None]
        return 1 / np.maximum(plain - self._control**2, 1e-12 * plain)

    @property
    def leave_one_out(self) -> Array:
        return self.dual * self.left_out_variances

    def explained(self, cross: Array) -> tuple[Array, Array]:
        """E and u for K(runs, y), with the posterior covariance K(y, y′) − EᵀE′ + u u′."""
        white = self._whitener @ cross
        return white, (1 - self._ones @ white) / np.linalg.norm(self._ones)

    @cached_property
    def _projector(self) -> Array:
        return self._whitener - np.outer(self._ones, self._ones @ self._whitener) / (self._ones @ self._ones)

    def _centred(self, values: Array) -> Array:
        # Taking a value out first keeps a large mean's round-off out of the rest.
        white = self._whitener @ (values - values[0])
        return white - np.outer(self._ones, self._ones @ white) / (self._ones @ self._ones)

    def _use_control(self, control: Array, values: Array) -> None:
        white = self._centred(control)
        is_usable = np.ptp(control, axis=0) > 1e-12 * np.abs(control).max(axis=0)
        self._control_squares = np.where(is_usable, np.sum(white**2, axis=0), 1)
        self.slope = is_usable * np.sum(white * self._centred(values), axis=0) / self._control_squares
        self._control = is_usable * (self._whitener.T @ white) / np.sqrt(self._control_squares)
        self.free -= 1
