"""What all views share. A view is built when it is first opened, and asks for its jobs each time that it is drawn."""

from collections.abc import Callable, Hashable
from html import escape
from typing import Any

import panel as pn

from polylevel_dashboard import style
from polylevel_dashboard.jobs import Outcome, Value, Work
from polylevel_dashboard.spreadsheet import Columns
from polylevel_dashboard.store import Store
from polylevel_dashboard.tasks import Tasks

# The delay keeps a quick change from flickering.
_STATES = """
:host(.waiting) { opacity: 0.25; transition: opacity 0.2s 0.4s; }
:host(.void) { opacity: 0; pointer-events: none; }
"""


class _Pending(Exception):
    def __init__(self, outcome: Outcome[Any]) -> None:
        self.outcome = outcome


class View:
    #: The formula above the view, in TeX, and the sentence on what to try.
    statement = ""
    hint = ""
    #: Whether it depends on N, whatever the problem.
    needs_N = False
    has_script = True
    #: Asks the page to draw the view again, though the state has not changed.
    on_change: Callable[[], None]

    def __init__(self, store: Store, tasks: Tasks) -> None:
        self.store, self.tasks = store, tasks
        #: Whether the plots show the present settings.
        self.is_current = False
        self._formula, self._line = style.formula(), style.html(css_classes=["hint"])
        controls = self.controls()
        self._results = pn.Column(self.build(), sizing_mode="stretch_both", margin=0, stylesheets=[_STATES])
        above = [pn.Row(*controls, sizing_mode="stretch_width", margin=0)] if controls else []
        self.layout = pn.Column(self._formula, self._line, *above, self._results, sizing_mode="stretch_both", margin=0)

    def controls(self) -> list[pn.viewable.Viewable]:
        """The widgets that stay usable while there is nothing to show."""
        return []

    def build(self) -> pn.viewable.Viewable:
        raise NotImplementedError

    def draw(self) -> None:
        raise NotImplementedError

    def tables(self) -> dict[str, Columns]:
        """The data of each plot, by its title."""
        return {}

    def script(self) -> str:
        """Python that computes what the view shows."""
        raise NotImplementedError

    def require(self, work: Work[Value], *arguments: Hashable, **options: Any) -> tuple[Value, Outcome[Value]]:
        """The latest value of a job, and how the job stands. While it has none, the drawing ends here."""
        outcome = self.tasks.need(work, *arguments, **options)
        if outcome.value is None:
            raise _Pending(outcome)
        return outcome.value, outcome

    def give_up(self, reason: str, finished: bool = True) -> Exception:
        """To raise in `draw`, when there is nothing to show, or nothing yet."""
        return _Pending(Outcome(None, finished, reason))

    def refresh(self) -> None:
        state, line = "current", None
        with self.tasks.drawing():
            try:
                self.draw()
            except _Pending as pending:
                state, failure = "void" if pending.outcome.finished else "waiting", pending.outcome.failure
                line = f"<b>{escape(failure)}</b>" if failure else None
        self.is_current, self._results.css_classes = state == "current", ["results", state]
        self._formula.object = style.inline(self.statement)
        self._line.object = line or style.suggestion(self.hint)
