"""The cells of the tuner's three tables, and the words below them."""

import math
from collections.abc import Sequence
from html import escape

import polylevel as pl
from polylevel_dashboard import formats, style
from polylevel_dashboard.compute.tuning import Forecast, Measurement
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.settings import MEASURES
from polylevel_dashboard.views.tune.figures import COLOUR, Entry
from polylevel_dashboard.widgets.grid import Cell, bar, button, choice, number, term, text

_RATE_SYMBOLS = ("α", "βs", "βw", "γ", "σ")
_WORK_COLOUR = style.COLOURS["single-level"]
#: The columns that hold buttons.
REMOVE_ROW = 6
EDIT_PIN = 5


def plan_cells(forecast: Forecast, model: pl.Model, measurement: Measurement | None) -> list[list[Cell]]:
    """The bars are each row's share of the squared error, and of the work."""
    meshes: dict[float, str] = {
        level: f"{level} ({formats.mesh(label).removesuffix(' cells')})"
        if (label := model.label(level))
        else str(level)
        for level in range(model.max_level + 1)
    }
    titles = (
        term("Level", "level"),
        term("Degree", "degree"),
        term("Points a term", "term"),
        term("Runs", "run", "spare"),
    )
    rows = [[*titles, term("Error", "e"), term("Work", "work"), text("")]]
    for row, (level, degree, oversampling) in enumerate(forecast.rows):
        name = f"row {row + 1}"
        fields = (
            choice(f"Mesh of {name}", level, meshes | {level: meshes.get(level, f"{level:g}")}),
            number(f"Degree of {name}", degree),
            number(f"Oversampling of {name}", oversampling, 0.5),
        )
        remove = button(f"Remove {name}", "✕") if len(forecast.rows) > 1 else text("")
        rows.append([*fields, *_predicted(forecast.prediction, row), remove])
    if prediction := forecast.prediction:
        rows.append(_total(term("Bias", "bias"), _error_bar(prediction, prediction.bias), text("")))
        rows.append(_total(text("Predicted", "strong"), *_strong(prediction.error, prediction.work)))
    if measurement:
        title = "Its bound" if math.isnan(measurement.true_error) else "True error"
        rows.append(_total(text(title, "strong"), *_strong(measurement.error, measurement.work)))
    return rows


def _predicted(prediction: pl.Prediction | None, row: int) -> list[Cell]:
    if prediction is None:
        return [text("–", "spare"), text("–"), text("–")]
    work = prediction.works[row]
    return [
        text(f"{prediction.runs[row]:,}", "spare"),
        _error_bar(prediction, prediction.errors[row]),
        bar(formats.rough(work), work / prediction.work, _WORK_COLOUR),
    ]


def _error_bar(prediction: pl.Prediction, error: float) -> Cell:
    return bar(formats.rough(error), (error / math.hypot(prediction.bias, *prediction.errors)) ** 2, COLOUR)


def _strong(*figures: float) -> list[Cell]:
    return [text(formats.rough(figure), "strong") for figure in figures]


def _total(title: Cell, error: Cell, work: Cell) -> list[Cell]:
    return [title, text(""), text(""), text("", "spare"), error, work, text("")]


def rate_cells(rates: Sequence[float], is_edited: bool) -> list[list[Cell]]:
    source = button("Use the pilot's rates", "Reset") if is_edited else term("The pilot's", "pilot")
    fields = (number(f"Rate {symbol}", round(rate, 2), 0.25) for symbol, rate in zip(_RATE_SYMBOLS, rates, strict=True))
    return [
        [text("Rates"), *(term(symbol.replace("s", "ₛ").replace("w", " weak"), symbol) for symbol in _RATE_SYMBOLS)],
        [source, *fields],
    ]


def pin_cells(pins: Sequence[Entry]) -> list[list[Cell]]:
    header = [
        text("Pin"),
        text("Level/degree, and setting"),
        text("Predicted", "spare"),
        *map(text, ("Measured", "Work", "", "")),
    ]
    rows = [header] * bool(pins)
    for pin in pins:
        forecast = pin.forecast
        steps = " ".join(f"{level:g}/{degree:g}" for level, degree, _ in forecast.rows)
        points = "–".join(dict.fromkeys(f"{extreme(row[2] for row in forecast.rows):g}" for extreme in (min, max)))
        measure = MEASURES[forecast.plan.measure].lower() if forecast.plan else ""
        predicted, planned = pin.predicted
        measured, spent = pin.measured
        rows.append([
            text(f"■ {pin.name}", "strong", colour=pin.colour),
            text(f"{steps}, {points} {measure} points a term. {pin.setting}", "wraps"),
            text(formats.rough(predicted), "spare"),
            text(formats.rough(measured)),
            text(formats.rough(spent if pin.measurement else planned)),
            button(f"Edit plan {pin.name}", "Edit"),
            button(f"Unpin plan {pin.name}", "✕"),
        ])  # fmt: skip
    return rows


def warnings(forecast: Forecast) -> str:
    found = [f"<b>{what}</b> {escape(why)}" for what, why in forecast.warnings]
    for caution in forecast.prediction.cautions if forecast.prediction else ():
        found.append(explain(escape(caution).replace("rate alpha", "rate [α]").replace("rate beta", "rate [β]")))
    return "".join(style.notice("bad", text) for text in found)


def notes(pilot: pl.Pilot) -> str:
    return style.footnote(
        explain(
            f"The [pilot] cost {formats.rough(pilot.work)}, and reached degree {pilot.degree} and level "
            f"{len(pilot.costs) - 1}. The rates carry it further, and set the [theorem]'s plan. "
            "Work includes the [checks]."
        )
    )
