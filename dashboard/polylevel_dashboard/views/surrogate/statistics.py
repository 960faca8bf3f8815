"""Which inputs matter, and how the output is distributed."""

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource, FixedTicker

from polylevel_dashboard import plots, style
from polylevel_dashboard.compute.portraits import Place, distribution
from polylevel_dashboard.compute.uploads import sobol_indices
from polylevel_dashboard.spreadsheet import Columns
from polylevel_dashboard.views.surrogate.picture import Picture

_SHOWN_INPUTS = 10


class Statistics(Picture):
    statement = (
        r"S_n=\operatorname{Var}\mathbb{E}[f\mid y_n]\,/\operatorname{Var}f,\qquad "
        r"T_n=\mathbb{E}\operatorname{Var}[f\mid y_{\neg n}]\,/\operatorname{Var}f"
    )
    hint = "Choose the Ishigami function: y3 explains nothing alone, yet its total index is a quarter."
    has_point = False

    def build(self) -> list[pn.viewable.Viewable]:
        self._indices = ColumnDataSource({key: [] for key in ("row", "first", "total", "low", "high")}, name="sobol")
        bars = self._bars = plots.live_figure("linear", x_axis_label="Sobol index: share of the variance")
        bars.yaxis.ticker, bars.ygrid.visible = FixedTicker(ticks=[]), False
        total = bars.hbar("row", 0.7, "total", source=self._indices, fill_alpha=0.3)
        first = bars.hbar("row", 0.4, "first", source=self._indices)
        bound = bars.segment("low", "row", "high", "row", source=self._indices, color=style.GREY, line_width=3)
        plots.add_legend(bars, {"First order": [first], "Total": [total], "Range of the total": [bound]})

        self._bins = ColumnDataSource({key: [] for key in ("x", "width", "surrogate", "truth")}, name="distribution")
        plot = self._histogram = plots.live_figure("linear", x_axis_label="Output f", y_axis_label="Density")
        filled = plot.vbar("x", "width", "surrogate", source=self._bins, fill_alpha=0.5)
        truth = plot.step("x", "truth", source=self._bins, mode="center", color=style.GREY, line_width=2)
        self._keys = plots.add_legend(plot, {"Surrogate": [filled], "Truth": [truth]})
        self._coloured = total.glyph, first.glyph, filled.glyph
        return [plots.plot_pane(bars), plots.plot_pane(plot)]

    def draw(self, place: Place) -> None:
        result = self.view.result()
        found, _ = self.view.require(distribution, self.store.settings, result)
        for glyph in self._coloured:
            glyph.fill_color = glyph.line_color = style.COLOURS[result.method]

        self._all = sobol_indices(result.surrogate)
        shown = sorted(self._all, key=lambda entry: -entry[2])[:_SHOWN_INPUTS]
        first, total = np.reshape([entry[1:] for entry in shown], (-1, 2)).T
        low, high = result.surrogate.sobol_interval(total)
        rows = [-row for row in range(len(shown))]
        self._indices.data = {"row": rows, "first": first, "total": total, "low": low, "high": high}
        self._bars.yaxis.ticker.ticks = rows
        self._bars.yaxis.major_label_overrides = {row: entry[0] for row, entry in zip(rows, shown, strict=True)}
        some = f"The {len(shown)} largest of {len(self._all)} inputs" if len(shown) < len(self._all) else "Input"
        self._bars.yaxis.axis_label = some if shown else "The surrogate is constant so far"
        plots.set_ranges(self._bars, (0, 1.02), (0.4 - max(len(shown), 1), 0.6))

        centres, widths = (found.edges[1:] + found.edges[:-1]) / 2, np.diff(found.edges)
        self._bins.data = {"x": centres, "width": widths, "surrogate": found.density, "truth": found.true_density}
        self._keys["Truth"].visible = bool(np.isfinite(found.true_density).all())
        highest = plots.padded([found.density, found.true_density, np.zeros(1)])[1]
        plots.set_ranges(self._histogram, (found.edges[0], found.edges[-1]), (0, highest))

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
            print(s.sobol_first, s.sobol_total)
            print(np.histogram(s.output_samples(), bins=40, density=True))
        """
