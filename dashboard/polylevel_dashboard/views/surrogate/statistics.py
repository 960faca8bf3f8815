"""Which inputs matter, and how the output is distributed."""

import numpy as np
import panel as pn

from polylevel_dashboard import layout, style
from polylevel_dashboard.compute.portraits import Place, distribution
from polylevel_dashboard.compute.uploads import sobol_indices
from polylevel_dashboard.plots.sketch import Sketch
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
        self._histogram = Sketch("distribution", 300, layout.height(370))
        return [layout.wanting(340, self._figures, grow=0.5), self._histogram.layout]

    def draw(self, place: Place) -> None:
        result = self.view.result()
        self._drawing, _ = self.view.require(distribution, self.store.settings, result)
        self._all = sobol_indices(result.surrogate)
        self._figures.object = describe_statistics(result, style.COLOURS[result.method], most=_SHOWN_INPUTS)
        self._histogram.draw(self._drawing)

    def tables(self) -> dict[str, Columns]:
        headings = "input", "first order", "total"
        # A histogram is drawn with both ends of each bin.
        own, *true = self._drawing.series
        return {
            "Sobol indices": {heading: [entry[n] for entry in self._all] for n, heading in enumerate(headings)},
            "Distribution": {
                "output": (own.x[::2] + own.x[1::2]) / 2,
                "surrogate's density": own.y[::2],
                "true density": true[0].y[::2] if true else own.y[::2] * np.nan,
            },
        }

    def lines(self, place: Place) -> str:
        return """
            s = result.surrogate
            print(s.mean, s.std, s.sobol_first, s.sobol_total)
            print(np.histogram(s.output_samples(), bins=40, density=True))
        """
