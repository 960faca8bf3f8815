"""A compact table whose cells are text, bars, buttons or fields to edit."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import param
from panel.custom import JSComponent

from polylevel_dashboard.glossary import GLOSSARY

Cell: TypeAlias = dict[str, Any]

_CSS = """
table { border-collapse: collapse; width: 100%; font-size: 14px; font-variant-numeric: tabular-nums; }
:host { container-type: inline-size; }
td { padding: 2px 0 2px 6px; text-align: right; white-space: nowrap; border-bottom: 1px solid #8884; height: 22px; }
tr:first-child td, .wraps { white-space: normal; vertical-align: bottom; }
td:first-child { text-align: left; padding-left: 0; }
tr:first-child, .strong { font-weight: 600; }
input, select, button { font: inherit; color: inherit; background: #8881; border: 1px solid #8886; border-radius: 3px; }
input { width: 50px; text-align: right; }
option { color: black; }
button { cursor: pointer; padding: 0 6px; }
.bar { background: linear-gradient(to left, var(--colour) var(--share), transparent 0) no-repeat right bottom 1px; }
.bar { background-size: calc(100% - 6px) 3px; padding-bottom: 5px; }
.term { text-decoration: underline dotted #888; text-underline-offset: 3px; cursor: help; }
@container (width < 430px) {
  table { font-size: 13px; }
  td { padding-left: 3px; }
  input { width: 34px; appearance: textfield; }
  input::-webkit-inner-spin-button { display: none; }
  .spare { display: none; }
}
"""


class Grid(JSComponent):
    """The first row is the header. Text is never read as HTML."""

    rows = param.List(default=[])

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    _stylesheets = [_CSS]  # noqa: RUF012

    def __init__(self, edited: Callable[[int, int, float], None], **values: Any) -> None:
        """`edited` gets the row, counted from the one below the header, the column, and the new number."""
        super().__init__(**({"sizing_mode": "stretch_width", "margin": (4, 10)} | values))
        self._edited = edited

    def _handle_msg(self, data: Any) -> None:
        row, column, value = (data.get(key) for key in ("row", "column", "value"))
        if isinstance(row, int) and isinstance(column, int) and isinstance(value, int | float) and abs(value) <= 1e6:
            self._edited(row - 1, column, value)


def text(content: str, *classes: str, colour: str = "") -> Cell:
    """It may be "strong", one that "wraps", or "spare", which a narrow table leaves out."""
    return {"kind": "text", "text": content, "classes": classes, "ink": colour}


def term(content: str, word: str, *classes: str) -> Cell:
    """With the glossary's meaning of that word."""
    return text(content, "term", *classes) | {"meaning": GLOSSARY[word].meaning}


def bar(content: str, share: float, colour: str) -> Cell:
    return text(content, "bar") | {"share": float(share), "colour": colour}


def number(label: str, value: float, step: float = 1) -> Cell:
    return {"kind": "input", "label": label, "value": value, "step": step}


def choice(label: str, value: float, options: Mapping[float, str]) -> Cell:
    return {"kind": "select", "label": label, "value": value, "options": list(options.items())}


def button(label: str, content: str) -> Cell:
    return {"kind": "button", "label": label, "text": content}
