"""What all views share: they are built when first opened, and draw only while they can be seen."""

from typing import Any

import panel as pn
import param

from polylevel_dashboard.store import Store


class View(pn.viewable.Viewer):
    store = param.ClassSelector(class_=Store)
    shown = param.Boolean(default=True)

    title = ""
    #: The store's parameters, and the view's own, on which the drawing depends.
    watched: tuple[str, ...] = ("progress", "method")
    options: tuple[str, ...] = ()

    def __init__(self, store: Store, **values: Any) -> None:
        super().__init__(store=store, **values)
        self._layout = pn.Column(sizing_mode="stretch_both", margin=0)
        self._contents: pn.viewable.Viewable | None = None
        store.param.watch(self._refresh, list(self.watched))
        self.param.watch(self._refresh, ["shown", *self.options])
        self._refresh()

    def __panel__(self) -> pn.viewable.Viewable:
        return self._layout

    def build(self) -> pn.viewable.Viewable:
        raise NotImplementedError

    def draw(self) -> None:
        raise NotImplementedError

    def _refresh(self, *_: object) -> None:
        if self.shown:
            with pn.io.hold():
                if self._contents is None:
                    self._contents = self.build()
                self.draw()
                if not self._layout.objects:
                    self._layout.append(self._contents)
