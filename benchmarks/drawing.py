"""Draw a view of the dashboard without a browser, for its tests."""

import re
import time
from html import unescape

import panel as pn

from polylevel_dashboard.tasks import Tasks
from polylevel_dashboard.views import VIEW_CLASSES


def drawn(store, start=False):
    tasks = Tasks()
    view = VIEW_CLASSES[store.view](store, tasks)
    if start:
        tasks.start()
    view.refresh()
    while tasks.is_running:
        time.sleep(0.01)
        view.refresh()
    return view


def run_script(view, **names):
    exec(view.script(), names)
    return names


def words_of(view):
    """All its text, hidden or not."""
    html = " ".join(pane.object for pane in view.layout.select(pn.pane.HTML))
    return " ".join(unescape(re.sub("<[^>]*>", "", html.replace("</td>", " "))).split())
