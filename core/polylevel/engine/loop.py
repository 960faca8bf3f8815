"""The study loop: runs, then an estimate, then its certificate, then the next runs.

A method is a generator that never calls a model. It yields a list of batches, and goes on once they have their
values; or it yields a function that makes its estimate, and is sent the certificate.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from polylevel._types import PerOutput
from polylevel.engine.certificate import Certificate
from polylevel.engine.compression import Compression
from polylevel.engine.earlier import earlier_batches, take_given
from polylevel.engine.estimate import Estimate
from polylevel.engine.goal import Goal
from polylevel.engine.probes import Probes
from polylevel.models.budget import Budget
from polylevel.models.runs import Batch, Runs
from polylevel.models.status import Halt, Status

Report = TypeVar("Report")
Steps: TypeAlias = Generator[list[Batch] | Callable[[], Estimate], Any, Any]


@dataclass(frozen=True)
class Context:
    """What a method may know."""

    goal: Goal
    budget: Budget
    runs: Runs
    seed: int
    probes: Probes
    #: The runs that the user can make at once, where that is known.
    capacity: int = 0
    #: Whether a field is fitted as a whole, and not a value at a time.
    compresses: bool = True
    #: The work and the error after each estimate so far.
    history: list[tuple[float, PerOutput]] = field(default_factory=list)

    @cached_property
    def compression(self) -> Compression:
        return Compression(self.runs, self.goal, self.compresses)

    def stored_rounds(self) -> list[list[Batch]]:
        """The batches of earlier calls, as they were asked for together, on the levels that this model has."""
        usable = [batch for batch in self.runs.stored if batch.levels[-1] <= self.budget.model.max_level]
        # The model may have failed far out, where this call's tolerance need not go.
        usable = [batch for batch in usable if not batch.is_further_out or self.runs.is_in_store(batch)]
        rounds = itertools.groupby(usable, key=lambda batch: batch.role.get("round", batch))
        return [list(batches) for _, batches in rounds]

    def earlier_runs(self) -> list[Batch]:
        """The runs of a table, and those in the store, that this plan's batches do not have yet.

        A batch has the points whose finest level is its last, and the coarsest batch is first. Its levels start at 0,
        and those without a value are open. Where the plan has run the points on coarser levels itself, the role
        "new from" is the first level that has not seen them. Yielding a batch checks the store and counts its runs.
        """
        return earlier_batches(self.runs, self.budget.model)

    def stored_probes(self) -> Steps:
        """Take up the checks of earlier calls, for a method whose other points follow from the seed."""
        batches = [batch for batches in self.stored_rounds() for batch in batches if Probes.is_probe(batch)]
        if batches:
            yield batches


class Standing(NamedTuple):
    certificate: Certificate | None
    status: Status = Status.RUNNING
    #: Why it has ended without converging, and what to do about it.
    cause: str = ""
    remedy: str = ""
    #: Checks are to follow, which belong to the same step.
    awaits_checks: bool = False


class Method(ABC, Generic[Report]):
    #: Whether its levels and points are settled in advance.
    is_fixed = False
    #: Whether it has yet to take up runs of earlier calls. Until it has, nothing is decided.
    is_replaying = False

    def __init__(self, context: Context) -> None:
        self.context = context
        self.budget = context.budget
        self.model = context.budget.model

    @abstractmethod
    def steps(self) -> Steps:
        """Name runs and estimates until the study converges, or raise a Halt."""

    @abstractmethod
    def report(self, standing: Standing) -> Report:
        """What the user gets. It shares nothing that later steps change."""


def study(method: Method[Any]) -> Iterator[list[Batch] | Standing]:
    """Yield batches, which the caller fills in, and the standing after each estimate. A Halt ends it early."""
    context = method.context
    steps = method.steps()
    rounds = itertools.count(len(context.runs.stored))

    def obtain(batches: list[Batch]) -> Iterator[list[Batch]]:
        number = next(rounds)
        for batch in batches:
            if batch.first_id is None:
                batch.role["round"] = number
            take_given(context.runs, context.budget, batch)
            context.runs.look_up_repeats(batch)
        yield batches
        for batch in batches if context.compression.is_needed else ():
            batch.compressed = {level: context.compression.columns(own, level) for level, own in batch.values.items()}
        for batch in filter(Probes.is_probe, batches):
            context.probes.take(batch)

    certificate = None
    while True:
        try:
            step = steps.send(certificate)
        except StopIteration:
            return
        if isinstance(step, list):
            yield from obtain(step)
            continue
        while True:
            certificate = Certificate(step(), context.compression, context.probes, context.budget, method.is_fixed)
            work = context.budget.work + context.budget.reused_work
            context.history.append((work, context.compression.for_outputs(certificate.error)))
            is_ready = certificate.is_ready_for_checks and not method.is_replaying
            checks = certificate.missing_checks() if is_ready else []
            if is_ready and not checks:
                yield Standing(certificate, Status.CONVERGED)
                return
            yield Standing(certificate, awaits_checks=bool(checks))
            if not checks:
                break
            yield from obtain(checks)


def halted(latest: Standing, halt: Halt, goal: Goal) -> Standing:
    """The latest certificate is the best one. An earlier bound may be lower, but then later runs have refuted it."""
    is_as_asked = not goal.has_tolerance and halt.status in (Status.WORK_SPENT, Status.TIME_SPENT)
    if is_as_asked and latest.certificate is not None:
        return Standing(latest.certificate, halt.status, "The budget is spent.")
    if is_as_asked:
        return Standing(None, halt.status, halt.cause, "Raise the budget.")
    if halt.status is Status.ROUND_OFF and not goal.has_tolerance and latest.certificate is not None:
        return Standing(latest.certificate, halt.status, halt.cause)
    if halt.status is Status.WORK_SPENT and latest.certificate and latest.certificate.meets_tolerance:
        cause = "The error bound meets the tolerance, but the budget does not cover the runs that would confirm it."
        return Standing(latest.certificate, halt.status, cause, "Raise the budget; a looser tolerance will not help.")
    return Standing(latest.certificate, halt.status, halt.cause, halt.remedy)
