"""The methods' work to reach the tolerance, their errors on the way, and the levels of one of them."""

import math

import panel as pn
from bokeh.models import ColumnDataSource, HoverTool, Span

from polylevel_dashboard import formats, layout, style
from polylevel_dashboard.compute.experiment import Progress, Trace
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.plots.chart import Chart
from polylevel_dashboard.plots.keys import key, key_of
from polylevel_dashboard.plots.ranges import decades
from polylevel_dashboard.settings import METHODS
from polylevel_dashboard.spreadsheet import Columns, renamed, stacked
from polylevel_dashboard.store import Store
from polylevel_dashboard.views.experiment import ExperimentView
from polylevel_dashboard.views.levels import describe_levels
from polylevel_dashboard.views.race import describe_race

_LEVEL_COLUMNS = ("level", "degree", "terms", "samples", "error", "work")
_HEADINGS = {"L": "L", "work": "work", "estimate": "error bound", "true": "true error"}
_SUM = "[S] = ∑<sub>[ℓ] ≤ [L]</sub> [Π]<sub>[m]</sub> ([fℓ] − [fℓ|<i>f</i><sub><i>ℓ</i>−1</sub>])"


class ConvergenceView(ExperimentView):
    def build(self) -> pn.viewable.Viewable:
        self._chart = Chart(360, layout.height(385, least=240), "log", "log")
        plot = self._chart.plot
        empty: dict[str, list[float]] = {name: [] for name in _HEADINGS}
        self._sources = {method: ColumnDataSource(dict(empty), name=f"convergence-{method}") for method in METHODS}
        markers = []
        for method, source in reversed(self._sources.items()):
            look = {"source": source, "color": style.COLOURS[method]}
            plot.line("work", "estimate", line_width=2, line_dash="dotted", **look)
            plot.line("work", "true", line_width=3, **look)
            shape = {"marker": style.MARKERS[method], "size": 9}
            markers.append(plot.scatter("work", "estimate", fill_alpha=0, **look, **shape | {"size": 6}))
            markers.append(plot.scatter("work", "true", **look, **shape))
        tooltips = [("finest level", "@L"), ("true error", "@true"), ("bound", "@estimate")]
        plot.add_tools(HoverTool(renderers=markers, tooltips=tooltips))
        self._goal = Span(location=1, dimension="width", line_color=style.GREY, line_width=2, line_dash="dashed")
        plot.add_layout(self._goal)

        self._race = style.html(css_classes=["methods"])
        self._details = style.html(css_classes=["levels"])
        side = layout.wanting(380, layout.stack(self.method_switch(), self._details), grow=0.4)
        return layout.stack(self._race, layout.flow(self._chart.layout, side))

    def draw(self) -> None:
        settings = self.store.settings
        model = settings.setup.model()
        self.lead = _goal(self.store, len(model.inputs))
        self.statement = (*settings.problem.statement, _SUM) if model.max_level else settings.problem.statement
        self._progress = progress = self.progress()[0]
        self.hint = _hint(self.store, progress)
        unit = settings.problem.cost_unit
        self._race.object = describe_race(progress, unit, model.max_level > 0)
        self._details.object = describe_levels(progress, progress.focus(self.store.method))

        errors = []
        works = []
        for method, source in self._sources.items():
            points = progress.traces.get(method, Trace()).points
            source.data = {
                "L": [point.L for point in points],
                "work": [point.work for point in points],
                "true": [point.true_error for point in points],
                "estimate": [point.estimate if 0 < point.estimate < math.inf else math.nan for point in points],
            }
            errors += source.data["true"] + source.data["estimate"]
            works += source.data["work"]
        adaptive = progress.traces["adaptive"].result
        goal = self._goal.location = float(adaptive.tolerance) if adaptive else settings.tolerance
        self._chart.set_ranges(decades(works), decades([*errors, goal / 2, goal * 30]))
        self._chart.set_labels(f"Work spent, in {unit}", "Error")
        self._chart.caption(
            explain("The [error] falls as work is spent"),
            *([key("True error")] if progress.exact else []),
            key("[bound|Error bound]", line="dotted"),
            key("[ε|Tolerance]", line="dashed"),
            *(key_of(method, METHODS[method]) for method in progress.traces if len(progress.traces) > 1),
        )

    def tables(self) -> dict[str, Columns]:
        curves = {method: renamed(self._sources[method].data, _HEADINGS) for method in self._progress.traces}
        levels = {
            method: {name: [getattr(level, name) for level in trace.result.levels] for name in _LEVEL_COLUMNS}
            for method, trace in self._progress.traces.items()
            if trace.result
        }
        return {"Convergence": stacked("method", curves), "Levels": stacked("method", levels)}


def _goal(store: Store, N: int) -> str:
    setup = store.setup
    inputs = formats.count(N, "uncertain input")
    accuracy = formats.number(store.tolerance)
    if setup.problem.relative:
        accuracy = f"{formats.number(100 * store.tolerance)}% of its [std]"
    return (
        f"We fit a [surrogate|polynomial] that predicts {setup.subject} from [y|{inputs}], "
        f"to within {accuracy}, with as little solver [work] as we can."
    )


def _hint(store: Store, progress: Progress) -> str:
    if store.problem != "elliptic":
        if progress.exact:
            return "Change the seed a few times: the [bound] should stay above the true error."
        return "Tighten the tolerance and see where the new runs go. There is no exact answer to draw."
    if store.d == 3 and store.r > 2:
        return (
            "Set [r] to 2: in three dimensions the elements stay at degree 2, as the cube's edges cap the rate anyway."
        )
    if store.d == 2 and store.r > 1:
        return "Tighten the tolerance: with these elements the coarsest mesh is so good that levels pay off only late."
    return "Tighten the tolerance: finer meshes are added, yet most runs stay on the coarse ones. Then raise [N]."
