"""Edit a plan, see its predicted error and work at once, and run it."""

import math
from dataclasses import astuple
from functools import partial
from string import ascii_uppercase
from typing import Any

import panel as pn
import panel_material_ui as mui

import polylevel as pl
from polylevel_dashboard import plots, scripts, style
from polylevel_dashboard.compute import tuning
from polylevel_dashboard.compute.experiment import experiment
from polylevel_dashboard.compute.tuning import MAX_PINS, RATE_NAMES, Forecast, Measurement, Rows, Table
from polylevel_dashboard.jobs import Outcome
from polylevel_dashboard.spreadsheet import Columns
from polylevel_dashboard.store import FILLS
from polylevel_dashboard.tasks import STOPPED
from polylevel_dashboard.views.base import View
from polylevel_dashboard.views.tune import tables
from polylevel_dashboard.views.tune.figures import Comparison, Entry, Staircase
from polylevel_dashboard.widgets.grid import Grid
from polylevel_dashboard.widgets.insist import insist
from polylevel_dashboard.widgets.number import NumberField

_HINTS = {
    "theorem": "Run the theorem's plan and pin it, then fill from the pilot's optimum and compare the work.",
    "optimum": "Tighten the tolerance and watch which levels are worth skipping. The aim is a prediction, not a bound.",
    "adaptive": "Compare with Convergence: a plan neither picks single terms nor extrapolates, so it does worse.",
    "edited": "Even out the error bars. Then lower the points a term towards 1, with uniform points and optimal ones.",
}
_FIELD: dict[str, Any] = {"size": "small", "margin": (10, 5, 2, 5)}


class TuneView(View):
    statement = (
        r"S_Lf={\textstyle\sum_{\ell}}\hat\Pi_{m_\ell}(f_\ell-f_{\ell-1})"
        r"={\textstyle\sum_{\ell}}(\hat\Pi_{m_\ell}-\hat\Pi_{m_{\ell+1}})f_\ell,\qquad "
        r"\text{error}^2\approx\text{bias}^2+{\textstyle\sum_\ell}\,e_\ell^2"
    )
    hint = _HINTS["theorem"]

    def controls(self) -> list[pn.viewable.Viewable]:
        self._fills = {
            fill: mui.Button(label=title, on_click=partial(self._fill, fill), disable_elevation=True, **_FIELD)
            for fill, title in FILLS.items()
            if fill != "edited"
        }
        self._L = NumberField(label="L", bounds=[0, 40], width=80, margin=_FIELD["margin"])
        self._L.param.watch(self._end_at, "value")
        self._run = mui.Button(label="Run", on_click=self._measure, width=80, **_FIELD)
        self._pin = mui.Button(label="Pin", on_click=self._add_pin, variant="outlined", width=70, **_FIELD)
        measure = mui.Select.from_param(self.store.param.measure, label="Measure", width=130, **_FIELD)
        caption = style.html("Fill from", sizing_mode="fixed", width=62, height=24, margin=(17, 0, 0, 10))
        return [caption, *self._fills.values(), pn.HSpacer(), self._L, measure, self._run, self._pin]

    def build(self) -> pn.viewable.Viewable:
        self._entry, self._rates, self._is_asked_to_run = Entry("", Forecast(()), None), (), False
        self._plan_grid = Grid(self._edit_plan, css_classes=["plan"])
        self._rate_grid, self._pin_grid = Grid(self._edit_rate), Grid(self._use_pin, css_classes=["pins"])
        self._notes, self._warnings = style.html(), style.html(css_classes=["plan-warnings"], margin=(0, 10))
        self._staircase, self._comparison = Staircase(), Comparison()
        left = pn.Column(
            self._warnings,
            self._plan_grid,
            self._rate_grid,
            self._notes,
            width=470,
            sizing_mode="stretch_height",
            scroll="y-auto",
        )
        panes = [plots.plot_pane(part.plot, min_height=250) for part in (self._staircase, self._comparison)]
        right = pn.Column(pn.Row(*panes, sizing_mode="stretch_both"), self._pin_grid, sizing_mode="stretch_both")
        return pn.Row(left, right, sizing_mode="stretch_both")

    def draw(self) -> None:
        store, settings = self.store, self.store.settings
        self.hint = _HINTS[store.fill]
        # A press of Run may wait for an edit's prediction, but never for a table that has not been seen.
        is_asked_to_run, self._is_asked_to_run = self._is_asked_to_run, False
        for fill, widget in self._fills.items():
            insist(widget, variant="contained" if fill == store.fill else "outlined")
        is_own = settings.problem.is_own
        pilot, _ = self.require(tuning.run_pilot, settings.at_any_tolerance, costly=is_own, once=is_own)
        goal = settings.tolerance * (pilot.std if settings.problem.relative else 1)
        rows = self._adaptive_rows() if store.fill == "adaptive" else store.rows

        self._is_asked_to_run, self._has_table = is_asked_to_run, True

        def forecast(table: Table) -> Forecast:
            return self.require(tuning.forecast, pilot, table, store.rates, goal, store.seed)[0]

        pins = []
        for name, (pinned, measure) in zip(ascii_uppercase, store.pins, strict=False):
            known = forecast(Table("edited", pinned, None, measure))
            pins.append(Entry(name, known, self._measurement(known, afresh=False).value))
        own = forecast(Table(store.fill, rows, store.L, store.measure))
        run = self._measurement(own, is_asked_to_run) if store.measured else Outcome(finished=True)
        self._entry, self._is_asked_to_run = Entry("", own, run.value), False
        self._rates = store.rates or astuple(pilot.rates)

        measured = [tables.measured_cells(run.value)] if run.value else []
        self._plan_grid.rows = tables.plan_cells(own, pilot.model) + measured
        self._rate_grid.rows = tables.rate_cells(self._rates, bool(store.rates))
        self._pin_grid.rows = tables.pin_cells(pins)
        self._warnings.object, self._notes.object = tables.warnings(own), tables.notes(own, pilot, _about(run))
        self._staircase.draw(own.plan)
        self._comparison.draw([*pins, self._entry], goal, settings.problem.cost_unit)
        self._L.value = self._last_level()
        self._can_run = own.prediction is not None and run.finished
        self._can_pin = run.value is not None and (own.rows, store.measure) not in store.pins

    def refresh(self) -> None:
        """Run stays on while a prediction is on its way, since the click that ends an edit may be meant for it."""
        self._can_run, self._can_pin, self._has_table = True, False, False
        super().refresh()
        insist(self._run, disabled=not (self._can_run and self._has_table))
        insist(self._pin, disabled=not self._can_pin)

    def tables(self) -> dict[str, Columns]:
        forecast, found = self._entry.forecast, {"Predicted and measured": self._comparison.table()}
        if forecast.plan and (prediction := forecast.prediction):
            found["Levels of the plan"] = {**self._staircase.table(), "oversampling": forecast.plan.oversampling} | {
                "runs": prediction.runs,
                "predicted error": prediction.errors,
                "predicted work": prediction.works,
            }
        return found

    def script(self) -> str:
        store, settings = self.store, self.store.settings
        levels, degrees, oversampling = map(list, zip(*self._entry.forecast.rows, strict=True))
        kept = scripts.plain_options(tuning.run_options(settings.problem))
        pilot = scripts.keywords({"terms": tuning.pilot_terms(settings.problem), "rng": store.seed} | kept)
        rates = f", {dict(zip(RATE_NAMES, store.rates, strict=True))}" if store.rates else ""
        return scripts.script(
            scripts.model_line(store.setup),
            f"""
            pilot = pl.pilot(model, {pilot})
            plan = pl.Plan({levels}, {degrees}, {oversampling}, {store.measure!r})
            prediction = pilot.predict(plan{rates}, rng={store.seed})
            print(pilot.rates, prediction)
            result = pl.run_plan(model, plan, {scripts.keywords(settings.accuracy | {"rng": store.seed} | kept)})
            print(result)
            if model.reference:
                print("True error:", model.reference.error(result.surrogate))
            """,
        )

    def _adaptive_rows(self) -> Rows:
        settings = self.store.settings
        progress, outcome = self.require(experiment, settings, ("adaptive",), costly=settings.problem.is_own)
        trace = progress.traces["adaptive"]
        if not outcome.finished or trace.result is None:
            raise self.give_up(trace.ending or outcome.failure or "The adaptive method is running…", outcome.finished)
        return tuning.rows_of(pl.Plan.from_result(trace.result))

    def _measurement(self, forecast: Forecast, afresh: bool) -> Outcome[Measurement]:
        if forecast.prediction is None:
            return Outcome(finished=True)
        settings = self.store.settings.at_any_tolerance
        return self.tasks.need(tuning.measure, settings, forecast.plan, costly=settings.problem.is_own, afresh=afresh)

    def _rows(self) -> Rows:
        """An edit may come before the last one has been drawn."""
        return self.store.rows if self.store.fill == "edited" and self.store.rows else self._entry.forecast.rows

    def _last_level(self) -> int:
        return int(min(max(self._entry.forecast.rows[-1][0], 0), 40))

    def _fill(self, fill: str, _: object) -> None:
        self.store.param.update(fill=fill, rows=(), L=None, measured=False)

    def _set_rows(self, rows: Rows, **values: Any) -> None:
        self.store.param.update(fill="edited", rows=rows, L=None, measured=False, **values)

    def _edit_plan(self, row: int, column: int, value: float) -> None:
        rows = [list(cells) for cells in self._rows()]
        if 0 <= row < len(rows) and 0 <= column < 3:
            rows[row][column] = value
            self._set_rows(tuple((level, degree, oversampling) for level, degree, oversampling in rows))

    def _end_at(self, event: Any) -> None:
        if self._rows() and (L := int(event.new)) != self._last_level():
            if self.store.fill == "theorem":
                self.store.param.update(L=L, measured=False)
            else:
                self._set_rows(tuning.ending_at(self._rows(), L))

    def _edit_rate(self, _: int, column: int, value: float) -> None:
        """Column 0 is the button that brings the pilot's rates back."""
        rates = [round(rate, 2) for rate in self.store.rates or self._rates]
        if 0 < column <= len(rates):
            rates[column - 1] = value
        is_kept = self.store.measured and self.store.fill in ("edited", "adaptive")
        self.store.param.update(rates=tuple(rates) if column else (), measured=is_kept)

    def _measure(self, _: object) -> None:
        if self._has_table:
            self._is_asked_to_run, self.store.measured = True, True
            self.on_change()

    def _add_pin(self, _: object) -> None:
        """The oldest pin makes room."""
        if self.is_current and (pin := (self._rows(), self.store.measure)) not in self.store.pins:
            self.store.pins = (*self.store.pins, pin)[-MAX_PINS:]

    def _use_pin(self, row: int, column: int, _: float) -> None:
        pins = self.store.pins
        if 0 <= row < len(pins) and column == 4:
            self._set_rows(pins[row][0], measure=pins[row][1])
        elif 0 <= row < len(pins):
            self.store.pins = pins[:row] + pins[row + 1 :]


def _about(run: Outcome[Measurement]) -> str | None:
    if not run.finished:
        return "Running…"
    if run.value is None:
        return (run.failure or "").replace("Press Start", "Press Run").replace(STOPPED, "Stopped; Run starts it again.")
    if math.isinf(run.value.error):
        cause = run.value.result.reason
        return f"There is no exact answer, and the run cannot bound its own bias. {cause}"
    return None
