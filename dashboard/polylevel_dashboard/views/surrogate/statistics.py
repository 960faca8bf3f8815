"""Which inputs matter, and how the output is distributed."""

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource

from polylevel_dashboard import layout, style
from polylevel_dashboard.compute.portraits import Place, distribution
from polylevel_dashboard.compute.uploads import sobol_indices
from polylevel_dashboard.plots.chart import Chart
from polylevel_dashboard.plots.keys import key
from polylevel_dashboard.plots.ranges import padded
from polylevel_dashboard.spreadsheet import Columns
from polylevel_dashboard.views.moments import describe_statistics
from polylevel_dashboard.views.surrogate.picture import Picture

_SHOWN_INPUTS = 10


class Statistics(Picture):
    lead = "What the [surrogate] says of the output: how it is distributed, and which inputs its variance comes from."
    statement = (
        "[first] = Var E([f] | [y]<sub><i>n</i></sub>) / Var [f]",
        "[total] = E Var([f] | all inputs but [y]<sub><i>n</i></sub>) / Var [f]",
    )
    hint = "Choose the Ishigami function: y3 explains nothing alone, yet its total index is a quarter."
    has_point = False

    def build(self) -> list[pn.viewable.Viewable]:
        self._figures = style.html(css_classes=["statistics"])
        self._bins = ColumnDataSource({name: [] for name in ("x", "width", "surrogate", "truth")}, name="distribution")
        self._histogram = Chart(300, layout.height(370))
        self._histogram.set_labels("Output f", "Density")
        plot = self._histogram.plot
        self._filled = plot.vbar("x", "width", "surrogate", source=self._bins, fill_alpha=0.5).glyph
        plot.step("x", "truth", source=self._bins, mode="center", color=style.GREY, line_width=2)
        return [layout.wanting(340, self._figures, grow=0.5), self._histogram.layout]

    def draw(self, place: Place) -> None:
        result = self.view.result()
        found, _ = self.view.require(distribution, self.store.settings, result)
        colour = self._filled.fill_color = self._filled.line_color = style.COLOURS[result.method]
        self._all = sobol_indices(result.surrogate)
        self._figures.object = describe_statistics(result, colour, most=_SHOWN_INPUTS)

        centres = (found.edges[1:] + found.edges[:-1]) / 2
        widths = np.diff(found.edges)
        self._bins.data = {"x": centres, "width": widths, "surrogate": found.density, "truth": found.true_density}
        truth = [key("Truth")] if np.isfinite(found.true_density).all() else []
        self._histogram.caption("The output's distribution", key("Surrogate", colour, None, "band", 0.5), *truth)
        highest = padded([found.density, found.true_density, np.zeros(1)])[1]
        self._histogram.set_ranges((found.edges[0], found.edges[-1]), (0, highest))

    def tables(self) -> dict[str, Columns]:
        bins, headings = self._bins.data, ("input", "first order", "total")
        return {
            "Sobol indices": {heading: [entry[n] for entry in self._all] for n, heading in enumerate(headings)},
            "Distribution": {
                "output": bins["x"],
                "surrogate's density": bins["surrogate"],
                "true density": bins["truth"],
            },
        }

    def lines(self, place: Place) -> str:
        return """
            s = result.surrogate
            print(s.mean, s.std, s.sobol_first, s.sobol_total)
            print(np.histogram(s.output_samples(), bins=40, density=True))
        """
