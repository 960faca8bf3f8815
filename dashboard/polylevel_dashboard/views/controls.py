"""The sidebar, and the switch between methods."""

import panel as pn
import panel_material_ui as mui

from polylevel_dashboard import style
from polylevel_dashboard.settings import Problem
from polylevel_dashboard.store import Store

_SLIDERS = {"N": "Inputs N", "d": "Space dimension d", "r": "Element degree r", "s": "Smoothness in y, s"}


def sidebar(store: Store) -> list[pn.viewable.Viewable]:
    layout = {"sizing_mode": "stretch_width", "margin": (0, 18)}

    def is_shown(name: str, problem: Problem, needs_N: bool) -> bool:
        return name == "N" if needs_N and name in ("N", "modes") else name in problem.controls

    def shown_for(name: str) -> object:
        return pn.bind(is_shown, name, store.param.problem, store.param.needs_N)

    tolerance_label = pn.bind(
        lambda problem: "Tolerance ε / std" if problem.relative else "Tolerance ε", store.param.problem
    )
    running = pn.bind(lambda progress: not progress.finished, store.param.progress)
    finished = pn.bind(lambda progress: progress.finished, store.param.progress)
    return [
        mui.Select.from_param(
            store.param.problem, label="Problem", size="small", sizing_mode="stretch_width", margin=(16, 10, 10, 10)
        ),
        mui.DiscreteSlider.from_param(
            store.param.modes, label="Inputs N", visible=shown_for("modes"), css_classes=["modes"], **layout
        ),
        *(
            mui.IntSlider.from_param(
                store.param[name],
                label=label,
                marks=True,
                visible=shown_for(name),
                css_classes=[f"control-{name}"],
                **layout,
            )
            for name, label in _SLIDERS.items()
        ),
        mui.DiscreteSlider.from_param(
            store.param.tolerance, label=tolerance_label, css_classes=["control-tolerance"], **layout
        ),
        mui.DiscreteSlider.from_param(
            store.param.budget, label="Time budget", css_classes=["control-budget"], **layout
        ),
        mui.IntInput.from_param(
            store.param.seed, label="Seed", size="small", sizing_mode="stretch_width", margin=(8, 10)
        ),
        pn.Row(
            mui.Button(
                label="Stop", on_click=store.stop, disabled=finished, sizing_mode="stretch_width", margin=(4, 10)
            ),
            mui.Button(
                label=pn.bind(lambda problem: "Start" if problem.is_own else "Run again", store.param.problem),
                on_click=store.start,
                disabled=running,
                variant="outlined",
                width=120,
                margin=(4, 10, 4, 0),
            ),
            sizing_mode="stretch_width",
        ),
    ]


def method_switch(store: Store) -> pn.viewable.Viewable:
    """Only the elliptic problem declares the rates that the scheduled methods need."""
    has_choice = pn.bind(lambda progress: len(progress.traces) > 1, store.param.progress)
    return style.switch(store.param.method, visible=has_choice)
