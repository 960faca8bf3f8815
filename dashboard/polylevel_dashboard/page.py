"""Assemble one visitor's page."""

import panel as pn
import panel_material_ui as mui
import param

from polylevel_dashboard.settings import Problem
from polylevel_dashboard.store import Store
from polylevel_dashboard.views.controls import sidebar
from polylevel_dashboard.views.convergence import ConvergenceView
from polylevel_dashboard.views.cubature import CubatureView
from polylevel_dashboard.views.data import DataView
from polylevel_dashboard.views.samples import SamplesView
from polylevel_dashboard.views.terms import TermsView
from polylevel_dashboard.views.work import WorkView

_THEME = {
    "light": {"palette": {"primary": {"main": "#1f3a56"}}, "typography": {"button": {"textTransform": "none"}}},
    "dark": {"palette": {"primary": {"main": "#5c9bd1"}}, "typography": {"button": {"textTransform": "none"}}},
}


def create_page(own: Problem | None = None) -> mui.Page:
    pn.extension("mathjax")
    # The run starts now, so that it has results by the time the browser has loaded the page.
    store = Store(own)
    views = [
        view(store, shown=view is ConvergenceView)
        for view in (ConvergenceView, WorkView, SamplesView, TermsView, CubatureView, DataView)
    ]
    tabs = mui.Tabs(*((view.title, view) for view in views), sizing_mode="stretch_both", margin=(0, 6))

    def show_active(event: param.parameterized.Event) -> None:
        store.needs_N = isinstance(views[event.new], SamplesView)
        for number, view in enumerate(views):
            view.shown = number == event.new

    tabs.param.watch(show_active, "active")
    page = mui.Page(
        title="polylevel · multilevel weighted least squares",
        main=[tabs],
        sidebar=sidebar(store),
        sidebar_width=250,
        theme_config=_THEME,
        busy_indicator=None,
        sx={"& .MuiAppBar-root": {"background": "#1f3a56"}, "& .MuiAppBar-root .MuiSvgIcon-root": {"color": "white"}},
    )
    # The page follows the server's global busy flag, which would keep every closed session in memory.
    with param.parameterized.edit_constant(page), pn.util.edit_readonly(page):
        page.busy = False
    if pn.state.curdoc is not None and pn.state.curdoc.session_context is not None:
        pn.state.on_session_destroyed(lambda context: store.stop())
    pn.state.onload(store.follow)
    return page
