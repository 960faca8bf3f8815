"""The settings that the views share, and the buttons that stop and start their work."""

from collections.abc import Callable, Set

import panel as pn

from polylevel_dashboard.glossary import GLOSSARY
from polylevel_dashboard.store import Store
from polylevel_dashboard.widgets import controls
from polylevel_dashboard.widgets.insist import insist
from polylevel_dashboard.widgets.number import NumberField

#: Each one's label, and its word in the glossary.
_SLIDERS = {
    "modes": ("Uncertain inputs N", "N"),
    "N": ("Uncertain inputs N", "N"),
    "d": ("Space dimension d", "d"),
    "r": ("Element degree r", "r"),
    "s": ("Smoothness s", "s"),
    "tolerance": ("Tolerance ε", "ε"),
}


class Sidebar:
    def __init__(self, store: Store, stop: Callable[..., None], start: Callable[..., None]) -> None:
        self._store = store
        wide = {"sizing_mode": "stretch_width"}
        # Bokeh's own buttons, since React's can be left disabled by two changes in quick succession. Bokeh's raise an
        # error if that changes before a phone's sidebar has been opened, so there is a pair for each state.
        self._pairs = {}
        for is_running in (False, True):
            stopper = pn.widgets.Button(label="Stop", on_click=stop, color="primary", margin=(4, 10), **wide)
            starter = pn.widgets.Button(label="Start", on_click=start, color="primary", width=110, margin=(4, 10, 4, 0))
            stopper.disabled = not is_running
            starter.disabled = is_running
            self._pairs[is_running] = pn.Row(stopper, starter, **wide)
        problem = controls.select(store.param.problem, "Problem", margin=(16, 10, 10, 10), **wide)
        self._widgets: dict[str, pn.viewable.Viewable] = {
            "problem": problem,
            **{
                name: controls.slider(store.param[name], label, description=GLOSSARY[word].meaning)
                for name, (label, word) in _SLIDERS.items()
            },
            "budget": controls.slider(store.param.budget, "Time budget"),
            "seed": NumberField.linked(store.param.seed, label="Random seed", margin=(10, 10), **wide),
            "run": pn.Column(*self._pairs.values(), **wide),
        }
        self.contents = [pn.Column(*self._widgets.values(), margin=(6, 0), **wide)]

    def refresh(self, shown: Set[str], is_running: bool) -> None:
        """A run of a user's own model can be stopped from any view."""
        problem = self._store.setup.problem
        for name, widget in self._widgets.items():
            widget.visible = name in shown or (name == "run" and is_running and problem.is_own)
        insist(self._widgets["tolerance"], label="Relative tolerance" if problem.relative else "Tolerance ε")
        with pn.io.hold():
            for state, pair in self._pairs.items():
                pair.visible = state == is_running
                pair[1].label = "Start" if problem.is_own else "Run again"
