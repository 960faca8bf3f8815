"""Edit a plan, see its predicted error and work at once, and run it."""

import math
from dataclasses import astuple
from functools import partial
from html import escape
from typing import Any

import panel as pn

import polylevel as pl
from polylevel_dashboard import advice, formats, layout, pins, scripts, style
from polylevel_dashboard.compute import tuning
from polylevel_dashboard.compute.experiment import experiment
from polylevel_dashboard.compute.tuning import RATE_NAMES, Forecast, Measurement, Table
from polylevel_dashboard.jobs import STOPPED, Outcome
from polylevel_dashboard.pins import Pin, Rows
from polylevel_dashboard.settings import Settings, Setup
from polylevel_dashboard.spreadsheet import Columns
from polylevel_dashboard.store import FILLS
from polylevel_dashboard.views.base import View
from polylevel_dashboard.views.tune import tables
from polylevel_dashboard.views.tune.figures import Comparison, Entry, Staircase
from polylevel_dashboard.widgets import controls
from polylevel_dashboard.widgets.grid import Grid
from polylevel_dashboard.widgets.insist import insist
from polylevel_dashboard.widgets.number import NumberField

_HINTS = {
    "theorem": "Run the theorem's plan and pin it, then fill from the pilot's optimum and compare the work.",
    "optimum": "Tighten the tolerance and watch which levels are worth skipping. The aim is a prediction, not a bound.",
    "adaptive": "Compare with Convergence: a plan neither picks single terms nor extrapolates, so it does worse.",
    "edited": "Even out the error bars. Then lower the points a term towards 1, with uniform points and optimal ones.",
}
#: The predicted seconds are rough, so a plan is refused only this far past the budget.
_OVERRUN = 2


class TuneView(View):
    lead = (
        "Choose the levels and degrees yourself. A [pilot] predicts the error and the work of your [plan] as you edit."
    )
    statement = (
        "[S] = ∑<sub>[ℓ]</sub> [Π]<sub>[m]</sub> ([fℓ] − [fℓ|<i>f</i><sub><i>ℓ</i>−1</sub>])",
        "[error]² ≈ [bias]² + ∑<sub>[ℓ]</sub> [e]²",
    )

    def controls(self) -> list[pn.viewable.Viewable]:
        fills = (fill for fill in FILLS if fill != "edited")
        self._fills = {fill: controls.button(FILLS[fill], partial(self._fill, fill)) for fill in fills}
        self._L = NumberField(label="Finest level", bounds=[0, 40], width=94, margin=(10, 0, 2, 10))
        self._L.param.watch(self._end_at, "value")
        self._run = controls.button("Run", self._measure, variant="contained")
        self._pin = controls.button("Pin", self._add_pin)
        measure = controls.select(self.store.param.measure, "Points", width=114, margin=(10, 4, 2, 8))
        caption = style.html("Fill", sizing_mode="fixed", width=22, height=24, margin=(11, 0, 0, 10))
        choices = layout.flow(self._L, measure, pn.Row(self._run, self._pin, margin=0, align="end"))
        fill = layout.flow(caption, *self._fills.values(), align="center")
        return [layout.wanting(370, fill), layout.wanting(385, choices, grow=0)]

    def build(self) -> pn.viewable.Viewable:
        self._entry = Entry("", Forecast(()), None)
        self._rates: tuple[float, ...] = ()
        self._is_asked_to_run = False
        self._plan_grid = Grid(self._edit_plan, css_classes=["plan"])
        self._rate_grid = Grid(self._edit_rate)
        self._pin_grid = Grid(self._use_pin, css_classes=["pins"])
        self._notes = style.html()
        self._staircase = Staircase()
        self._comparison = Comparison()
        table = layout.wanting(440, layout.stack(self._plan_grid, self._rate_grid, self._notes), grow=0.2)
        pinned = layout.wanting(480, self._pin_grid, grow=2)
        return layout.stack(layout.flow(table, self._comparison.layout), layout.flow(pinned, self._staircase.layout))

    def draw(self) -> None:
        store = self.store
        settings = store.settings
        self.hint = _HINTS[store.fill]
        # A press of Run may wait for an edit's prediction, but never for a table that has not been seen.
        is_asked_to_run = self._is_asked_to_run
        self._is_asked_to_run = False
        for fill, widget in self._fills.items():
            insist(widget, variant="contained" if fill == store.fill else "outlined")
        is_own = settings.problem.is_own
        pinned = [self._pinned(pin) for pin in store.pins]
        pilot_job = tuning.run_pilot, settings.at_any_tolerance
        survey, _ = self.require(*pilot_job, doing="A pilot is measuring the problem", costly=is_own, once=is_own)
        pilot = survey.pilot
        goal = settings.tolerance * (pilot.std if settings.problem.relative else 1)
        rows = self._adaptive_rows() if store.fill == "adaptive" else store.rows

        self._is_asked_to_run = is_asked_to_run
        self._has_table = True
        table = Table(store.fill, rows, store.L, store.measure)
        own, _ = self.require(tuning.forecast, survey, table, store.rates, goal, store.seed, doing="Predicting")
        run = self._measurement(settings, own, is_asked_to_run) if store.measured else Outcome(finished=True)
        self._entry = Entry("", own, run.value)
        self._is_asked_to_run = False
        self._rates = store.rates or astuple(pilot.rates)

        self._plan_grid.rows = tables.plan_cells(own, pilot.model, run.value)
        self._rate_grid.rows = tables.rate_cells(self._rates, bool(store.rates))
        self._pin_grid.rows = tables.pin_cells(pinned)
        self._notes.object = tables.notes(pilot)
        self.status = tables.warnings(own) + self._standing(own, run, goal)
        self._staircase.draw(own.plan)
        self._comparison.draw([*pinned, self._entry], goal, settings.problem.cost_unit)
        self._L.value = self._last_level()
        self._can_run = _is_runnable(own, settings) and run.finished
        self._can_pin = run.value is not None and self._new_pin() is not None

    def refresh(self) -> None:
        """Run stays on while a prediction is on its way, since the click that ends an edit may be meant for it."""
        self._can_run = True
        self._can_pin = self._has_table = False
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
        pilot = scripts.keywords({"terms": tuning.pilot_terms(settings.setup), "rng": store.seed} | kept)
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
            raise self.give_up(trace.ending or outcome.failure, outcome.finished, "The adaptive method is running")
        return tuning.rows_of(pl.Plan.from_result(trace.result))

    def _measurement(self, settings: Settings, forecast: Forecast, afresh: bool) -> Outcome[Measurement]:
        if not _is_runnable(forecast, settings):
            return Outcome(finished=True)
        job = tuning.measure, settings.at_any_tolerance, forecast.plan
        return self.tasks.need(*job, costly=settings.problem.is_own, afresh=afresh)

    def _pinned(self, pin: Pin) -> Entry:
        """In its own setting. Whatever of it is not ready yet holds nothing up."""
        store = self.store
        settings = Settings(Setup(store.problems[pin.problem], pin.values), 1.0, pin.seed, store.budget)
        forecast = Forecast(pin.rows)
        if survey := self.tasks.need(tuning.run_pilot, settings, costly=settings.problem.is_own, afresh=False).value:
            table = Table("edited", pin.rows, None, pin.measure)
            forecast = self.tasks.need(tuning.forecast, survey, table, (), 1.0, pin.seed).value or forecast
        measurement = self._measurement(settings, forecast, afresh=False).value
        setting = settings.setup.title + f", seed {pin.seed}" * bool(pin.seed)
        return Entry(pin.letter, forecast, measurement, setting, pin.problem == store.problem)

    def _standing(self, forecast: Forecast, run: Outcome[Measurement], goal: float) -> str:
        settings = self.store.settings
        if forecast.prediction is None:
            return ""
        if not run.finished:
            return style.notice("busy", "Running the plan…")
        if run.failure:
            text = run.failure.replace("Press Start", "Press Run").replace(STOPPED, "Stopped; Run starts it again.")
            return style.notice("bad", escape(text))
        if run.value:
            is_full = not pins.free_letters(self.store.pins)
            return _measured(run.value, goal) + style.notice("plain", "To pin this, remove another pin.") * is_full
        budget = formats.duration(settings.budget)
        time = f"about {formats.duration(forecast.seconds)}" if math.isfinite(forecast.seconds) else "an unknown time"
        if not _is_runnable(forecast, settings):
            remedies = ["lower the finest level or the degrees"] + ["raise the time budget"] * settings.can_wait_longer
            cause = f"<b>This plan would take {time},</b> and the time budget is {budget}."
            return style.notice("bad", f"{cause} {advice.either(remedies)}")
        return style.notice("plain", f"Predicted, not yet run. A run would take {time} of the time budget's {budget}.")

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
        if not 0 <= row < len(rows):
            return
        if column == tables.REMOVE_ROW and len(rows) > 1:
            del rows[row]
        elif 0 <= column < 3:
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

    def _new_pin(self) -> Pin | None:
        """The table's, unless it is pinned already or no letter is free."""
        store = self.store
        pin = Pin(self._rows(), store.measure, store.problem, store.setup.values, store.seed)
        letters = pins.free_letters(store.pins)
        is_new = pin not in [other._replace(letter="") for other in store.pins]
        return pin._replace(letter=letters[0]) if letters and is_new else None

    def _add_pin(self, _: object) -> None:
        if self.is_current and (pin := self._new_pin()):
            self.store.pins = (*self.store.pins, pin)

    def _use_pin(self, row: int, column: int, _: float) -> None:
        store = self.store
        if not 0 <= row < len(store.pins):
            return
        pin = store.pins[row]
        if column == tables.EDIT_PIN:
            setup = dict(zip(store.problems[pin.problem].controls, pin.values, strict=True))
            store.param.update(problem=pin.problem, seed=pin.seed, **setup)
            self._set_rows(pin.rows, measure=pin.measure)
        else:
            store.pins = store.pins[:row] + store.pins[row + 1 :]


def _is_runnable(forecast: Forecast, settings: Settings) -> bool:
    return forecast.prediction is not None and not forecast.seconds > _OVERRUN * settings.budget


def _measured(run: Measurement, goal: float) -> str:
    if math.isinf(run.error):
        return style.notice(
            "bad", "The plan has run, but there is no exact answer, and its levels show no convergence yet."
        )
    kind = "error bound" if math.isnan(run.true_error) else "true error"
    verdict = "within the tolerance" if run.error <= goal else f"{formats.rough(run.error / goal)} times the tolerance"
    text = f"Measured in {formats.duration(run.result.seconds)}: the {kind} is {formats.rough(run.error)}, {verdict}."
    return style.notice("good" if run.error <= goal else "bad", text)
