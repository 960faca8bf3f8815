"""What a study returns, at its end and after each step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any, ClassVar

import numpy as np

from polylevel._text import printable, show_numbers
from polylevel._types import PerOutput
from polylevel.engine.runs_frame import RunsFrame
from polylevel.models.status import Status
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.outputs import Outputs


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report:
    """What a surrogate's report and a mean's have in common."""

    status: Status
    reason: str
    tolerance: PerOutput
    work: float
    reused_work: float
    seconds: float
    blind_spot: float
    levels: tuple[Any, ...] = ()
    outputs: Outputs = field(default_factory=Outputs)
    history: tuple[tuple[float, PerOutput], ...] = ()

    @property
    def converged(self) -> bool:
        """Whether the error meets the tolerance after all checks; for a table, whether it has an estimate."""
        return self.status in (Status.CONVERGED, Status.ESTIMATED)

    @property
    def finished(self) -> bool:
        """False for every snapshot but the last."""
        return self.status is not Status.RUNNING

    @property
    def message(self) -> str:
        """The status in words, with the cause and the remedy."""
        if not self.finished:
            return "Still running."
        if self.status is Status.CONVERGED:
            return "Converged: the error bound meets the tolerance."
        return self.reason if np.isnan(self.tolerance).all() else f"Not converged. {self.reason}"

    @property
    def other_work(self) -> float:
        """The work that belongs to none of `levels`: checks, dropped levels, and a step that was cut short."""
        return float(max(self.work + self.reused_work - sum(level.work for level in self.levels), 0))

    def _blind_spots(self, finest: float) -> str:
        alone = f"; {_percent(finest)} if it is on the finest level alone" if finest > self.blind_spot else ""
        return f"a feature of probability below {_percent(self.blind_spot)} could be unseen{alone}"


@dataclass(frozen=True, eq=False)
class Level:
    """One level's part in a `Result`.

    Attributes
    ----------
    level : int
    label : str
        The model's name for it, such as its mesh.
    correction : Expansion
        The polynomial that this level adds. The surrogate is the sum of these.
    samples : int
        The points in its fit.
    error : float or array
        The bound on what the fit adds to the error.
    work : float
        The cost of the runs on this level; under a schedule, of both sides of its difference.
    blind_spot : float
        The probability of a region that its drawn points all miss in one study of twenty.
    """

    level: int
    label: str
    correction: Expansion
    samples: int
    error: PerOutput
    work: float
    blind_spot: float
    _deviation: Callable[[], float] = field(repr=False)

    @property
    def gram_deviation(self) -> float:
        """‖G − I‖ of the fit; NaN with correlated inputs."""
        return self._deviation()

    @property
    def terms(self) -> int:
        """The number of polynomials."""
        return len(self.correction.space)

    @property
    def degree(self) -> int:
        """Their highest total degree."""
        return self.correction.space.degree


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Report):
    """A surrogate with its error. Errors have an entry for each output, where there are several.

    Attributes
    ----------
    surrogate : Expansion
        NaN if the study ended before its first fit.
    error : float or array
        A bound on the L2 error that holds in at least 95 runs of 100; infinite where the data support none.
    discretisation_error, polynomial_error, tail_error : float or array
        Its parts: from the finest level to the target, from the fits, and from tails that are cut off.
    tolerance : float or array
        max(tol, rtol·std), or NaN if none was given.
    status : Status
    reason : str
        The cause and the remedy, if it has ended without converging.
    blind_spot : float
        The probability of a region, away from the extremes, that the coarsest level's points all miss in one study of
        twenty. Each of `levels` has its own, for a feature that begins there.
    method : str
    outputs : tuple of str
        The outputs' names, if they have any.
    history : tuple
        The work so far and the error bound, as a pair for each step.
    work, reused_work : float
        The cost of all new runs, checks included, and of earlier ones; in seconds if the model declares no costs.
    seconds : float
    levels : tuple of Level
    dropped_levels : tuple of int
        Coarse levels that were given up because they did not help.
    extrapolated : bool
        Whether the surrogate is extrapolated beyond the finest level.
    observed_rates : dict
        Rates seen in the runs, under the names of `Rates`, as far as the runs show them.
    saving : float or None
        An estimate of how many times more work a single level would have needed.
    """

    surrogate: Expansion
    error: PerOutput
    discretisation_error: PerOutput
    polynomial_error: PerOutput
    tail_error: PerOutput
    method: str
    levels: tuple[Level, ...] = ()
    dropped_levels: tuple[int, ...] = ()
    extrapolated: bool = False
    observed_rates: dict[str, float] = field(default_factory=dict)
    saving: float | None = None
    _runs: RunsFrame
    _differences: Callable[[], tuple[Expansion, ...]] = tuple
    #: The HTML of the figures that a notebook shows under it; empty elsewhere.
    _figures: ClassVar[Callable[["Result"], str]]

    @property
    def L(self) -> int:
        """The finest level in the surrogate. The look-ahead goes deeper."""
        return self.levels[-1].level if self.levels else 0

    @cached_property
    def differences(self) -> tuple[Expansion, ...]:
        """For each of `levels`, the fit of its values less those of the level before; for the first, of its values.

        A level's `correction` can differ from that: the adaptive method moves to coarser levels whatever has their
        shape, and extrapolation scales the last. Empty for a table.
        """
        return self._differences()

    @cached_property
    def runs(self) -> Any:
        """A DataFrame with a row for each run.

        Its columns are id, level, the inputs, the outputs (f, or f1, f2, ... if they have no names), seconds, outcome,
        use (how the point was chosen), and "predicted" for each output, from a fit that had not seen that run.
        """
        return self._runs.build()

    def __repr__(self) -> str:
        facts = [f"{name + ':':<22}{text}" for name, text in self._facts()]
        rows = self._table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
        return printable("\n".join([self.message, *facts, *(["", *table] if self.levels else [])]))

    def _repr_html_(self) -> str:
        def row(cells: tuple[str, ...], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        header, *levels = self._table()
        facts = "".join(row(fact, "td") for fact in self._facts())
        table = row(header, "th") + "".join(row(level, "td") for level in levels)
        return f"<p><b>{escape(self.message)}</b></p><table>{facts}</table><table>{table}</table>{self._figures()}"

    def _facts(self) -> list[tuple[str, str]]:
        is_table = self.method == "table"
        aim = "" if np.isnan(self.tolerance).all() else f" (tolerance {show_numbers(self.tolerance, 3)})"
        saving = f"; one level would take about {self.saving:,.1f} times that" if self.saving else ""
        mean, std = self.surrogate._sizes
        in_norm = " (of a field, in its norm)" * bool(self.outputs.fields)
        facts = {
            "Outputs": ", ".join(self.outputs[:4]) + ", ..." * (len(self.outputs) > 4),
            "Error estimate": is_table and ("none" if np.isnan(self.error).all() else show_numbers(self.error, 3)),
            "Error bound": not is_table and show_numbers(self.error, 3) + aim,
            "  discretisation": not is_table
            and show_numbers(self.discretisation_error, 2) + " after extrapolation" * self.extrapolated,
            "  polynomial": not is_table and show_numbers(self.polynomial_error, 2),
            "  inputs' tails": np.any(self.tail_error) and show_numbers(self.tail_error, 2),
            "Blind spot": self.levels and self._blind_spots(self.levels[-1].blind_spot),
            "Mean": show_numbers(mean, 7) + in_norm,
            "Standard deviation": show_numbers(std, 7) + in_norm,
            "Dropped levels": self.dropped_levels and ", ".join(map(str, self.dropped_levels)) + " (they did not help)",
            "Work": not is_table and f"{self.work:.4g} by the {self.method} method, in {self.seconds:.2f} s{saving}",
            "Reused work": not is_table and self.reused_work and f"{self.reused_work:.4g}, from earlier runs",
            "Observed rates": ", ".join(f"{name} {rate:.2f}" for name, rate in self.observed_rates.items()),
        }
        return [(name, str(text)) for name, text in facts.items() if text]

    def _table(self) -> list[tuple[str, ...]]:
        total = self.work + self.reused_work
        rows: list[tuple[str, ...]] = [("level", "degree", "terms", "samples", "||G - I||", "error", "work")]
        rows += [
            (
                f"{part.level} ({part.label})" if part.label else str(part.level),
                str(part.degree),
                f"{part.terms:,}",
                f"{part.samples:,}",
                f"{part.gram_deviation:.2f}".replace("nan", "-"),
                f"{np.max(part.error):.1e}",
                f"{part.work / total:.0%}",
            )
            for part in self.levels
        ]
        if self.levels and self.other_work > total / 200:
            rows.append(("other runs", "", "", "", "", "", f"{self.other_work / total:.0%}"))
        return rows


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.99 else "100%"
