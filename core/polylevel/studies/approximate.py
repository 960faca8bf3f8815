"""A surrogate of a model: the call that runs a study to its end, and the same as a generator of snapshots."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from os import PathLike
from typing import Any

from polylevel._types import Seed, one_of, whole_number
from polylevel.engine.driver import last_of, reports
from polylevel.engine.goal import Goal, Tolerance
from polylevel.engine.loop import Context, Method
from polylevel.engine.result import Result
from polylevel.models.budget import Budget
from polylevel.models.model import Model
from polylevel.models.rates import RatesLike, as_rates
from polylevel.models.runner import Runner
from polylevel.multilevel.adaptive.method import AdaptiveMethod
from polylevel.multilevel.schedules import schedule
from polylevel.multilevel.theorem import SingleLevelMethod, TheoremMethod
from polylevel.sampling.arcsine import require_bounded
from polylevel.sampling.measures import MEASURES
from polylevel.studies.given_table import GivenTable

METHODS = ("adaptive", "theorem", "single-level")


def approximate(
    model: Model,
    tol: Tolerance = None,
    *,
    rtol: Tolerance = None,
    method: str = "adaptive",
    measure: str = "optimal",
    extrapolate: bool = True,
    min_batch: int = 1,
    rates: RatesLike | None = None,
    m0: float = 2,
    samples: str = "practical",
    conditioned: bool = False,
    runs: Any = None,
    rng: Seed = None,
    max_work: float | None = None,
    max_runs: int | Sequence[int | None] | None = None,
    max_time: float | None = None,
    should_stop: Callable[[], bool] | None = None,
    executor: Any = None,
    store: str | PathLike[str] | None = None,
    store_check: bool = True,
    progress: bool | None = None,
) -> Result:
    """Build a polynomial surrogate whose L2 error is at most max(tol, rtol·std), or the best that a budget buys.

    Look at `converged` before you use the result. A study that cannot meet the tolerance, or that Ctrl-C ends, returns
    its best surrogate, with a `status` and a `message` that say why.

    Parameters
    ----------
    model : Model
    tol, rtol : float, dict or list, optional
        The error in the output's units, and relative to its standard deviation; for a field, in its norm. With
        neither, give a budget. A dict by name, or a list, gives each output its own.
    method : {"adaptive", "theorem", "single-level"}
        The first finds the levels, terms and sample counts itself. The others are for studying the theory: the
        complexity theorem's schedule, and its baseline.
    measure : {"optimal", "arcsine", "input"}
        What the points are drawn from.
    extrapolate : bool
        Whether the adaptive method may extrapolate across levels, where the data support that.
    min_batch : int
        The fewest points that it draws at a time. Raise it to the number of workers where there are more than eight.
    rates : Rates or dict, optional
        For a schedule, if not the model's own.
    m0, samples : optional
        For a schedule; see `schedule`.
    conditioned : bool
        For a schedule; see `fit`.
    runs : path, DataFrame, or anything else that `read_table` takes, optional
        Earlier runs to start from, such as `Result.runs`. It has a column for each input, `level` if the model has
        several, and the outputs by name, or as f, or as f1, f2, ... A single column that is left is the output.
    rng : int or Generator, optional
    max_work : float, optional
        In the model's cost units. Runs from a store or from `runs` are free.
    max_runs : int or list, optional
        A cap on each level's new runs, from coarse to fine, with None for no cap. A hierarchy goes no deeper than
        the list. Caps on all levels are a budget by themselves.
    max_time : float, optional
        In seconds.
    should_stop : callable, optional
        Asked about ten times a second, so that another thread can end the study.
    executor : concurrent.futures.Executor or Dask Client, optional
    store : path, optional
        A file that keeps every run, for this call and later ones.
    store_check : bool
        Whether to repeat some stored runs before trusting the rest.
    progress : bool, optional
        A bar appears on long runs in a terminal. This forces it on or off.

    Returns
    -------
    Result

    Raises
    ------
    ModelError
        If a run fails.
    StoreError
        If the store cannot be used with this model.

    Examples
    --------
    >>> model = pl.Model(lambda y: np.exp(y[:, 0] * y[:, 1]), pl.Inputs.uniform(2, 0, 1), cost=1)
    >>> result = pl.approximate(model, tol=1e-4, rng=0)
    >>> result.status, round(float(result.surrogate.mean), 3)
    (<Status.CONVERGED: 'converged'>, 1.318)
    """
    options = {name: value for name, value in locals().items() if name != "progress"}
    result: Result = last_of(approximate_steps(**options), progress)
    return result


def approximate_steps(
    model: Model,
    tol: Tolerance = None,
    *,
    rtol: Tolerance = None,
    method: str = "adaptive",
    measure: str = "optimal",
    extrapolate: bool = True,
    min_batch: int = 1,
    rates: RatesLike | None = None,
    m0: float = 2,
    samples: str = "practical",
    conditioned: bool = False,
    runs: Any = None,
    rng: Seed = None,
    max_work: float | None = None,
    max_runs: int | Sequence[int | None] | None = None,
    max_time: float | None = None,
    should_stop: Callable[[], bool] | None = None,
    executor: Any = None,
    store: str | PathLike[str] | None = None,
    store_check: bool = True,
) -> Iterator[Result]:
    """`approximate`, a step at a time. Bad options are refused at once.

    Parameters
    ----------
    model, tol, rtol, method, measure, extrapolate, min_batch, rates, m0, samples, conditioned, runs, rng
        As in `approximate`.
    max_work, max_runs, max_time, should_stop, executor, store, store_check
        As in `approximate`. The clock stops between steps.

    Yields
    ------
    Result
        Usable and immutable. The last one is the answer.
    """
    budget = Budget(model, max_work, max_time, should_stop, max_runs=max_runs)
    runner = Runner(budget, executor, store, store_check)
    goal = Goal.of(tol, rtol, budget)
    build, plan = choose_method(model, method, measure, extrapolate, min_batch, rates, m0, samples, conditioned)
    return reports(build, plan, goal, runner, rng, give=GivenTable.read(runs, model, method).add_to)


def choose_method(
    model: Model,
    method: str,
    measure: str,
    extrapolate: bool,
    min_batch: int = 1,
    rates: RatesLike | None = None,
    m0: float = 2,
    samples: str = "practical",
    conditioned: bool = False,
) -> tuple[Callable[[Context], Method[Result]], str]:
    """What builds the method, and the name under which a store keeps its batches."""
    one_of("method", method, METHODS)
    one_of("measure", measure, MEASURES)
    min_batch = whole_number("min_batch", min_batch, 1, 10_000)
    if measure == "arcsine":
        require_bounded(model.inputs)
    if method == "adaptive":
        if (rates, m0, samples, conditioned) != (None, 2, "practical", False):
            raise ValueError(
                "rates, m0, samples and conditioned belong to a schedule. Add method='theorem' to use them."
            )
        adaptive = partial(AdaptiveMethod, measure=measure, extrapolate=extrapolate, min_batch=min_batch, memo={})
        return adaptive, f"adaptive, {measure}"
    if model.inputs.copula:
        raise ValueError(
            f"method={method!r} follows a theory of independent inputs. Leave out method= for correlated ones."
        )
    given = model.rates if rates is None else as_rates(rates)
    if given is None:
        raise ValueError(
            f"method={method!r} needs the model's rates: pass rates=dict(alpha=, beta_s=, beta_w=, gamma=, sigma=)."
        )
    steps_for = partial(schedule, given, N=len(model.inputs), method=method, m0=m0, samples=samples)
    # Bad options are refused now, not at the first step.
    steps_for(0)
    kind = TheoremMethod if method == "theorem" else SingleLevelMethod
    build = partial(kind, schedule=steps_for, rates=given, measure=measure, conditioned=conditioned)
    return build, f"{method}, {measure}, m0={m0}, {samples}, {conditioned=}, {given}"
