"""What each level adds, and how its coefficients fall."""

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource, FixedTicker
from bokeh.palettes import Plasma256

from polylevel_dashboard import plots, style
from polylevel_dashboard.compute.portraits import Place, corrections
from polylevel_dashboard.spreadsheet import Columns, stacked
from polylevel_dashboard.views.surrogate.picture import Picture

#: The part of the palette that reads on white and on dark grey.
_FIRST_COLOUR, _LAST_COLOUR = 75, 215


class Corrections(Picture):
    statement = (
        r"S_Lf={\textstyle\sum_\ell}\hat\Pi_{L-\ell}(f_\ell-f_{\ell-1})={\textstyle\sum_\ell\sum_p}c_{\ell,p}\,\phi_p"
    )
    hint = "Choose Theorem: each correction is much like the last, but a quarter of its size, so fewer terms do."

    def build(self) -> list[pn.viewable.Viewable]:
        self._curves = ColumnDataSource({"xs": [], "ys": [], "colour": []}, name="corrections")
        self._sizes = ColumnDataSource({"xs": [], "ys": [], "colour": []}, name="decay")
        self._firsts = ColumnDataSource({"y": [], "colour": []})
        self._lanes = plots.live_figure("linear", title="Each level's correction, scaled to its own lane")
        self._lanes.yaxis.ticker = self._lanes.ygrid.ticker = self._ticker = FixedTicker(ticks=[])
        self._decay = plots.live_figure(
            x_axis_type="log", title="Its coefficients, largest first", x_axis_label="Rank", y_axis_label="Size"
        )
        for plot, source in ((self._lanes, self._curves), (self._decay, self._sizes)):
            plot.multi_line("xs", "ys", source=source, color="colour", line_width=3)
        self._decay.scatter(1, "y", source=self._firsts, color="colour", size=9)
        return [plots.plot_pane(self._lanes), plots.plot_pane(self._decay)]

    def draw(self, place: Place) -> None:
        result = self.view.result()
        (x, *curves), _ = self.view.require(corrections, result, place)
        levels, count = [level.level for level in result.levels], len(curves)
        colours = [Plasma256[int(shade)] for shade in np.linspace(_FIRST_COLOUR, _LAST_COLOUR, count)]
        ranges = [plots.padded([curve], 0) for curve in curves]
        lanes = [np.interp(curves[lane], ends, (-0.4, 0.4)) - lane for lane, ends in enumerate(ranges)]
        self._curves.data = {"xs": [x] * count, "ys": lanes, "colour": colours}
        self._ticker.ticks = [-lane for lane in range(count)]
        self._lanes.yaxis.major_label_overrides = {
            -lane: f"Level {level}: {style.scientific(low)}" + f" to {style.scientific(high)}" * bool(np.ptp(curve))
            for lane, (level, curve, (low, high)) in enumerate(zip(levels, curves, ranges, strict=True))
        }
        name = self._lanes.xaxis.axis_label = result.surrogate.inputs.names[place.across]
        plots.set_ranges(self._lanes, (x[0], x[-1]), (0.4 - count, 0.6))

        sizes = [np.sort(np.abs(level.correction.coefficients))[::-1] for level in result.levels]
        ranks, largest = [np.arange(1, len(part) + 1) for part in sizes], [part[0] for part in sizes]
        self._sizes.data = {"xs": ranks, "ys": [np.where(part > 0, part, np.nan) for part in sizes], "colour": colours}
        self._firsts.data = {"y": [size or np.nan for size in largest], "colour": colours}
        heights = plots.decades([*largest, max(min(part[-1] for part in sizes), float(result.tolerance) / 1000)])
        plots.set_ranges(self._decay, (0.8, max(150, 1.3 * max(map(len, sizes)))), heights)
        self._tables = {
            "Corrections": {f"input {name}": x}
            | {f"level {n}": curve for n, curve in zip(levels, curves, strict=True)},
            "Coefficient decay": stacked(
                "level", {n: {"rank": rank, "size": size} for n, rank, size in zip(levels, ranks, sizes, strict=True)}
            ),
        }

    def tables(self) -> dict[str, Columns]:
        return self._tables

    def lines(self, place: Place) -> str:
        return self.slice_lines(place) + (
            "for level in result.levels:\n"
            "    print(level.level, level.correction(line), np.sort(np.abs(level.correction.coefficients))[::-1])"
        )
