"""A chart of whatever series it is given, with a key and a table made from them."""

import re
from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, FixedTicker

import polylevel as pl
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.plots.chart import Chart
from polylevel_dashboard.plots.keys import key
from polylevel_dashboard.plots.ranges import decades, padded
from polylevel_dashboard.spreadsheet import Columns, stacked

Drawing = pl.plot.Drawing
#: Here a label may have glossary marks.
Series = pl.plot.Series


class Sketch(Chart):
    def __init__(self, name: str, width: int, height: str, logs: str = "", **options: Any) -> None:
        x, y = ("log" if axis in logs else "linear" for axis in "xy")
        super().__init__(width, height, x, y, **options)
        self._areas = ColumnDataSource({"xs": [], "ys": [], "colour": []}, name=f"{name}-areas")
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
        self._fill([series for series in drawing.series if series.base is not None])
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

    def _fill(self, areas: list[Series]) -> None:
        # Most charts have no area, and each renderer costs the browser time.
        if areas and not any(renderer.data_source is self._areas for renderer in self.plot.renderers):
            self.plot.patches("xs", "ys", source=self._areas, fill_color="colour", fill_alpha=0.4, line_color=None)
        self._areas.data = {
            "xs": [np.append(area.x, area.x[::-1]) for area in areas],
            "ys": [np.append(area.y, np.broadcast_to(area.base, len(area.y))[::-1]) for area in areas],
            "colour": [area.colour for area in areas],
        }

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
