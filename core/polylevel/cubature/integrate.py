"""The entry points of the cubature: generators of snapshots, and the calls that run them to their end."""

from collections.abc import Callable, Iterator
from numbers import Number
from typing import Any, Unpack

import numpy as np

from polylevel._types import Seed, whole_number
from polylevel.cubature.designs import DESIGNS, MAX_DIMENSION
from polylevel.cubature.doubling import Doubling
from polylevel.cubature.result import Cubature
from polylevel.cubature.rule import Options
from polylevel.models.model import Model
from polylevel.models.runner import Runner, RunOptions
from polylevel.multilevel.driver import run_to_end, until_done
from polylevel.multilevel.tolerance import Tolerance
from polylevel.polynomials.inputs import Inputs, InputsLike

DEFAULT_MAX_N = 2**22


def integrate(
    f: Callable[..., Any],
    inputs: int | InputsLike,
    tol: float | None = None,
    *,
    progress: bool | None = None,
    **options: Any,
) -> Cubature:
    """The integral of f over [0, 1]^d if `inputs` is the number d, or else the mean of f over these inputs.

    The points double until the 99% credible interval is within max(tol, rtol·|estimate|) of the estimate
    (Hickernell and Rathinavel, 2018). f takes (M, d) points and returns (M,) or (M, Q) values, or takes one point
    with `vectorized=False`. The other options are those of `expectation_steps`.

    Use it for a mean alone, in many dimensions, or where f has kinks or jumps; it can miss an event that none of
    its first 256 points hits. For a smooth f of few inputs whose
    runs are costly, the mean of `approximate`'s surrogate usually needs fewer of them.
    """
    return run_to_end(integrate_steps(f, inputs, tol, **options), progress)


def integrate_steps(
    f: Callable[..., Any],
    inputs: int | InputsLike,
    tol: float | None = None,
    *,
    vectorized: bool = True,
    **options: Any,
) -> Iterator[Cubature]:
    """Yield a `Cubature` after each doubling. Work is counted in values of f."""
    return expectation_steps(integrand_model(f, inputs, vectorized), tol, **options)


def expectation(model: Model, tol: float | None = None, *, progress: bool | None = None, **options: Any) -> Cubature:
    """The mean of a model's target, by cubature of each level's difference, with the bias in the interval.

    The options are those of `expectation_steps`. A run that cannot meet the tolerance, or that Ctrl-C ends,
    returns its best interval and a `message` that says why.
    """
    return run_to_end(expectation_steps(model, tol, **options), progress)


def expectation_steps(
    model: Model,
    tol: float | None = None,
    *,
    rtol: float | None = None,
    design: str = "sobol",
    criterion: str = "full",
    periodise: str | None = None,
    order: int | None = None,
    calibrated: bool = True,
    max_n: int = DEFAULT_MAX_N,
    rng: Seed = None,
    **run_options: Unpack[RunOptions],
) -> Iterator[Cubature]:
    """Yield a usable, immutable `Cubature` after each step. The last one is the answer.

    `design`: "sobol", "lattice", or "random" for plain Monte Carlo. `criterion` fits the kernel and sets the width:
    "full" (Bayes), "mle" or "gcv". `periodise`: "tent" (a lattice's default), "none", or for smooth integrands in
    up to four dimensions "c0", "c1", "c1-sine" or "c2-sine". `order` fixes a lattice kernel's smoothness at 1 or 2.
    `calibrated=False` gives the plain formula's interval, which covers less than its 99%.
    `max_n` limits the points on each level; `run_options` are those of `approximate_steps`.
    """
    runner, tolerance = Runner(model, **run_options), Tolerance(tol, rtol)
    options = Options(design, criterion, periodise, order, calibrated)
    limit = whole_number("max_n", max_n, 16, DESIGNS[design].max_n)
    steps = Doubling(runner, tolerance, options, limit, np.random.default_rng(rng)).steps()

    def nothing() -> Cubature:
        unknown, goal = runner.filled(np.inf), runner.filled(tol or np.nan)
        return Cubature(runner.filled(np.nan), unknown, goal, False, "", design, 0, 0, unknown)

    return until_done(steps, runner, nothing)


def integrand_model(f: Callable[..., Any], inputs: int | InputsLike, vectorized: bool) -> Model:
    if isinstance(f, Model) and f.max_level:
        raise TypeError("This is a Model with several levels. Its mean is expectation(model, tol).")
    if isinstance(inputs, Number):
        inputs = Inputs.uniform(whole_number("The dimension", inputs, 1, MAX_DIMENSION), 0.0, 1.0)
    return Model(f, inputs, cost=1, vectorized=vectorized)  # type: ignore[arg-type]
