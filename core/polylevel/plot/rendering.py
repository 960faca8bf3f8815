"""Drawings as HoloViews objects, on Bokeh."""

from functools import cache
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.plot.drawings import BLUE, GREY, ORANGE, Drawing, Series
from polylevel.plot.notebook import html_of, is_in_notebook

_KINDS = {"first": ("Alone", BLUE), "shapley": ("Shapley effect", "#009E73"), "total": ("In total", ORANGE)}


@cache
def holoviews() -> Any:
    """In a notebook its objects then display, until the user calls `holoviews.extension` to have its own display."""
    import holoviews as hv
    import holoviews.plotting.bokeh

    if is_in_notebook() and not hv.extension._loaded:
        hv.Store.set_display_hook("html+js", hv.core.Dimensioned, lambda shown: ({"text/html": html_of(shown)}, {}))
    return hv


def figure(drawing: Drawing, **options: Any) -> Any:
    ranges = {"xlim": drawing.x_range, "ylim": drawing.y_range}
    axes: dict[str, Any] = {"logx": "x" in drawing.logs, "logy": "y" in drawing.logs} | {
        key: own for key, own in ranges.items() if own
    }
    elements = [element for series in drawing.series for element in _elements(series)]
    # Elements pad their own ranges, for which they must know the scales.
    elements = [element.opts(backend="bokeh", padding=0.05, **axes) for element in elements]
    for axis in drawing.logs:
        axes[f"{axis}ticks"] = _round_ticks(np.concatenate([getattr(series, axis) for series in drawing.series]))
    has_key = sum(bool(series.label) for series in drawing.series) > 1
    return _framed(elements, drawing.title, drawing.across, drawing.up, show_legend=has_key, **axes | options)


def bars(table: Any, names: list[str], kinds: list[str], title: str) -> Any:
    """Of a `sensitivity_table`, with the first name on top."""
    hv = holoviews()
    places = np.arange(len(names))[::-1]
    height = 0.8 / len(kinds)
    elements = []
    for number, kind in enumerate(kinds):
        label, colour = _KINDS[kind]
        rows = table.loc[kind].loc[names]
        top = places + 0.4 - number * height
        middle = top - height / 2
        box = hv.Rectangles((0 * top, top - height, rows.value.to_numpy(), top), label=label)
        elements.append(box.opts(backend="bokeh", color=colour, line_color=None, show_legend=True))
        whiskers = hv.Segments((rows.low.to_numpy(), middle, rows.high.to_numpy(), middle))
        elements.append(whiskers.opts(backend="bokeh", color="black", line_width=1.5))
    ticks = list(zip(places.tolist(), names, strict=True))
    return _framed(
        elements, title, "Share of the variance", "", yticks=ticks, xlim=(0, 1), ylim=(-0.6, len(names) - 0.4)
    )


def side_by_side(figures: list[Any], columns: int) -> Any:
    if len(figures) == 1:
        return figures[0]
    return holoviews().Layout(figures).cols(columns).opts(backend="bokeh", shared_axes=False, toolbar="right")


def _elements(series: Series) -> list[Any]:
    hv = holoviews()
    x = np.asarray(series.x, dtype=float)
    y = np.asarray(series.y, dtype=float)
    elements = []
    if series.base is not None:
        area = hv.Area((x, np.broadcast_to(series.base, y.shape), y), vdims=["y", "top"], label=series.label)
        elements.append(area.opts(backend="bokeh", fill_color=series.colour, fill_alpha=0.35, line_color=None))
    if series.line:
        look = {"color": series.colour, "line_dash": series.line, "line_width": series.width}
        elements.append(hv.Curve((x, y), label=series.label).opts(backend="bokeh", **look))
    if np.any(series.dots):
        look = {"color": series.colour, "size": series.dots, "fill_alpha": 0.6}
        elements.append(hv.Scatter((x, y), label=series.label).opts(backend="bokeh", **look))
    return elements


def _framed(elements: list[Any], title: str, across: str, up: str, **options: Any) -> Any:
    look = {
        # HoloViews fills in the fields of a title.
        "title": title.replace("{", "{{").replace("}", "}}"),
        "xlabel": across,
        "ylabel": up,
        "width": 420,
        "height": 320,
        "show_grid": True,
        "gridstyle": {"grid_line_color": GREY, "grid_line_alpha": 0.2},
        "legend_position": "bottom",
        "legend_cols": 4,
        "legend_opts": {"border_line_color": None, "padding": 0, "margin": 0, "spacing": 10},
        "active_tools": [],
        "shared_axes": False,
        "xformatter": "%.6g",
        "yformatter": "%.6g",
        "hooks": [_plain_frame],
    }
    return holoviews().Overlay(elements).opts(backend="bokeh", **look | options)


def _round_ticks(values: Array) -> list[float]:
    """For a logarithmic axis, which Bokeh leaves all but bare if it is short."""
    low, high = np.log10([values.min(), values.max()])
    powers = 10.0 ** np.arange(np.floor(low), np.ceil(high) + 1, 1 + (high - low) // 7)
    return list(np.outer(powers, [1, 2, 5] if high - low < 2.5 else [1]).ravel())


def _plain_frame(plot: Any, _: object) -> None:
    plot.state.axis.minor_tick_line_color = None
    plot.state.min_border_top = 36
    plot.state.axis.axis_label_text_font_style = "normal"
    plot.state.toolbar.logo = None
