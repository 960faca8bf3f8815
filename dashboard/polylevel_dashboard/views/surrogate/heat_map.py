"""An image of values over a rectangle, with its scale."""

from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, LinearColorMapper

from polylevel_dashboard import style
from polylevel_dashboard.plots.chart import Chart
from polylevel_dashboard.plots.keys import scale
from polylevel_dashboard.plots.ranges import padded


class HeatMap(Chart):
    def __init__(self, name: str, width: int, height: str, **options: Any) -> None:
        super().__init__(width, height, **options)
        self._colours = LinearColorMapper(style.SHADES, name=f"{name}-colours")
        self._source = ColumnDataSource({key: [] for key in ("image", "x", "y", "dw", "dh")}, name=name)
        self.plot.image("image", "x", "y", "dw", "dh", source=self._source, color_mapper=self._colours)

    def draw(self, axes: tuple[np.ndarray, np.ndarray], image: np.ndarray, also: np.ndarray | None = None) -> str:
        """The values lie at the axes' points, and the scale takes in those of `also` too. Returns the scale's key."""
        x, y = axes
        dx, dy = (axis[1] - axis[0] for axis in axes)
        box = {"x": x[0] - dx / 2, "y": y[0] - dy / 2, "dw": len(x) * dx, "dh": len(y) * dy}
        self._source.data = {"image": [image]} | {key: [value] for key, value in box.items()}
        low, high = padded([image] if also is None else [image, also], 0)
        self._colours.update(low=low, high=high)
        self.set_ranges((x[0], x[-1]), (y[0], y[-1]))
        return scale(style.SHADES, low, high)
