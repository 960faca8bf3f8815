"""Tell what kind of input a user has given, and build its law."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.discrete import constant, discrete_marginal, is_discrete
from polylevel.polynomials.distributions import read_law
from polylevel.polynomials.families import marginal_of
from polylevel.polynomials.marginal import Marginal
from polylevel.polynomials.measured import kde_law, measured_marginal


class Group(NamedTuple):
    """Inputs that were given together, and the correlations of their normal scores."""

    names: list[str]
    laws: list[Any]
    correlation: Array


def groups_of(inputs: Any) -> Iterator[Group]:
    """Each entry of a dict or a list is one input, or a multivariate normal."""
    if _is_multivariate_normal(inputs):
        inputs = [inputs]
    if isinstance(inputs, Mapping):
        entries = list(inputs.items())
    elif isinstance(inputs, Sequence) and not isinstance(inputs, str):
        entries = [(None, given) for given in inputs]
    else:
        raise TypeError(
            "inputs must be a dict or a list of scipy.stats distributions, one for each input, "
            f"such as {{'k': stats.uniform(1, 2)}}, not {type(inputs).__name__}."
        )
    count = 0
    for key, given in entries:
        if _is_multivariate_normal(given):
            group = _normal_group(key, given, count)
        else:
            group = Group([f"y{count + 1}" if key is None else str(key)], [given], np.ones((1, 1)))
        count += len(group.names)
        yield group


def read_marginal(name: str, given: Any) -> Marginal:
    if isinstance(given, Marginal):
        return given
    if isinstance(given, Real):
        return constant(name, given)
    if isinstance(given, list | tuple | range) or hasattr(given, "__array__"):
        return measured_marginal(name, given)
    from scipy import stats

    if isinstance(given, stats.gaussian_kde):
        return marginal_of(name, kde_law(name, given))
    return discrete_marginal(name, given) if is_discrete(given) else marginal_of(name, read_law(name, given))


def _is_multivariate_normal(given: Any) -> bool:
    return type(given).__name__ == "multivariate_normal_frozen"


def _normal_group(key: Any, normal: Any, before: int) -> Group:
    from scipy import stats

    stem, first = ("y", before + 1) if key is None else (key, 1)
    names = list(map(str, key)) if isinstance(key, tuple) else [f"{stem}{first + j}" for j in range(normal.dim)]
    if len(names) != normal.dim:
        raise ValueError(f"The multivariate normal has {normal.dim} variables, but {len(names)} names: {key!r}.")
    stds = np.sqrt(np.diag(normal.cov))
    laws = [stats.norm(mean, std) if std else float(mean) for mean, std in zip(normal.mean, stds, strict=True)]
    correlation = normal.cov / np.maximum(np.outer(stds, stds), 1e-300)
    np.fill_diagonal(correlation, 1)
    # SciPy reads the lower triangle alone.
    return Group(names, laws, np.tril(correlation) + np.tril(correlation, -1).T)
