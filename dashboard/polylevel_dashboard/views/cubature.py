"""Three designs, the credible band as n doubles, and error against work."""

import math
from functools import partial
from html import escape

import numpy as np
import panel as pn
import panel_material_ui as mui
import param
from bokeh.models import ColumnDataSource, FixedTicker, Span
from bokeh.plotting import figure

import polylevel as pl
from polylevel_dashboard import style
from polylevel_dashboard.means import CURRENT_PROBLEM, INTEGRANDS, WAYS, MeanRace, Means
from polylevel_dashboard.views.base import View

_WIDTH = (
    r"\hat\mu=\tfrac1n{\textstyle\sum_i}f(x_i),\qquad |\mu-\hat\mu|\le"
    r"\tfrac{2.58}{n}\sqrt{(1-n/\lambda_0){\textstyle\sum_{k\ge1}}|\hat y_k|^2/\lambda_k}"
    r"\quad\text{(99\%, before calibration)}"
)
_DESIGNS = {"random": "Independent", "lattice": "Lattice", "sobol": "Sobol'"}
_SHOWN_POINTS, _BAND_FROM = 128, 256


class CubatureView(View):
    integrand = param.Selector(default=next(iter(INTEGRANDS)), objects=[CURRENT_PROBLEM, *INTEGRANDS])
    design = param.Selector(default="sobol", objects={title: key for key, title in _DESIGNS.items()})
    means = param.ClassSelector(class_=Means, default=Means())

    title = "Cubature"
    watched, options = ("problem", "N", "d", "r", "s", "modes", "seed", "budget"), ("integrand", "design", "means")

    def build(self) -> pn.viewable.Viewable:
        self._wanted: object = None
        self._points = {design: ColumnDataSource({"x": [], "y": []}, name=f"points-{design}") for design in _DESIGNS}
        self._note = style.html(css_classes=["cubature-note"])
        choice = mui.Select.from_param(
            self.param.integrand, label="Integrand", size="small", width=220, margin=(12, 6, 4, 10)
        )
        hint = "Go from a smooth integrand to the jump, or to d = 100, and see which way to the mean still wins."
        designs = pn.Row(*(pn.pane.Bokeh(self._design_plot(design), margin=0) for design in _DESIGNS), margin=0)
        return pn.Column(
            style.formula(_WIDTH),
            style.html(style.suggestion(hint)),
            pn.Row(
                choice,
                pn.Column(style.switch(self.param.design), margin=(12, 0, 0, 0)),
                self._note,
                sizing_mode="stretch_width",
            ),
            pn.Row(
                pn.Column(
                    designs,
                    pn.pane.Bokeh(self._band_plot(), sizing_mode="stretch_both"),
                    width=480,
                    sizing_mode="stretch_height",
                    margin=(0, 0, 0, 10),
                ),
                pn.pane.Bokeh(self._error_plot(), sizing_mode="stretch_both", min_height=380),
                sizing_mode="stretch_both",
            ),
            sizing_mode="stretch_both",
        )

    def draw(self) -> None:
        settings = self.store.settings
        wanted = (self.integrand, settings if self.integrand == CURRENT_PROBLEM else settings.seed)
        if wanted != self._wanted:
            self._wanted = wanted
            for design, source in self._points.items():
                x, y = pl.cubature_points(design, 2, _SHOWN_POINTS, rng=settings.seed).T
                source.data = {"x": x.copy(), "y": y.copy()}
            race = MeanRace(self.integrand, settings)
            self.store.launch("cubature", race)
            pn.state.execute(partial(race.follow, partial(setattr, self, "means"), lambda: self._wanted is wanted))
        self._draw_band(self.means)
        self._draw_errors(self.means)
        note = self.means.failure or (
            f"True mean {self.means.truth:.7g}." if math.isfinite(self.means.truth) else "The true mean is unknown."
        )
        running = "" if self.means.finished else " Running…"
        shown = escape(note) if self.means.has_points or self.means.failure else ""
        self._note.object = f'<p style="margin-top:14px">{shown}{running}</p>'

    def _design_plot(self, design: str) -> figure:
        plot = figure(
            title=_DESIGNS[design],
            x_range=(0, 1),
            y_range=(0, 1),
            width=160,
            height=175,
            tools="",
            toolbar_location=None,
        )
        plot.scatter("x", "y", source=self._points[design], color=style.COLOURS[design], size=5)
        style.restyle(plot)
        plot.axis.visible, plot.min_border_right = False, 14
        plot.quad(left=0, right=1, bottom=0, top=1, fill_alpha=0, line_color=style.GREY, line_width=2)
        plot.grid.ticker = FixedTicker(ticks=[0.25, 0.5, 0.75])
        return plot

    def _band_plot(self) -> figure:
        plot = self._band = style.live_figure(
            x_axis_type="log", y_axis_type="linear", x_axis_label="Points n", y_axis_label="Estimate"
        )
        self._band_data = ColumnDataSource({"n": [], "estimate": [], "low": [], "high": []}, name="band")
        area = plot.varea("n", "low", "high", source=self._band_data, alpha=0.3)
        line = plot.line("n", "estimate", source=self._band_data, line_width=3)
        self._band_glyphs = area.glyph, line.glyph
        self._truth = Span(dimension="width", line_color=style.GREY, line_width=2, line_dash="dashed")
        plot.add_layout(self._truth)
        entries = {"Estimate": [line], "99% band": [area], "True mean": style.legend_key(plot, "dashed")}
        self._band_legend = style.add_legend(plot, entries)
        return plot

    def _error_plot(self) -> figure:
        plot = self._errors = style.live_figure(x_axis_type="log", y_axis_label="Error of the mean")
        self._curves = {
            way: ColumnDataSource({"work": [], "true": [], "bound": []}, name=f"mean-{way}") for way in WAYS
        }
        entries = {}
        for way, source in self._curves.items():
            plot.line("work", "bound", source=source, color=style.COLOURS[way], line_width=2, line_dash="dotted")
            entries[WAYS[way]] = [
                plot.line("work", "true", source=source, color=style.COLOURS[way], line_width=2.5),
                plot.scatter(
                    "work", "true", source=source, color=style.COLOURS[way], marker=style.MARKERS[way], size=7
                ),
            ]
        keys = {"True error": style.legend_key(plot, "solid"), "Its own bound": style.legend_key(plot, "dotted")}
        style.add_legend(plot, keys)
        style.add_legend(plot, entries)
        return plot

    def _draw_band(self, means: Means) -> None:
        trace = [mean for mean in means.traces.get(self.design, ()) if mean.half_width < math.inf]
        _, n, estimate, width = np.reshape(trace, (-1, 4)).T
        self._band_data.data = {"n": n, "estimate": estimate, "low": estimate - width, "high": estimate + width}
        area, line = self._band_glyphs
        area.fill_color = line.line_color = style.COLOURS[self.design]
        is_known = math.isfinite(means.truth)
        self._truth.update(visible=is_known, location=means.truth if is_known else 0)
        self._band_legend["True mean"].visible = is_known
        if trace:
            # The first few points give so wide a band that its scale would flatten all the rest.
            first = max(min(int(np.searchsorted(n, _BAND_FROM)), len(n) - 1), len(n) // 16)
            centre, reach = means.truth if is_known else estimate[-1], 1.5 * width[first]
            self._band.x_range.update(start=n[first], end=max(n[-1], 4 * n[first]))
            self._band.y_range.update(start=centre - reach, end=centre + reach)

    def _draw_errors(self, means: Means) -> None:
        for way, source in self._curves.items():
            trace = means.traces.get(way, ())
            source.data = {
                "work": [mean.work for mean in trace],
                "true": [means.true_error(mean) for mean in trace],
                "bound": [mean.half_width if mean.half_width < math.inf else math.nan for mean in trace],
            }
        data = [source.data for source in self._curves.values()]
        left, right = style.decades(work for curve in data for work in curve["work"])
        low, high = style.decades(error for curve in data for error in curve["true"] + curve["bound"])
        self._errors.x_range.update(start=left, end=right)
        self._errors.y_range.update(start=low, end=high)
        self._errors.xaxis.axis_label = f"Work in {means.unit}"
