"""A study whose runs are made elsewhere: ask for runs, and tell their values."""

import contextlib
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polylevel._types import Seed, seed_from, whole_number
from polylevel.engine.driver import as_far_as_values_reach
from polylevel.engine.goal import Goal, Tolerance
from polylevel.engine.loop import Context, Standing
from polylevel.engine.probes import Probes
from polylevel.engine.result import Result
from polylevel.engine.runs_frame import RunsFrame, free_name
from polylevel.models.budget import Budget
from polylevel.models.model import Cost, Model
from polylevel.models.rates import RatesLike
from polylevel.models.runs import Batch, Runs
from polylevel.models.simulator import made_elsewhere
from polylevel.models.status import Status
from polylevel.models.store import RunStore
from polylevel.polynomials.inputs import InputsLike
from polylevel.polynomials.outputs import OutputsLike
from polylevel.studies.approximate import choose_method
from polylevel.studies.given_table import GivenTable
from polylevel.studies.telling import FAILED, record
from polylevel.tables.reading import read_table


class Study:
    """A surrogate of a solver that polylevel does not call, such as one behind a batch queue.

    All state is in the store, which is held only during a call. The same arguments with the same store resume.

    Parameters
    ----------
    inputs : dict or list of distributions
    outputs : str, Field, or a list of them
        The names of the columns that `tell` will be given. A field has one for each of its values.
    cost : float or sequence of float
        The cost of one run on each level, from coarse to fine.
    hierarchy : bool
        Whether the target is the limit of the levels, and not the last of them.
    store : path, optional
        Without one, the study lasts as long as this object.
    tol, rtol, max_work, max_runs : optional
        As in `approximate`, but the last two count all the runs that the study has asked for. Give at least one.
    method, measure, extrapolate, rates, rng : optional
        As in `approximate`.
    runs : path, DataFrame, or anything else that `read_table` takes, optional
        Earlier runs to start from, as in `approximate`, with a column for each of `outputs`.

    Examples
    --------
    >>> from scipy import stats
    >>> study = pl.Study({"k": stats.uniform(0, 1)}, outputs=["lift"], rtol=1e-3, rng=0)
    >>> while len(batch := study.ask(64)):
    ...     study.tell(batch.assign(lift=np.exp(batch.k)))
    >>> round(float(study.result.surrogate.mean), 2)
    1.72
    """

    def __init__(
        self,
        inputs: InputsLike,
        outputs: OutputsLike = "f",
        cost: Cost = 1,
        *,
        hierarchy: bool = False,
        store: str | PathLike[str] | None = None,
        tol: Tolerance = None,
        rtol: Tolerance = None,
        max_work: float | None = None,
        max_runs: int | Sequence[int | None] | None = None,
        method: str = "adaptive",
        measure: str = "optimal",
        extrapolate: bool = True,
        rates: RatesLike | None = None,
        runs: Any = None,
        rng: Seed = None,
    ) -> None:
        if cost is None or (callable(cost) and not hierarchy):
            raise ValueError("cost must give one run's cost on each level, such as [1, 30].")
        if hierarchy:
            self._model = Model.hierarchy(made_elsewhere, inputs, cost, outputs=outputs, rates=rates)
        else:
            self._model = Model([made_elsewhere] * np.asarray(cost).size, inputs, cost, outputs=outputs, rates=rates)
        self._outputs = self._model.outputs.columns
        self._columns = [*self._model.inputs.names, *self._outputs]
        if not self._outputs:
            raise ValueError(f"outputs must name at least one column, such as ['lift'], not {outputs!r}.")
        if len(set(self._columns)) < len(self._columns):
            raise ValueError("Each input and each output needs a name of its own.")
        self._new_budget = partial(Budget, self._model, max_work, charges_stored=True, max_runs=max_runs)
        self._goal = Goal.of(tol, rtol, self._new_budget())
        self._build, self._plan = choose_method(self._model, method, measure, extrapolate)
        given = GivenTable.read(runs, self._model, method)
        if store is None:
            folder = tempfile.mkdtemp(prefix="polylevel")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            store = Path(folder, "runs.db")
        self._path = store
        self._result: tuple[object, Result] | None = None
        with self._opened() as own:
            given.add_to(own)
            self._seed = own.seed(seed_from(rng))

    def __repr__(self) -> str:
        return f"Study({', '.join(self._model.outputs)} of {', '.join(self._model.inputs.names)})"

    def ask(self, count: int = 64) -> Any:
        """The next runs to make. Open runs are handed out again, and new ones are chosen once none is open.

        Parameters
        ----------
        count : int
            The most runs to return. New batches are sized to fill it where that helps, which saves rounds.

        Returns
        -------
        DataFrame
            With the columns id, level and the inputs. It is empty when the study has ended.
        """
        count = whole_number("count", count, 1)
        with self._opened() as runs:
            frame = self._frame(runs, runs.stored)
        if not (frame[self._column("outcome")] != "done").any():
            with self._opened() as runs:
                self._replay(runs, count)
                frame = self._frame(runs, runs.batches)
        wanted = [self._column("id"), self._column("level"), *self._model.inputs.names]
        return frame.loc[frame[self._column("outcome")] == "open", wanted].head(count).reset_index(drop=True)

    def tell(self, runs: Any) -> None:
        """Take the values of runs, matched by id: in any order, in part, rounded or again.

        Parameters
        ----------
        runs : DataFrame, path, or anything else that `read_table` takes
            With the column id, and one for each output. NaN or an empty cell means that the run failed. That holds up
            the study until a value is told for it.

        Raises
        ------
        ValueError
            If an id is unknown, has two different values, or comes with another level or point than it was given.
            Nothing is kept then.
        """
        table = read_table(runs, expected=[self._column("id"), *self._outputs])
        with self._opened() as own:
            record(own, table, self._outputs, self._column("id"), self._column("level"))

    @property
    def result(self) -> Result:
        """The `Result` of the runs told so far. Its status is RUNNING while there are more to make."""
        with self._opened() as runs:
            assert runs.store is not None
            state = (
                runs.store.next_id(),
                runs.store.fact(FAILED),
                [*map(runs.store.count, range(self._model.max_level + 1))],
            )
            if self._result is None or self._result[0] != state:
                self._result = state, self._replay(runs, None)
        return self._result[1]

    def _replay(self, runs: Runs, capacity: int | None) -> Result:
        """Go through the study as far as the values reach. With a `capacity`, the next batches enter the store."""
        assert runs.store is not None
        budget = self._new_budget()
        method = self._build(
            Context(self._goal, budget, runs, self._seed, Probes(runs.inputs, self._seed), capacity or 0)
        )
        latest = as_far_as_values_reach(method, enters=capacity is not None)
        if failed := sorted(runs.store.fact(FAILED) or []):
            listed = ", ".join(map(str, failed[:8])) + f" and {len(failed) - 8} more" * (len(failed) > 8)
            cause = f"Runs have failed, with the ids {listed}."
            remedy = "Repair them and tell their values: leaving failed runs out would bias the answer."
            latest = Standing(latest.certificate, Status.FAILED_RUNS, cause, remedy)
        result = method.report(latest)
        return replace(result, _runs=replace(result._runs, failed=failed))

    def _frame(self, runs: Runs, batches: Sequence[Batch]) -> Any:
        assert runs.store is not None
        batches = [batch for batch in batches if batch.levels[-1] <= self._model.max_level]
        for batch in batches:
            for level in batch.levels:
                runs.look_up(batch, level)
        failed = runs.store.fact(FAILED) or []
        return RunsFrame(runs.inputs, runs.outputs, runs.output_count, batches, failed=failed).build(with_values=False)

    def _column(self, name: str) -> str:
        return free_name(name, self._columns)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Runs]:
        with contextlib.closing(RunStore(self._path, self._model.inputs)) as store:
            runs = Runs(self._model.inputs, self._plan, store, outputs=self._model.outputs)
            runs.output_shape = tuple(store.fact("output shape", runs.outputs.shape))
            runs.keep_outputs()
            yield runs
