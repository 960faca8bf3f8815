"""The coefficient and the PDE's solution at the chosen y."""

import panel as pn
from bokeh.models import ColumnDataSource

from polylevel_dashboard import plots, scripts, style
from polylevel_dashboard.compute.portraits import Place, field_level, fields
from polylevel_dashboard.spreadsheet import Columns, on_grid
from polylevel_dashboard.views.surrogate.heat_map import HeatMap
from polylevel_dashboard.views.surrogate.picture import Picture

_TITLES = {"coefficient": "Coefficient a", "solution": "Solution u"}


class Fields(Picture):
    hint = "Choose the cookies or the log-coefficient problem and move y: u is steep where a is small."

    has_method = is_slice = False

    def build(self) -> list[pn.viewable.Viewable]:
        self._maps = {name: HeatMap(f"field-{name}", title=title) for name, title in _TITLES.items()}
        self._source = ColumnDataSource({key: [] for key in ("x", *_TITLES)}, name="field-lines")
        self._lines = {}
        for name, title in _TITLES.items():
            plot = plots.live_figure("linear", title=title, x_axis_label="x", y_axis_label=title[-1])
            plot.line("x", name, source=self._source, color=style.COLOURS["theorem"], line_width=3)
            self._lines[name] = plots.plot_pane(plot)
        return [*(image.pane for image in self._maps.values()), *self._lines.values()]

    def draw(self, place: Place) -> None:
        found, _ = self.view.require(fields, self.store.setup, place)
        self._found, is_line, model = found, found.solution.ndim == 1, self.store.setup.model()
        if is_line:
            self._source.data = found._asdict()
        for name, title in _TITLES.items():
            values, image, line = getattr(found, name), self._maps[name], self._lines[name]
            image.pane.visible, line.visible = not is_line, is_line
            if is_line:
                plots.set_ranges(line.object, (found.x[0], found.x[-1]), plots.padded([values]))
            else:
                image.draw((found.x, found.x), ("x₁", "x₂"), values)
            mesh = f", on {model.label(field_level(model))}" * (name == "solution")
            image.plot.title.text = line.object.title.text = title + mesh + ", middle plane" * ("³" in model.label(0))

    def tables(self) -> dict[str, Columns]:
        x, values = self._found.x, {name: getattr(self._found, name) for name in _TITLES}
        is_line = self._found.solution.ndim == 1
        return {"Coefficient and solution": {"x": x} | values if is_line else on_grid(("x1", x), ("x2", x), values)}

    def opening_lines(self) -> str:
        return scripts.model_line(self.store.setup)

    def lines(self, place: Place) -> str:
        level = field_level(self.store.setup.model())
        return f"fields = model.fields(y, level={level})\nprint(fields.coefficient, fields.solution)"
