"""True and estimated error as levels are added, beside the levels of one method."""

import math
from functools import partial

import panel as pn
from bokeh.models import ColumnDataSource, HoverTool, Span

from polylevel_dashboard import plots, style
from polylevel_dashboard.compute.experiment import Progress, Trace
from polylevel_dashboard.settings import METHODS
from polylevel_dashboard.spreadsheet import Columns, renamed, stacked
from polylevel_dashboard.store import Store
from polylevel_dashboard.views.experiment import ExperimentView, status
from polylevel_dashboard.views.levels import describe_levels

_LEVEL_COLUMNS = ("level", "degree", "terms", "samples", "error", "work")
_SUM = r"S_Lf={\textstyle\sum_{\ell=0}^L}\hat\Pi_{L-\ell}(f_\ell-f_{\ell-1})"


class ConvergenceView(ExperimentView):
    hint = "Tighten the tolerance, and see which levels get the new runs."

    def build(self) -> pn.viewable.Viewable:
        plot = self._plot = plots.live_figure(y_axis_label="L² error")
        plot.xaxis.ticker.update(min_interval=1, num_minor_ticks=0)
        self._sources = {
            method: ColumnDataSource({"x": [], "true": [], "estimate": []}, name=f"convergence-{method}")
            for method in METHODS
        }
        curves: dict[str, list[object]] = {}
        markers = []
        for method, source in reversed(self._sources.items()):
            shape = {"source": source, "marker": style.MARKERS[method], "color": style.COLOURS[method], "size": 10}
            plot.line("x", "estimate", source=source, color=style.COLOURS[method], line_width=2, line_dash="dotted")
            line = plot.line("x", "true", source=source, color=style.COLOURS[method], line_width=3)
            markers += [
                plot.scatter("x", "estimate", fill_alpha=0, line_width=2, **shape),
                plot.scatter("x", "true", **shape),
            ]
            curves = {METHODS[method]: [line, markers[-1]]} | curves
        plot.add_tools(
            HoverTool(
                renderers=markers,
                tooltips=[("true", "@true{%.2e}"), ("estimated", "@estimate{%.2e}")],
                formatters={"@true": "printf", "@estimate": "printf"},
            )
        )
        self._goal = Span(location=1, dimension="width", line_color=style.GREY, line_width=2, line_dash="dashed")
        plot.add_layout(self._goal)

        key = partial(plots.legend_key, plot)
        self._legend = plots.add_legend(
            plot, {"True error": key("solid", 1), "Estimated bound": key("dotted", 0), "Tolerance": key("dashed")}
        )
        self._legend |= plots.add_legend(plot, curves)
        self._status, self._details = style.html(css_classes=["status"]), style.html(css_classes=["levels"])
        side = pn.Column(
            self._status, self.method_switch(), self._details, width=500, sizing_mode="stretch_height", scroll="y-auto"
        )
        return pn.Row(plots.plot_pane(plot), side, sizing_mode="stretch_both")

    def draw(self) -> None:
        settings = self.store.settings
        self.statement = settings.problem.statement + r"\qquad\qquad " + _SUM
        progress, outcome = self.progress()
        self._progress = progress
        self.hint, self._status.object = _hint(self.store, progress), status(progress, outcome.failure)
        self._details.object = describe_levels(progress, progress.focus(self.store.method), settings.problem.cost_unit)

        errors, last = [], 4
        for method, source in self._sources.items():
            trace = progress.traces.get(method, Trace())
            # The adaptive method takes many steps on one level; the latest stands for them.
            points = {point.L if progress.by_level else step: point for step, point in enumerate(trace.points)}
            estimates = [point.estimate if 0 < point.estimate < math.inf else math.nan for point in points.values()]
            source.data = {
                "x": list(points),
                "true": [point.true_error for point in points.values()],
                "estimate": estimates,
            }
            errors += source.data["true"] + estimates
            last = max([last, *points])
            self._legend[METHODS[method]].visible = method in progress.traces
        self._legend["True error"].visible = progress.exact is not None

        adaptive = progress.traces.get("adaptive", Trace()).result
        goal = self._goal.location = float(adaptive.tolerance) if adaptive else settings.tolerance
        plots.set_ranges(self._plot, (-0.06 * last, 1.06 * last), plots.decades([*errors, goal / 3, goal * 30]))
        self._plot.xaxis.axis_label = "Finest level L" if progress.by_level else "Step"

    def tables(self) -> dict[str, Columns]:
        headings = {"x": "L" if self._progress.by_level else "step", "estimate": "error bound", "true": "true error"}
        curves = {m: renamed(self._sources[m].data, headings) for m in self._progress.traces}
        levels = {
            method: {name: [getattr(level, name) for level in trace.result.levels] for name in _LEVEL_COLUMNS}
            for method, trace in self._progress.traces.items()
            if trace.result
        }
        return {"Convergence": stacked("method", curves), "Levels": stacked("method", levels)}


def _hint(store: Store, progress: Progress) -> str:
    if store.problem != "elliptic":
        if progress.exact:
            return "Change the seed a few times: the estimated bound should stay above the true error."
        return "Tighten the tolerance and see which levels get the new runs. There is no exact answer to draw."
    if store.d == 3 and store.r > 2:
        return "Compare with r = 2: in 3-D the elements stay at degree 2, as the cube's edges cap the rate anyway."
    if store.d == 2 and store.r > 1:
        return (
            "Tighten the tolerance: for r ≥ 2 the coarsest mesh is already within 4e-4, so levels pay off only below."
        )
    return "Tighten the tolerance: finer meshes are added, yet most samples stay on the coarse ones. Then raise N."
