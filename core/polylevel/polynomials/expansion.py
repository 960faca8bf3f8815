"""A polynomial in an orthonormal basis: the surrogate that every method returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from polylevel._types import Array, PerOutput
from polylevel.polynomials import export, storage
from polylevel.polynomials.index_sets import merge
from polylevel.polynomials.joint_moments import even_points
from polylevel.polynomials.modes import Modes
from polylevel.polynomials.output.distribution import Distribution
from polylevel.polynomials.outputs import Outputs, spans
from polylevel.polynomials.space import Space


@dataclass(frozen=True, eq=False, repr=False)
class Expansion(Distribution):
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

    def sensitivity_table(self) -> Any:
        """All indices by name, with their intervals. Those of a field are aggregated, and fixed inputs are left out.

        Returns
        -------
        DataFrame
            With the columns value, low and high. Its rows are labelled by the kind of index (first, total, shapley or
            second) and the input or pair; and before those by the output, if there are several. The intervals are NaN
            without an `error`.
        """
        import pandas as pd

        if self._output_count == 1:
            return self.aggregated.table()
        tables = {name: self[name].aggregated.table() for name in self.outputs or range(self._output_count)}
        return pd.concat(tables, names=["output"])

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
    def _contents(self) -> storage.Contents:
        return storage.Contents(self.space, self.coefficients, self.error, self.held, self.modes)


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
