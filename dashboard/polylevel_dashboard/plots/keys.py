"""Legends in HTML. Unlike those on a canvas they wrap, and a screen reader can read them."""

from collections.abc import Sequence

from polylevel_dashboard import formats
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.style import COLOURS, GREY, MARKERS

_DASHES = {"solid": "none", "dashed": "6 4", "dotted": "2 3"}
_SHAPES = {
    "circle": '<circle cx="13" cy="7" r="4.5"/>',
    "square": '<rect x="8.5" y="2.5" width="9" height="9"/>',
    "triangle": '<path d="M13 2l5.5 10h-11z"/>',
    "diamond": '<path d="M13 1l5 6l-5 6l-5-6z"/>',
    "star": '<path d="M13 1l1.6 4.4h4.6l-3.7 2.9l1.4 4.6l-3.9-2.8l-3.9 2.8l1.4-4.6l-3.7-2.9h4.6z"/>',
    "band": '<rect x="1" y="2" width="24" height="10" stroke="none"/>',
}


def key(label: str, colour: str = GREY, line: str | None = "solid", marker: str | None = None, fill: float = 1) -> str:
    """`label` may have glossary marks."""
    drawn = f'<path d="M0 7h26" stroke-width="2.5" stroke-dasharray="{_DASHES[line]}"/>' if line else ""
    look = f'stroke="{colour}" stroke-width="1.5" fill="{colour}" fill-opacity="{fill}"'
    swatch = f'<svg width="26" height="14" {look} aria-hidden="true">{drawn}{_SHAPES.get(marker or "", "")}</svg>'
    return f"<span>{swatch}{explain(label)}</span>"


def key_of(name: str, title: str) -> str:
    """For a method, a measure or a design."""
    return key(f"[{name}|{title}]", COLOURS[name], marker=MARKERS.get(name))


def scale(palette: Sequence[str], low: float, high: float, is_logarithmic: bool = False) -> str:
    colours = ",".join(palette[:: max(len(palette) // 12, 1)])
    strip = f'<span class="bar" style="width:90px;margin:0 5px;background:linear-gradient(90deg,{colours})"></span>'
    low = 0 if abs(low) < 1e-7 * abs(high) and not is_logarithmic else low
    digits = 3 if abs(high - low) > abs(high) / 50 else 6
    return f'<span style="white-space:nowrap">{formats.number(low, digits)}{strip}{formats.number(high, digits)}</span>'
