"""Rows that wrap. Each part says how wide it wants to be, and the browser fits them to any screen."""

from typing import Any, TypeVar

import panel as pn

Part = TypeVar("Part", bound=pn.viewable.Viewable)


def flow(*parts: pn.viewable.Viewable, align: str = "flex-start", **options: Any) -> pn.Row:
    styles = {"flex-wrap": "wrap", "align-items": align}
    return pn.Row(*parts, sizing_mode="stretch_width", styles=styles, **({"margin": 0} | options))


def stack(*parts: pn.viewable.Viewable, **options: Any) -> pn.Column:
    return pn.Column(*parts, sizing_mode="stretch_width", **({"margin": 0} | options))


def wanting(pixels: int, part: Part, grow: float = 1) -> Part:
    """In a flow, it goes to the next line rather than be narrower than this, and shares the spare width by `grow`."""
    part.styles = part.styles | {"flex": f"{grow} 1 {pixels}px", "min-width": "0"}
    return part


def height(taken: int, least: int = 280, most: int = 760) -> str:
    """In CSS: what the window leaves once so many pixels are taken, but never much more than its width."""
    return f"clamp({least}px, min(100vh - {taken}px, 80vw), {most}px)"
