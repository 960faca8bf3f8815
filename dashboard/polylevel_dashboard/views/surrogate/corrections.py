"""The correction that each level makes, and how the coefficients fall."""

import numpy as np
import panel as pn
from bokeh.models import FixedTicker

from polylevel_dashboard import formats, layout, style
from polylevel_dashboard.compute.portraits import Place
from polylevel_dashboard.plots.ranges import decades, padded
from polylevel_dashboard.plots.sketch import Drawing, Series, Sketch
from polylevel_dashboard.spreadsheet import Columns, stacked
from polylevel_dashboard.views.surrogate.picture import Picture


class Corrections(Picture):
    lead = "The [surrogate] is the fit of the coarsest [level], plus a [correction] for each finer one."
    statement = ("[S] = ∑<sub>[ℓ] ≤ [L]</sub> [Π] ([fℓ] − [fℓ|<i>f</i><sub><i>ℓ</i>−1</sub>])",)
    hint = "Read the lanes' ranges from the top down: the smaller a correction, the fewer terms it needs."

    def build(self) -> list[pn.viewable.Viewable]:
        self._lanes = Sketch("corrections", 340, layout.height(370))
        self._ticker = self._lanes.plot.yaxis.ticker = self._lanes.plot.ygrid.ticker = FixedTicker(ticks=[])
        self._decay = Sketch("decay", 280, layout.height(370), "xy")
        return [self._lanes.layout, self._decay.layout]

    def draw(self, place: Place) -> None:
        # Asked twice, a running job may give two different snapshots.
        trace = self.view.trace()
        differences = trace.differences
        result = trace.result
        assert result is not None
        inputs = result.surrogate.inputs
        line = place.line(inputs)
        x = line[:, place.across]
        curves = {f"Level {level.level}": own(line) for level, own in zip(result.levels, differences, strict=True)}
        colours = style.level_colours(len(curves))
        if result.extrapolated:
            curves["Extrapolation"] = result.surrogate(line) - sum(curves.values())
            colours.append(style.GREY)
        lanes = []
        labels = {}
        for lane, (title, curve) in enumerate(curves.items()):
            low, high = padded([curve], 0)
            lanes.append(Series("", x, np.interp(curve, (low, high), (-0.4, 0.4)) - lane, colours[lane]))
            span = dict.fromkeys(map(formats.rough, (low, high)))
            labels[-lane] = f"{title}\n{' to '.join(span)}"
        self._ticker.ticks = list(labels)
        self._lanes.plot.yaxis.major_label_overrides = labels
        name = inputs.names[place.across]
        title = "Each [correction], scaled to its own lane"
        self._lanes.draw(Drawing(title, name, "", lanes, "", (x[0], x[-1]), (0.4 - len(lanes), 0.6)))

        sizes = [np.sort(np.abs(level.correction.coefficients))[::-1] for level in result.levels]
        series = [
            Series(title, np.arange(1, len(own) + 1), np.where(own > 0, own, np.nan), colour, dots=6 * (len(own) < 9))
            for title, own, colour in zip(curves, sizes, colours, strict=False)
        ]
        least = max(min(own[-1] for own in sizes), float(result.tolerance) / 1000)
        ranges = (0.8, max(150, 1.3 * max(map(len, sizes)))), decades([*(own[0] for own in sizes), least])
        self._decay.draw(
            Drawing("Each level's own [c|coefficients], largest first", "Rank", "Size", series, "xy", *ranges)
        )
        decay = {level.level: {"rank": own.x, "size": own.y} for level, own in zip(result.levels, series, strict=True)}
        self._tables = {
            "Corrections": {f"input {name}": x} | {title.lower(): curve for title, curve in curves.items()},
            "Coefficient decay": stacked("level", decay),
        }

    def tables(self) -> dict[str, Columns]:
        return self._tables

    def lines(self, place: Place) -> str:
        return self.slice_lines(place) + (
            "for level, difference in zip(result.levels, result.differences):\n"
            "    print(level.level, difference(line), np.sort(np.abs(level.correction.coefficients))[::-1])"
        )
