"""The cells of the tuner's three tables, and the words below them."""

import math
from collections.abc import Sequence
from html import escape

import polylevel as pl
from polylevel_dashboard import style
from polylevel_dashboard.compute.tuning import Forecast, Measurement
from polylevel_dashboard.settings import MEASURES
from polylevel_dashboard.views.tune.figures import COLOUR, Entry
from polylevel_dashboard.widgets.grid import Cell, bar, button, choice, number, text

_RATE_SYMBOLS = ("α", "βs", "βw", "γ", "σ")
_WORK_COLOUR = style.COLOURS["single-level"]


def plan_cells(forecast: Forecast, model: pl.Model) -> list[list[Cell]]:
    """The bars are each row's share of the squared error, and of the work."""
    prediction, plan = forecast.prediction, forecast.plan
    meshes: dict[float, str] = {
        level: f"{level}: {model.label(level)}".removesuffix(": ").removesuffix(" cells")
        for level in range(model.max_level + 1)
    }
    rows = [[text(title) for title in ("Level, mesh", "Degree", "Points a term", "Runs", "Error", "Work")]]
    for row, (level, degree, oversampling) in enumerate(forecast.rows):
        rows.append([
            choice(f"Mesh of row {row + 1}", level, meshes | {level: meshes.get(level, f"{level:g}")}),
            number(f"Degree of row {row + 1}", degree),
            number(f"Oversampling of row {row + 1}", oversampling, 0.5),
        ])  # fmt: skip
    if not (prediction and plan):
        return [cells + [text("–")] * (6 - len(cells)) for cells in rows]

    def error_bar(error: float) -> Cell:
        share = (error / math.hypot(prediction.bias, *prediction.errors)) ** 2
        return bar(style.scientific(error) if error else "0", share, COLOUR)

    for cells, runs, error, work in zip(rows[1:], prediction.runs, prediction.errors, prediction.works, strict=True):
        cells += [
            text(f"{runs:,}"),
            error_bar(error),
            bar(style.scientific(work), work / prediction.work, _WORK_COLOUR),
        ]
    blank, totals = [text("")] * 3, (prediction.error, prediction.work)
    rows.append([text("Bias"), *blank, error_bar(prediction.bias), text("")])
    return [*rows, [text("Predicted", True), *blank, *(text(style.scientific(total), True) for total in totals)]]


def measured_cells(measurement: Measurement) -> list[Cell]:
    kind = "its bound" if math.isnan(measurement.true_error) else "true error"
    figures = (text(style.scientific(figure), True) for figure in (measurement.error, measurement.work))
    return [text("Measured", True), text(""), text(kind), text(""), *figures]


def rate_cells(rates: Sequence[float], is_edited: bool) -> list[list[Cell]]:
    source = button("Use the pilot's rates", "Reset") if is_edited else text("The pilot's")
    fields = (number(f"Rate {symbol}", round(rate, 2), 0.25) for symbol, rate in zip(_RATE_SYMBOLS, rates, strict=True))
    return [[text(title) for title in ("Rates", *_RATE_SYMBOLS)], [source, *fields]]


def pin_cells(pins: Sequence[Entry]) -> list[list[Cell]]:
    rows = [[text(title) for title in ("Pinned: level/degree", "Predicted", "Measured", "Work", "", "")]] * bool(pins)
    for name, forecast, measurement in pins:
        steps = " ".join(f"{level:g}/{degree:g}" for level, degree, _ in forecast.rows)
        measure = f", {MEASURES[forecast.plan.measure].lower()}" if forecast.plan else ""
        title = f"{name}  {steps}{measure.removesuffix(', optimal')}"
        prediction = forecast.prediction
        figures = (
            prediction.error if prediction else math.nan,
            measurement.error if measurement else math.nan,
            measurement.work if measurement else prediction.work if prediction else math.nan,
        )
        rows.append([
            text(title if len(title) < 34 else title[:32] + "…"),
            *(text(style.scientific(figure)) for figure in figures),
            button(f"Edit plan {name}", "Edit"),
            button(f"Unpin plan {name}", "✕"),
        ])  # fmt: skip
    return rows


def warnings(forecast: Forecast) -> str:
    return "".join(style.warning(f"<b>{what}</b> {escape(why)}") for what, why in forecast.warnings)


def notes(forecast: Forecast, pilot: pl.Pilot, run: str | None) -> str:
    """`run` is what there is to say about the table's run."""
    said = " ".join([*([run] if run else []), *(forecast.prediction.cautions if forecast.prediction else ())])
    return (f"<p>{escape(said)}</p>" if said else "") + style.footnote(
        f"The pilot cost {style.scientific(pilot.work)}, and reached degree {pilot.degree} and level "
        f"{len(pilot.costs) - 1}. The rates carry it further, and set the theorem's plan. Runs include the checks."
    )
