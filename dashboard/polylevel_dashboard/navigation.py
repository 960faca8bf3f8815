"""Three tabs, a menu with the rest, and the way to the lesson. Where tabs do not fit, the menu has every view."""

import panel as pn
import panel_material_ui as mui

from polylevel_dashboard.store import VIEWS, Store
from polylevel_dashboard.widgets import controls
from polylevel_dashboard.widgets.insist import insist

_FIRST = 3
_KEYS = {title: key for key, title in VIEWS.items() if key != "lesson"}
_WIDE_ONLY = "@container (width < 860px) { :host { display: none !important; } }"
_NARROW_ONLY = "@container (width >= 860px) { :host { display: none !important; } }"


class Navigation:
    def __init__(self, store: Store) -> None:
        def open_view(item: dict[str, str] | None) -> None:
            if item and item["label"] in _KEYS:
                store.view = _KEYS[item["label"]]

        self._store = store
        self._opened = list(VIEWS)[:_FIRST]
        items = [{"label": title} for title in _KEYS]
        menu = {"on_click": open_view, "variant": "text", "align": "center", "sx": {"fontSize": 15}, "margin": 0}
        self._tabs = mui.TabMenu(items=items[:_FIRST], on_click=open_view, margin=0, sx={"& button": {"fontSize": 15}})
        more = mui.MenuButton(label="More", items=items[_FIRST:], **menu)
        self._all = mui.MenuButton(label="Views", items=items, css_classes=["all-views"], **menu)
        self._lesson = controls.button(
            "New here? Take the lesson",
            lambda _: store.param.update(view="lesson"),
            align="center",
            variant="contained",
        )
        self.layout = pn.Row(
            pn.Row(self._tabs, more, margin=0, stylesheets=[_WIDE_ONLY]),
            pn.Row(self._all, margin=0, align="center", stylesheets=[_NARROW_ONLY]),
            pn.HSpacer(),
            self._lesson,
            margin=(0, 6),
            height=48,
            sizing_mode="stretch_width",
            styles={"container-type": "inline-size"},
        )

    def refresh(self) -> None:
        """The last view that was opened from the menu keeps a tab."""
        view = self._store.view
        if view not in self._opened:
            self._opened = [*self._opened[:_FIRST], view]
            insist(self._tabs, items=[{"label": VIEWS[key]} for key in self._opened])
        self._tabs.active = self._opened.index(view)
        insist(self._all, label=VIEWS[view])
        self._lesson.visible = view != "lesson"
