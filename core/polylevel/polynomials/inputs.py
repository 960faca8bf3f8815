"""Named inputs, and their joint law."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from polylevel._pieces import row_blocks
from polylevel._types import Array, IntArray, whole_number
from polylevel.polynomials import labels
from polylevel.polynomials.copula import Copula
from polylevel.polynomials.marginal import Marginal, uniform
from polylevel.polynomials.reading import groups_of, read_marginal

MAX_INPUTS = 1000


@dataclass(frozen=True, eq=False)
class Inputs:
    """The names and laws of a model's inputs, in the order of the columns of its points.

    There is no need to call the constructor. Wherever `inputs` is asked for, pass a dict by name or a list, the
    result of `correlated`, or `Inputs.uniform(N)`. An entry is a `scipy.stats` distribution, a number, a 1-D array of
    measurements, a `gaussian_kde`, or a multivariate normal under a tuple of names. `len(inputs)` is N.

    Attributes
    ----------
    names : tuple of str
        The inputs' names. Those of a list are y1, y2, ...
    marginals : tuple
        Each input's law and orthonormal polynomials. Models run only between its `lower` and `upper`, which cut
        off a probability of 1e-9 on each unbounded side; `support` is the distribution's own range.
    copula : object or None
        What joins the correlated inputs, if there are any.
    """

    names: tuple[str, ...]
    marginals: tuple[Marginal, ...] = ()
    copula: Copula | None = None

    def __post_init__(self) -> None:
        if len(self.names) != len(self.marginals) or not all(isinstance(law, Marginal) for law in self.marginals):
            raise TypeError(
                "Inputs is not built from distributions. Pass their dict or list itself wherever inputs are asked "
                "for, as in Model(f, {'k': stats.uniform(1, 2)}), and read model.inputs."
            )

    @classmethod
    def uniform(cls, N: int, lower: float = -1.0, upper: float = 1.0) -> "Inputs":
        """Inputs y1, ..., yN, each uniform on [lower, upper]. This needs no SciPy distribution.

        Parameters
        ----------
        N : int
            The number of inputs, from 1 to 1,000.
        lower, upper : float
            The finite ends of their common range.

        Returns
        -------
        Inputs
        """
        if not -np.inf < lower < upper < np.inf:
            raise ValueError(f"A uniform input needs finite lower < upper, not {lower} and {upper}.")
        return as_inputs([uniform(lower, upper)] * whole_number("The number of inputs", N, 1, MAX_INPUTS))

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Inputs({', '.join(self.names)})"

    def column(self, name: str | int) -> int:
        """The position of an input.

        Parameters
        ----------
        name : str or int
            Its name, or that position itself, counted from 0.

        Returns
        -------
        int
        """
        if isinstance(name, int | np.integer) and 0 <= name < len(self):
            return int(name)
        return labels.match([str(name)], self.names, "input")[0]

    def in_order(self, y: Any) -> Array:
        """Convert points to an array whose last axis follows `names`, without checking its shape.

        Parameters
        ----------
        y : array or labelled data
            Whatever has labels, such as a data frame, a series or a dict, is read by them, and may leave out the
            fixed inputs.

        Returns
        -------
        array
        """
        return labels.in_order(y, self.names, self.fixed)

    def points(self, y: ArrayLike) -> Array:
        """Convert points as `in_order` does, and check their shape.

        Parameters
        ----------
        y : array or labelled data
            One row a point and one column an input.

        Returns
        -------
        (M, N) array
        """
        points = self.in_order(y)
        if points.ndim != 2 or points.shape[1] != len(self):
            raise ValueError(
                f"Points must have shape (M, {len(self)}), one row a point and one column an input, not {points.shape}."
            )
        return points

    def find_outside(self, y: Array, slack: float = 1e-5) -> tuple[int, int] | None:
        """Find the first entry that is NaN or outside its input's range.

        Parameters
        ----------
        y : (M, N) array
            Points in physical units.
        slack : float
            How far an entry may pass the range, as a share of the width in which models run.

        Returns
        -------
        (int, int) or None
            Its row and column, if there is one.
        """
        lower, upper, width, pole = self._limits
        low = np.maximum(lower - slack * width, pole)
        high = upper + slack * width
        for rows in row_blocks(len(y), len(self), entries=2**18):
            inside = (y[rows] >= low) & (y[rows] <= high)
            if not inside.all():
                return divmod(rows.start * len(self) + int(inside.argmin()), len(self))
        return None

    def first_outside(self, y: Array) -> str | None:
        """Describe the first entry that its input cannot take.

        Parameters
        ----------
        y : (M, N) array
            Points in physical units.

        Returns
        -------
        str or None
            A sentence, if there is such an entry.
        """
        if (found := self.find_outside(y)) is None:
            return None
        row, column = found
        low, high = self.marginals[column].support
        return f"Row {row} has {self.names[column]} = {y[row, column]:g}, outside its range [{low:g}, {high:g}]."

    def warn_outside(self, y: Array) -> None:
        """Give the sentence of `first_outside`, if there is one, as a RuntimeWarning.

        Parameters
        ----------
        y : (M, N) array
            Points in physical units.
        """
        if complaint := self.first_outside(y):
            warnings.warn(f"{complaint} The error estimate does not hold there.", RuntimeWarning, stacklevel=3)

    def standardise(self, y: Array) -> Array:
        """Map points to the standard variables z, in which the polynomials are written.

        Parameters
        ----------
        y : (M, N) array
            Points in physical units.

        Returns
        -------
        (M, N) array
            The range that models run in becomes [−1, 1].
        """
        origin, factor, offset, curved = self._linear_map
        z = np.ascontiguousarray((y - origin) * factor - offset)
        for column in curved:
            z[:, column] = self.marginals[column].transform.standardise(y[:, column])
        return z

    def physical(self, z: Array) -> Array:
        """The inverse of `standardise`.

        Parameters
        ----------
        z : (M, N) array
            Points in the standard variables.

        Returns
        -------
        (M, N) array
            Points in physical units, clipped to the range that models run in.
        """
        return np.column_stack([law.physical(z[:, j]) for j, law in enumerate(self.marginals)])

    def quantile(self, probabilities: Array, tabulated: bool = False) -> Array:
        """Map points of the unit cube to points that follow the inputs' law.

        Parameters
        ----------
        probabilities : (M, N) array or labelled data
            Each from 0 to 1.
        tabulated : bool
            Whether to use each law's fine histogram instead of SciPy's own function. Inputs that were loaded from
            a file always do.

        Returns
        -------
        (M, N) array
            Points in physical units, within the range that models run in.
        """
        lower, width, others = self._uniform_map
        probabilities = self._coupled(self.in_order(probabilities))
        y = probabilities * width
        y += lower
        for j in others:
            y[:, j] = self.marginals[j].quantile(probabilities[:, j], tabulated)
        return y

    def probability(self, y: Array) -> Array:
        """The inverse of `quantile`. Of an uncorrelated continuous input, it is the distribution function.

        Parameters
        ----------
        y : (M, N) array or labelled data
            Points in physical units.

        Returns
        -------
        (M, N) array
            Points of the unit cube.
        """
        y = self.in_order(y)
        probabilities = np.column_stack([law.probability(y[:, j]) for j, law in enumerate(self.marginals)])
        if self.copula:
            probabilities[:, self.copula.columns] = self.copula.decouple(probabilities[:, self.copula.columns])
        return probabilities

    def standard_quantile(self, probabilities: Array) -> Array:
        """`quantile`, by each law's histogram and in the standard variables.

        Parameters
        ----------
        probabilities : (M, N) array
            Each from 0 to 1.

        Returns
        -------
        (M, N) array
        """
        coupled = self._coupled(probabilities)
        return np.column_stack([law.standard_quantile(coupled[:, j]) for j, law in enumerate(self.marginals)])

    def same_laws(self, other: "Inputs") -> bool:
        """Whether two sets of inputs have the same names and laws, in the same order.

        Parameters
        ----------
        other : Inputs
            The second set.

        Returns
        -------
        bool
        """
        return self is other or (
            self.names == other.names
            and all(map(Marginal.same_law, self.marginals, other.marginals))
            and np.array_equal(self.score_correlation, other.score_correlation)
        )

    @property
    def score_correlation(self) -> Array:
        """The (N, N) correlations of the inputs' normal scores."""
        correlation = np.eye(len(self))
        if self.copula:
            correlation[np.ix_(self.copula.columns, self.copula.columns)] = self.copula.correlation
        return correlation

    @cached_property
    def independent(self) -> "Inputs":
        """The same inputs with no correlation."""
        return Inputs(self.names, self.marginals) if self.copula else self

    @cached_property
    def is_discrete(self) -> np.ndarray:
        """For each input, whether it takes only certain values. A fixed one does."""
        return np.array([law.is_discrete for law in self.marginals])

    @cached_property
    def fixed(self) -> dict[str, float]:
        """The values of the inputs that have only one."""
        return {name: law.lower for name, law in zip(self.names, self.marginals, strict=True) if not law.max_degree}

    def _coupled(self, probabilities: Array) -> Array:
        if self.copula:
            probabilities = probabilities.copy()
            probabilities[:, self.copula.columns] = self.copula.couple(probabilities[:, self.copula.columns])
        return probabilities

    @cached_property
    def max_degrees(self) -> Array:
        """The highest degree that each input allows: 4,096 if it is uniform, else 256, and fewer than its values."""
        return np.array([law.max_degree for law in self.marginals])

    @property
    def linear_terms(self) -> IntArray:
        """The indices of the constant, and of a linear term in each input that varies."""
        return np.eye(len(self) + 1, len(self), -1, dtype=np.int64)[np.append(True, self.max_degrees > 0)]

    @cached_property
    def recurrences(self) -> tuple[Array, Array]:
        """Every input's a and b in b[k+1] φ[k+1] = (z − a[k]) φ[k] − b[k] φ[k−1], padded to one length."""
        a, b = np.zeros((2, len(self), self.max_degrees.max() + 1))
        for j, law in enumerate(self.marginals):
            a[j, : len(law.a)] = law.a
            b[j, : len(law.b)] = law.b
        return a, b

    @cached_property
    def _limits(self) -> tuple[Array, Array, Array, Array]:
        """Each input's finite ends, the width in which models run, and the least value that its transform takes."""
        lower, upper = np.clip([law.support for law in self.marginals], -1e300, 1e300).T
        widths = np.array([law.upper - law.lower or abs(law.lower) for law in self.marginals])
        poles = [law.transform.origin if law.transform.kind == "log" else -np.inf for law in self.marginals]
        return lower, upper, widths, np.nextafter(poles, np.inf)

    @cached_property
    def _uniform_map(self) -> tuple[Array, Array, list[int]]:
        ranges = [(law.lower, law.upper) for law in self.marginals]
        # Arithmetic along a few columns is slow, so one common range is applied as scalars.
        lower, upper = np.array(ranges[0] if len(set(ranges)) == 1 else ranges).T
        return lower, upper - lower, [j for j, law in enumerate(self.marginals) if not law.is_uniform]

    @cached_property
    def _linear_map(self) -> tuple[Array, Array, Array, list[int]]:
        maps = [law.transform for law in self.marginals]
        origin, factor, offset = np.array([(t.origin, 1 / (t.unit * t.scale), t.shift / t.scale) for t in maps]).T
        return origin, factor, offset, [j for j, t in enumerate(maps) if t.kind != "linear"]


InputsLike: TypeAlias = Inputs | Mapping[str, Any] | Sequence[Any]


def as_inputs(inputs: InputsLike) -> Inputs:
    """Read a dict of inputs by name, or a list of them, which is named y1, y2, ..."""
    if isinstance(inputs, Inputs):
        return inputs
    groups = list(groups_of(inputs))
    names = tuple(name for group in groups for name in group.names)
    if not 1 <= len(names) <= MAX_INPUTS:
        raise ValueError(f"There must be from 1 to {MAX_INPUTS} inputs, not {len(names)}.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Two inputs are named {repeated[0]!r}. Rename one.")
    laws = [law for group in groups for law in group.laws]
    built: dict[int, Marginal] = {}
    for name, given in zip(names, laws, strict=True):
        if id(given) not in built:
            built[id(given)] = read_marginal(name, given)
    apart = Inputs(names, tuple(built[id(given)] for given in laws))
    if len(apart.fixed) == len(apart):
        raise ValueError(
            "Every input is a fixed number. Give at least one a distribution, such as stats.uniform(1, 2)."
        )
    if len(groups) == len(names):
        return apart
    correlation = block_diag(*(group.correlation for group in groups))
    return Inputs(names, apart.marginals, Copula.of(correlation, names, apart.is_discrete))
