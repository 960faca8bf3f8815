"""One step of the lesson at a time. It ends in the full page."""

from functools import partial

import panel as pn
import panel_material_ui as mui
import param

from polylevel_dashboard import layout, style
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.lesson.steps import STEPS, play
from polylevel_dashboard.plots.sketch import Drawing, Sketch, plain
from polylevel_dashboard.spreadsheet import Columns
from polylevel_dashboard.views.base import View
from polylevel_dashboard.widgets import controls
from polylevel_dashboard.widgets.insist import insist


class LessonView(View):
    has_script = False

    def settings(self) -> set[str]:
        return set()

    def controls(self) -> list[pn.viewable.Viewable]:
        look = {"sizing_mode": "stretch_width", "max_width": 460, "margin": (4, 14), "css_classes": ["control-step"]}
        self._sliders = [
            mui.DiscreteSlider(label=step.control, options=list(step.values), value=step.first, marks=True, **look)
            for step in STEPS
        ]
        for number, slider in enumerate(self._sliders, 1):
            controls.end_at_last_option(slider)
            slider.param.watch(partial(self._moved, number), "value")
        self._back = controls.button("Back", partial(self._turn, -1), size="medium")
        self._next = controls.button("Next", partial(self._turn, 1), size="medium", variant="contained")
        return [
            *(layout.wanting(260, slider) for slider in self._sliders),
            pn.Row(self._back, self._next, margin=(0, 6)),
        ]

    def build(self) -> pn.viewable.Viewable:
        #: An axis cannot turn logarithmic, so each place has a sketch for each kind of drawing.
        self._sketches: dict[tuple[int, str, bool], Sketch] = {}
        self._places = [layout.wanting(width, layout.stack(), grow) for width, grow in ((380, 3), (300, 2))]
        self._shown: dict[str, Sketch] = {}
        return layout.flow(*self._places, align="flex-end")

    def draw(self) -> None:
        number = self.store.step
        step = STEPS[number - 1]
        self.lead = (
            f'<h2><span style="opacity:0.65">{number} of {len(STEPS)}.</span> {step.title}</h2><p>{step.text}</p>'
        )
        for own, slider in enumerate(self._sliders, 1):
            slider.visible = own == number
        self._sliders[number - 1].value = self._value
        insist(self._back, disabled=number == 1)
        insist(self._next, label="Next" if number < len(STEPS) else "Open the full page")

        scene, _ = self.require(play, number, self._value)
        self.status = style.notice("plain", f'<span class="lead"><b>Notice.</b> {explain(scene.notice)}</span>')
        self._shown = {plain(own.title): self._sketch(place, own) for place, own in enumerate(scene.drawings)}
        for sketch, drawing in zip(self._shown.values(), scene.drawings, strict=True):
            sketch.draw(drawing)
        for sketch in self._sketches.values():
            sketch.layout.visible = sketch in self._shown.values()

    def tables(self) -> dict[str, Columns]:
        return {title: table for title, sketch in self._shown.items() if len(table := sketch.table()) > 1}

    @property
    def _value(self) -> int:
        step = STEPS[self.store.step - 1]
        return self.store.setting if self.store.setting in step.values else step.first

    def _sketch(self, place: int, drawing: Drawing) -> Sketch:
        kind = place, drawing.logs, drawing.is_square
        if kind not in self._sketches:
            height = layout.height(385, least=240)
            sketch = self._sketches[kind] = Sketch(
                f"lesson-{place}", 0, height, drawing.logs, is_square=drawing.is_square
            )
            self._places[place].append(sketch.layout)
        return self._sketches[kind]

    def _moved(self, number: int, event: param.parameterized.Event) -> None:
        if number == self.store.step and event.new != self._value:
            self.store.setting = event.new

    def _turn(self, pages: int, _: object) -> None:
        if self.store.step + pages > len(STEPS):
            self.store.param.update(view="convergence", step=1)
        else:
            self.store.step = max(self.store.step + pages, 1)
