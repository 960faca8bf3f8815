"""The choice of an index set and a degree, which the clouds and the study of stability share."""

import panel_material_ui as mui
import param

from polylevel_dashboard import layout
from polylevel_dashboard.compute.clouds import highest_degree
from polylevel_dashboard.glossary import GLOSSARY
from polylevel_dashboard.store import Store
from polylevel_dashboard.widgets import controls
from polylevel_dashboard.widgets.insist import insist


class SpaceChoice:
    """The slider ends at the highest degree that has at most `max_terms` terms, and shows the one in use."""

    def __init__(self, store: Store, max_terms: int) -> None:
        self._store = store
        self._max_terms = max_terms
        look = {"margin": (0, 14), "max_width": 360, "sizing_mode": "stretch_width", "css_classes": ["control-degree"]}
        self._slider = mui.IntSlider(label="Degree", start=1, end=20, value=self.degree, **look)
        self._slider.param.watch(self._moved, "value")
        index_set = controls.select(store.param.index_set, "Terms", width=170, description=GLOSSARY["Λ"].meaning)
        self.widgets = [index_set, layout.wanting(150, self._slider)]

    @property
    def degree(self) -> int:
        return max(min(self._store.degree, self._highest), 1)

    @property
    def note(self) -> str:
        is_held = self.degree < self._store.degree
        return (
            f"With these inputs the degree ends at {self.degree}, to keep within {self._max_terms:,} terms." * is_held
        )

    def refresh(self) -> None:
        self._slider.value = self.degree
        insist(self._slider, end=max(self._highest, 2), disabled=self._highest < 2)

    @property
    def _highest(self) -> int:
        return highest_degree(self._store.N, self._store.index_set, self._max_terms)

    def _moved(self, event: param.parameterized.Event) -> None:
        if event.new != self.degree:
            self._store.degree = event.new
