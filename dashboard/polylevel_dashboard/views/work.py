"""Measured work against error, with the theorem's slopes drawn over it."""

import math
from collections.abc import Sequence

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource, HoverTool

import polylevel as pl
from polylevel_dashboard import plots, style
from polylevel_dashboard.compute.experiment import Point, Progress, Trace
from polylevel_dashboard.settings import METHODS
from polylevel_dashboard.spreadsheet import Columns, renamed, stacked
from polylevel_dashboard.views.experiment import ExperimentView, status

_BOUNDS = (
    r"\text{Work}\lesssim\varepsilon^{-\lambda}|\log\varepsilon|^t,\qquad"
    r"\lambda_{\text{multilevel}}=\max\big(\tfrac{\gamma}{\beta},\tfrac{\sigma}{\alpha}\big),\qquad"
    r"\lambda_{\text{single level}}=\tfrac{\gamma}{\beta}+\tfrac{\sigma}{\alpha}"
)
#: By whether the problem declares rates.
_HINTS = {
    True: "Raise N, or lower s, until σ/α = N/s passes γ/β: the multilevel slope only then begins to steepen.",
    False: "Tighten the tolerance: a curve that bends towards flat is converging faster than any power of ε.",
}
_CAVEAT = (
    "Fitted to the last two decades of ε. The prediction is a worst case for small ε, without its logarithms; "
    "smoother problems do better."
)


class WorkView(ExperimentView):
    statement, hint = _BOUNDS, _HINTS[True]

    def build(self) -> pn.viewable.Viewable:
        plot = self._plot = plots.live_figure(x_axis_type="log")
        empty: dict[str, list[float]] = {"error": [], "work": []}
        self._measured = {method: ColumnDataSource(empty | {"fill": []}, name=f"work-{method}") for method in METHODS}
        self._predicted = {
            method: ColumnDataSource(dict(empty), name=f"slope-{method}") for method in ("theorem", "single-level")
        }
        curves = {}
        for method, source in self._measured.items():
            colour = style.COLOURS[method]
            curves[METHODS[method]] = [
                plot.line("error", "work", source=source, color=colour, line_width=3),
                plot.scatter(
                    "error",
                    "work",
                    source=source,
                    color=colour,
                    marker=style.MARKERS[method],
                    size=10,
                    fill_alpha="fill",
                    line_width=2,
                ),
            ]
        for method, source in self._predicted.items():
            plot.line("error", "work", source=source, color=style.COLOURS[method], line_width=1.5, line_dash="dashed")
        plot.add_tools(
            HoverTool(
                renderers=[marks for _, marks in curves.values()],
                tooltips=[("ε", "@error{%.2e}"), ("work", "@work{%.3g}")],
                formatters={"@error": "printf", "@work": "printf"},
            )
        )
        keys = {
            "Measured, true ε": plots.legend_key(plot, None, fill=1),
            "Measured, estimated ε": plots.legend_key(plot, None, fill=0),
            "Predicted slope": plots.legend_key(plot, "dashed"),
        }
        self._legend = plots.add_legend(plot, keys) | plots.add_legend(plot, curves)
        self._status, self._words = style.html(), style.html(css_classes=["regime"])
        side = [style.switch(self.store.param.unit), self._words, self._status]
        column = pn.Column(*side, width=400, sizing_mode="stretch_height", scroll="y-auto")
        return pn.Row(plots.plot_pane(plot), column, sizing_mode="stretch_both")

    def draw(self) -> None:
        progress, outcome = self.progress()
        theory = pl.complexity(progress.rates) if progress.rates else None
        exponents = {"theorem": theory.exponent, "single-level": theory.single_level_exponent} if theory else {}
        curves = {method: frontier(progress.traces.get(method, Trace()).points, self.store.unit) for method in METHODS}
        errors, works = (np.concatenate([curve[key] for curve in curves.values()]) for key in ("error", "work"))
        (low, high), (bottom, top) = plots.decades(errors), plots.decades(works)
        for method, curve in curves.items():
            self._measured[method].data = curve
            self._legend[METHODS[method]].visible = method in progress.traces
        for method, source in self._predicted.items():
            # The theorem gives a slope, not a height, so the line is drawn through the last measurement.
            ends = np.array([low, high] if theory and curves[method]["error"] else [])
            error, work = (curves[method][key][-1:] or [1.0] for key in ("error", "work"))
            source.data = {"error": ends, "work": work[0] * (error[0] / ends) ** exponents.get(method, 0)}
        fills = {fill for curve in curves.values() for fill in curve["fill"]}
        self._legend["Measured, true ε"].visible, self._legend["Measured, estimated ε"].visible = (
            1 in fills,
            0 in fills,
        )
        self._legend["Predicted slope"].visible = theory is not None

        plots.set_ranges(self._plot, (low, high), (bottom, top))
        self._unit = "seconds" if self.store.unit == "seconds" else self.store.setup.problem.cost_unit
        self._plot.xaxis.axis_label, self._plot.yaxis.axis_label = "L² error ε", f"Work in {self._unit}"
        self.hint, self._status.object = _HINTS[theory is not None], status(progress, outcome.failure)
        rows = [
            (
                style.named(method, METHODS[method]),
                _decimal(exponents.get(method, math.nan)),
                _decimal(fitted_exponent(curves[method])),
            )
            for method in progress.traces
        ]
        self._words.object = (
            _regime(progress) + style.table(("Slope λ", "Predicted", "Fitted"), rows) + style.footnote(_CAVEAT)
        )

    def tables(self) -> dict[str, Columns]:
        headings = {"error": "error", "work": f"work in {self._unit}", "fill": "error is true"}
        curves = {m: renamed(source.data, headings) for m, source in self._measured.items()}
        return {"Work against ε": stacked("method", curves)}


def frontier(points: Sequence[Point], unit: str) -> dict[str, list[float]]:
    """The steps that lowered the error, and the last, with the true error where it is known."""
    curve: dict[str, list[float]] = {"error": [], "work": [], "fill": []}
    for point in points:
        known = math.isfinite(point.true_error)
        error = point.true_error if known else point.estimate
        if 0 < error < (math.inf if point is points[-1] else 0.9 * min(curve["error"], default=math.inf)):
            for key, value in zip(curve, (error, getattr(point, unit), float(known)), strict=True):
                curve[key].append(value)
    return curve


def fitted_exponent(curve: dict[str, list[float]]) -> float:
    """λ in work ∝ ε^−λ, from the last two decades of ε but at least three points; NaN with fewer."""
    error, work = np.log(curve["error"]), np.log(curve["work"])
    if len(error) < 3:
        return math.nan
    count = max(3, int(np.sum(error <= error.min() + math.log(100))))
    return -float(np.polyfit(error[-count:], work[-count:], 1)[0])


def _decimal(value: float) -> str:
    return f"{value:.2f}" if math.isfinite(value) else "–"


def _regime(progress: Progress) -> str:
    rates = progress.rates
    if rates is None:
        return "<p>This problem declares no rates, so nothing is predicted, and only the adaptive method runs.</p>"
    return f"<p>{style.regime(rates)} Here t = {pl.complexity(rates).log_power:.3g}.</p>"
