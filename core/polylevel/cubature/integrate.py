"""Means by cubature: the calls that run a study to its end, and the same as generators of snapshots."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Number
from os import PathLike
from typing import Any

from polylevel._types import Seed, positive_number, whole_number
from polylevel.cubature.designs import DESIGNS, MAX_DIMENSION
from polylevel.cubature.method import CubatureMethod
from polylevel.cubature.result import Cubature
from polylevel.cubature.rule import Options
from polylevel.engine.driver import last_of, reports
from polylevel.engine.goal import Goal, Tolerance
from polylevel.least_squares.validation import CONFIDENCE
from polylevel.models.budget import Budget
from polylevel.models.model import Model
from polylevel.models.runner import Runner
from polylevel.polynomials.inputs import Inputs, InputsLike

DEFAULT_MAX_N = 2**22


def integrate(
    f: Callable[..., Any],
    inputs: int | InputsLike,
    tol: Tolerance = None,
    *,
    rtol: Tolerance = None,
    rare: float = 1e-4,
    vectorized: bool = True,
    design: str = "sobol",
    criterion: str = "full",
    periodise: str | None = None,
    order: int | None = None,
    calibrated: bool = True,
    max_n: int = DEFAULT_MAX_N,
    rng: Seed = None,
    max_work: float | None = None,
    max_time: float | None = None,
    should_stop: Callable[[], bool] | None = None,
    executor: Any = None,
    store: str | PathLike[str] | None = None,
    store_check: bool = True,
    progress: bool | None = None,
) -> Cubature:
    """An integral or a mean, by fast Bayesian cubature (Hickernell and Rathinavel, 2018).

    The points double until the 99% credible interval is within max(tol, rtol·|estimate|) of the estimate. Use it for a
    mean alone, in many dimensions, or where f has kinks or jumps. For a smooth f of few inputs whose runs are costly,
    the mean of `approximate`'s surrogate needs far fewer of them.

    Parameters
    ----------
    f : callable
        Takes (M, d) points, and returns (M,) or (M, Q) values. Work is counted in values of f.
    inputs : int, or dict or list of distributions
        The number d, for the integral over [0, 1]^d; or the inputs that the mean is taken over.
    tol, rtol : float, optional
        With neither, give a budget.
    rare : float
        The least probability of an event that must be seen, in 95 studies of 100. It takes 3/rare points, up
        to `max_n`.
    vectorized : bool
        False if f takes one point at a time.
    design : {"sobol", "lattice", "random"}
        The last is plain Monte Carlo.
    criterion : {"full", "mle", "gcv"}
        How the kernel is fitted and the width set. The first is full Bayes.
    periodise : str, optional
        "tent" (a lattice's default), "none", or for smooth integrands in up to four dimensions "c0", "c1", "c1-sine" or
        "c2-sine".
    order : {1, 2}, optional
        Fixes a lattice kernel's smoothness.
    calibrated : bool
        False gives the plain formula's interval, which covers less than its 99%.
    max_n : int
        The most points on a level.
    rng, max_work, max_time, should_stop, executor, store, store_check, progress : optional
        As in `approximate`.

    Returns
    -------
    Cubature

    Examples
    --------
    >>> round(float(pl.integrate(lambda x: x.prod(axis=1), 3, tol=1e-4, rng=0).estimate), 3)
    0.125
    """
    options = {name: value for name, value in locals().items() if name != "progress"}
    result: Cubature = last_of(integrate_steps(**options), progress)
    return result


def integrate_steps(
    f: Callable[..., Any],
    inputs: int | InputsLike,
    tol: Tolerance = None,
    *,
    rtol: Tolerance = None,
    rare: float = 1e-4,
    vectorized: bool = True,
    design: str = "sobol",
    criterion: str = "full",
    periodise: str | None = None,
    order: int | None = None,
    calibrated: bool = True,
    max_n: int = DEFAULT_MAX_N,
    rng: Seed = None,
    max_work: float | None = None,
    max_time: float | None = None,
    should_stop: Callable[[], bool] | None = None,
    executor: Any = None,
    store: str | PathLike[str] | None = None,
    store_check: bool = True,
) -> Iterator[Cubature]:
    """`integrate`, a doubling at a time.

    Parameters
    ----------
    f, inputs, tol, rtol, rare, vectorized, design, criterion, periodise, order, calibrated, max_n
        As in `integrate`.
    rng, max_work, max_time, should_stop, executor, store, store_check
        As in `approximate`.

    Yields
    ------
    Cubature
        Usable and immutable. The last one is the answer.
    """
    options = {name: value for name, value in locals().items() if name not in ("f", "inputs", "vectorized")}
    return expectation_steps(integrand_model(f, inputs, vectorized), **options)


def expectation(
    model: Model,
    tol: Tolerance = None,
    *,
    rtol: Tolerance = None,
    rare: float = 1e-4,
    design: str = "sobol",
    criterion: str = "full",
    periodise: str | None = None,
    order: int | None = None,
    calibrated: bool = True,
    max_n: int = DEFAULT_MAX_N,
    rng: Seed = None,
    max_work: float | None = None,
    max_time: float | None = None,
    should_stop: Callable[[], bool] | None = None,
    executor: Any = None,
    store: str | PathLike[str] | None = None,
    store_check: bool = True,
    progress: bool | None = None,
) -> Cubature:
    """The mean of a model's target, by cubature of each level's correction, with the bias in the interval.

    Parameters
    ----------
    model : Model
    tol, rtol, rare, design, criterion, periodise, order, calibrated, max_n
        As in `integrate`. `rare` holds on the coarsest level; finer ones are probed at the extremes.
    rng, max_work, max_time, should_stop, executor, store, store_check, progress
        As in `approximate`.

    Returns
    -------
    Cubature

    Examples
    --------
    >>> round(float(pl.expectation(pl.problems.mixed_regularity(N=2), tol=1e-4, rng=0).estimate), 3)
    0.235
    """
    options = {name: value for name, value in locals().items() if name != "progress"}
    result: Cubature = last_of(expectation_steps(**options), progress)
    return result


def expectation_steps(
    model: Model,
    tol: Tolerance = None,
    *,
    rtol: Tolerance = None,
    rare: float = 1e-4,
    design: str = "sobol",
    criterion: str = "full",
    periodise: str | None = None,
    order: int | None = None,
    calibrated: bool = True,
    max_n: int = DEFAULT_MAX_N,
    rng: Seed = None,
    max_work: float | None = None,
    max_time: float | None = None,
    should_stop: Callable[[], bool] | None = None,
    executor: Any = None,
    store: str | PathLike[str] | None = None,
    store_check: bool = True,
) -> Iterator[Cubature]:
    """`expectation`, a step at a time. Bad options are refused at once.

    Parameters
    ----------
    model, tol, rtol, rare, design, criterion, periodise, order, calibrated, max_n
        As in `expectation`.
    rng, max_work, max_time, should_stop, executor, store, store_check
        As in `approximate`.

    Yields
    ------
    Cubature
        Usable and immutable. The last one is the answer.
    """
    budget = Budget(model, max_work, max_time, should_stop)
    runner = Runner(budget, executor, store, store_check)
    options = Options(design, criterion, periodise, order, calibrated)
    limit = whole_number("max_n", max_n, 16, DESIGNS[design].max_n)
    if positive_number("rare", rare) >= 1:
        raise ValueError(f"rare is a probability below 1, such as 1e-4, not {rare!r}.")
    least = min(math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-rare)), 1 << (limit.bit_length() - 1))
    build = partial(CubatureMethod, options=options, max_n=limit)
    goal = Goal.of(tol, rtol, budget, least)
    return reports(build, f"{design}, {options.map}", goal, runner, rng, remembers=False, compresses=False)


def integrand_model(f: Callable[..., Any], inputs: int | InputsLike, vectorized: bool) -> Model:
    if isinstance(f, Model) and f.max_level:
        raise TypeError("This is a Model with several levels. Its mean is expectation(model, tol).")
    if isinstance(inputs, Number):
        inputs = Inputs.uniform(whole_number("The dimension", inputs, 1, MAX_DIMENSION), 0.0, 1.0)
    return Model(f, inputs, cost=1, vectorized=vectorized)  # type: ignore[arg-type]
