"""What only the browser can do: keep its address, fit its width, save, copy, show a meaning, and reconnect."""

from pathlib import Path

import param
from panel.custom import JSComponent


class Bridge(JSComponent):
    #: Replaces the address's query. Panel's own Location would add a step to the history for every change.
    query = param.String(default=None, allow_None=True)
    #: Whether work is under way, for scripts that drive the page.
    is_busy = param.Boolean(default=False)
    #: Whether the open view has any. The sidebar opens for them, unless it would cover the page.
    has_settings = param.Boolean(default=True)

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")

    def save(self, filename: str, text: str) -> None:
        self._send_msg({"filename": filename, "text": text})

    def copy(self, text: str) -> None:
        self._send_msg({"text": text})
