"""What the views of the methods' runs share."""

from html import escape

import panel as pn

import polylevel as pl
from polylevel_dashboard import scripts, style
from polylevel_dashboard.compute.experiment import Progress, experiment, methods_for
from polylevel_dashboard.jobs import Outcome
from polylevel_dashboard.settings import METHODS
from polylevel_dashboard.views.base import View


class ExperimentView(View):
    _switch: pn.viewable.Viewable | None = None

    def method_switch(self) -> pn.viewable.Viewable:
        self._switch = style.switch(self.store.param.method)
        return self._switch

    def progress(self) -> tuple[Progress, Outcome[Progress]]:
        settings = self.store.settings
        methods = methods_for(settings)
        if self._switch is not None:
            self._switch.visible = len(methods) > 1
        return self.require(experiment, settings, methods, costly=settings.problem.is_own)

    def result(self) -> pl.Result:
        """The chosen method's latest result."""
        progress, outcome = self.progress()
        trace = progress.traces[progress.focus(self.store.method)]
        if trace.result is None:
            raise self.give_up(trace.ending or outcome.failure or "", outcome.finished or bool(trace.ending))
        return trace.result

    def script(self) -> str:
        settings = self.store.settings
        return scripts.experiment(settings, methods_for(settings), self.progress()[0].exact is not None)

    def surrogate_lines(self) -> str:
        return scripts.surrogate_lines(self.store.settings, self.progress()[0].focus(self.store.method))


def status(progress: Progress, failure: str | None) -> str:
    """How each method stands, in words. Methods that stand alike share a line."""
    groups: dict[str, list[str]] = {}
    for method, trace in progress.traces.items():
        text = trace.ending or failure or "Running…"
        if (trace.ending or failure) and not trace.converged:
            text = f"Not converged. {text}" + (" Its best result is shown." if trace.points else "")
        groups.setdefault(text, []).append(style.named(method, METHODS[method]))
    return "".join(f"<div>{' &nbsp;'.join(names)}: {escape(text)}</div>" for text, names in groups.items())
