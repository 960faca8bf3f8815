"""The coefficient and the PDE's solution at the chosen y."""

import panel as pn

from polylevel_dashboard import formats, layout, scripts, style
from polylevel_dashboard.compute.portraits import Place, field_level, field_ranges, fields
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.plots.ranges import padded
from polylevel_dashboard.plots.sketch import Drawing, Series, Sketch
from polylevel_dashboard.spreadsheet import Columns, on_grid
from polylevel_dashboard.views.surrogate.heat_map import HeatMap
from polylevel_dashboard.views.surrogate.picture import Picture

_TITLES = {"coefficient": "Conductivity [a]", "solution": "Temperature [u]"}


class Fields(Picture):
    lead = "What one [run] computes: the temperature in a heated body, whose conductivity depends on the inputs."
    hint = "Move an input. The colours keep their scale, so you can see the body cool down where it conducts better."

    has_method = is_slice = False

    def build(self) -> list[pn.viewable.Viewable]:
        height = layout.height(330)
        self._maps = {name: HeatMap(f"field-{name}", 260, height, is_square=True) for name in _TITLES}
        self._lines = {name: Sketch(f"line-{name}", 260, height) for name in _TITLES}
        return [chart.layout for chart in (*self._maps.values(), *self._lines.values())]

    def draw(self, place: Place) -> None:
        setup = self.store.setup
        limits, _ = self.view.require(field_ranges, setup, place.moved(50, 50), doing="Solving")
        self._found = found = self.view.require(fields, setup, place, doing="Solving")[0]
        model = setup.model()
        is_line = found.solution.ndim == 1
        for name, title in _TITLES.items():
            values = getattr(found, name)
            image = self._maps[name]
            image.layout.visible = not is_line
            self._lines[name].layout.visible = is_line
            title += f", on {formats.mesh(model.label(field_level(model)))}" * (name == "solution")
            title += ", middle plane" * ("³" in model.label(0))
            if is_line:
                series = [Series("", found.x, values, style.COLOURS["theorem"])]
                self._lines[name].draw(Drawing(title, "x", "", series, y_range=padded([values, limits[name]])))
            else:
                image.caption(explain(title), image.draw((found.x, found.x), values, limits[name]))
                image.set_labels("x₁", "x₂")

    def tables(self) -> dict[str, Columns]:
        x = self._found.x
        values = {name: getattr(self._found, name) for name in _TITLES}
        is_line = self._found.solution.ndim == 1
        return {"Coefficient and solution": {"x": x} | values if is_line else on_grid(("x1", x), ("x2", x), values)}

    def opening_lines(self) -> str:
        return scripts.model_line(self.store.setup)

    def lines(self, place: Place) -> str:
        level = field_level(self.store.setup.model())
        return f"fields = model.fields(y, level={level})\nprint(fields.coefficient, fields.solution)"
