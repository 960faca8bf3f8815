"""What the views of the methods' runs share."""

from collections.abc import Iterable
from html import escape

import panel as pn

import polylevel as pl
from polylevel_dashboard import formats, scripts, style
from polylevel_dashboard.compute.experiment import Progress, Trace, experiment, methods_for
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.jobs import Outcome
from polylevel_dashboard.settings import METHODS
from polylevel_dashboard.views.base import View
from polylevel_dashboard.widgets import controls

_DOING = "Running the solver"


class ExperimentView(View):
    _switch: pn.viewable.Viewable | None = None

    def method_switch(self) -> pn.viewable.Viewable:
        self._switch = controls.switch(self.store.param.method)
        return self._switch

    def progress(self) -> tuple[Progress, Outcome[Progress]]:
        settings = self.store.settings
        methods = methods_for(settings)
        if self._switch is not None:
            self._switch.visible = len(methods) > 1
        progress, outcome = self.require(experiment, settings, methods, doing=_DOING, costly=settings.problem.is_own)
        self.status = status(progress, outcome.failure, methods)
        return progress, outcome

    def trace(self) -> Trace:
        """The chosen method's, once it has a result."""
        progress, outcome = self.progress()
        method = progress.focus(self.store.method)
        trace = progress.traces[method]
        if trace.result is None:
            raise self.give_up(trace.ending or outcome.failure, outcome.finished or bool(trace.ending), _DOING)
        self.status = status(progress, outcome.failure, [method])
        return trace

    def result(self) -> pl.Result:
        result = self.trace().result
        assert result is not None
        return result

    def script(self) -> str:
        settings = self.store.settings
        return scripts.experiment(settings, methods_for(settings), self.progress()[0].exact is not None)

    def surrogate_lines(self) -> str:
        return scripts.surrogate_lines(self.store.settings, self.progress()[0].focus(self.store.method))


def status(progress: Progress, failure: str | None, methods: Iterable[str]) -> str:
    """How each of these methods stands, in words. Methods that stand alike share a line."""
    groups: dict[tuple[str, str], list[str]] = {}
    methods = list(methods)
    for method in methods:
        groups.setdefault(_standing(progress.traces[method], failure, len(methods) == 1), []).append(method)
    lines = []
    for (kind, text), own in groups.items():
        names = " &nbsp;".join(style.named(method, METHODS[method]) for method in own) + ": "
        lines.append(style.notice(kind, text if len(groups) == 1 else names + text))
    return "".join(lines)


def _standing(trace: Trace, failure: str | None, is_alone: bool) -> tuple[str, str]:
    result = trace.result
    has_figures = is_alone and result is not None and result.error < float("inf")
    bound = f"{formats.rough(result.error)}" if result and has_figures else ""
    if result and trace.converged:
        text = "Each [bound] is below the tolerance."
        if bound:
            text = f"The [bound], {bound}, is below the tolerance, {formats.rough(result.tolerance)}."
        return "good", explain(f"<b>[converged|Converged].</b> {text}")
    so_far = explain(f" The [bound] is {bound}.") if bound else ""
    if reason := trace.ending or failure:
        shown = " Its best result is shown." if trace.points else ""
        return "bad", f"<b>Not converged.</b> {escape(reason)}{shown}{so_far}"
    return "busy", f"Running…{so_far}"
