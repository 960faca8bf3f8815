"""The dashboard inside a notebook."""

import asyncio
import json
import logging
import secrets
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

if TYPE_CHECKING:
    import polylevel as pl
    from polylevel_dashboard.settings import Problem

_HEIGHT = 760
_NO_PROXY = (
    "If the frame stays empty, your browser cannot reach {url}. Install jupyter-server-proxy where Jupyter runs and "
    "restart that, or forward the port. If the kernel has been restarted, run this cell again."
)


@dataclass(frozen=True)
class Frame:
    """A page that a notebook displays; elsewhere, open `url`."""

    url: str

    def _repr_html_(self) -> str:
        parts = urlsplit(self.url)
        name = f"polylevel-{secrets.token_hex(8)}"
        path = json.dumps(self.url.split("/", 3)[3]).replace("<", "\\u003c")
        script = Path(__file__).with_name("frame.js").read_text(encoding="utf-8")
        # A notebook may show one output in several places.
        call = f'for (const box of document.querySelectorAll(".{name}")) openFrame(box, {parts.port}, {path})'
        return (
            f'<div class="{name}"><iframe title="polylevel" allow="clipboard-write" '
            f'style="display:block;width:100%;height:{_HEIGHT}px;border:0"></iframe>'
            f'<p hidden style="font-size:smaller;opacity:0.7">{escape(_NO_PROXY.format(url=self.url))}</p></div>'
            f"<script>{{\n{script}\n{call}\n}}</script>"
        )


@dataclass(frozen=True)
class Dashboard(Frame):
    """A server in a thread of this process."""

    _server: Any = field(repr=False)
    _thread: threading.Thread = field(repr=False)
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
        """End the server, and any run of your model. The port is free when this returns."""
        if self._own and self._own.own_runs:
            self._own.own_runs.stop()
        if self._thread.is_alive():
            loop = self._server.io_loop
            loop.add_callback(loop.stop)
            self._thread.join()


def show(model: "pl.Model | None" = None, *, port: int | None = None, **options: Any) -> Dashboard:
    """Serve the dashboard on localhost, for the notebook to display. A model of your own waits for Start.

    `options`, such as `store` and `executor`, go to `polylevel.approximate_steps`. With jupyter-server-proxy, the
    browser needs only Jupyter's own port. Without, and on another machine, choose a `port` and forward it.
    """
    from polylevel_dashboard.settings import own_problem

    own = None if model is None else own_problem(model, **options)
    # Behind a proxy the page's origin is unknown, so it is this name that keeps out other sites and other users.
    name = secrets.token_urlsafe(16)
    started: Future[Any] = Future()
    thread = threading.Thread(target=_serve, args=(own, name, port or 0, started), name="polylevel", daemon=True)
    thread.start()
    server = started.result()
    return Dashboard(f"http://localhost:{server.port}/{name}", server, thread, own)


def _serve(own: "Problem | None", name: str, port: int, started: Future[Any]) -> None:
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    try:
        # Panel takes seconds to import, which `polylevel --help` should not wait for.
        from panel.io.server import get_server
        from tornado.ioloop import IOLoop

        from polylevel_dashboard.page import create_page

        options = {"websocket_origin": "*", "use_index": False, "redirect_root": False, "title": "polylevel"}
        # Bokeh warns of the wildcard, which the secret name makes safe.
        logging.getLogger("bokeh.server.util").addFilter(lambda record: "Host wildcard" not in record.getMessage())
        pages = {name: lambda: create_page(own)}
        server = get_server(pages, port=port, address="127.0.0.1", loop=IOLoop.current(), **options)
        server.start()
    except BaseException as error:
        started.set_exception(error)
        return
    started.set_result(server)
    server.io_loop.start()
    for session in server.get_sessions():
        session.destroy()
    server.stop()
    server.io_loop.close(all_fds=True)
