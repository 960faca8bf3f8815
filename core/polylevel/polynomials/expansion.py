"""A polynomial in an orthonormal basis: the surrogate that every method returns."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polylevel._pieces import row_blocks, spread
from polylevel._types import Array, PerOutput, Seed, whole_number
from polylevel.polynomials import export, storage
from polylevel.polynomials.index_sets import merge
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.joint_moments import even_points
from polylevel.polynomials.modes import Modes
from polylevel.polynomials.output.answers import OutputLaw, checked_probabilities, reported
from polylevel.polynomials.output.band import band
from polylevel.polynomials.outputs import Field, Outputs, spans
from polylevel.polynomials.products import Products, products_of
from polylevel.polynomials.sensitivity import Aggregated, Part, Sensitivity, fractions, no_error, warn_of_constants
from polylevel.polynomials.space import Space
from polylevel.polynomials.tails import assess_tails
from polylevel.polynomials.variance import VarianceParts

#: The most numbers in a covariance matrix (1 GB), and the most values of a field that get importance samples.
_MOST_COVARIANCES = 2**27
_MOST_TAILS = 2000
#: The moments of correlated inputs take each law from a table, which is about this good.
_TABLE_ERROR = 1e-5


@dataclass(frozen=True, eq=False, repr=False)
class Expansion(Sensitivity):
    """A polynomial s(y) = Σ c_k φ_k(y) in an orthonormal basis: the surrogate that the methods return.

    Call it to evaluate it. Its moments and Sobol indices come from the coefficients, with no sampling.
    `s["lift"]` is the surrogate of one output. Expansions can be added,
    subtracted and multiplied by a number; the result has no `error`.

    Attributes
    ----------
    space : Space
        The basis φ_k.
    coefficients : array
        (K,), or (K, Q) for several outputs, which adds a trailing axis to every statistic. A read-only copy.
        A field has a column for each of its modes, and an entry in the statistics for each of its values.
    error : float or (Q,) array, optional
        A bound on the L2 distance to the function that it stands for. The intervals follow from it, and raise
        ValueError without it. A field has one, in its own norm.
    held : tuple of int
        The positions of the inputs in which the value is held constant past the range that models run in.
    modes : object
        The outputs' names, and as `modes.shapes[name]` the (r, Q) shapes that each field is a sum of.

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
    held: tuple[int, ...] = dataclasses.field(default=(), kw_only=True)
    modes: Modes = dataclasses.field(default=Modes(), kw_only=True)

    def __post_init__(self) -> None:
        coefficients = np.array(self.coefficients, dtype=float)
        if coefficients.ndim not in (1, 2) or len(coefficients) != len(self.space):
            K = len(self.space)
            raise ValueError(f"Coefficients must have shape ({K},) or ({K}, Q), not {coefficients.shape}.")
        if self.outputs and sum(self.modes.widths) != coefficients[0].size:
            raise ValueError(f"The coefficients' {coefficients[0].size} columns do not fit the outputs {self.outputs}.")
        coefficients.flags.writeable = False
        object.__setattr__(self, "coefficients", coefficients)

    @property
    def inputs(self) -> Inputs:
        """The inputs of the space."""
        return self.space.inputs

    @property
    def outputs(self) -> Outputs:
        """The outputs' names, as a tuple. It is empty if they have none."""
        return self.modes.outputs

    @property
    def field(self) -> Field:
        """Its one output, with the coordinates and the norm, if that is a field."""
        if len(self.outputs) != 1 or not self.outputs.fields:
            raise ValueError(f"This is not the surrogate of one field. Its fields are {list(self.outputs.fields)}.")
        return self.outputs.fields[self.outputs[0]]

    @property
    def averaged(self) -> "Expansion":
        """With each field replaced by its mean over its domain, which its `error` bounds too."""
        if not self.modes.shapes:
            return self
        modes = Modes(Outputs(f"mean of {name}" if name in self.modes.shapes else name for name in self.outputs))
        means = self.modes.averages(self._columns)
        return Expansion(
            self.space, means if len(self.outputs) > 1 else means[:, 0], self.error, held=self.held, modes=modes
        )

    def __repr__(self) -> str:
        outputs = "" if self.coefficients.ndim == 1 else f", {self.coefficients.shape[1]} outputs"
        outputs = f", for {', '.join(self.outputs)}" if self.outputs else outputs
        return f"Expansion({len(self.space)} terms in {', '.join(self.inputs.names)}{outputs})"

    def __getitem__(self, output: str | int) -> "Expansion":
        position = self.outputs.position(output) if isinstance(output, str) else range(self._output_count)[output]
        modes = self.modes.only(position) if self.outputs else self.modes
        columns = spans(self.modes.widths)[position] if self.outputs else slice(position, position + 1)
        error = None if self.error is None else np.broadcast_to(self.error, self._output_count)[position]
        own = self._columns[:, columns]
        return Expansion(self.space, own if modes.shapes else own[:, 0], error, held=self.held, modes=modes)

    # Or NumPy would take it for a sequence of its outputs.
    __iter__ = None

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
        if factors.shape not in ((), (1,), (self._output_count,)):
            raise ValueError(
                f"An expansion is multiplied by one number, or by one for each output, not by an array of shape "
                f"{factors.shape}. To scale its terms, use Expansion(s.space, s.coefficients * factors)."
            )
        if self.modes.shapes and factors.size > 1:
            factors = factors.repeat(self.modes.widths)
        return Expansion(self.space, self.coefficients * factors, held=self.held, modes=self.modes)

    __rmul__ = __mul__
    # NumPy and pandas then leave `factors * s` to `__rmul__`, and do not make an array of expansions.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    @property
    def mean(self) -> PerOutput:
        """The mean under the inputs' law. For independent inputs, it is the coefficient of the constant."""
        return self._shaped(self.modes.values(self._parts.mean(self._columns)))

    @property
    def variance(self) -> PerOutput:
        """The variance under the inputs' law. For independent inputs, the sum of the other coefficients' squares."""
        return self._shaped(self._for_values(self._parts.variance))

    @property
    def std(self) -> PerOutput:
        """The standard deviation under the inputs' law."""
        return np.sqrt(self.variance)

    @property
    def norm(self) -> PerOutput:
        """The L2 norm under the inputs' law."""
        if self.inputs.copula or self.modes.shapes:
            return np.hypot(self.mean, self.std)
        return np.hypot.reduce(self.coefficients, axis=0, initial=0)

    def covariance(self, rows: Any = slice(None), columns: Any = None) -> Array:
        """The covariances between the outputs, or between the values of a field.

        Parameters
        ----------
        rows, columns : slice, or sequence of int, optional
            The positions of the values, by default all. Without `columns`, they are the rows.

        Returns
        -------
        2-D array
            Of at most 2^27 numbers.
        """
        positions = np.arange(sum(self.outputs.sizes) or self._columns.shape[1])
        left, right = (np.atleast_1d(positions[own]) for own in (rows, rows if columns is None else columns))
        if len(left) * len(right) > _MOST_COVARIANCES:
            raise ValueError(
                f"A matrix of {len(left):,} by {len(right):,} covariances is past the limit of {_MOST_COVARIANCES:,} "
                "numbers. Choose some values, as in covariance(slice(None, None, 100))."
            )
        if not self.modes.shapes:
            return self._parts.covariance(self._columns[:, left], self._columns[:, right])
        of_modes = self._parts.covariance(self._columns, self._columns)
        return self.modes.selected(self.modes.selected(of_modes, left).T, right)

    @cached_property
    def aggregated(self) -> Sensitivity:
        """The indices of all its values together, each weighted by its variance; for a field, in the field's norm."""
        bound = None if self.error is None else lambda: float(np.linalg.norm(self._output_bounds))
        return Aggregated(self, self._columns, bound)

    def sensitivity_table(self) -> Any:
        import pandas as pd

        if self._output_count > 1:
            tables = {name: self[name].sensitivity_table() for name in self.outputs or range(self._output_count)}
            return pd.concat(tables, names=["output"])
        return self.aggregated.sensitivity_table()

    sensitivity_table.__doc__ = Sensitivity.sensitivity_table.__doc__

    @property
    def mean_interval(self) -> tuple[PerOutput, PerOutput]:
        """The lower and upper ends of mean ± `error`, widened for inputs that are cut off or correlated."""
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

    def band(self, probabilities: ArrayLike = (0.05, 0.5, 0.95), *, samples: int = 2**12, rng: Seed = 0) -> Array:
        """Quantiles of every value from one sample: quick for a field of any size, but not for far tails.

        Parameters
        ----------
        probabilities : float or array
            Each must leave at least ten samples on either side.
        samples, rng
            As for `output_samples`.

        Returns
        -------
        array
            With the shape of `probabilities`, and a last axis for the values.
        """
        asked = checked_probabilities(probabilities)
        return self._shaped(
            band(self._column_samples(samples, rng).reshape(-1, self._columns.shape[1]), self.modes, asked)
        )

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
        return self.modes.values(self._column_samples(samples, rng))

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
        self._require_own_errors()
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
        self._require_own_errors()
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
        storage.write(path, self._contents)

    def export(self, path: str | PathLike[str], function: str = "surrogate") -> None:
        """Write the surrogate as source code that needs only NumPy, or only C's libm.

        The Python function takes and returns arrays as this object does. The C function is
        `void surrogate(const double *y, double *values)`, for one point. Neither checks the inputs' ranges.

        Parameters
        ----------
        path : str or path
            It ends in .py or .c.
        function : str
            The function's name.
        """
        export.export(path, self._contents, function)

    @property
    def _sizes(self) -> tuple[Array, Array]:
        """Each output's mean and standard deviation; of a field, their norms."""
        stds = np.sqrt(self._parts.variance(self._columns))
        return self.modes.norms(self._parts.mean(self._columns)), self.modes.norms(stds)

    @property
    def _contents(self) -> storage.Contents:
        return storage.Contents(self.space, self.coefficients, self.error, self.held, self.modes)

    @property
    def _columns(self) -> Array:
        return self.coefficients.reshape(len(self.space), -1)

    @property
    def _output_count(self) -> int:
        return len(self.outputs) or self._columns.shape[1]

    def _shaped(self, array: Array) -> PerOutput:
        """Without the last axis, if the coefficients have none for the outputs."""
        return array if self.coefficients.ndim == 2 else array[..., 0][()]

    def _for_values(self, statistic: Callable[[Array], Array]) -> Array:
        return np.concatenate(list(map(statistic, self.modes.blocks(self._columns))), axis=-1)

    def _column_samples(self, samples: int, rng: Seed) -> Array:
        from scipy.stats import qmc

        count = 1 << (whole_number("samples", samples, 2, 2**26) - 1).bit_length()
        engine = qmc.Sobol(len(self.inputs), rng=rng)
        step = min(count, 2**14)
        points = (self.inputs.quantile(engine.random(step), tabulated=True) for _ in range(count // step))
        return np.concatenate([self.space.products.apply(self._z(y), self.coefficients) for y in points])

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
        return self.modes.values(out[0] if single else out)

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
    def _output_bounds(self) -> Array:
        """The L2 error, and what cut tails and quadrature can do to a moment."""
        if self.error is None:
            raise no_error()
        error = np.broadcast_to(self.error, self._output_count)
        widths = np.array(self.modes.widths or 1)
        tails = assess_tails(self.space, self._columns, (error / np.sqrt(widths)).repeat(widths))
        std = np.sqrt(self._parts.variance(self._columns))
        # The polynomials of laws other than the uniform one come from a quadrature rule that is about this good.
        rule_error = 0.0 if all(law.is_uniform for law in self.inputs.marginals) else 2e-7
        further = rule_error * std + sum(tail.shift for tail in tails)
        if self.inputs.copula:
            coarse = self._coarse_parts
            changes = coarse.mean(self._columns) - self._parts.mean(self._columns)
            further += 2 * np.hypot(changes, np.sqrt(coarse.variance(self._columns)) - std) + _TABLE_ERROR * std
        return error + self.modes.norms(further)

    @property
    def _bound(self) -> PerOutput:
        self._require_own_errors()
        return self._shaped(self._output_bounds)

    def _require_own_errors(self) -> None:
        if self.error is None:
            raise no_error()
        if self.modes.shapes:
            raise ValueError(
                "A field's error is one number in its norm. It bounds the error of the whole mean and standard "
                "deviation in that norm, but of no single value. Use s[name] for the other outputs, s.aggregated for a "
                "field's indices, or make that value an output of its own."
            )

    def _law(self, samples: int, rng: Seed) -> OutputLaw:
        if not self.modes.shapes:
            return OutputLaw(self.space, self.coefficients, self.error, self.held, samples, rng)
        if sum(self.outputs.sizes) > _MOST_TAILS:
            raise ValueError(f"Tails are sampled for at most {_MOST_TAILS:,} values of a field. Use band().")
        errors = None if self.error is None else self._errors_of_values * ~self._is_of_field
        return OutputLaw(self.space, self.modes.values(self._columns), errors, self.held, samples, rng)

    @property
    def _errors_of_values(self) -> Array:
        errors = np.broadcast_to(0.0 if self.error is None else self.error, len(self.outputs))
        return errors.repeat(self.outputs.sizes)

    @property
    def _is_of_field(self) -> np.ndarray:
        return np.repeat([name in self.outputs.fields for name in self.outputs], self.outputs.sizes)

    def _fractions(self, part: Part, parts: VarianceParts) -> Array:
        shares = self._for_values(lambda coefficients: fractions(part, parts, coefficients))
        is_constant = np.isnan(shares.reshape(-1, shares.shape[-1])[0]) & np.isfinite(self.coefficients).all()
        if self.modes.shapes:
            # Where a field is pinned, as on a boundary, its surrogate varies only by its error.
            return np.where(self._is_of_field & (self.std < self._errors_of_values), np.nan, shares)
        if is_constant.any():
            listed = [self.outputs[q] if self.outputs else q for q in np.flatnonzero(is_constant).tolist()]
            warn_of_constants("The surrogate is" if self.coefficients.ndim == 1 else f"Outputs {listed} are")
        return self._shaped(shares)

    @property
    def _relative_error(self) -> PerOutput:
        return self._bound / self.std


class Size(NamedTuple):
    mean: PerOutput
    std: PerOutput
    norm: PerOutput


def rough_size(polynomial: Expansion) -> Size:
    """For a method, which asks often. It is exact for independent inputs, and good to a per cent or so for others."""
    coefficients = polynomial.coefficients
    if polynomial.inputs.copula:
        values = polynomial.space.products.apply(even_points(polynomial.inputs), coefficients)
        mean = values.mean(axis=0)
        std = (values - values[0]).std(axis=0)
    else:
        varies = polynomial.space.indices.any(axis=1)
        mean = coefficients[~varies].sum(axis=0)
        std = np.sqrt(np.square(coefficients[varies]).sum(axis=0))
    return Size(mean, std, np.hypot(mean, std))


def add(expansions: Sequence[Expansion]) -> Expansion:
    """The sum, as one expansion on the union of the index sets."""
    first = expansions[0]
    modes = reduce(Modes.joined, (part.modes for part in expansions))
    for other in expansions[1:]:
        if not first.inputs.same_laws(other.inputs) or first.coefficients.shape[1:] != other.coefficients.shape[1:]:
            raise ValueError("Only expansions with the same inputs and the same number of outputs can be added.")
    indices, coefficients = merge([(part.space.indices, part.coefficients) for part in expansions])
    held = tuple(sorted({j for part in expansions for j in part.held}))
    return Expansion(Space(first.inputs, indices), coefficients, held=held, modes=modes)


def load(path: str | PathLike[str]) -> Expansion:
    """Read a surrogate that `Expansion.save` wrote. Nothing in the file is executed or unpickled.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    Expansion
        With its inputs, its outputs' names and its `error`. A `Fit` comes back without its `diagnostics`.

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
    space, coefficients, error, held, modes = storage.read(path)
    return Expansion(space, coefficients, error, held=held, modes=modes)
