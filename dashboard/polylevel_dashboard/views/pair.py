"""A choice of two different inputs."""

from collections.abc import Sequence

import panel_material_ui as mui
import param

from polylevel_dashboard.store import Store


class Pair:
    def __init__(self, store: Store) -> None:
        self._store, self._is_offering, self._shown = store, False, (0, 1)
        self.widgets = [
            mui.Select(
                label=label, options={"y1": 0, "y2": 1}, value=side, size="small", width=84, margin=(10, 4, 6, 10)
            )
            for side, label in enumerate(("Across", "Up"))
        ]
        for widget in self.widgets:
            widget.param.watch(self._chosen, "value")

    def offer(self, names: Sequence[str]) -> tuple[int, int]:
        """The store's two inputs, or others where those do not exist. With one input, both are that one."""
        across = self._store.across if self._store.across < len(names) else 0
        up = self._store.up if across != self._store.up < len(names) else (across + 1) % len(names)
        self._shown, self._is_offering = (across, up), True
        for widget, value in zip(self.widgets, self._shown, strict=True):
            options = {name: column for column, name in enumerate(names)}
            widget.param.update(options=options, value=value, visible=len(names) > 1)
        self._is_offering = False
        return self._shown

    def _chosen(self, event: param.parameterized.Event) -> None:
        """Choosing the other axis's input swaps the two."""
        if not self._is_offering and event.new is not None:
            across, up = (widget.value or 0 for widget in self.widgets)
            across, up = self._shown[::-1] if across == up else (across, up)
            self._store.param.update(across=across, up=up)
