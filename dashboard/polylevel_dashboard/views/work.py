"""Measured work against error, with the theorem's slopes drawn over it."""

import math

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource, HoverTool

import polylevel as pl
from polylevel_dashboard import formats, layout, scripts, style
from polylevel_dashboard.compute.experiment import Progress, Trace, methods_for
from polylevel_dashboard.compute.slopes import fitted_exponent, frontier
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.plots.chart import Chart
from polylevel_dashboard.plots.keys import key, key_of
from polylevel_dashboard.plots.ranges import decades
from polylevel_dashboard.settings import METHODS
from polylevel_dashboard.spreadsheet import Columns, renamed, stacked
from polylevel_dashboard.views import theory
from polylevel_dashboard.views.experiment import ExperimentView
from polylevel_dashboard.widgets import controls

_HEADER = ("", "[λ|Slope] by the [theorem]", "Slope measured", "Work for a tenth of the error")
_CAVEAT = (
    "A slope is measured over the last hundredfold fall in error. The theorem's leaves out a slowly growing factor, "
    "so a measured one can be a little higher. A curve that ends upright spent its last work on "
    "[checks|making sure] of its error."
)
_WHERE_WORK_GOES = {
    "polynomial": "most work goes to the coarsest level",
    "balanced": "every level takes a like share of the work",
    "mesh": "most work goes to a few runs on the finest level",
    "improved": "most work goes to the finest levels",
}


class WorkView(ExperimentView):
    lead = (
        "What does accuracy cost? Here [work] runs upwards, and a flatter curve is better. At a [λ|slope] of 1, a "
        "tenth of the [error] takes 10 times the work; at a slope of 2, it takes 100 times."
    )

    def build(self) -> pn.viewable.Viewable:
        self._chart = Chart(380, layout.height(330), "log", "log")
        plot = self._chart.plot
        empty: dict[str, list[float]] = {"error": [], "work": []}
        self._measured = {method: ColumnDataSource(empty | {"fill": []}, name=f"work-{method}") for method in METHODS}
        self._predicted = {
            method: ColumnDataSource(dict(empty), name=f"slope-{method}") for method in ("theorem", "single-level")
        }
        markers = []
        for method, source in self._measured.items():
            look = {"source": source, "color": style.COLOURS[method]}
            plot.line("error", "work", line_width=3, **look)
            shape = {"marker": style.MARKERS[method], "size": 10, "fill_alpha": "fill", "line_width": 2}
            markers.append(plot.scatter("error", "work", **shape, **look))
        for method, source in self._predicted.items():
            plot.line("error", "work", source=source, color=style.COLOURS[method], line_width=1.5, line_dash="dashed")
        plot.add_tools(HoverTool(renderers=markers, tooltips=[("error", "@error"), ("work", "@work")]))
        self._words = style.html(css_classes=["regime"])
        side = layout.stack(controls.switch(self.store.param.unit), self._words)
        return layout.flow(self._chart.layout, layout.wanting(340, side, grow=0.3))

    def draw(self) -> None:
        store = self.store
        progress, _ = self.progress()
        self.statement = theory.formulas(progress.rates)
        self.hint = "Tighten the tolerance: a curve that bends towards flat is converging faster than any power of [ε]."
        if store.problem == "elliptic":
            self.hint = "Raise [N], or lower [s]: multilevel steepens only once the polynomials are the harder part."
        exponents = _exponents(progress.rates)
        curves = {method: frontier(progress.traces.get(method, Trace()).points, store.unit) for method in METHODS}
        errors, works = (np.concatenate([curve[name] for curve in curves.values()]) for name in ("error", "work"))
        ends = decades(errors)
        for method, curve in curves.items():
            self._measured[method].data = curve
        for method, source in self._predicted.items():
            # The theorem gives a slope, not a height, so the line is drawn through the last measurement.
            x = np.array(ends if exponents and curves[method]["error"] else [])
            error, work = (curves[method][name][-1:] or [1.0] for name in ("error", "work"))
            source.data = {"error": x, "work": work[0] * (error[0] / x) ** exponents.get(method, 0)}

        self._unit = "seconds" if store.unit == "seconds" else store.setup.problem.cost_unit
        self._chart.set_ranges(ends[::-1], decades(works))
        self._chart.set_labels("Error (more accurate →)", f"Work, in {self._unit}")
        has_bounds = any(0 in curve["fill"] for curve in curves.values())
        self._chart.caption(
            "Work against error",
            *(key_of(method, METHODS[method]) for method in progress.traces),
            *([key("The theorem's slope", line="dashed")] if exponents else []),
            *([key("Only a [bound] is known", line=None, marker="circle", fill=0)] if has_bounds else []),
        )
        rows = []
        for method in progress.traces:
            slope = fitted_exponent(curves[method])
            slopes = (formats.number(round(own, 2)) for own in (exponents.get(method, math.nan), slope))
            rows.append((style.named(method, METHODS[method]), *slopes, theory.for_a_digit(slope)))
        self._words.object = style.table(_HEADER, rows) + style.footnote(explain(_CAVEAT)) + explain(_regime(progress))

    def tables(self) -> dict[str, Columns]:
        headings = {"error": "error", "work": f"work in {self._unit}", "fill": "error is true"}
        curves = {method: renamed(source.data, headings) for method, source in self._measured.items()}
        return {"Work against ε": stacked("method", curves)}

    def script(self) -> str:
        settings = self.store.settings
        progress, _ = self.progress()
        error = "result.error"
        if progress.exact:
            error = (
                "true if model.reference.resolves(true := model.reference.error(result.surrogate)) else result.error"
            )
        work = "result.seconds" if self.store.unit == "seconds" else "result.work + result.reused_work"
        return scripts.script(
            scripts.model_line(settings.setup),
            "print(pl.complexity(model.rates))" if progress.rates else "",
            f"""
            slopes = {{}}
            for method in {list(methods_for(settings))}:
                points = []
                for result in pl.approximate_steps(model, method=method, {scripts.run_keywords(settings)}):
                    if result.converged or not result.finished:
                        points.append(({error}, {work}))
                # The steps that lowered the error, and the last.
                kept = []
                for point in points:
                    least = np.inf if point is points[-1] else 0.9 * min([np.inf, *(error for error, _ in kept)])
                    if 0 < point[0] < least:
                        kept.append(point)
                if len(kept) >= 3:
                    errors, works = np.log(kept).T
                    last = max(3, np.sum(errors <= errors.min() + np.log(100)))
                    slopes[method] = -np.polyfit(errors[-last:], works[-last:], 1)[0]
                print(method, "(error, work):", np.array(kept), "slope:", slopes.get(method), sep="\\n")
            """,
        )


def _exponents(rates: pl.Rates | None) -> dict[str, float]:
    if rates is None:
        return {}
    found = pl.complexity(rates)
    return {"theorem": found.exponent, "single-level": found.single_level_exponent}


def _regime(progress: Progress) -> str:
    rates = progress.rates
    if rates is None:
        return (
            "<p>No rates are declared here, so the [theorem] predicts nothing, and only the [adaptive] method runs.</p>"
        )
    found = pl.complexity(rates)
    text = f"<p>{theory.regime(rates)}</p><p>As [ε]&nbsp;→&nbsp;0, the theorem says, {_WHERE_WORK_GOES[found.regime]}."
    result = progress.traces["theorem"].result
    if result and len(result.levels) > 1:
        works = [level.work for level in result.levels]
        coarsest, finest = (formats.percent(work / sum(works)) for work in (works[0], works[-1]))
        text += f" By its rule, the coarsest level took {coarsest} of the work here, and the finest {finest}."
    return f"{text}</p>"
