"""A simulator with uncertain inputs, at one fidelity, a few, or a hierarchy of them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array, positive_number, whole_number
from polylevel.models.rates import Rates, RatesLike, as_rates
from polylevel.models.reference import Reference
from polylevel.models.simulator import Fidelities, ModelError, Simulator
from polylevel.polynomials.inputs import Inputs, InputsLike, as_inputs
from polylevel.polynomials.outputs import Outputs, OutputsLike

MAX_LEVEL = 40
Cost: TypeAlias = float | Sequence[float] | Callable[[int], float] | None


class Model:
    """A simulator with uncertain inputs, at one fidelity or at several, of which the last is the target.

    For levels that converge to a limit, such as ever finer meshes, use `Model.hierarchy`.

    Parameters
    ----------
    function : callable or list of callables
        One function, or up to 41 from coarse to fine. Each takes (M, N) points in physical units, with columns in
        the order of `inputs`, and returns (M,) values, (M, Q) for several outputs, or a dict of them by name.
    inputs : dict, list or Inputs
        A dict by name, or a list, which is named y1, y2, ... Each is a `scipy.stats` distribution, a number, or an
        array of measurements; see `Inputs`. They are independent unless they come from `correlated`.
    cost : float, list or callable, optional
        The cost of one run on each level, in any unit, or `cost(level)`. Without it, costs are measured seconds.
    outputs : str, Field, or a list of them, optional
        The outputs' names, in the order of the values. A field of one coordinate may be returned as the pair
        `(grid, values)`, and is then interpolated.
    vectorized : bool
        If False, each function takes one (N,) point at a time.
    timeout : float, optional
        A run that takes more than this many seconds has failed.
    cheap : bool
        Whether runs take less than about 10 ms, so that seconds of arithmetic to save some would be wasted. Without
        `cost`, measured seconds tell.
    rates : Rates or dict, optional
        Declared rates. The methods that follow the complexity theorem's schedule need them; others use `beta_w` in
        judging the error of the finest level.
    labels : callable, optional
        `labels(level)` says what a level is, such as its mesh.
    reference : callable, optional
        Takes no arguments and returns a `Reference`. It is called when `model.reference` is first read.

    Attributes
    ----------
    inputs : Inputs
        The inputs' names and laws.
    outputs : tuple of str
        The names that were given for the outputs.
    max_level : int
        The finest level. The coarsest is 0.
    is_hierarchy : bool
        Whether the target is the limit of the levels, not the last of them.
    cheap : bool
        As it was given.
    rates : Rates or None
        The declared rates.

    Examples
    --------
    >>> import polylevel as pl
    >>> from scipy import stats
    >>> def coarse(y):
    ...     return 1 + y[:, 0]
    >>> def fine(y):
    ...     return 1 + y[:, 0] + y[:, 0] ** 2 / 2
    >>> model = pl.Model([coarse, fine], {"k": stats.uniform(0, 1)}, cost=[1, 10])
    >>> model
    Model(levels 0 to 1, inputs k)
    >>> model([[0.5]]).tolist(), model([[0.5]], level=0).tolist()
    ([1.625], [1.5])
    """

    inputs: Inputs
    outputs: Outputs
    max_level: int
    is_hierarchy: bool = False
    cheap: bool
    rates: Rates | None
    #: Set where two levels with identical values can only be a mistake, to what that mistake is likely to be.
    same_levels_hint: str | None = None

    def __init__(
        self,
        function: Callable[..., Any] | Sequence[Callable[..., Any]],
        inputs: InputsLike,
        cost: Cost = None,
        *,
        outputs: OutputsLike = None,
        vectorized: bool = True,
        timeout: float | None = None,
        cheap: bool = False,
        rates: RatesLike | None = None,
        labels: Callable[[int], str] | None = None,
        reference: Callable[[], Reference] | None = None,
    ) -> None:
        functions = tuple(function) if isinstance(function, Sequence) else (function,)
        if not 1 <= len(functions) <= MAX_LEVEL + 1 or not all(map(callable, functions)):
            raise TypeError(f"A model is a function, or a list of them from coarse to fine, not {function!r}.")
        self.inputs = as_inputs(inputs)
        self.outputs = Outputs(outputs)
        self.max_level = len(functions) - 1
        limit = None if timeout is None else positive_number("timeout", timeout)
        self.simulator = Simulator(
            Fidelities(functions), vectorized, self.inputs.names, self.max_level > 0, limit, outputs=self.outputs
        )
        self.cheap = cheap
        self.rates = None if rates is None else as_rates(rates)
        self._labels = labels
        self._build_reference = reference
        self._costs = _read_costs(cost, self.max_level)

    @classmethod
    def hierarchy(
        cls,
        function: Callable[[Array, int], Any],
        inputs: InputsLike,
        cost: Cost = None,
        max_level: int | None = None,
        *,
        outputs: OutputsLike = None,
        vectorized: bool = True,
        timeout: float | None = None,
        cheap: bool = False,
        rates: RatesLike | None = None,
        labels: Callable[[int], str] | None = None,
        reference: Callable[[], Reference] | None = None,
    ) -> Self:
        """A model with levels 0, 1, ..., `max_level`, whose target is their limit.

        Parameters
        ----------
        function : callable
            `function(y, level)`, with points and values as for `Model`.
        inputs : dict, list or Inputs
            As for `Model`.
        cost : list or callable, optional
            The cost of one run on each level, in any unit, or `cost(level)`. Without it, costs are measured seconds.
        max_level : int, optional
            The finest level that may be run, from 1 to 40. By default the last in a list of costs, or else 20.
        outputs, vectorized, timeout, cheap, rates, labels, reference
            As for `Model`.

        Returns
        -------
        Model

        Examples
        --------
        >>> import polylevel as pl
        >>> def euler(y, level):
        ...     steps = 2**level
        ...     return (1 + y[:, 0] / steps) ** steps
        >>> model = pl.Model.hierarchy(euler, pl.Inputs.uniform(1), cost=lambda level: 2**level)
        >>> [round(model([[1.0]], level).item(), 3) for level in (0, 1, 10)]
        [2.0, 2.25, 2.717]
        >>> model.max_level, model.cost(10)
        (20, 1024.0)
        """
        model = cls(
            function,
            inputs,
            outputs=outputs,
            vectorized=vectorized,
            timeout=timeout,
            cheap=cheap,
            rates=rates,
            labels=labels,
            reference=reference,
        )
        if cost is not None and not callable(cost) and np.size(cost) < 2:
            raise ValueError("A hierarchy needs a cost for each level: a list, or a function such as lambda l: 4**l.")
        if max_level is None:
            max_level = 20 if cost is None or callable(cost) else np.size(cost) - 1
        model.simulator = replace(model.simulator, function=function, has_levels=True)
        model.is_hierarchy = True
        model.max_level = whole_number("max_level", max_level, 1, MAX_LEVEL)
        model._costs = _read_costs(cost, model.max_level)
        return model

    def __repr__(self) -> str:
        levels = f"levels 0 to {self.max_level}" if self.max_level else "one level"
        return f"Model({levels}, inputs {', '.join(self.inputs.names)})"

    def __call__(self, y: ArrayLike, level: int | None = None) -> Array:
        """Run the model. To run it on an executor or through a store, use `evaluate`.

        Parameters
        ----------
        y : (M, N) array or labelled data
            Points in physical units.
        level : int, optional
            By default the last of a list. A hierarchy needs it.

        Returns
        -------
        (M,) or (M, Q) array

        Raises
        ------
        ModelError
            If a run fails.
        """
        outcome = self.simulator.attempt(self.inputs.points(y), self.level_or_last(level))
        if outcome.failure:
            raise outcome.failure
        return outcome.values

    def level_or_last(self, level: int | None) -> int:
        """Check a level, or choose the one that a call runs by default.

        Parameters
        ----------
        level : int or None
            From 0 to `max_level`. None stands for the last of a list, and is refused for a hierarchy.

        Returns
        -------
        int
        """
        if level is None and self.is_hierarchy:
            raise ValueError(
                f"A hierarchy's target is the limit of its levels, which cannot be run. Pass level=, from 0 to "
                f"{self.max_level}."
            )
        return self._level(self.max_level if level is None else level)

    def check_levels_differ(self, values: dict[int, Array]) -> None:
        """Refuse neighbouring levels with identical values that are not constant, if `same_levels_hint` is set.

        Parameters
        ----------
        values : dict
            Each level's values at the same points.

        Raises
        ------
        ModelError
            With that hint, which says what the mistake is likely to be.
        """
        if not self.same_levels_hint:
            return
        for coarse, fine in itertools.pairwise(sorted(values)):
            if np.array_equal(values[coarse], values[fine]) and np.ptp(values[fine], axis=0).any():
                raise ModelError(
                    f"Levels {coarse} and {fine}, {self.label(coarse)} and {self.label(fine)}, returned identical "
                    f"values at {len(values[fine])} points. {self.same_levels_hint}"
                )

    def cost(self, level: int = 0) -> float | None:
        """The declared cost of one run.

        Parameters
        ----------
        level : int
            From 0 to `max_level`.

        Returns
        -------
        float or None
            None where costs are measured.
        """
        level = self._level(level)
        return None if self._costs is None else self._costs[level]

    def label(self, level: int) -> str:
        """What a level is, such as its mesh.

        Parameters
        ----------
        level : int
            From 0 to `max_level`.

        Returns
        -------
        str
            Empty if the model has no `labels`.
        """
        return self._labels(self._level(level)) if self._labels else ""

    @cached_property
    def reference(self) -> Reference | None:
        """The known answer, where the problem has one. It is computed on first use."""
        return self._build_reference() if self._build_reference else None

    def _level(self, level: object) -> int:
        return whole_number("level", level, 0, self.max_level)


def _read_costs(cost: Cost, max_level: int) -> tuple[float, ...] | None:
    if cost is None:
        return None
    costs = [cost(level) for level in range(max_level + 1)] if callable(cost) else np.atleast_1d(cost).tolist()
    if len(costs) != max_level + 1:
        raise ValueError(f"There are {max_level + 1} levels but {len(costs)} costs. Give one cost for each level.")
    return tuple(positive_number(f"The cost of level {level}", value) for level, value in enumerate(costs))
