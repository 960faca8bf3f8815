"""The settings that the views share, and the buttons that stop and start their work."""

from collections.abc import Callable

import panel as pn
import panel_material_ui as mui

from polylevel_dashboard.store import Store
from polylevel_dashboard.widgets.insist import insist
from polylevel_dashboard.widgets.number import NumberField

_SLIDERS = {"N": "Inputs N", "d": "Space dimension d", "r": "Element degree r", "s": "Smoothness in y, s"}


class Sidebar:
    def __init__(self, store: Store, stop: Callable[..., None], start: Callable[..., None]) -> None:
        def slider(
            kind: type[mui.IntSlider | mui.DiscreteSlider], name: str, label: str, **options: object
        ) -> pn.viewable.Viewable:
            layout = {"sizing_mode": "stretch_width", "margin": (0, 18), "css_classes": [f"control-{name}"]}
            widget = kind.from_param(store.param[name], label=label, **layout, **options)
            if kind is mui.DiscreteSlider:
                _keep_within_its_options(widget)
            return widget

        self._store, field = store, {"size": "small", "sizing_mode": "stretch_width"}
        self._sliders = {"modes": slider(mui.DiscreteSlider, "modes", "Inputs N")}
        self._sliders |= {name: slider(mui.IntSlider, name, label, marks=True) for name, label in _SLIDERS.items()}
        self._tolerance = slider(mui.DiscreteSlider, "tolerance", "Tolerance ε")
        self._stop = mui.Button(label="Stop", on_click=stop, sizing_mode="stretch_width", margin=(4, 10))
        self._start = mui.Button(label="Start", on_click=start, variant="outlined", width=120, margin=(4, 10, 4, 0))
        self.contents = [
            mui.Select.from_param(store.param.problem, label="Problem", margin=(16, 10, 10, 10), **field),
            *self._sliders.values(),
            self._tolerance,
            slider(mui.DiscreteSlider, "budget", "Time budget"),
            NumberField.linked(store.param.seed, label="Seed", margin=(8, 10), sizing_mode="stretch_width"),
            pn.Row(self._stop, self._start, sizing_mode="stretch_width"),
        ]

    def refresh(self, needs_N: bool, is_running: bool) -> None:
        problem = self._store.setup.problem
        for name, slider in self._sliders.items():
            slider.visible = name == "N" if needs_N and name in ("N", "modes") else name in problem.controls
        insist(self._tolerance, label="Tolerance ε / std" if problem.relative else "Tolerance ε")
        insist(self._stop, disabled=not is_running)
        insist(self._start, label="Start" if problem.is_own else "Run again", disabled=is_running)


def _keep_within_its_options(slider: mui.DiscreteSlider) -> None:
    """Keys pressed in quick succession can send a position past the last option, on which the library raises."""
    process = slider._process_property_change

    def clamped(message: dict[str, int]) -> object:
        for key in message.keys() & {"value", "value_throttled"}:
            message[key] = min(message[key], len(slider.labels) - 1)
        return process(message)

    slider._process_property_change = clamped
