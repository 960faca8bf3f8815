"""What a method returns, at its end and after each step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from html import escape

import numpy as np

from polylevel._text import printable, show_numbers
from polylevel._types import PerOutput
from polylevel.polynomials.expansion import Expansion


@dataclass(frozen=True, eq=False)
class Level:
    """One level's part in a result."""

    level: int
    #: The model's name for it, such as its mesh.
    label: str
    #: The polynomial that this level adds. The surrogate is the sum of these.
    correction: Expansion
    #: The points in its fit.
    samples: int
    #: The bound on what the fit adds to the error.
    error: PerOutput
    #: The cost of the runs on this level; under a schedule, of both sides of its difference.
    work: float
    _deviation: Callable[[], float] = field(repr=False)

    @property
    def gram_deviation(self) -> float:
        """‖G − I‖ of the fit."""
        return self._deviation()

    @property
    def terms(self) -> int:
        return len(self.correction.space)

    @property
    def degree(self) -> int:
        return self.correction.space.degree


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A surrogate with its error. Errors have an entry for each output, where there are several."""

    surrogate: Expansion
    #: A bound on the L2 error that holds in at least 95 runs of 100; infinite where the data support none.
    error: PerOutput
    #: max(tol, rtol·std).
    tolerance: PerOutput
    converged: bool
    #: Where it has not converged, the cause and the remedy.
    message: str
    method: str
    #: The cost of every model run, pilots and checks included; in seconds if the model declares no costs.
    work: float
    seconds: float
    #: The parts of `error`: from the finest level to the target, from the fits, and from tails that are cut off.
    discretisation_error: PerOutput
    polynomial_error: PerOutput
    tail_error: PerOutput
    levels: tuple[Level, ...] = ()
    #: Rates seen in the runs, under the names of `Rates`, as far as the runs show them.
    observed_rates: dict[str, float] = field(default_factory=dict)
    #: Whether the surrogate is extrapolated beyond the finest level.
    extrapolated: bool = False
    #: Coarse fidelities that were given up because they did not help.
    dropped_levels: tuple[int, ...] = ()
    #: An estimate of how many times more work a single level would have needed.
    saving: float | None = None
    #: The cost of the runs that came from a store, which `work` leaves out.
    reused_work: float = 0.0
    #: False for every snapshot but the last.
    finished: bool = True

    @property
    def L(self) -> int:
        """The finest level in use."""
        return self.levels[-1].level if self.levels else 0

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
        return f"<p><b>{escape(self.message)}</b></p><table>{facts}</table><table>{table}</table>"

    def _facts(self) -> list[tuple[str, str]]:
        moments = [
            ("Mean", show_numbers(self.surrogate.mean, 7)),
            ("Standard deviation", show_numbers(self.surrogate.std, 7)),
        ]
        if self.dropped_levels:
            moments.append(("Dropped levels", ", ".join(map(str, self.dropped_levels)) + " (they did not help)"))
        if self.method == "table":
            return [("Error estimate", show_numbers(self.error, 3) if self.converged else "none"), *moments]
        facts = [
            ("Error bound", f"{show_numbers(self.error, 3)} (tolerance {show_numbers(self.tolerance, 3)})"),
            (
                "  discretisation",
                show_numbers(self.discretisation_error, 2) + " after extrapolation" * self.extrapolated,
            ),
            ("  polynomial", show_numbers(self.polynomial_error, 2)),
        ]
        if np.any(self.tail_error):
            facts.append(("  inputs' tails", show_numbers(self.tail_error, 2)))
        facts += moments
        saving = f"; one level would take about {self.saving:,.1f} times that" if self.saving else ""
        facts.append(("Work", f"{self.work:.4g} by the {self.method} method, in {self.seconds:.2f} s{saving}"))
        if self.reused_work:
            facts.append(("Reused work", f"{self.reused_work:.4g}, from the store"))
        if self.observed_rates:
            facts.append(("Observed rates", ", ".join(f"{k} {v:.2f}" for k, v in self.observed_rates.items())))
        return facts

    def _table(self) -> list[tuple[str, ...]]:
        header: list[tuple[str, ...]] = [("level", "degree", "terms", "samples", "||G - I||", "error", "work")]
        return header + [
            (
                f"{part.level} ({part.label})" if part.label else str(part.level),
                str(part.degree),
                f"{part.terms:,}",
                f"{part.samples:,}",
                f"{part.gram_deviation:.2f}",
                f"{np.max(part.error):.1e}",
                f"{part.work / (self.work + self.reused_work):.0%}",
            )
            for part in self.levels
        ]
