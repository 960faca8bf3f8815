"""The bar on top: presets, and the open view's data and script."""

import re
from collections.abc import Callable
from html import escape
from typing import Any

import panel as pn
import panel_material_ui as mui

from polylevel_dashboard import layout, style
from polylevel_dashboard.settings import PRESETS
from polylevel_dashboard.spreadsheet import to_csv
from polylevel_dashboard.store import Store
from polylevel_dashboard.views.base import View
from polylevel_dashboard.widgets.bridge import Bridge
from polylevel_dashboard.widgets.insist import insist

_BUTTON: dict[str, Any] = {
    "variant": "text",
    "margin": (0, 0),
    "align": "center",
    "sx": {
        "color": "white",
        "whiteSpace": "nowrap",
        "fontSize": 15,
        "&.Mui-disabled": {"color": "#fff6"},
        "@media (width < 760px)": {
            "fontSize": 13,
            "whiteSpace": "normal",
            "lineHeight": 1.1,
            "maxWidth": 92,
            "px": 0.5,
        },
    },
}
_SUBTITLE = (
    "<style>@container (width < 250px) { span { display: none; } }</style>"
    '<span style="color:#fffd;white-space:nowrap;font-size:16px">multilevel weighted least squares</span>'
)
_DIALOG = {"width": "min(830px, 100vw - 115px)"}
_CODE = "font-size:13px;margin:0;padding:10px;background:#8882;overflow:auto;max-height:430px;user-select:all"


class Header:
    def __init__(self, store: Store, bridge: Bridge, open_view: Callable[[], View]) -> None:
        self._store, self._bridge, self._open_view = store, bridge, open_view
        presets = [item for group in PRESETS.values() for item in (*group, "---")][:-1]
        self._data = mui.MenuButton(label="Download CSV", on_click=self._download, **_BUTTON)
        self._copy = mui.Button(label="Copy as Python", on_click=self._show_script, **_BUTTON)
        self._script, self._code = "", style.html(css_classes=["script"], margin=0)
        self.dialog = mui.Dialog(title="This view as a script", title_variant="h6", width_option="md", margin=0)
        self.dialog.param.update(show_close_button=True, close_on_click=True, width=0, height=0)
        self.contents = [
            style.html(_SUBTITLE, align="center", styles={"overflow": "hidden", "min-width": "0"}),
            mui.MenuButton(
                label="Presets", items=[{"label": item} for item in presets], on_click=self._load, **_BUTTON
            ),
            self._data,
            self._copy,
        ]

    def refresh(self, view: View) -> None:
        titles = list(view.tables()) if view.is_current else []
        insist(self._data, disabled=not titles)
        insist(self._copy, disabled=not (view.is_current and view.has_script))
        if titles:
            insist(self._data, items=[{"label": title} for title in titles])

    def _load(self, item: dict[str, str]) -> None:
        preset = {title: values for group in PRESETS.values() for title, values in group.items()}[item["label"]]
        view = "convergence" if self._store.view in ("data", "lesson") else self._store.view
        self._store.load({"problem": "elliptic", "view": view, "pins": self._store.pins} | preset)

    def _download(self, item: dict[str, str]) -> None:
        view = self._open_view()
        if view.is_current and (columns := view.tables().get(item["label"])):
            name = "-".join(re.findall("[a-z]+", item["label"].replace("ε", "error").lower()))
            self._bridge.save(f"{name}.csv", to_csv(columns))

    def _show_script(self, _: object) -> None:
        view = self._open_view()
        if not (view.is_current and view.has_script):
            return
        self._script = view.script()
        self._bridge.copy(self._script)
        self._code.object = f'<pre style="{_CODE}">{escape(self._script)}</pre>'
        if not self.dialog.objects:
            note = style.html(
                '<span class="quiet">It is on your clipboard, if your browser allows that.</span>', align="center"
            )
            save = mui.Button(label="Save script", on_click=lambda _: self._bridge.save("run.py", self._script))
            self.dialog.objects = [
                pn.Column(self._code, layout.flow(save, layout.wanting(200, note)), styles=_DIALOG, margin=0)
            ]
        self.dialog.open = True
