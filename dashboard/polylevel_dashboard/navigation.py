"""Three tabs, and a menu with the rest."""

import panel as pn
import panel_material_ui as mui

from polylevel_dashboard.store import VIEWS, Store
from polylevel_dashboard.widgets.insist import insist

_FIRST = 3
_KEYS = {title: key for key, title in VIEWS.items()}


class Navigation:
    def __init__(self, store: Store) -> None:
        def open_view(item: dict[str, str] | None) -> None:
            if item:
                store.view = _KEYS[item["label"]]

        items = [{"label": title} for title in VIEWS.values()]
        self._store, self._opened = store, list(VIEWS)[:_FIRST]
        self._tabs = mui.TabMenu(items=items[:_FIRST], on_click=open_view, margin=0, sx={"& button": {"fontSize": 15}})
        more = mui.MenuButton(
            label="More", items=items[_FIRST:], on_click=open_view, variant="text", align="center", sx={"fontSize": 15}
        )
        self.layout = pn.Row(self._tabs, more, margin=(0, 6), height=48)

    def refresh(self) -> None:
        """The last three views that were opened from the menu keep a tab."""
        if self._store.view not in self._opened:
            self._opened = [*self._opened[:_FIRST], *self._opened[_FIRST:][-2:], self._store.view]
            insist(self._tabs, items=[{"label": VIEWS[key]} for key in self._opened])
        self._tabs.active = self._opened.index(self._store.view)
