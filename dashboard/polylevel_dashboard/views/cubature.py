"""Three designs, the credible band as n doubles, and error against work."""

import math
from html import escape

import numpy as np
import panel as pn
import panel_material_ui as mui
from bokeh.models import ColumnDataSource, FixedTicker, Span
from bokeh.plotting import figure

import polylevel as pl
from polylevel_dashboard import plots, scripts, style
from polylevel_dashboard.compute.means import CURRENT_PROBLEM, DESIGNS, TOLERANCE, WAYS, Means, race
from polylevel_dashboard.spreadsheet import Columns, renamed, stacked
from polylevel_dashboard.views.base import View

_WIDTH = (
    r"\hat\mu=\tfrac1n{\textstyle\sum_i}f(x_i),\qquad |\mu-\hat\mu|\le"
    r"\tfrac{2.58}{n}\sqrt{(1-n/\lambda_0){\textstyle\sum_{k\ge1}}|\hat y_k|^2/\lambda_k}"
    r"\quad\text{(99\%, before calibration)}"
)
_SHOWN_POINTS, _BAND_FROM = 128, 256


class CubatureView(View):
    statement = _WIDTH
    hint = "Go from a smooth integrand to the jump, or to d = 100, and see which way to the mean still wins."

    def controls(self) -> list[pn.viewable.Viewable]:
        self._note, parameters = style.html(css_classes=["cubature-note"]), self.store.param
        choice = mui.Select.from_param(
            parameters.integrand, label="Integrand", size="small", width=220, margin=(12, 6, 4, 10)
        )
        return [choice, pn.Column(style.switch(parameters.design), margin=(12, 0, 0, 0)), self._note]

    def build(self) -> pn.viewable.Viewable:
        self._points = {design: ColumnDataSource({"x": [], "y": []}, name=f"points-{design}") for design in DESIGNS}
        self._seed: int | None = None
        designs = pn.Row(*(pn.pane.Bokeh(self._design_plot(design), margin=0) for design in DESIGNS), margin=0)
        band = pn.pane.Bokeh(self._band_plot(), sizing_mode="stretch_both")
        return pn.Row(
            pn.Column(designs, band, width=480, sizing_mode="stretch_height", margin=(0, 0, 0, 10)),
            plots.plot_pane(self._error_plot()),
            sizing_mode="stretch_both",
        )

    def draw(self) -> None:
        store, self._note.object = self.store, ""
        subject = store.setup if store.integrand == CURRENT_PROBLEM else store.integrand
        self._seconds = min(store.budget / 4, 2)
        means, outcome = self.require(race, subject, store.seed, self._seconds)
        if store.seed != self._seed:
            for design, source in self._points.items():
                x, y = pl.cubature_points(design, 2, _SHOWN_POINTS, rng=store.seed).T
                source.data = {"x": x.copy(), "y": y.copy()}
        self._means, self._seed = means, store.seed
        self._draw_band(means)
        self._draw_errors(means)
        note = f"True mean {means.truth:.7g}." if math.isfinite(means.truth) else "The true mean is unknown."
        state = escape(outcome.failure or "Running…" * (not outcome.finished))
        self._note.object = f'<p style="margin-top:14px">{note} {state}</p>'

    def tables(self) -> dict[str, Columns]:
        headings = {"work": f"work in {self._means.unit}", "true": "true error", "bound": "bound"}
        curves = {way: renamed(source.data, headings) for way, source in self._curves.items()}
        return {
            "Designs": stacked("design", {design: source.data for design, source in self._points.items()}),
            "Credible band": dict(self._band_data.data),
            "Error of the mean": stacked("way", curves),
        }

    def script(self) -> str:
        store, budgets = self.store, self._means.budgets
        integrand = (
            f"case = pl.problems.integrands()[{store.integrand!r}]\n"
            "model = pl.Model(case.function, pl.Inputs.uniform(case.d, 0, 1), cost=1)"
        )
        return scripts.script(
            scripts.model_line(store.setup) if store.integrand == CURRENT_PROBLEM else integrand,
            f"""
            # The tolerance is out of reach, so that the budget ends each run.
            limits = dict(tol={TOLERANCE}, max_time={self._seconds}, rng={store.seed})
            for design in {list(DESIGNS)}:
                for mean in pl.expectation_steps(model, design=design, max_work={budgets["sobol"]}, **limits):
                    print(design, mean.work, mean.estimate, mean.half_width)
            for fit in pl.approximate_steps(model, max_work={budgets["polynomial"]}, **limits):
                print("polynomial", fit.work, fit.surrogate.mean, fit.error)
            """,
        )

    def _design_plot(self, design: str) -> figure:
        plot = figure(
            title=DESIGNS[design],
            x_range=(0, 1),
            y_range=(0, 1),
            width=160,
            height=175,
            tools="",
            toolbar_location=None,
        )
        plot.scatter("x", "y", source=self._points[design], color=style.COLOURS[design], size=5)
        plots.restyle(plot)
        plot.axis.visible, plot.min_border_right = False, 14
        plot.quad(left=0, right=1, bottom=0, top=1, fill_alpha=0, line_color=style.GREY, line_width=2)
        plot.grid.ticker = FixedTicker(ticks=[0.25, 0.5, 0.75])
        return plot

    def _band_plot(self) -> figure:
        plot = self._band = plots.live_figure(
            x_axis_type="log", y_axis_type="linear", x_axis_label="Points n", y_axis_label="Estimate"
        )
        self._band_data = ColumnDataSource({"n": [], "estimate": [], "low": [], "high": []}, name="band")
        area = plot.varea("n", "low", "high", source=self._band_data, alpha=0.3)
        line = plot.line("n", "estimate", source=self._band_data, line_width=3)
        self._band_glyphs = area.glyph, line.glyph
        self._truth = Span(dimension="width", line_color=style.GREY, line_width=2, line_dash="dashed")
        plot.add_layout(self._truth)
        entries = {"Estimate": [line], "99% band": [area], "True mean": plots.legend_key(plot, "dashed")}
        self._band_legend = plots.add_legend(plot, entries)
        return plot

    def _error_plot(self) -> figure:
        plot = self._errors = plots.live_figure(x_axis_type="log", y_axis_label="Error of the mean")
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
        keys = {"True error": plots.legend_key(plot, "solid"), "Its own bound": plots.legend_key(plot, "dotted")}
        plots.add_legend(plot, keys)
        plots.add_legend(plot, entries)
        return plot

    def _draw_band(self, means: Means) -> None:
        trace = [mean for mean in means.traces.get(self.store.design, ()) if mean.half_width < math.inf]
        _, n, estimate, width = np.reshape(trace, (-1, 4)).T
        self._band_data.data = {"n": n, "estimate": estimate, "low": estimate - width, "high": estimate + width}
        area, line = self._band_glyphs
        area.fill_color = line.line_color = style.COLOURS[self.store.design]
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
        left, right = plots.decades(work for curve in data for work in curve["work"])
        low, high = plots.decades(error for curve in data for error in curve["true"] + curve["bound"])
        self._errors.x_range.update(start=left, end=right)
        self._errors.y_range.update(start=low, end=high)
        self._errors.xaxis.axis_label = f"Work in {means.unit}"
