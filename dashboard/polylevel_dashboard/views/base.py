"""What all views share. A view is built when it is first opened, and asks for its jobs each time that it is drawn."""

from collections.abc import Callable, Hashable
from html import escape
from typing import Any

import panel as pn

from polylevel_dashboard import layout, style
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.jobs import STOPPED, Outcome, Value, Work
from polylevel_dashboard.spreadsheet import Columns
from polylevel_dashboard.store import Store
from polylevel_dashboard.tasks import Tasks

# The delay keeps a quick change from flickering.
_STATES = """
:host(.waiting) { opacity: 0.25; transition: opacity 0.2s 0.4s; }
:host(.void) { visibility: hidden; height: 0; overflow: hidden; }
"""
_KEY = '<span class="quiet">In symbols; point at one for its meaning:</span>'
#: The settings of a method's run, beside the problem's own. "run" stands for the buttons that stop and start it.
RUN_SETTINGS = {"tolerance", "budget", "seed", "run"}


class _Pending(Exception):
    def __init__(self, outcome: Outcome[Any], doing: str) -> None:
        self.outcome = outcome
        self.doing = doing


class View:
    #: What it shows in one plain sentence, what to try, and its formulas; all in HTML with glossary marks.
    lead = ""
    hint = ""
    statement: tuple[str, ...] = ()
    has_script = True
    #: Asks the page to draw the view again, though the state has not changed.
    on_change: Callable[[], None]

    def __init__(self, store: Store, tasks: Tasks) -> None:
        self.store = store
        self.tasks = tasks
        #: Whether the plots show the present settings.
        self.is_current = False
        #: How the work behind them stands, in HTML.
        self.status = ""
        self._has_shown = False
        self._lead = style.html(margin=(4, 10, 0, 10))
        self._status = style.html(css_classes=["status"], margin=(2, 10))
        self._footer = style.html()
        controls = self.controls()
        self._results = layout.stack(self.build(), stylesheets=[_STATES])
        above = [layout.flow(*controls, align="center")] if controls else []
        self.layout = layout.stack(self._lead, *above, self._status, self._results, self._footer)

    def settings(self) -> set[str]:
        """Those of the sidebar that affect it."""
        return self.store.setup_controls | RUN_SETTINGS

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

    def require(
        self, work: Work[Value], *arguments: Hashable, doing: str = "Computing", **options: Any
    ) -> tuple[Value, Outcome[Value]]:
        """The latest value of a job, and how the job stands. While it has none, the drawing ends here."""
        outcome = self.tasks.need(work, *arguments, **options)
        if outcome.value is None:
            raise _Pending(outcome, doing)
        return outcome.value, outcome

    def give_up(self, reason: str | None, finished: bool = True, doing: str = "Computing") -> Exception:
        """To raise in `draw`, when there is nothing to show, or nothing yet."""
        return _Pending(Outcome(None, finished, reason), doing)

    def refresh(self) -> None:
        state = "current"
        self.status = ""
        with self.tasks.drawing():
            try:
                self.draw()
                self._has_shown = True
            except _Pending as pending:
                state = "waiting" if self._has_shown and not pending.outcome.finished else "void"
                self.status = standing(pending.outcome, pending.doing)
        self.is_current = state == "current"
        self._results.css_classes = ["results", state]
        self._lead.object = f'<div class="lead">{explain(self.lead)}</div>'
        self._status.object = f'<div role="status">{self.status}</div>'
        hint = f'<p class="hint"><b>Try this.</b> {explain(self.hint)}</p>' if self.hint and state != "void" else ""
        formulas = style.formulas(*self.statement)
        self._footer.object = f'{hint}<div class="formulas">{_KEY * bool(self.statement)}{formulas}</div>'


def standing(outcome: Outcome[Any], doing: str, done: str = "") -> str:
    """How a job stands, as a notice."""
    if not outcome.finished:
        return style.notice("busy", f"{doing}…")
    if outcome.failure == STOPPED:
        return style.notice("bad", "Stopped before the end." + " What had arrived is shown." * bool(outcome.value))
    if outcome.failure:
        return style.notice("plain" if outcome.failure.startswith("Press") else "bad", escape(outcome.failure))
    return done and style.notice("good", done)
