"""The terms that each level chose, as a picture for each level."""

import numpy as np
import panel as pn
from bokeh.models import ColorBar, ColumnDataSource, FixedTicker, HoverTool, LogColorMapper, Range1d
from bokeh.palettes import Viridis256
from bokeh.plotting import figure

import polylevel as pl
from polylevel_dashboard import style
from polylevel_dashboard.experiment import Trace
from polylevel_dashboard.views.base import View
from polylevel_dashboard.views.controls import method_switch
from polylevel_dashboard.views.pair import Pair

_CORRECTIONS = (
    r"S_Lf={\textstyle\sum_{\ell}\sum_{p\in\Lambda_\ell}}c_{\ell,p}\,\phi_p(y),\qquad"
    r"\phi_p(y)={\textstyle\prod_n}\phi_{p_n}(y_n)"
)
_PANELS = 8


class TermsView(View):
    title = "Chosen terms"

    def build(self) -> pn.viewable.Viewable:
        self._pair = Pair()
        self._pair.param.watch(self._refresh, ["across", "up"])
        self._colours = LogColorMapper(palette=Viridis256[::-1][:230], low=1e-8, high=1)
        self._sources = [ColumnDataSource({"x": [], "y": [], "size": []}, name=f"terms-{i}") for i in range(_PANELS)]
        self._figures = [self._figure(source) for source in self._sources]
        self._panes = [pn.pane.Bokeh(plot, margin=0) for plot in self._figures]
        key = figure(
            x_range=(0, 1),
            y_range=(0, 1),
            width=95,
            height=400,
            toolbar_location=None,
            outline_line_color=None,
            min_border=0,
        )
        key.scatter([], [])
        key.axis.visible = key.grid.visible = False
        bar = ColorBar(color_mapper=self._colours, title="Size of coefficient", width=14, background_fill_alpha=0)
        bar.update(major_label_text_font_size="13px", title_text_font_size="14px", title_text_font_style="normal")
        key.add_layout(bar, "right")
        self._caption = style.html(css_classes=["terms-caption"])
        hint = (
            "Compare the methods: a schedule fills a whole triangle, while the adaptive one finds which degrees matter."
        )
        return pn.Column(
            style.formula(_CORRECTIONS),
            style.html(style.suggestion(hint)),
            pn.Row(
                *self._pair.widgets(),
                pn.Column(method_switch(self.store), margin=(12, 0, 0, 0)),
                self._caption,
                sizing_mode="stretch_width",
            ),
            pn.Row(
                pn.FlexBox(*self._panes, sizing_mode="stretch_width"),
                pn.pane.Bokeh(key, margin=0),
                sizing_mode="stretch_width",
            ),
            sizing_mode="stretch_both",
        )

    def _figure(self, source: ColumnDataSource) -> figure:
        plot = figure(
            x_range=Range1d(-1, 1), y_range=Range1d(-1, 1), width=220, height=220, tools="", toolbar_location=None
        )
        plot.rect(
            "x", "y", 1, 1, source=source, fill_color={"field": "size", "transform": self._colours}, line_color=None
        )
        plot.add_tools(
            HoverTool(tooltips=[("degrees", "@x, @y"), ("size", "@size{%.1e}")], formatters={"@size": "printf"})
        )
        plot.xaxis.ticker = plot.yaxis.ticker = FixedTicker()
        style.restyle(plot, "13px")
        plot.grid.visible = False
        return plot

    def draw(self) -> None:
        traces = self.store.progress.traces
        result = traces.get(self.store.method, traces.get("adaptive", Trace())).result
        levels = result.levels[:_PANELS] if result else ()
        for number, pane in enumerate(self._panes):
            pane.visible = number < len(levels)
        if result is None:
            self._caption.object = "No level has been fitted yet."
            return
        names = result.surrogate.inputs.names
        self._pair.offer(names)
        cells = [project(level.correction, self._pair.across, self._pair.up) for level in levels]
        reach = max(4, *(int(max(cell["x"].max(), cell["y"].max())) for cell in cells))
        height = reach if len(names) > 1 else 0
        side = 220 if len(levels) > 3 else min(440, 880 // len(levels))
        for level, cell, source, plot in zip(levels, cells, self._sources, self._figures, strict=False):
            source.data = cell
            plot.title.text = f"Level {level.level}: {level.terms:,} term{'s' * (level.terms > 1)}"
            plot.update(width=side, height=side)
            plot.x_range.update(start=-0.7, end=reach + 0.7)
            plot.y_range.update(start=-0.7, end=height + 0.7)
            plot.xaxis.ticker.ticks = [0, reach // 2, reach]
            plot.xaxis.axis_label = f"Degree in {names[self._pair.across]}"
            plot.yaxis.axis_label = f"Degree in {names[self._pair.up]}" if len(names) > 1 else "One input"
        sizes = np.concatenate([cell["size"] for cell in cells])
        self._colours.update(
            low=max(sizes.min(), float(result.tolerance) / 1000) / 2, high=max(sizes.max(), float(result.tolerance))
        )
        notes = ["A cell gathers all terms with those two degrees."] * (len(names) > 2)
        notes += [f"The coarsest {_PANELS} of {len(result.levels)} levels are shown."] * (len(result.levels) > _PANELS)
        self._caption.object = f'<p class="quiet" style="margin-top:16px">{" ".join(notes)}</p>'


def project(expansion: pl.Expansion, across: int, up: int) -> dict[str, np.ndarray]:
    """The norm of the coefficients that share each pair of degrees in two inputs."""
    degrees = expansion.space.indices[:, [across, up]] * [1, across != up]
    cells, owner = np.unique(degrees, axis=0, return_inverse=True)
    size = np.sqrt(np.bincount(owner.ravel(), expansion.coefficients**2))
    return {"x": cells[:, 0], "y": cells[:, 1], "size": np.maximum(size, 1e-300)}
