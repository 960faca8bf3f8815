"""The surrogate against the truth, along one input and over two."""

from dataclasses import replace

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource
from bokeh.plotting.contour import contour_data

from polylevel_dashboard import layout, style
from polylevel_dashboard.compute.portraits import Place, slices
from polylevel_dashboard.plots.keys import key
from polylevel_dashboard.plots.ranges import padded
from polylevel_dashboard.plots.sketch import Drawing, Series, Sketch
from polylevel_dashboard.spreadsheet import Columns, on_grid
from polylevel_dashboard.views.surrogate.heat_map import HeatMap
from polylevel_dashboard.views.surrogate.picture import Picture

_CONTOURS = 8
_SLICE = "#D55E00"


class Slices(Picture):
    lead = "The [surrogate] along one input and over two. The [bound] is a mean over all inputs: a slice can be worse."
    hint = "Loosen the tolerance until the curves part, and see where the error gathers: at the ends, or at a kink."

    def build(self) -> list[pn.viewable.Viewable]:
        self._top = Sketch("slice", 0, layout.height(530, least=200), min_border_left=84)
        self._low = Sketch("slice-error", 0, "150px", min_border_left=84)
        self._low.plot.yaxis.ticker.desired_num_ticks = 3
        self._map = HeatMap("surrogate-plane", 300, layout.height(375))
        plot = self._map.plot
        self._contours = [ColumnDataSource({"xs": [], "ys": []}) for _ in range(2)]
        self._point = ColumnDataSource({"x": [], "y": []})
        plot.multi_line("xs", "ys", source=self._contours[0], color="black", line_width=3, line_alpha=0.55)
        plot.multi_line("xs", "ys", source=self._contours[1], color="white", line_width=1.5, line_dash="dashed")
        plot.line("x", "y", source=self._point, color=_SLICE, line_width=2)
        return [layout.wanting(300, layout.stack(self._top.layout, self._low.layout)), self._map.layout]

    def draw(self, place: Place) -> None:
        result = self.view.result()
        self._found = found = self.view.require(slices, self.store.settings, result, place)[0]
        inputs = result.surrogate.inputs
        self._names = across, up = inputs.names[place.across], inputs.names[place.up]
        colour = style.COLOURS[result.method]
        series = list(found.line.series)
        x = series[0].x
        ends = x[0], x[-1]
        has_truth = self._low.layout.visible = len(series) > 1
        if has_truth:
            error = series[0].y - series[1].y
            errors = [Series("", x, error, colour, width=2)]
            self._low.draw(
                Drawing(
                    "Surrogate less truth", across, "Error", errors, "", found.line.x_range, padded([error, -error])
                )
            )
        if len(found.runs[0]):
            series.append(Series("Solver's runs", *found.runs, style.GREY, None, 9))
        self._top.draw(replace(found.line, across="" if has_truth else across, series=series))

        self._map.layout.visible = len(inputs) > 1
        if len(inputs) > 1:
            contours = [key("True contours", line="dashed")] if has_truth else []
            self._map.caption("Over two", self._map.draw(found.axes, found.plane), *contours, key("The slice", _SLICE))
            self._map.set_labels(across, up)
            self._point.data = {"x": ends, "y": [place.y(inputs)[place.up]] * 2}
            heights = np.linspace(*padded([found.plane], 0), _CONTOURS + 2)[1:-1]
            for source, plane in zip(self._contours, (found.plane, found.true_plane), strict=True):
                lines = contour_data(*found.axes, plane, heights, want_fill=False).line_data
                source.data = {"xs": lines.xs, "ys": lines.ys}

    def tables(self) -> dict[str, Columns]:
        found, (across, up) = self._found, self._names
        own, *true = found.line.series
        truth = true[0].y if true else own.y * np.nan
        tables = {"Slice": {f"input {across}": own.x, "surrogate": own.y, "truth": truth}}
        axes = (f"input {across}", found.axes[0]), (f"input {up}", found.axes[1])
        images = {"surrogate": found.plane, "truth": found.true_plane}
        return {**tables, "Contours": on_grid(*axes, images)} if across != up else {**tables}

    def lines(self, place: Place) -> str:
        return self.slice_lines(place) + "print(result.surrogate(line))"
