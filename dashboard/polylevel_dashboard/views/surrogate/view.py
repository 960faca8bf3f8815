"""Choose a picture of one method's surrogate, and the point y that it is taken at."""

from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as mui

from polylevel_dashboard import formats, layout, scripts
from polylevel_dashboard.compute.portraits import Place
from polylevel_dashboard.spreadsheet import Columns
from polylevel_dashboard.views.experiment import ExperimentView
from polylevel_dashboard.views.pair import Pair
from polylevel_dashboard.views.surrogate.corrections import Corrections
from polylevel_dashboard.views.surrogate.fields import Fields
from polylevel_dashboard.views.surrogate.picture import Picture
from polylevel_dashboard.views.surrogate.slices import Slices
from polylevel_dashboard.views.surrogate.statistics import Statistics
from polylevel_dashboard.widgets import controls
from polylevel_dashboard.widgets.insist import insist

_PICTURES: dict[str, type[Picture]] = {
    "slices": Slices,
    "levels": Corrections,
    "statistics": Statistics,
    "fields": Fields,
}


class SurrogateView(ExperimentView):
    def settings(self) -> set[str]:
        return super().settings() if _PICTURES[self.store.picture].has_method else self.store.setup_controls

    def controls(self) -> list[pn.viewable.Viewable]:
        self._pair, self._is_drawing = Pair(self.store), False
        look = {"sizing_mode": "stretch_width", "margin": (0, 14), "max_width": 360}
        self._sliders = [
            mui.IntSlider(start=0, end=100, value=50, show_value=False, css_classes=[f"control-{side}"], **look)
            for side in ("across", "up")
        ]
        for side, slider in enumerate(self._sliders):
            slider.param.watch(partial(self._move, side), "value")
        sliders = (layout.wanting(110, slider) for slider in self._sliders)
        return [controls.switch(self.store.param.picture), self.method_switch(), *self._pair.widgets, *sliders]

    def build(self) -> pn.viewable.Viewable:
        self._pictures: dict[str, Picture] = {}
        self._frame = layout.stack()
        return self._frame

    def draw(self) -> None:
        key = self.store.picture
        if key not in self._pictures:
            self._pictures[key] = _PICTURES[key](self)
            self._frame.append(self._pictures[key].layout)
        picture = self._pictures[key]
        for other in self._pictures.values():
            other.layout.visible = other is picture
        self.lead = picture.lead
        self.hint = picture.hint
        self.statement = picture.statement or self.store.setup.problem.statement

        inputs = self.store.setup.model().inputs
        self._place = place = Place(self.store.point, *self._pair.offer(inputs.names))
        y, percentiles = place.y(inputs), [*place.percentiles, *[50] * len(inputs)]
        self._is_drawing = True
        for side, (slider, column) in enumerate(zip(self._sliders, (place.across, place.up), strict=True)):
            is_shown = picture.has_point and side < len(inputs)
            slider.value = percentiles[column]
            insist(slider, label=f"{inputs.names[column]} = {formats.number(y[column])}")
            slider.visible = is_shown and not (picture.is_slice and side == 0)
            self._pair.widgets[side].visible = is_shown and len(inputs) > 1
        self._is_drawing = False
        if self._switch is not None and not picture.has_method:
            self._switch.visible = False
        picture.draw(place)

    def tables(self) -> dict[str, Columns]:
        return self._pictures[self.store.picture].tables()

    def script(self) -> str:
        picture, y = self._pictures[self.store.picture], self._place.y(self.store.setup.model().inputs)
        point = f"y = np.array({y.tolist()})" * picture.has_point
        return scripts.script(picture.opening_lines(), point, picture.lines(self._place))

    def _move(self, side: int, event: Any) -> None:
        if not self._is_drawing:
            column = (self._place.across, self._place.up)[side]
            percentiles = [*self.store.point, *[50] * (column + 1 - len(self.store.point))]
            percentiles[column] = event.new
            self.store.point = tuple(percentiles)
