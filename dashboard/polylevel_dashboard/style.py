"""The colours, text and tables that every view shares."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import panel as pn
from bokeh.palettes import Plasma256, Viridis256

from polylevel_dashboard import formats
from polylevel_dashboard.glossary import explain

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
#: The sign and the colour of each way that work can stand. The sign alone tells them apart.
_STANDINGS = {"good": ("✓", "#009E73"), "busy": ("⋯", GREY), "bad": ("⚠\ufe0e", "#D55E00"), "plain": ("", GREY)}

_CSS = """
:host { font-size: 15px; line-height: 1.4; overflow-wrap: break-word; container-type: inline-size; }
:host > div { width: 100%; }
p { margin: 0 0 6px; }
h2 { font-size: 22px; margin: 0 0 4px; font-weight: 600; }
sub, sup { line-height: 0; }
table { border-collapse: collapse; width: 100%; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 2px 0 2px 8px; text-align: right; border-bottom: 1px solid #8884; }
td { white-space: nowrap; }
th:first-child, td:first-child { text-align: left; padding-left: 0; white-space: normal; }
th { font-weight: 600; vertical-align: bottom; }
.term { text-decoration: underline dotted #888; text-underline-offset: 3px; cursor: help; }
.formula .term { text-decoration: none; }
.term:focus-visible { outline: 2px solid #2F8AD0; border-radius: 2px; }
.lead { font-size: 17px; }
.formula { font-family: Georgia, "Times New Roman", serif; font-size: 16px; margin-right: 0.8em; }
.formulas, .keys { display: flex; flex-wrap: wrap; gap: 0 14px; align-items: baseline; }
.keys { font-size: 14px; }
.keys svg { vertical-align: -2px; margin-right: 4px; }
.tiles { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 4px 14px; margin-bottom: 6px; }
.tiles b { display: block; font-size: 18px; font-variant-numeric: tabular-nums; }
.quiet { opacity: 0.8; font-size: 13px; }
.bar { display: inline-block; height: 10px; margin-right: 5px; }
.notice { border-left: 4px solid var(--colour); background: color-mix(in srgb, var(--colour) 13%, transparent); }
.notice { padding: 3px 8px; margin: 0 0 4px; }
.race { display: grid; grid-template-columns: max-content max-content 1fr; gap: 0 12px; align-items: center; }
.race { margin-bottom: 4px; font-variant-numeric: tabular-nums; }
.race .bar { height: 16px; min-width: 2px; display: block; margin: 0; }
.race > :nth-child(3n + 2) { text-align: right; }
.pictures { display: grid; gap: 8px 18px; }
.pictures { grid-template-columns: repeat(auto-fill, minmax(min(var(--side), 46%), 1fr)); }
@container (width < 520px) {
  .race { grid-template-columns: 1fr max-content; }
  .race > :nth-child(3n) { grid-column: 1 / -1; }
  .race .bar { height: 10px; }
}
@container (width < 400px) {
  .lead { font-size: 16px; }
  table { font-size: 13px; }
  th, td { padding-left: 5px; }
  td .bar { display: none; }
}
"""


def html(text: str = "", **options: Any) -> pn.pane.HTML:
    options = {"sizing_mode": "stretch_width", "margin": (4, 10), "disable_math": True} | options
    return pn.pane.HTML(text, stylesheets=[_CSS], **options)


def level_colours(count: int) -> list[str]:
    """From the part of a palette that reads on white and on dark grey."""
    return [Plasma256[75 + 140 * level // max(count - 1, 1)] for level in range(count)]


def formulas(*parts: str) -> str:
    """In HTML, which breaks across lines on a phone and lets each symbol explain itself."""
    return explain("".join(f'<span class="formula">{part}</span>' for part in parts))


def tiles(*figures: tuple[str, str, str]) -> str:
    """A row of large figures, each with a name above and a note below."""
    tile = '<div><span class="quiet">{}</span><b>{}</b><span class="quiet">{}</span></div>'
    return '<div class="tiles">' + "".join(tile.format(*entry) for entry in figures) + "</div>"


def bar(share: float, colour: str) -> str:
    filled = f'<span class="bar" style="width:{50 * share:.0f}px;background:{colour}"></span>'
    return f'{filled}<span style="display:inline-block;min-width:2.7em">{formats.percent(share)}</span>'


def footnote(text: str) -> str:
    return f'<p class="quiet" style="margin-top:6px">{text}</p>'


def notice(standing: str, text: str) -> str:
    sign, colour = _STANDINGS[standing]
    return f'<p class="notice {standing}" style="--colour:{colour}"><b aria-hidden="true">{sign}</b> {text}</p>'


def named(key: str, title: str) -> str:
    """A method or a measure, in its colour."""
    return f'<span style="color:{COLOURS[key]}" aria-hidden="true">■</span>&nbsp;{explain(f"[{key}|{escape(title)}]")}'


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML, and the header is explained."""
    head = explain("".join(f"<th>{cell}</th>" for cell in header))
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"
