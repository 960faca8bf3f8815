"""The look that every view shares."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import panel as pn
import panel_material_ui as mui
import param
from bokeh.models import Legend, LegendItem, Range1d
from bokeh.plotting import figure

#: From Okabe and Ito's colour-blind-safe set; each reads on white and on dark grey.
COLOURS = {
    "adaptive": "#009E73",
    "theorem": "#2F8AD0",
    "single-level": "#D55E00",
    "optimal": "#CC79A7",
    "arcsine": "#E69F00",
    "input": "#56B4E9",
    "random": "#56B4E9",
    "lattice": "#E69F00",
    "sobol": "#CC79A7",
    "polynomial": "#009E73",
}
MARKERS = {"adaptive": "circle", "theorem": "square", "single-level": "triangle"}
MARKERS |= {"random": "diamond", "lattice": "square", "sobol": "triangle", "polynomial": "circle"}
GREY = "#8a8a8a"

_CSS = """
:host { font-size: 15px; line-height: 1.35; }
p { margin: 0 0 8px; }
table { border-collapse: collapse; width: 100%; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 6px; text-align: right; white-space: nowrap; border-bottom: 1px solid #8884; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
th { font-weight: 600; }
.tiles { display: grid; grid-template-columns: repeat(4, auto); justify-content: space-between; margin-bottom: 10px; }
.tiles b { display: block; font-size: 19px; font-variant-numeric: tabular-nums; }
.quiet { opacity: 0.75; font-size: 13px; }
.bar { display: inline-block; height: 10px; margin-right: 5px; }
"""


def html(text: str = "", **options: Any) -> pn.pane.HTML:
    return pn.pane.HTML(text, stylesheets=[_CSS], **({"sizing_mode": "stretch_width", "margin": (4, 10)} | options))


def switch(parameter: param.Selector, **options: Any) -> mui.RadioButtonGroup:
    compact = {"& button": {"padding": "3px 10px", "whiteSpace": "nowrap"}}
    return mui.RadioButtonGroup.from_param(parameter, label="", size="small", sx=compact, margin=(4, 10), **options)


def formula(tex: str = "") -> pn.pane.LaTeX:
    return pn.pane.LaTeX(
        inline(tex),
        renderer="mathjax",
        styles={"font-size": "15px"},
        height=34,
        sizing_mode="stretch_width",
        margin=(6, 10, 0, 10),
    )


def inline(tex: str) -> str:
    return rf"\({tex}\)"


def suggestion(text: str) -> str:
    return f"<b>Try this.</b> {text}"


def tiles(*figures: tuple[str, str, str]) -> str:
    """A row of large figures, each with a name above and a note below."""
    tile = '<div><span class="quiet">{}</span><b>{}</b><span class="quiet">{}</span></div>'
    return '<div class="tiles">' + "".join(tile.format(*entry) for entry in figures) + "</div>"


def bar(share: float, colour: str) -> str:
    filled = f'<span class="bar" style="width:{60 * share:.0f}px;background:{colour}"></span>'
    return f'{filled}<span style="display:inline-block;width:36px">{share:.0%}</span>'


def footnote(text: str) -> str:
    return f'<p class="quiet" style="margin-top:6px">{text}</p>'


def named(method: str, title: str) -> str:
    return f'<span style="color:{COLOURS[method]}">■</span> <b>{escape(title)}</b>'


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML."""
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return "<table><tr>" + "".join(f"<th>{cell}</th>" for cell in header) + f"</tr>{body}</table>"


def scientific(value: float) -> str:
    if not math.isfinite(value):
        return "–"
    mantissa, exponent = f"{value:.1e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def live_figure(y_axis_type: str = "log", sizing_mode: str = "stretch_both", **options: Any) -> figure:
    """A figure whose ranges the view sets, so that its axes hold still while points arrive."""
    plot = figure(
        x_range=Range1d(1, 10),
        y_range=Range1d(1, 10),
        y_axis_type=y_axis_type,
        tools="",
        toolbar_location=None,
        sizing_mode=sizing_mode,
        **options,
    )
    restyle(plot)
    return plot


def restyle(plot: figure, size: str = "14px") -> None:
    plot.axis.axis_label_text_font_size = plot.axis.major_label_text_font_size = plot.title.text_font_size = size
    plot.axis.axis_label_text_font_style = "normal"
    plot.axis.minor_tick_line_color = None
    plot.axis.axis_label_standoff, plot.axis.major_label_standoff = 4, 2
    plot.outline_line_color, plot.outline_line_alpha, plot.output_backend = GREY, 0.5, "canvas"
    plot.grid.grid_line_color, plot.grid.grid_line_alpha = GREY, 0.2


def add_legend(plot: figure, entries: dict[str, Any]) -> dict[str, LegendItem]:
    """A row above the plot, off the data."""
    items = {label: LegendItem(label=label, renderers=renderers) for label, renderers in entries.items()}
    legend = Legend(
        items=list(items.values()),
        orientation="horizontal",
        location="top_left",
        label_text_font_size="14px",
        glyph_width=28,
        spacing=14,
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


def decades(values: Iterable[float]) -> tuple[float, float]:
    """The whole decades that enclose these values, with a little room."""
    usable = [math.log10(value) for value in values if 0 < value < math.inf] or [0.0]
    return 10.0 ** math.floor(min(usable) - 0.1), 10.0 ** math.ceil(max(usable) + 0.1)
