"""Shares of the variance, and how far an L2 error can move them."""

import itertools
import warnings
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array, PerOutput
from polylevel.polynomials.space import Space
from polylevel.polynomials.variance import VarianceParts

Group: TypeAlias = str | int | Iterable[str | int]
#: A part of the variance, from the `VarianceParts` and (K, Q) coefficients.
Part: TypeAlias = Callable[[VarianceParts, Array], Array]
#: A standard deviation this small beside the mean is what a fit's round-off leaves of a constant.
ROUND_OFF = 1e-13
#: With more inputs than this, a table leaves out the pairs whose index is 0.
_MOST_PAIRED = 20


class Sensitivity:
    """The shares of the variance that inputs explain, by conditional variances. None depends on the inputs' order.

    An `Expansion` is one. Its `aggregated` is another, for all its values together.
    """

    space: Space

    @property
    def sobol_first(self) -> Array:
        """Var E[s | y_n]/Var s: the share that each input explains alone, also through what it is correlated with."""
        return self._shares(self._first)

    @property
    def sobol_total(self) -> Array:
        """E Var[s | all but y_n]/Var s: the share that is left open when all other inputs are known."""
        return self._shares(self._total)

    @property
    def sobol_second(self) -> Array:
        """(N, N): each pair's share, less the first-order indices of both. Correlation can make that negative."""
        return self._shares(VarianceParts.second)

    @property
    def shapley(self) -> Array:
        """The Shapley effects, which add up to 1 with or without correlation."""
        return self._shares(VarianceParts.shapley)

    def sobol_group(self, group: Group, total: bool = False) -> PerOutput:
        """The share of the variance that a group of inputs explains.

        Parameters
        ----------
        group : str, int, or an iterable of them
            The inputs, by name or position.
        total : bool
            Whether to count all that they have any part in, or only what they explain among themselves.

        Returns
        -------
        float or (Q,) array
            NaN, with a warning, for an output that is constant.
        """
        inputs = self.space.inputs
        members = [group] if isinstance(group, str | int | np.integer) else group
        inside = np.isin(np.arange(len(inputs)), [inputs.column(member) for member in members])[None]
        return self._shares(lambda parts, own: (parts.total if total else parts.closed)(own, inside))[0]

    def sobol_interval(self, indices: ArrayLike) -> tuple[Array, Array]:
        """The range of shares over all functions within `error` of the surrogate.

        A share is sin² of an angle, which the error turns by at most arcsin(error/std). With correlated inputs, the
        error of the quadrature is added.

        Parameters
        ----------
        indices : float or array
            Any Sobol indices or Shapley effects of this surrogate, as in `s.sobol_interval(s.sobol_total)`; but for
            the second-order indices of correlated inputs, whose intervals are in `sensitivity_table`.

        Returns
        -------
        low, high : array
            With the shape of `indices`.
        """
        return _interval(np.asarray(indices), self._turn, self._quadrature_error)

    def _fractions(self, part: Part, parts: VarianceParts) -> Array:
        """That part over the variance; NaN for a constant."""
        raise NotImplementedError

    @property
    def _relative_error(self) -> PerOutput:
        """The bound on the L2 error, over the standard deviation."""
        raise NotImplementedError

    def _shares(self, part: Part) -> Array:
        return self._fractions(part, self._parts)

    @cached_property
    def _parts(self) -> VarianceParts:
        return VarianceParts(self.space)

    @cached_property
    def _coarse_parts(self) -> VarianceParts:
        return VarianceParts(self.space, coarse=True)

    @property
    def _turn(self) -> PerOutput:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.arcsin(np.minimum(self._relative_error, 1))

    @cached_property
    def _quadrature_error(self) -> PerOutput:
        if not self.space.inputs.copula:
            return 0.0
        parts = self._first, self._total, VarianceParts.shapley
        return np.max([self._doubt(part, self._shares(part)) for part in parts], axis=0)

    def _doubt(self, part: Part, shares: Array) -> PerOutput:
        """Twice the most that a coarser quadrature changes any of these shares."""
        if not self.space.inputs.copula:
            return 0.0
        changes = np.abs(shares - self._fractions(part, self._coarse_parts))
        return 2 * changes.max(axis=(0, 1) if part is VarianceParts.second else 0)

    def _first(self, parts: VarianceParts, coefficients: Array) -> Array:
        return parts.closed(coefficients, np.eye(len(self.space.inputs), dtype=bool))

    def _total(self, parts: VarianceParts, coefficients: Array) -> Array:
        return parts.total(coefficients, np.eye(len(self.space.inputs), dtype=bool))


class Aggregated(Sensitivity):
    """Each part of the variance summed over the columns of (K, Q) coefficients (Gamboa and others, 2014)."""

    def __init__(self, whole: Sensitivity, coefficients: Array, bound: Callable[[], float] | None) -> None:
        self.space = whole.space
        self._parts = whole._parts
        self._coefficients = coefficients
        self._bound = bound

    def table(self) -> Any:
        """See `Expansion.sensitivity_table`."""
        import pandas as pd

        inputs = self.space.inputs
        turn = self._turn if self._bound else np.nan
        varying = np.flatnonzero(inputs.max_degrees).tolist()
        columns: list[Any] = []
        labels = []
        for kind, part in (("first", self._first), ("total", self._total), ("shapley", VarianceParts.shapley)):
            shares = self._shares(part)
            columns.append(np.array([shares, *_interval(shares, turn, self._doubt(part, shares))])[:, varying])
            labels += [(kind, inputs.names[j]) for j in varying]
        second = self.sobol_second
        pairs = [pair for pair in itertools.combinations(varying, 2) if len(inputs) <= _MOST_PAIRED or second[pair]]
        shares = np.array([second[pair] for pair in pairs])
        doubt = self._doubt(VarianceParts.second, second)
        # With a correlated input it is a difference of shares, whose range is twice as wide as that of one.
        correlated = set(inputs.copula.columns.tolist() if inputs.copula else ())
        is_share = np.array([correlated.isdisjoint(pair) for pair in pairs], dtype=bool)
        reach = 2 * np.sin(turn) + doubt
        columns.append([shares, *np.where(is_share, _interval(shares, turn, doubt), [shares - reach, shares + reach])])
        labels += [("second", " × ".join(inputs.names[j] for j in pair)) for pair in pairs]
        index = pd.MultiIndex(*_levels_and_codes(labels), names=["index", "input"])
        return pd.DataFrame(np.hstack(columns).T, index, ["value", "low", "high"])

    def _fractions(self, part: Part, parts: VarianceParts) -> Array:
        scaled = self._coefficients / (np.abs(self._coefficients).max() or 1)
        variance = parts.variance(scaled).sum()
        if variance <= ROUND_OFF**2:
            warn_of_constants("The surrogate is")
        return part(parts, scaled).sum(axis=-1) / (variance if variance > ROUND_OFF**2 else np.nan)

    @property
    def _relative_error(self) -> PerOutput:
        if self._bound is None:
            raise no_error()
        return self._bound() / np.sqrt(self._parts.variance(self._coefficients).sum())


def fractions(part: Part, parts: VarianceParts, coefficients: Array) -> Array:
    """That part of each column's variance, over the whole of it; NaN for a constant."""
    largest = np.abs(coefficients).max(axis=0)
    scaled = coefficients / np.where(largest > 0, largest, 1)
    variance = parts.variance(scaled)
    return part(parts, scaled) / np.where(variance <= ROUND_OFF**2, np.nan, variance)


def warn_of_constants(subject: str) -> None:
    warnings.warn(f"{subject} constant, so Sobol indices are undefined (NaN).", RuntimeWarning, stacklevel=5)


def no_error() -> ValueError:
    return ValueError(
        "This expansion carries no error bound, so it has no intervals. Surrogates from approximate() do; "
        "or give one, with Expansion(s.space, s.coefficients, error=...)."
    )


def _interval(shares: Array, turn: PerOutput, doubt: PerOutput) -> tuple[Array, Array]:
    """A share is sin² of the angle between the centred function and what the group does not explain."""
    low, high = (np.arcsin(np.sqrt(np.clip(shares + sign * doubt, 0, 1))) for sign in (-1, 1))
    return np.sin(np.maximum(low - turn, 0)) ** 2, np.sin(np.minimum(high + turn, np.pi / 2)) ** 2


def _levels_and_codes(labels: list[tuple[str, str]]) -> tuple[list[list[str]], list[list[int]]]:
    """Numbered in their own order, since pandas warns of look-ups in an index whose numbers are not sorted."""
    numbers = [{name: code for code, name in enumerate(dict.fromkeys(level))} for level in zip(*labels, strict=True)]
    return [list(own) for own in numbers], [[own[label[k]] for label in labels] for k, own in enumerate(numbers)]
