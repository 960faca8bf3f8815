"""An image of values over a rectangle, with its scale."""

from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, LinearColorMapper

from polylevel_dashboard import plots, style


class HeatMap:
    def __init__(self, name: str, **options: Any) -> None:
        self.plot, self._colours = plots.live_figure("linear", **options), LinearColorMapper(style.SHADES)
        self._source = ColumnDataSource({key: [] for key in ("image", "x", "y", "dw", "dh")}, name=name)
        self.plot.image("image", "x", "y", "dw", "dh", source=self._source, color_mapper=self._colours)
        plots.add_colour_bar(self.plot, self._colours)
        self.pane = plots.plot_pane(self.plot)

    def draw(self, axes: tuple[np.ndarray, np.ndarray], names: tuple[str, str], image: np.ndarray) -> None:
        """The values lie at the axes' points, so the image reaches half a step past them."""
        (x, y), (dx, dy) = axes, (axis[1] - axis[0] for axis in axes)
        box = {"x": x[0] - dx / 2, "y": y[0] - dy / 2, "dw": len(x) * dx, "dh": len(y) * dy}
        self._source.data = {"image": [image]} | {key: [value] for key, value in box.items()}
        self._colours.low, self._colours.high = plots.padded([image], 0)
        plots.set_ranges(self.plot, (x[0], x[-1]), (y[0], y[-1]))
        self.plot.xaxis.axis_label, self.plot.yaxis.axis_label = names
