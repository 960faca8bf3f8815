"""From the correlations that a user states to those of a Gaussian copula's scores."""

import itertools
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtr

from polylevel._types import Array
from polylevel.polynomials.copula import Copula
from polylevel.polynomials.inputs import Inputs, InputsLike, as_inputs
from polylevel.polynomials.labels import are_names, match
from polylevel.polynomials.marginal import Marginal
from polylevel.polynomials.output.scores import GRID, standard_values

#: The terms of Mehler's series. Those left out matter only for two counts that are all but functions of each other.
_TERMS = 300


def correlated(inputs: InputsLike, correlations: Any, *, rank: bool = False) -> Inputs:
    """Inputs that keep their own laws, and are joined by a Gaussian copula with these correlations.

    Parameters
    ----------
    inputs : dict, list or Inputs
        As for `Model`.
    correlations : dict, (N, N) array or DataFrame
        A number for each pair of names, as in `{("k", "load"): 0.5}`; other pairs are uncorrelated. Or a matrix, which
        is read by its labels if it has any, as that of `DataFrame.corr()` has.
    rank : bool
        Whether they are Spearman's. By default they are Pearson's, of the inputs themselves.

    Returns
    -------
    Inputs

    Raises
    ------
    ValueError
        If two laws cannot have their correlation, or some correlations are impossible together. It names the inputs.

    Examples
    --------
    >>> from scipy import stats
    >>> inputs = pl.correlated({"a": stats.norm(), "b": stats.norm()}, {("a", "b"): 0.5})
    >>> s = pl.approximate(pl.Model(lambda y: y.sum(axis=1), inputs, cost=1), rtol=1e-3, rng=0).surrogate
    >>> round(float(s.variance), 4), s.sobol_first.round(3).tolist(), s.shapley.round(3).tolist()
    (3.0, [0.75, 0.75], [0.5, 0.5])
    """
    named = as_inputs(inputs)
    scores = named.score_correlation
    given: dict[frozenset[int], float] = {}
    for i, j, value in _pairs(named, correlations):
        both = f"{named.names[i]!r} and {named.names[j]!r}"
        if i == j or not isinstance(value, Real) or not -1 < float(value) < 1:
            raise ValueError(
                f"The correlation of {both} is {value!r}. It must join two different inputs, and lie strictly between "
                "-1 and 1. If one input fixes the other, compute that one in your model."
            )
        if abs(given.setdefault(frozenset((i, j)), float(value)) - float(value)) > 1e-9:
            raise ValueError(f"{both} are given two different correlations. Keep one.")
    variables = {j: _Variable(named, j, rank) for j in {j for pair, value in given.items() if value for j in pair}}
    for (i, j), value in given.items():
        scores[i, j] = scores[j, i] = _of_scores(variables[i], variables[j], value) if value else 0.0
    return Inputs(named.names, named.marginals, Copula.of(scores, named.names, named.is_discrete))


def _pairs(inputs: Inputs, correlations: Any) -> Iterator[tuple[int, int, Any]]:
    if isinstance(correlations, Mapping):
        for pair, value in correlations.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise ValueError(
                    f"Each key of the correlations is a pair of names, such as ('k', 'load'), not {pair!r}."
                )
            yield inputs.column(pair[0]), inputs.column(pair[1]), value
        return
    rows = columns = list(range(len(inputs)))
    if are_names(labels := list(getattr(correlations, "columns", ()))):
        columns = match(list(map(str, labels)), inputs.names, "input")
        row_labels = list(getattr(correlations, "index", ()))
        rows = match(list(map(str, row_labels)), inputs.names, "input") if are_names(row_labels) else columns
    matrix = np.asarray(correlations, dtype=float)
    if matrix.shape != (len(rows), len(columns)):
        raise ValueError(
            f"The correlations must be a dict by pairs of names, or a matrix of shape {(len(rows), len(columns))}, not "
            f"one of shape {matrix.shape}."
        )
    for (i, j), value in zip(itertools.product(rows, columns), matrix.ravel().tolist(), strict=True):
        if i != j:
            yield i, j, value
        elif abs(value - 1) > 1e-9:
            raise ValueError(f"{inputs.names[i]!r} has {value:g} on the diagonal. Pass correlations, not covariances.")


class _Variable:
    """An input, or its rank, as a function of its normal score, with mean 0 and variance 1."""

    def __init__(self, inputs: Inputs, column: int, is_rank: bool) -> None:
        self.name = inputs.names[column]
        law = inputs.marginals[column]
        if not law.max_degree:
            raise ValueError(f"Input {self.name!r} is fixed, so it has no correlation. Leave it out of them.")
        roots = np.exp(-(GRID**2) / 4)
        roots /= np.linalg.norm(roots)
        values = _ranks(law) if is_rank else law.transform.physical(standard_values(law))
        #: At the scores of the grid, times the root of each one's probability.
        self.values = (values - roots**2 @ values) * roots
        self.values /= np.linalg.norm(self.values)
        if not np.sum(self.values[np.abs(GRID) > 8] ** 2) < 0.01:
            raise ValueError(
                f"Input {self.name!r} seems to have no finite variance, and so no Pearson correlation. Pass rank=True."
            )
        #: Its coefficients on Hermite's polynomials.
        self.coefficients = np.zeros(_TERMS)
        previous = np.zeros_like(roots)
        current = roots
        for k in range(1, _TERMS):
            previous, current = current, (GRID * current - np.sqrt(k - 1) * previous) / np.sqrt(k)
            self.coefficients[k] = current @ self.values


def _ranks(law: Marginal) -> Array:
    return law.standard_probability(standard_values(law)) if law.is_discrete else np.asarray(ndtr(GRID))


def _of_scores(first: _Variable, second: _Variable, correlation: float) -> float:
    """By Mehler's formula, scores with the correlation ρ give two variables the correlation Σ a_k b_k ρ^k."""
    from scipy.optimize import brentq

    series = np.polynomial.Polynomial(first.coefficients * second.coefficients)
    least, most = series(np.array([-0.99999, 0.99999]))
    if not least < correlation < most:
        raise ValueError(
            f"With their distributions, {first.name!r} and {second.name!r} can have a correlation only between "
            f"{least:.3f} and {most:.3f}, not {correlation:g}. Weaken it, or give Spearman's with rank=True."
        )
    return round(float(brentq(series - correlation, -1, 1)), 10)
