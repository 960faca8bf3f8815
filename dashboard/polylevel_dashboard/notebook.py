"""The dashboard inside a notebook."""

import socket
import time
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

if TYPE_CHECKING:
    import polylevel as pl
    from polylevel_dashboard.settings import Problem

# The page is laid out for 1280 × 720, and is scaled to the notebook's width. tan(atan2()) divides two lengths.
_FRAME = (
    '<div style="container-type:inline-size;width:100%;aspect-ratio:16/9;position:relative;overflow:hidden">'
    '<iframe src="{}" title="polylevel" width="1280" height="720" allow="clipboard-write" style="border:0;'
    'position:absolute;max-width:none;transform-origin:0 0;transform:scale(tan(atan2(100cqw,1280px)))"></iframe></div>'
)


@dataclass(frozen=True)
class Frame:
    """A page that a notebook displays; elsewhere, open `url`."""

    url: str

    def _repr_html_(self) -> str:
        # In a frame, the page needs no internet, and its MathJax does not clash with JupyterLab's.
        return _FRAME.format(escape(self.url))


@dataclass(frozen=True)
class Dashboard(Frame):
    """A server in a thread of this process."""

    _server: Any = field(repr=False)
    _own: "Problem | None" = field(repr=False)

    def view(self, name: str, **settings: Any) -> Frame:
        """One view on its own, such as `view("stability", N=4)`. The names are those of the page's address."""
        from polylevel_dashboard.address import from_query
        from polylevel_dashboard.store import Store

        query = {key: str(value) for key, value in ({"view": name} | settings | {"alone": 1}).items()}
        if complaints := from_query(Store(self._own), query)[1]:
            raise ValueError(" ".join(complaints))
        return Frame(f"{self.url}?{urlencode(query)}")

    def stop(self) -> None:
        """End the server, and any run of your model."""
        if self._own and self._own.own_runs:
            self._own.own_runs.stop()
        self._server.stop()


def show(model: "pl.Model | None" = None, *, port: int | None = None, **options: Any) -> Dashboard:
    """Serve the dashboard on localhost, for the notebook to display. A model of your own waits for Start.

    `options`, such as `store` and `executor`, go to `polylevel.approximate_steps`. If the notebook runs on another
    machine, choose a `port` and forward it.
    """
    # Panel takes seconds to import, which `polylevel --help` should not wait for.
    import panel as pn

    from polylevel_dashboard.page import create_page
    from polylevel_dashboard.settings import own_problem

    own = None if model is None else own_problem(model, **options)
    with socket.create_server(("localhost", port or 0)) as probe:
        port = probe.getsockname()[1]
    server = pn.serve(
        lambda: create_page(own), port=port, address="localhost", show=False, threaded=True, verbose=False
    )
    for _ in range(200):
        with socket.socket() as probe:
            if probe.connect_ex(("localhost", port)) == 0:
                break
        time.sleep(0.05)
    return Dashboard(f"http://localhost:{port}/", server, own)
