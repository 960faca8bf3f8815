"""The terms that each level chose, as a picture for each level."""

import math

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource, HoverTool, LogColorMapper

import polylevel as pl
from polylevel_dashboard import plots, scripts, style
from polylevel_dashboard.spreadsheet import Columns, stacked
from polylevel_dashboard.views.experiment import ExperimentView
from polylevel_dashboard.views.pair import Pair

_CORRECTIONS = (
    r"S_Lf={\textstyle\sum_{\ell}\sum_{p\in\Lambda_\ell}}c_{\ell,p}\,\phi_p(y),\qquad"
    r"\phi_p(y)={\textstyle\prod_n}\phi_{p_n}(y_n)"
)
#: The pictures share one figure. Each is a unit square, and this is the distance from one to the next.
_PITCH = 1.36
_WIDTH, _HEIGHT = 880, 450


class TermsView(ExperimentView):
    statement = _CORRECTIONS
    hint = "Compare the methods: a schedule fills a whole triangle, while the adaptive one finds what matters."

    def controls(self) -> list[pn.viewable.Viewable]:
        self._pair, self._caption = Pair(self.store), style.html(css_classes=["terms-caption"])
        return [*self._pair.widgets, pn.Column(self.method_switch(), margin=(12, 0, 0, 0)), self._caption]

    def build(self) -> pn.viewable.Viewable:
        self._colours = LogColorMapper(palette=style.SHADES, low=1e-8, high=1)
        self._cells = ColumnDataSource({key: [] for key in ("x", "y", "side", "across", "up", "size")}, name="terms")
        self._frames = ColumnDataSource({"x": [], "y": []})
        self._labels = ColumnDataSource({"x": [], "y": [], "text": [], "angle": []})
        plot = self._plot = plots.live_figure("linear", width=_WIDTH + 110, height=_HEIGHT + 10, sizing_mode="fixed")
        plot.axis.visible = plot.grid.visible = False
        plot.outline_line_alpha = 0
        plot.rect("x", "y", 1, 1, source=self._frames, fill_alpha=0, line_color=style.GREY)
        fill = {"field": "size", "transform": self._colours}
        cells = plot.rect("x", "y", "side", "side", source=self._cells, fill_color=fill, line_color=None)
        centred = {"text_align": "center", "text_baseline": "middle", "text_font_size": "14px"}
        plot.text(
            "x",
            "y",
            "text",
            angle="angle",
            source=self._labels,
            text_color=style.GREY,
            text_font_style="bold",
            **centred,
        )
        tooltips = [("degrees", "@across, @up"), ("size", "@size{%.1e}")]
        plot.add_tools(HoverTool(renderers=[cells], tooltips=tooltips, formatters={"@size": "printf"}))
        plots.add_colour_bar(plot, self._colours, "Size of coefficient")
        return pn.pane.Bokeh(plot, width=plot.width, height=plot.height)

    def draw(self) -> None:
        result = self.result()
        names = result.surrogate.inputs.names
        across, up = self._pair.offer(names)
        pictures = [project(level.correction, across, up) for level in result.levels]
        reach = max(4, *(int(degrees.max()) for degrees, _ in pictures))
        rows = round(math.sqrt(len(pictures) * _HEIGHT / _WIDTH) + 0.1)
        columns = math.ceil(len(pictures) / rows)
        corners = np.array([(n % columns, -(n // columns)) for n in range(len(pictures))]) * _PITCH

        degrees, sizes = (np.concatenate(part) for part in zip(*pictures, strict=True))
        centres = np.repeat(corners, [len(size) for _, size in pictures], axis=0) + (degrees + 0.5) / (reach + 1)
        side = np.full(len(sizes), max(1 / (reach + 1), 0.01))
        self._cells.data = {
            "x": centres[:, 0],
            "y": centres[:, 1],
            "side": side,
            "across": degrees[:, 0],
            "up": degrees[:, 1],
            "size": sizes,
        }
        self._frames.data = {"x": corners[:, 0] + 0.5, "y": corners[:, 1] + 0.5}
        labels = []
        for level, (x, y) in zip(result.levels, corners, strict=True):
            labels.append(
                (x + 0.5, y + 1.07, f"Level {level.level}: {level.terms:,} term{'s' * (level.terms > 1)}", 0.0)
            )
            labels.append((x + 0.5, y - 0.07, f"{names[across]}: degree 0 to {reach}", 0.0))
            if len(names) > 1:
                labels.append((x - 0.07, y + 0.5, f"{names[up]}: degree 0 to {reach}", math.pi / 2))
        self._labels.data = dict(zip(("x", "y", "text", "angle"), map(list, zip(*labels, strict=True)), strict=True))

        per_pixel = _PITCH * max(columns / _WIDTH, rows / _HEIGHT)
        self._plot.x_range.update(start=-0.18, end=_WIDTH * per_pixel - 0.18)
        self._plot.y_range.update(start=1.18 - _HEIGHT * per_pixel, end=1.18)
        goal = float(result.tolerance)
        self._colours.update(low=max(sizes.min(), goal / 1000) / 2, high=max(sizes.max(), goal))
        note = "A cell gathers all terms with those two degrees." * (len(names) > 2)
        self._caption.object = f'<p class="quiet" style="margin-top:16px">{note}</p>'
        self._table = stacked("level", {
            level.level: {"degree across": cells[:, 0], "degree up": cells[:, 1], "size": size}
            for level, (cells, size) in zip(result.levels, pictures, strict=True)
        })  # fmt: skip

    def tables(self) -> dict[str, Columns]:
        return {"Chosen terms": self._table}

    def script(self) -> str:
        terms = "for level in result.levels:\n    print(level.correction.space.indices, level.correction.coefficients)"
        return scripts.script(self.surrogate_lines(), terms)


def project(expansion: pl.Expansion, across: int, up: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of degrees in two inputs, and the norm of the coefficients that share it."""
    degrees = expansion.space.indices[:, [across, up]] * [1, across != up]
    cells, owner = np.unique(degrees, axis=0, return_inverse=True)
    return cells, np.maximum(np.sqrt(np.bincount(owner.ravel(), expansion.coefficients**2)), 1e-300)
