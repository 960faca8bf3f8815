"""A figure under its title and keys."""

import re
from collections.abc import Sequence
from html import unescape
from typing import Any

import panel as pn
from bokeh.models import CustomJSTickFormatter, LinearAxis, Range1d
from bokeh.plotting import figure

from polylevel_dashboard import layout, style

_FONT = "14px"
#: Ticks are chosen in the browser, so they are written there, in the manner of `formats.number`.
_TICKS = """
const largest = Math.max(...ticks.map(Math.abs))
const power = largest > 0 && (largest < 1e-3 || largest >= 1e7) ? Math.floor(Math.log10(largest)) : 0
const figure = Number((tick / 10 ** power).toFixed(12)) + 0
const raised = [...String(power)].map((sign) => "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"["-0123456789".indexOf(sign)]).join("")
const text = figure.toLocaleString("en-GB", {maximumFractionDigits: 12}).replace("-", "−")
return power && figure ? `${text}×10${raised}` : text
"""
#: With these borders, the frame of a square figure is square too.
_SQUARE_BORDERS = {"min_border_left": 56, "min_border_right": 10, "min_border_top": 8, "min_border_bottom": 58}


class Chart:
    """The view sets its ranges, so that the axes hold still while points arrive.

    It wants `width` pixels in a flow, and has 0 for that in a stack.
    `height` is in CSS; with `is_square`, that is the most that it takes.
    """

    def __init__(
        self, width: int, height: str, x: str = "linear", y: str = "linear", is_square: bool = False, **options: Any
    ) -> None:
        self.plot = plot = figure(
            x_range=Range1d(1, 10),
            y_range=Range1d(1, 10),
            x_axis_type=x,
            y_axis_type=y,
            tools="",
            toolbar_location=None,
            sizing_mode="stretch_width",
            **((_SQUARE_BORDERS if is_square else {"min_border_right": 16, "min_border_top": 8}) | options),
        )
        plot.axis.axis_label_text_font_size = plot.axis.major_label_text_font_size = _FONT
        plot.axis.axis_label_text_font_style = "normal"
        for axis in plot.select(LinearAxis):
            axis.formatter = CustomJSTickFormatter(code=_TICKS)
        plot.axis.minor_tick_line_color = None
        plot.axis.axis_label_standoff = 4
        plot.axis.major_label_standoff = 2
        plot.update(outline_line_color=style.GREY, outline_line_alpha=0.5, output_backend="canvas")
        plot.grid.grid_line_color = style.GREY
        plot.grid.grid_line_alpha = 0.2
        self._caption = style.html(margin=(4, 10, 0, 10))
        size = f"min({height}, 100cqw)" if is_square else height
        sheet = (
            f":host {{ height: {size} !important; flex: none !important; max-width: {size if is_square else '100%'}; }}"
        )
        pane = pn.pane.Bokeh(plot, sizing_mode="stretch_width", stylesheets=[sheet], margin=0)
        plot.stylesheets = [sheet]
        self.layout = layout.stack(self._caption, pane, styles={"container-type": "inline-size"})
        if width:
            layout.wanting(width, self.layout)

    def caption(self, title: str, *keys: str) -> None:
        """`title` is HTML."""
        self._caption.object = f'<div class="keys"><b>{title}</b>{"".join(keys)}</div>'
        label = unescape(re.sub("<[^>]*>", "", title))
        self.plot.html_attributes = {"role": "img", "aria-label": f"Plot: {label}"}

    def set_ranges(self, across: Sequence[float], up: Sequence[float]) -> None:
        self.plot.x_range.update(start=float(across[0]), end=float(across[1]))
        self.plot.y_range.update(start=float(up[0]), end=float(up[1]))

    def set_labels(self, across: str, up: str) -> None:
        self.plot.xaxis.axis_label = across
        self.plot.yaxis.axis_label = up
