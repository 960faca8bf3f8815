"""A chart of whatever series it is given, with a key and a table made from them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, FixedTicker

from polylevel_dashboard.glossary import explain
from polylevel_dashboard.plots.chart import Chart
from polylevel_dashboard.plots.keys import key
from polylevel_dashboard.plots.ranges import decades, padded
from polylevel_dashboard.spreadsheet import Columns, stacked


@dataclass(frozen=True, eq=False)
class Series:
    #: It may have glossary marks. Without one, the series has no key.
    label: str
    x: Any
    y: Any
    colour: str
    #: "solid", "dashed" or None.
    line: str | None = "solid"
    #: The diameters of its dots, if it has any.
    dots: Any = 0
    width: float = 3


@dataclass(frozen=True, eq=False)
class Drawing:
    title: str
    across: str
    up: str
    series: Sequence[Series]
    #: The axes that are logarithmic, such as "xy".
    logs: str = ""
    #: By default, those that enclose the series.
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    is_square: bool = False


class Sketch(Chart):
    def __init__(self, name: str, width: int, height: str, logs: str = "", **options: Any) -> None:
        x, y = ("log" if axis in logs else "linear" for axis in "xy")
        super().__init__(width, height, x, y, **options)
        self._lines = {
            dash: ColumnDataSource({"xs": [], "ys": [], "colour": [], "width": []}, name=f"{name}-{dash}")
            for dash in ("solid", "dashed")
        }
        for dash, source in self._lines.items():
            self.plot.multi_line("xs", "ys", source=source, color="colour", line_width="width", line_dash=dash)
        self._dots = ColumnDataSource({"x": [], "y": [], "colour": [], "size": []}, name=f"{name}-dots")
        self.plot.scatter("x", "y", source=self._dots, color="colour", size="size", fill_alpha=0.8)
        self._drawing: Drawing | None = None

    def draw(self, drawing: Drawing) -> None:
        if drawing is self._drawing:
            return
        self._drawing = drawing
        for dash, source in self._lines.items():
            lines = [series for series in drawing.series if series.line == dash]
            source.data = {
                "xs": [np.asarray(series.x, dtype=float) for series in lines],
                "ys": [np.asarray(series.y, dtype=float) for series in lines],
                "colour": [series.colour for series in lines],
                "width": [series.width for series in lines],
            }
        dots = [
            (float(x), float(y), series.colour, float(size))
            for series in drawing.series
            if np.any(series.dots)
            for x, y, size in np.broadcast(series.x, series.y, series.dots)
        ]
        self._dots.data = {name: [dot[n] for dot in dots] for n, name in enumerate(("x", "y", "colour", "size"))}

        keys = (
            key(series.label, series.colour, series.line, "circle" if np.any(series.dots) else None)
            for series in drawing.series
            if series.label
        )
        self.caption(explain(drawing.title), *keys)
        self.set_labels(drawing.across, drawing.up)
        self.set_ranges(drawing.x_range or _range(drawing, "x"), drawing.y_range or _range(drawing, "y"))
        for axis, name in zip(self.plot.axis, "xy", strict=True):
            if name not in drawing.logs and not isinstance(axis.ticker, FixedTicker):
                values = np.concatenate([np.ravel(getattr(series, name)) for series in drawing.series])
                axis.ticker.min_interval = int(values.dtype.kind == "i")

    def table(self) -> Columns:
        assert self._drawing is not None
        across, up = self._drawing.across or "x", self._drawing.up
        named = (series for series in self._drawing.series if series.label)
        return stacked("series", {plain(series.label): {across: series.x, up: series.y} for series in named})


def plain(text: str) -> str:
    """Without glossary marks and tags."""
    return re.sub(r"\[[^\]|]*\||[\[\]]|<[^>]*>", "", text)


def _range(drawing: Drawing, axis: str) -> tuple[float, float]:
    values = np.concatenate([np.ravel(getattr(series, axis)) for series in drawing.series]).astype(float)
    return decades(values) if axis in drawing.logs else padded([values])
