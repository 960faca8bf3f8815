"""The staircase of the combination formula, and predicted beside measured points."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from bokeh.models import ColumnDataSource, Span

import polylevel as pl
from polylevel_dashboard import layout, pins, style
from polylevel_dashboard.compute.tuning import MAX_ROWS, Forecast, Measurement
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.plots.chart import Chart
from polylevel_dashboard.plots.keys import key
from polylevel_dashboard.plots.ranges import decades
from polylevel_dashboard.spreadsheet import Columns, renamed

COLOUR = style.COLOURS["theorem"]


class Entry(NamedTuple):
    """The table's plan, whose name is empty, or a pinned one."""

    name: str
    forecast: Forecast
    measurement: Measurement | None
    #: The setting that a pinned one was made in, and whether its work is in the present problem's units.
    setting: str = ""
    is_comparable: bool = True

    @property
    def colour(self) -> str:
        return pins.COLOURS.get(self.name, COLOUR)

    @property
    def predicted(self) -> tuple[float, float]:
        """The error and the work."""
        prediction = self.forecast.prediction
        return (prediction.error, prediction.work) if prediction else (math.nan, math.nan)

    @property
    def measured(self) -> tuple[float, float]:
        return (self.measurement.error, self.measurement.work) if self.measurement else (math.nan, math.nan)


class Staircase(Chart):
    """Each row adds Π_m f on its own level, and takes away Π_m f on the level before."""

    def __init__(self) -> None:
        super().__init__(260, "210px")
        plot = self.plot
        self.set_labels("Level ℓ", "Degree m")
        for axis in plot.axis:
            axis.ticker.update(min_interval=1, num_minor_ticks=0)
        self._steps = ColumnDataSource({"left": [], "right": [], "top": []}, name="staircase")
        self._corners = {sign: ColumnDataSource({"level": [], "degree": []}) for sign in (1, -1)}
        plot.quad("left", "right", "top", -1e3, source=self._steps, color=COLOUR, fill_alpha=0.25, line_width=2)
        marks = {"size": 13, "line_width": 1.5, "fill_color": "white", "line_color": "black"}
        plot.scatter("level", "degree", source=self._corners[-1], **marks)
        plot.scatter("level", "degree", source=self._corners[-1], marker="dash", **marks | {"size": 8})
        plot.scatter("level", "degree", source=self._corners[1], marker="circle_cross", **marks)
        self.caption(explain("The [plan] as fits of single levels"), "<span>⊕ added</span>", "<span>⊖ taken off</span>")

    def draw(self, plan: pl.Plan | None) -> None:
        levels, degrees = (np.array(part) for part in ((plan.levels, plan.degrees) if plan else ((), ())))
        self.layout.visible = plan is not None and bool((np.diff(levels) > 0).all() and max(levels) <= MAX_ROWS)
        self._steps.data = {"left": np.append(-1, levels)[:-1], "right": levels, "top": degrees}
        # Neighbouring rows of one degree cancel on the level between them.
        differs = np.append(np.diff(degrees) != 0, True)[: len(levels)]
        self._corners[1].data = {"level": levels[differs], "degree": degrees[differs]}
        self._corners[-1].data = {"level": levels[:-1][differs[:-1]], "degree": degrees[1:][differs[:-1]]}
        highest = max([4, *degrees])
        self.set_ranges((-0.5, max([3, *levels]) + 0.5), (-0.05 * highest, 1.08 * highest))

    def table(self) -> Columns:
        return {"level": self._steps.data["right"], "degree": self._steps.data["top"]}


class Comparison(Chart):
    def __init__(self) -> None:
        super().__init__(260, layout.height(420, least=250), "log", "log")
        plot = self.plot
        columns = ("name", "colour", "predicted", "low", "high", "planned", "measured", "spent")
        source = self._source = ColumnDataSource({name: [] for name in columns}, name="comparison")
        look = {"source": source, "color": "colour"}
        plot.segment("low", "planned", "high", "planned", line_width=2, line_alpha=0.6, **look)
        plot.scatter("predicted", "planned", marker="diamond", size=20, fill_alpha=0, line_width=2, **look)
        plot.scatter("measured", "spent", size=10, **look)
        plot.text("low", "planned", "name", x_offset=4, text_baseline="middle", text_font_size="14px", **look)
        self._goal = Span(dimension="height", line_color=style.GREY, line_width=2, line_dash="dashed")
        plot.add_layout(self._goal)
        hollow = key("Predicted, within a factor of 2", marker="diamond", fill=0)
        keys = hollow, key("Measured", line=None, marker="circle"), key("[ε|Tolerance]", line="dashed")
        self.caption("Work against error", *keys)

    def draw(self, entries: Sequence[Entry], goal: float, unit: str) -> None:
        entries = [entry for entry in entries if entry.is_comparable]
        predicted, planned = np.reshape([entry.predicted for entry in entries], (-1, 2)).T
        measured, spent = np.reshape([entry.measured for entry in entries], (-1, 2)).T
        self._source.data = {
            "name": [entry.name for entry in entries],
            "colour": [entry.colour for entry in entries],
            "predicted": predicted,
            "low": predicted / 2,
            "high": predicted * 2,
            "planned": planned,
            "measured": np.where(np.isfinite(measured), measured, np.nan),
            "spent": spent,
        }
        self._goal.location = goal
        self.layout.visible = bool(np.isfinite(predicted).any())
        self.set_ranges(
            decades([*(predicted / 2), *(predicted * 3), *measured, goal])[::-1], decades([*planned, *spent])
        )
        self.set_labels("Error (more accurate →)", f"Work, in {unit}")

    def table(self) -> Columns:
        data = self._source.data
        headings = {"predicted": "predicted error", "measured": "measured error"}
        headings |= {"planned": "predicted work", "spent": "measured work"}
        return {"plan": [name or "table" for name in data["name"]]} | renamed(data, headings)
