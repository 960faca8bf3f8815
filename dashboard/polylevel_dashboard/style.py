"""The colours, text and tables that every view shares."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import panel as pn
import panel_material_ui as mui
import param
from bokeh.palettes import Viridis256

import polylevel as pl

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
#: From small to large, without the darkest end, which black marks would vanish on.
SHADES = Viridis256[::-1][:210]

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


def warning(text: str) -> str:
    return f'<p style="border-left:4px solid #D55E00;background:#D55E0022;padding:5px 8px;margin:0 0 4px">{text}</p>'


def regime(rates: pl.Rates) -> str:
    theory = pl.complexity(rates)
    sign = {"polynomial": "&lt;", "balanced": "="}.get(theory.regime, "&gt;")
    comparison = f"γ/β<sub>s</sub> = {rates.gamma:g}/{rates.beta_s:g} {sign} σ/α = {rates.sigma:g}/{rates.alpha:g}"
    return f"<b>{comparison}.</b> {theory.description}"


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
