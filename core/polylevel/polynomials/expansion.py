"""A polynomial in an orthonormal basis: the surrogate that every method returns."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from polylevel._pieces import row_blocks, spread
from polylevel._types import Array, PerOutput, Seed, whole_number
from polylevel.polynomials import sensitivity, storage
from polylevel.polynomials.index_sets import merge
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.output.answers import OutputLaw, reported
from polylevel.polynomials.products import Products, products_of
from polylevel.polynomials.space import Space
from polylevel.polynomials.tails import assess_tails

Group = str | int | Iterable[str | int]


@dataclass(frozen=True, eq=False, repr=False)
class Expansion:
    """A polynomial s(y) = Σ c_k φ_k(y) in an orthonormal basis: the surrogate that the methods return.

    Call it to evaluate it. Its moments and Sobol indices come from the coefficients, with no sampling.
    Expansions can be added, subtracted and multiplied by a number; the result has no `error`.

    Attributes
    ----------
    space : Space
        The basis φ_k.
    coefficients : array
        (K,), or (K, Q) for several outputs, which adds a trailing axis to every statistic. A read-only copy.
    error : float or (Q,) array, optional
        A bound on the L2 distance to the function that it stands for. The intervals follow from it, and raise
        ValueError without it.
    held : tuple of int
        The positions of the inputs in which the value is held constant past the range that models run in.

    Examples
    --------
    >>> import polylevel as pl
    >>> space = pl.Space(pl.Inputs.uniform(2), [[0, 0], [1, 0], [0, 1]])
    >>> s = pl.Expansion(space, [1.0, 3.0, 4.0], error=0.1)
    >>> print(s([0.0, 0.0]), s.mean, s.std)
    1.0 1.0 5.0
    >>> s.sobol_first.round(2).tolist()
    [0.36, 0.64]
    >>> [round(float(end), 2) for end in s.mean_interval]
    [0.9, 1.1]
    """

    space: Space
    coefficients: Array
    error: PerOutput = None
    held: tuple[int, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        coefficients = np.array(self.coefficients, dtype=float)
        if coefficients.ndim not in (1, 2) or len(coefficients) != len(self.space):
            K = len(self.space)
            raise ValueError(f"Coefficients must have shape ({K},) or ({K}, Q), not {coefficients.shape}.")
        coefficients.flags.writeable = False
        object.__setattr__(self, "coefficients", coefficients)

    @property
    def inputs(self) -> Inputs:
        """The inputs of the space."""
        return self.space.inputs

    def __repr__(self) -> str:
        outputs = "" if self.coefficients.ndim == 1 else f", {self.coefficients.shape[1]} outputs"
        return f"Expansion({len(self.space)} terms in {', '.join(self.inputs.names)}{outputs})"

    def __call__(self, y: ArrayLike) -> PerOutput:
        """Evaluate the polynomial.

        Parameters
        ----------
        y : array or labelled data
            (M, N) points or one (N,) point, in physical units. Labelled data are read by their labels.

        Returns
        -------
        float or array
            (M,) values, or one value for one point, with a last axis for several outputs.

        Warns
        -----
        RuntimeWarning
            If a point is outside its input's range, where the error estimate does not hold.
        """
        return self._over_points(y, (), lambda block: self.space.products.apply(self._z(block), self.coefficients))

    def gradient(self, y: ArrayLike) -> Array:
        """The derivatives with respect to the inputs, in physical units.

        Parameters
        ----------
        y : array or labelled data
            (M, N) points or one (N,) point.

        Returns
        -------
        array
            (M, N), or (N,) for one point, with a last axis for several outputs. `error` does not bound their error.
        """
        return self._over_points(y, (len(self.inputs),), self._gradient)

    def __add__(self, other: "Expansion") -> "Expansion":
        return add([self, other]) if isinstance(other, Expansion) else NotImplemented

    def __sub__(self, other: "Expansion") -> "Expansion":
        return self + other * -1.0 if isinstance(other, Expansion) else NotImplemented

    def __mul__(self, factor: float | Array) -> "Expansion":
        factors = np.asarray(factor)
        if factors.dtype.kind not in "biuf":
            raise TypeError(f"An expansion can be multiplied only by real numbers, not by {factor!r}.")
        if factors.shape not in ((), (1,), self.coefficients.shape[1:]):
            raise ValueError(
                f"An expansion is multiplied by one number, or by one for each output, not by an array of shape "
                f"{factors.shape}. To scale its terms, use Expansion(s.space, s.coefficients * factors)."
            )
        return Expansion(self.space, self.coefficients * factors, held=self.held)

    __rmul__ = __mul__
    # NumPy and pandas then leave `factors * s` to `__rmul__`, and do not make an array of expansions.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    @property
    def mean(self) -> PerOutput:
        """The mean under the inputs' law: the coefficient of the constant."""
        return self.coefficients[~self._varies].sum(axis=0)

    @property
    def variance(self) -> PerOutput:
        """The variance under the inputs' law: the sum of the other coefficients' squares."""
        return np.square(self.coefficients[self._varies]).sum(axis=0)

    @property
    def std(self) -> PerOutput:
        """The standard deviation under the inputs' law."""
        return np.sqrt(self.variance)

    @property
    def norm(self) -> PerOutput:
        """The L2 norm under the inputs' law."""
        return np.hypot.reduce(self.coefficients, axis=0, initial=0)

    @property
    def sobol_first(self) -> Array:
        """The share of the variance that each input explains alone."""
        involved = self.space.indices > 0
        return self._shares(involved & (involved.sum(axis=1, keepdims=True) == 1))

    @property
    def sobol_total(self) -> Array:
        """The share of the variance that each input has a part in."""
        return self._shares(self.space.indices > 0)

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
        members = [group] if isinstance(group, str | int | np.integer) else group
        inside = np.isin(np.arange(len(self.inputs)), [self.inputs.column(member) for member in members])
        touches = self.space.indices[:, inside].any(axis=1)
        chosen = touches if total else touches & ~self.space.indices[:, ~inside].any(axis=1)
        return self._shares(np.reshape(chosen, (-1, 1)))[0]

    @property
    def mean_interval(self) -> tuple[PerOutput, PerOutput]:
        """The lower and upper ends of mean ± `error`, widened for inputs whose tails are cut off."""
        return self.mean - self._bound, self.mean + self._bound

    @property
    def std_interval(self) -> tuple[PerOutput, PerOutput]:
        """The lower and upper ends of std ± `error`, widened likewise, and at least 0."""
        return np.maximum(self.std - self._bound, 0), self.std + self._bound

    @property
    def variance_interval(self) -> tuple[PerOutput, PerOutput]:
        """The squares of `std_interval`."""
        low, high = self.std_interval
        return low**2, high**2

    def sobol_interval(self, indices: ArrayLike) -> tuple[Array, Array]:
        """The range of Sobol indices over all functions within `error` of the surrogate.

        An index is sin² of an angle, which the error turns by at most arcsin(error/std).

        Parameters
        ----------
        indices : float or array
            Any Sobol indices of this surrogate, as in `s.sobol_interval(s.sobol_total)`.

        Returns
        -------
        low, high : array
            With the shape of `indices`.
        """
        return sensitivity.share_interval(np.asarray(indices), self.std, self._bound)

    def output_samples(self, samples: int = 2**17, *, rng: Seed = 0) -> Array:
        """The values at scrambled Sobol' points of the inputs' law, as for a histogram.

        Parameters
        ----------
        samples : int
            The number of points, from 2 to 2^26. It is rounded up to a power of 2.
        rng : int or Generator
            The seed of the scrambling.

        Returns
        -------
        array
            A value for each point, with a last axis for several outputs.
        """
        from scipy.stats import qmc

        count = 1 << (whole_number("samples", samples, 2, 2**26) - 1).bit_length()
        engine = qmc.Sobol(len(self.inputs), rng=rng)
        step = min(count, 2**14)
        return np.concatenate(
            [self(self.inputs.quantile(engine.random(step), tabulated=True)) for _ in range(count // step)]
        )

    def quantile(self, probability: ArrayLike, *, samples: int = 2**17, rng: Seed = 0) -> PerOutput:
        """The surrogate's quantiles, under the inputs' whole laws.

        Parameters
        ----------
        probability : float or array
            From 1e-12 to 1 − 1e-12; or 0 or 1, for an end of the output's range if it has one.
        samples : int
            The Sobol' points for the body of the distribution. The tails get importance samples of their own.
        rng : int or Generator
            The seed of both.

        Returns
        -------
        float or array
            With the shape of `probability`, and a last axis for several outputs.

        Raises
        ------
        ValueError
            If all that is asked is out of reach. If only some is, that is NaN, with a warning.

        Warns
        -----
        RuntimeWarning
            If the surrogate's error leaves the model's own quantile open; see `quantile_interval`.
        """
        asked = np.asarray(probability, dtype=float)
        return reported(self._law(samples, rng).quantile(asked), "quantile", asked)

    def exceedance(self, threshold: ArrayLike, *, samples: int = 2**17, rng: Seed = 0) -> PerOutput:
        """P(surrogate > threshold), down to 1e-12, with a standard error of about 2% of it or of its complement.

        It is 0 only past the surrogate's largest value. The refusals and warnings are those of `quantile`.

        Parameters
        ----------
        threshold : float or array
            In the output's units.
        samples, rng
            As for `quantile`.

        Returns
        -------
        float or array
            With the shape of `threshold`, and a last axis for several outputs.
        """
        asked = np.asarray(threshold, dtype=float)
        return reported(self._law(samples, rng).exceedance(asked), "exceedance", asked)

    def quantile_interval(
        self, probability: ArrayLike, *, samples: int = 2**17, rng: Seed = 0
    ) -> tuple[PerOutput, PerOutput]:
        """The range of `quantile` over all functions within `error` of the surrogate, with the sampling's error.

        Parameters
        ----------
        probability, samples, rng
            As for `quantile`.

        Returns
        -------
        low, high : float or array
            Each shaped as the result of `quantile`. An end may be infinite where sampling does not reach.
        """
        self._require_error()
        answer = self._law(samples, rng).quantile(np.asarray(probability, dtype=float))
        return answer.low[()], answer.high[()]

    def exceedance_interval(
        self, threshold: ArrayLike, *, samples: int = 2**17, rng: Seed = 0
    ) -> tuple[PerOutput, PerOutput]:
        """The range of `exceedance` over all functions within `error` of the surrogate, with the sampling's error.

        Parameters
        ----------
        threshold, samples, rng
            As for `exceedance`.

        Returns
        -------
        low, high : float or array
            Each shaped as the result of `exceedance`.
        """
        self._require_error()
        answer = self._law(samples, rng).exceedance(np.asarray(threshold, dtype=float))
        return answer.low[()], answer.high[()]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the surrogate as plain arrays, in a NumPy .npz archive that `load` reads.

        Parameters
        ----------
        path : str or path
            A file in a folder that exists; no suffix is added. It holds either the old file or the whole new one
            at all times.
        """
        storage.write(path, storage.Contents(self.space, self.coefficients, self.error, self.held))

    def _over_points(self, y: ArrayLike, shape: tuple[int, ...], function: Callable[[Array], Array]) -> PerOutput:
        given = self.inputs.in_order(y)
        single = given.shape == (len(self.inputs),)
        points = self.inputs.points(given[None] if single else given)
        out = np.empty((len(points), *shape, *self.coefficients.shape[1:]))
        self.inputs.warn_outside(points)
        # Temporaries of this size stay in the processor's cache.
        width = min(len(self.inputs), 32) + math.prod(out.shape[1:]) // 8
        blocks = list(row_blocks(len(points), width, entries=2**17))
        # With many outputs, the matrix products have threads of their own.
        threads = len(blocks) if self.coefficients.ndim == 1 else 1
        for rows, values in zip(blocks, spread(function, (points[rows] for rows in blocks), threads), strict=True):
            out[rows] = values
        return out[0] if single else out

    def _z(self, y: Array) -> Array:
        z = self.inputs.standardise(y)
        for j in self.held:
            z[:, j] = np.clip(z[:, j], -1, 1)
        return z

    def _gradient(self, y: Array) -> Array:
        z = self._z(y)
        out = np.zeros((*y.shape, *self.coefficients.shape[1:]))
        for j, (products, coefficients) in self._derivatives.items():
            law = self.inputs.marginals[j]
            slope = law.transform.slope(y[:, j])
            if j in self.held:
                slope *= (law.lower <= y[:, j]) & (y[:, j] <= law.upper)
            out[:, j] = (products.apply(z, coefficients).T * slope).T
        return out

    @cached_property
    def _derivatives(self) -> dict[int, tuple[Products, Array]]:
        indices = self.space.indices
        return {
            j: (products_of(self.inputs, indices[terms], derivative=j), self.coefficients[terms])
            for j, terms in enumerate(indices.T > 0)
            if terms.any()
        }

    @cached_property
    def _varies(self) -> np.ndarray:
        return np.asarray(self.space.indices.any(axis=1))

    @cached_property
    def _bound(self) -> PerOutput:
        """The L2 error, and what cutting off the inputs' tails can do to a moment."""
        self._require_error()
        error = np.atleast_1d(self.error)
        tails = assess_tails(self.space, self.coefficients.reshape(len(self.space), -1), error)
        # The polynomials of laws other than the uniform one come from a quadrature rule that is about this good.
        rule_error = 0.0 if all(law.is_uniform for law in self.inputs.marginals) else 2e-7
        error = error + rule_error * self.std
        return (error + sum(tail.shift for tail in tails)).reshape(np.shape(self.error))[()]

    def _require_error(self) -> None:
        if self.error is None:
            raise ValueError(
                "This expansion carries no error bound, so it has no intervals. Surrogates from approximate() do; "
                "or give one, with Expansion(s.space, s.coefficients, error=...)."
            )

    def _law(self, samples: int, rng: Seed) -> OutputLaw:
        return OutputLaw(self.space, self.coefficients, self.error, self.held, samples, rng)

    def _shares(self, membership: np.ndarray) -> Array:
        return sensitivity.variance_shares(self.coefficients, self._varies, membership)


def add(expansions: Sequence[Expansion]) -> Expansion:
    """The sum, as one expansion on the union of the index sets."""
    first = expansions[0]
    for other in expansions[1:]:
        if not first.inputs.same_laws(other.inputs) or first.coefficients.shape[1:] != other.coefficients.shape[1:]:
            raise ValueError("Only expansions with the same inputs and the same number of outputs can be added.")
    indices, coefficients = merge([(part.space.indices, part.coefficients) for part in expansions])
    held = tuple(sorted({j for part in expansions for j in part.held}))
    return Expansion(Space(first.inputs, indices), coefficients, held=held)


def load(path: str | PathLike[str]) -> Expansion:
    """Read a surrogate that `Expansion.save` wrote. Nothing in the file is executed or unpickled.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    Expansion
        With its inputs and its `error`. A `Fit` comes back without its `diagnostics`.

    Raises
    ------
    ValueError
        If the file is not a whole surrogate, or has another format version.

    Examples
    --------
    >>> import polylevel as pl
    >>> space = pl.Space(pl.Inputs.uniform(1), pl.total_degree(1, 2))
    >>> pl.Expansion(space, [1.0, 0.5, 0.25]).save("surrogate.npz")
    >>> pl.load("surrogate.npz").coefficients.tolist()
    [1.0, 0.5, 0.25]
    """
    space, coefficients, error, held = storage.read(path)
    return Expansion(space, coefficients, error, held=held)
