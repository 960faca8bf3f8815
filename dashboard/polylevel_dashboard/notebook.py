"""The dashboard inside a notebook."""

import socket
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polylevel as pl


@dataclass(frozen=True)
class Dashboard:
    """A server in a thread of this process. A notebook shows its page; elsewhere, open `url`."""

    url: str
    _server: Any = field(repr=False)

    def stop(self) -> None:
        self._server.stop()

    def _repr_html_(self) -> str:
        # In a frame, the page needs no internet, and its MathJax does not clash with JupyterLab's.
        return f'<iframe src="{self.url}" title="polylevel" width="100%" height="740" style="border:0"></iframe>'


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
    return Dashboard(f"http://localhost:{port}/", server)
