"""The library's widgets, in the page's look and tied to the state."""

from typing import Any

import panel_material_ui as mui
import param

_COMPACT = {"& button": {"padding": "3px 9px", "lineHeight": 1.3, "minHeight": 32, "flex": "1 1 auto"}}
#: The library's grey for a button that is not chosen is too faint on a projector.
_COMPACT |= {"& button:not(.Mui-selected)": {"color": "text.primary"}}


def switch(parameter: param.Selector, **options: Any) -> mui.RadioButtonGroup:
    options = {"margin": (6, 10), "styles": {"max-width": "calc(100% - 20px)"}} | options
    return mui.RadioButtonGroup.from_param(parameter, label="", size="small", sx=_COMPACT, **options)


def select(parameter: param.Selector, label: str, **options: Any) -> mui.Select:
    return mui.Select.from_param(parameter, label=label, size="small", **({"margin": (10, 10, 6, 10)} | options))


def button(label: str, on_click: Any, **options: Any) -> mui.Button:
    look = {"size": "small", "variant": "outlined", "margin": (6, 4), "sx": {"whiteSpace": "nowrap", "fontSize": 14}}
    return mui.Button(label=label, on_click=on_click, disable_elevation=True, **(look | options))


def slider(parameter: param.Integer | param.Selector, label: str, **options: Any) -> mui.IntSlider:
    options = {
        "sizing_mode": "stretch_width",
        "margin": (0, 14),
        "css_classes": [f"control-{parameter.name}"],
    } | options
    if isinstance(parameter, param.Integer):
        return mui.IntSlider.from_param(parameter, label=label, marks=True, **options)
    widget = mui.DiscreteSlider.from_param(parameter, label=label, **options)
    end_at_last_option(widget)
    return widget


def end_at_last_option(widget: mui.DiscreteSlider) -> None:
    """Until its options change it ends at 100, and quick key presses can then send a position past the last."""
    widget.param.trigger("options")
