"""A choice of two different inputs."""

from collections.abc import Sequence
from typing import Any

import panel_material_ui as mui
import param


class Pair(param.Parameterized):
    across = param.Selector(default=0, objects={"y1": 0, "y2": 1})
    up = param.Selector(default=1, objects={"y1": 0, "y2": 1})

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self.names: tuple[str, ...] = ("y1", "y2")
        self.param.watch(self._keep_apart, ["across", "up"])

    def offer(self, names: Sequence[str]) -> None:
        if tuple(names) == self.names:
            return
        self.names = tuple(names)
        self.param.update(across=0, up=1 if len(names) > 1 and len(self.param.up.objects) > 1 else 0)
        for side in ("across", "up"):
            self.param[side].objects = {name: column for column, name in enumerate(names)}
        self.up = min(1, len(names) - 1)

    def widgets(self) -> list[mui.Select]:
        return [
            mui.Select.from_param(self.param[side], label=label, size="small", width=90, margin=(12, 6, 4, 6))
            for side, label in (("across", "Across"), ("up", "Up"))
        ]

    def _keep_apart(self, *events: param.parameterized.Event) -> None:
        """Choosing the other axis's input swaps the two."""
        if self.across == self.up and len(self.names) > 1 and len(events) == 1 and events[0].old < len(self.names):
            setattr(self, "up" if events[0].name == "across" else "across", events[0].old)
