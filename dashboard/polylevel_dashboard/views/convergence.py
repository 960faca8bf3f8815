"""True and estimated error as levels are added, beside the levels of one method."""

import math
from functools import partial

import panel as pn
from bokeh.models import ColumnDataSource, HoverTool, Span

from polylevel_dashboard import style
from polylevel_dashboard.experiment import Progress, Trace
from polylevel_dashboard.settings import METHODS, PROBLEMS
from polylevel_dashboard.views.base import View
from polylevel_dashboard.views.controls import method_switch
from polylevel_dashboard.views.levels import describe_levels
from polylevel_dashboard.views.status import status

_SUM = r"S_Lf={\textstyle\sum_{\ell=0}^L}\hat\Pi_{L-\ell}(f_\ell-f_{\ell-1})"


class ConvergenceView(View):
    title = "Convergence"

    def build(self) -> pn.viewable.Viewable:
        plot = self._plot = style.live_figure(y_axis_label="L² error")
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

        key = partial(style.legend_key, plot)
        self._legend = style.add_legend(
            plot, {"True error": key("solid", 1), "Estimated bound": key("dotted", 0), "Tolerance": key("dashed")}
        )
        self._legend |= style.add_legend(plot, curves)
        self._formula, self._hint = style.formula(), style.html()
        self._status, self._details = style.html(css_classes=["status"]), style.html(css_classes=["levels"])
        return pn.Column(
            self._formula,
            self._hint,
            pn.Row(
                pn.pane.Bokeh(plot, sizing_mode="stretch_both", min_height=380),
                pn.Column(
                    self._status,
                    method_switch(self.store),
                    self._details,
                    width=500,
                    sizing_mode="stretch_height",
                    scroll="y-auto",
                ),
                sizing_mode="stretch_both",
            ),
            sizing_mode="stretch_both",
        )

    def draw(self) -> None:
        progress: Progress = self.store.progress
        settings, problem = progress.settings, progress.settings.problem
        self._formula.object = style.inline(problem.statement + r"\qquad\qquad " + _SUM)
        self._hint.object = style.suggestion(_hint(progress))
        self._status.object = status(progress)
        focus = self.store.method if self.store.method in progress.traces else "adaptive"
        self._details.object = describe_levels(progress, focus) if focus in progress.traces else ""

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
        low, high = style.decades([*errors, goal / 3, goal * 30])
        self._plot.y_range.update(start=low, end=high)
        self._plot.x_range.update(start=-0.06 * last, end=1.06 * last)
        self._plot.xaxis.axis_label = "Finest level L" if progress.by_level else "Step"


def _hint(progress: Progress) -> str:
    settings = progress.settings
    if settings.problem is not PROBLEMS["elliptic"]:
        if progress.exact:
            return "Change the seed a few times: the estimated bound should stay above the true error."
        return "Tighten the tolerance and see which levels get the new runs. There is no exact answer to draw."
    if settings.d == 3 and settings.r > 2:
        return "Compare with r = 2: in 3-D the elements stay at degree 2, as the cube's edges cap the rate anyway."
    if settings.d == 2 and settings.r > 1:
        return (
            "Tighten the tolerance: for r ≥ 2 the coarsest mesh is already within 4e-4, so levels pay off only below."
        )
    return "Tighten the tolerance: finer meshes are added, yet most samples stay on the coarse ones. Then raise N."
