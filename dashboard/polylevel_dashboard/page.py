"""Assemble one visitor's page, and keep it in step with the state and the jobs."""

import time
from html import escape
from typing import Any
from urllib.parse import parse_qsl

import panel as pn
import panel_material_ui as mui
import param
from panel.io.state import set_curdoc

from polylevel_dashboard import address, layout, style
from polylevel_dashboard.header import Header
from polylevel_dashboard.memory import release_memory_soon
from polylevel_dashboard.navigation import Navigation
from polylevel_dashboard.settings import Problem
from polylevel_dashboard.sidebar import Sidebar
from polylevel_dashboard.store import Store
from polylevel_dashboard.tasks import Tasks
from polylevel_dashboard.views import VIEW_CLASSES
from polylevel_dashboard.views.base import View
from polylevel_dashboard.widgets.bridge import Bridge

_BAR = "#1f3a56"
_THEME = {
    mode: {"palette": {"primary": {"main": colour}}, "typography": {"button": {"textTransform": "none"}}}
    for mode, colour in {"light": _BAR, "dark": "#5c9bd1"}.items()
}
_SX = {
    "& .MuiAppBar-root": {"background": _BAR},
    "& .MuiAppBar-root .MuiSvgIcon-root": {"color": "white"},
    "& .MuiToolbar-root": {"minHeight": "48px"},
    "@media (width < 600px)": {"& .title": {"display": "none"}, "& .MuiToolbar-root": {"padding": "0 4px 0 16px"}},
}
#: A drawing holds the event loop that all visitors share, so values that keep arriving are drawn only so often.
_POLL_MILLISECONDS, _REDRAW_SECONDS = 25, 0.3


class Visit:
    def __init__(self, own: Problem | None, query: dict[str, str]) -> None:
        runs = own.own_runs if own else None
        self.store = Store(own)
        self.tasks = Tasks(runs, lambda: address.to_query(self.store, {}))
        if runs and query.keys() <= set(address.APPEARANCE):
            query = dict(parse_qsl(runs.query)) | query
        values, complaints = address.from_query(self.store, query)
        self.store.load(values)
        self._appearance = {name: query[name] for name in address.APPEARANCE if name in query}
        self._document, self._views = pn.state.curdoc, dict[str, View]()
        self._is_outdated = self._is_scheduled = self._was_running = False
        self._drawn = 0.0

        self._bridge = Bridge(width=0, height=0, margin=0)
        self._header = Header(self.store, self._bridge, self._drawn_view)
        self._sidebar, self._navigation = Sidebar(self.store, self._stop, self._start), Navigation(self.store)
        self._navigation.layout.visible = "alone" not in query
        ignored = f"<b>Part of the address was ignored.</b> {escape(' '.join(complaints[:6]))}"
        self._complaints = style.html(
            style.notice("bad", ignored), visible=bool(complaints), css_classes=["complaints"]
        )
        self._body = layout.stack(margin=(0, 6, 8, 6))
        # The work starts now, so that it has results by the time the browser has loaded the page.
        self._draw()
        self.store.param.watch(self._changed, list(self.store.defaults()))

    def page(self) -> mui.Page:
        parts = self._navigation.layout, self._complaints, self._body, self._bridge, self._header.dialog
        page = mui.Page(
            title="polylevel",
            header=self._header.contents,
            main=[layout.stack(*parts)],
            sidebar=self._sidebar.contents,
            sidebar_width=240,
            sidebar_resizable=False,
            sidebar_open=self._bridge.has_settings,
            theme_config=_THEME,
            busy_indicator=None,
            sx=_SX,
        )
        # The page follows the server's global busy flag, which would keep every closed session in memory.
        with param.parameterized.edit_constant(page), pn.util.edit_readonly(page):
            page.busy = False
        page.param.watch(self._note_theme, "dark_theme")
        return page

    def schedule(self) -> None:
        if not self._is_scheduled and self._document is not None:
            self._is_scheduled = True
            self._document.add_timeout_callback(self._tick, _POLL_MILLISECONDS)

    def close(self, _: object) -> None:
        self.tasks.close()
        release_memory_soon()

    def _changed(self, *_: object) -> None:
        """Changes that come in a burst are drawn once."""
        self._is_outdated, self._complaints.visible = True, False
        self.schedule()

    def _start(self, _: object) -> None:
        self.tasks.start()
        self._changed()

    def _stop(self, _: object) -> None:
        self.tasks.stop()
        self._changed()

    def _refresh_sidebar(self) -> None:
        self._sidebar.refresh(self._settings, self.tasks.is_running)
        self._bridge.is_busy = self.tasks.is_running
        self._bridge.has_settings = bool(self._settings)

    def _note_theme(self, event: param.parameterized.Event) -> None:
        self._appearance = {name: value for name, value in self._appearance.items() if name != "theme"}
        self._appearance |= {"theme": "dark"} if event.new else {}
        self._bridge.query = address.to_query(self.store, self._appearance)

    def _tick(self) -> None:
        self._is_scheduled = False
        has_news, is_urgent = self.tasks.news()
        with set_curdoc(self._document):
            # Whether a user's own model may be started depends on runs that the open view does not show.
            is_urgent |= self._was_running and not self.tasks.is_running
            if self._is_outdated or is_urgent or (has_news and time.monotonic() > self._drawn + _REDRAW_SECONDS):
                self._draw()
            # A user's own run may end while another view is open.
            is_running = self._was_running = self.tasks.is_running
            self._refresh_sidebar()
        if is_running:
            self.schedule()

    def _drawn_view(self) -> View:
        """The open view, brought up to date."""
        if self._is_outdated:
            self._draw()
        return self._views[self.store.view]

    def _draw(self) -> None:
        self._is_outdated, key = False, self.store.view
        with pn.io.hold():
            is_new = key not in self._views
            view = self._views[key] = VIEW_CLASSES[key](self.store, self.tasks) if is_new else self._views[key]
            view.on_change = self._changed
            view.refresh()
            for other in self._views.values():
                other.layout.visible = other is view
            if is_new:
                self._body.append(view.layout)
            self._navigation.refresh()
            self._header.refresh(view)
            self._settings = view.settings()
            self._refresh_sidebar()
            self._bridge.query = address.to_query(self.store, self._appearance)
        self._drawn = time.monotonic()


def create_page(own: Problem | None = None) -> mui.Page:
    arguments: dict[str, Any] = pn.state.session_args
    visit = Visit(own, {name: values[-1].decode(errors="replace") for name, values in arguments.items()})
    if pn.state.curdoc is not None and pn.state.curdoc.session_context is not None:
        pn.state.on_session_destroyed(visit.close)
        pn.state.onload(visit.schedule)
    return visit.page()
