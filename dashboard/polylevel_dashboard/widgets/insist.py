"""Properties of the library's widgets that only the server may change."""

from functools import partial
from typing import Any

import panel as pn
import param


def insist(widget: param.Parameterized, **values: Any) -> None:
    """Set these values, and set them again if the browser undoes them.

    Given two values in quick succession, a React widget can send the first one back as if the user had chosen it.
    """
    wanted = vars(widget).setdefault("_insisted", {})
    if new := [name for name in values if name not in wanted]:
        widget.param.watch(_restore, new)
    wanted.update(values)
    widget.param.update(values)


def _restore(*events: param.parameterized.Event) -> None:
    widget = events[0].obj
    if any(event.new != widget._insisted[event.name] for event in events):
        # Panel sends nothing back for a property while it is still taking that property in.
        pn.state.execute(partial(widget.param.update, widget._insisted), schedule=True)
