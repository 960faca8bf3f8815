"""Bokeh figures in the dashboard's look, whose data and ranges a view updates in place."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import panel as pn
from bokeh.models import ColorBar, ColorMapper, Legend, LegendItem, Range1d
from bokeh.plotting import figure

from polylevel_dashboard.style import GREY


def live_figure(y_axis_type: str = "log", sizing_mode: str = "stretch_both", **options: Any) -> figure:
    """A figure whose ranges the view sets, so that its axes hold still while points arrive."""
    plot = figure(
        x_range=Range1d(1, 10),
        y_range=Range1d(1, 10),
        y_axis_type=y_axis_type,
        tools="",
        toolbar_location=None,
        sizing_mode=sizing_mode,
        min_border_right=14,
        **options,
    )
    restyle(plot)
    return plot


def plot_pane(plot: figure, min_height: int = 380) -> pn.pane.Bokeh:
    return pn.pane.Bokeh(plot, sizing_mode="stretch_both", min_height=min_height)


def set_ranges(plot: figure, across: Sequence[float], up: Sequence[float]) -> None:
    plot.x_range.update(start=float(across[0]), end=float(across[1]))
    plot.y_range.update(start=float(up[0]), end=float(up[1]))


def add_colour_bar(plot: figure, colours: ColorMapper, title: str | None = None) -> ColorBar:
    bar = ColorBar(color_mapper=colours, title=title, width=14, padding=6, background_fill_alpha=0)
    bar.update(major_label_text_font_size="13px", title_text_font_size="14px", title_text_font_style="normal")
    plot.add_layout(bar, "right")
    return bar


def restyle(plot: figure, size: str = "14px") -> None:
    plot.axis.axis_label_text_font_size = plot.axis.major_label_text_font_size = plot.title.text_font_size = size
    plot.axis.axis_label_text_font_style = "normal"
    plot.axis.minor_tick_line_color = None
    plot.axis.axis_label_standoff, plot.axis.major_label_standoff = 4, 2
    plot.outline_line_color, plot.outline_line_alpha, plot.output_backend = GREY, 0.5, "canvas"
    plot.grid.grid_line_color, plot.grid.grid_line_alpha = GREY, 0.2


def add_legend(plot: figure, entries: dict[str, Any], compact: bool = False) -> dict[str, LegendItem]:
    """A row above the plot, off the data."""
    items = {label: LegendItem(label=label, renderers=renderers) for label, renderers in entries.items()}
    legend = Legend(
        items=list(items.values()),
        orientation="horizontal",
        location="top_left",
        label_text_font_size="14px",
        glyph_width=18 if compact else 28,
        spacing=6 if compact else 14,
        padding=0,
        margin=3,
        border_line_color=None,
        background_fill_alpha=0,
    )
    plot.add_layout(legend, "above")
    return items


def legend_key(plot: figure, dash: str | None, fill: float | None = None) -> list[object]:
    """A grey line, a marker, or both, which appear only in the legend."""
    nowhere = [math.nan], [math.nan]
    line = [plot.line(*nowhere, color=GREY, line_width=2, line_dash=dash)] if dash else []
    return line + ([] if fill is None else [plot.scatter(*nowhere, color=GREY, size=10, fill_alpha=fill, line_width=2)])


def padded(arrays: Iterable[np.ndarray], room: float = 0.06) -> tuple[float, float]:
    """A range that encloses the known values, and is not empty even if they are all the same."""
    values = np.concatenate([np.ravel(array) for array in arrays])
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (-1.0, 1.0)
    margin = max(room * (high - low), 1e-9 * abs(high), 1e-100)
    return low - margin, high + margin


def decades(values: Iterable[float]) -> tuple[float, float]:
    """The whole decades that enclose these values, with a little room. Under three, Bokeh's ticks turn linear."""
    usable = [math.log10(value) for value in values if 0 < value < math.inf] or [0.0]
    low, high = math.floor(min(usable) - 0.1), math.ceil(max(usable) + 0.1)
    low -= max(4 - (high - low), 0) // 2
    return 10.0**low, 10.0 ** max(high, low + 3)
