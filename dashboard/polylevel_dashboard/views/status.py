"""How each method stands, in words."""

from html import escape

from polylevel_dashboard import style
from polylevel_dashboard.experiment import Progress
from polylevel_dashboard.settings import METHODS


def status(progress: Progress) -> str:
    if progress.failure or not progress.traces:
        return escape(progress.failure or ("Stopped." if progress.finished else "Starting…"))
    # Methods that stand alike share a line.
    groups: dict[str, list[str]] = {}
    for method, trace in progress.traces.items():
        text = trace.ending or "Running…"
        if trace.ending and not trace.converged:
            text = f"Not converged. {text}" + (" Its best result is shown." if trace.points else "")
        groups.setdefault(text, []).append(style.named(method, METHODS[method]))
    return "".join(f"<div>{' &nbsp;'.join(names)}: {escape(text)}</div>" for text, names in groups.items())
