"""The surrogate against the truth, along one input and over two."""

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource
from bokeh.plotting.contour import contour_data

from polylevel_dashboard import plots, style
from polylevel_dashboard.compute.portraits import Place, slices
from polylevel_dashboard.spreadsheet import Columns, on_grid
from polylevel_dashboard.views.surrogate.heat_map import HeatMap
from polylevel_dashboard.views.surrogate.picture import Picture

_CONTOURS = 8


class Slices(Picture):
    hint = "Loosen the tolerance until the curves part, and see where the error gathers: at the ends, or at a kink."

    def build(self) -> list[pn.viewable.Viewable]:
        self._line = ColumnDataSource({"x": [], "surrogate": [], "truth": [], "error": []}, name="slice")
        self._runs, self._point = ColumnDataSource({"x": [], "y": []}), ColumnDataSource({"x": [], "y": []})
        top = self._top = plots.live_figure("linear", y_axis_label="f", min_border_left=80)
        low = self._low = plots.live_figure("linear", y_axis_label="Error", min_border_left=80)
        low.yaxis.formatter.update(precision=1)
        self._curves = [
            top.line("x", "surrogate", source=self._line, line_width=5),
            low.line("x", "error", source=self._line, line_width=2),
        ]
        truth = top.line("x", "truth", source=self._line, color="#E69F00", line_width=2, line_dash="dashed")
        runs = top.scatter("x", "y", source=self._runs, color=style.GREY, size=9)
        self._keys = plots.add_legend(top, {"Surrogate": self._curves[:1], "Truth": [truth], "Model runs": [runs]})

        self._map = HeatMap("surrogate-plane")
        plot, self._contours = self._map.plot, [ColumnDataSource({"xs": [], "ys": []}) for _ in range(2)]
        plot.multi_line("xs", "ys", source=self._contours[0], color="black", line_width=3, line_alpha=0.55)
        plot.multi_line("xs", "ys", source=self._contours[1], color="white", line_width=1.5, line_dash="dashed")
        plot.line("x", "y", source=self._point, color="#D55E00", line_width=2)
        keys = {"Surrogate": plots.legend_key(plot, "solid"), "True contours": plots.legend_key(plot, "dashed")}
        self._keys |= {"map": plots.add_legend(plot, keys | {"Slice": plot.renderers[3:4]})["True contours"]}
        self._low_pane = pn.pane.Bokeh(low, sizing_mode="stretch_width", height=180)
        return [pn.Column(plots.plot_pane(top, 220), self._low_pane, sizing_mode="stretch_both"), self._map.pane]

    def draw(self, place: Place) -> None:
        result = self.view.result()
        found, _ = self.view.require(slices, self.store.settings, result, place)
        self._found, inputs, error = found, result.surrogate.inputs, found.surrogate - found.truth
        self._names = across, up = inputs.names[place.across], inputs.names[place.up]
        self._line.data = {"x": found.x, "surrogate": found.surrogate, "truth": found.truth, "error": error}
        self._runs.data = dict(zip("xy", found.runs, strict=True))
        has_truth = bool(np.isfinite(error).all())
        self._keys["Truth"].visible = self._keys["map"].visible = self._low_pane.visible = has_truth
        self._keys["Model runs"].visible = len(found.runs[0]) > 0
        for curve in self._curves:
            curve.glyph.line_color = style.COLOURS[result.method]
        ends = found.x[0], found.x[-1]
        plots.set_ranges(self._top, ends, plots.padded([found.surrogate, found.truth, found.runs[1]]))
        plots.set_ranges(self._low, ends, plots.padded([error, -error]))
        self._top.xaxis.axis_label, self._low.xaxis.axis_label = "" if has_truth else across, across

        self._map.pane.visible = len(inputs) > 1
        if len(inputs) > 1:
            self._map.draw(found.axes, (across, up), found.plane)
            self._point.data = {"x": ends, "y": [place.y(inputs)[place.up]] * 2}
            heights = np.linspace(*plots.padded([found.plane], 0), _CONTOURS + 2)[1:-1]
            for source, plane in zip(self._contours, (found.plane, found.true_plane), strict=True):
                lines = contour_data(*found.axes, plane, heights, want_fill=False).line_data
                source.data = {"xs": lines.xs, "ys": lines.ys}

    def tables(self) -> dict[str, Columns]:
        found, (across, up) = self._found, self._names
        tables = {"Slice": {f"input {across}": found.x, "surrogate": found.surrogate, "truth": found.truth}}
        axes = (f"input {across}", found.axes[0]), (f"input {up}", found.axes[1])
        images = {"surrogate": found.plane, "truth": found.true_plane}
        return {**tables, "Contours": on_grid(*axes, images)} if across != up else {**tables}

    def lines(self, place: Place) -> str:
        return self.slice_lines(place) + "print(result.surrogate(line))"
