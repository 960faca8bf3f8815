"""The `polylevel` command."""

import argparse
import errno
import runpy
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="polylevel", description="Multilevel weighted least squares.")
    parser.add_argument("--version", action="version", version=version("polylevel"))
    serve = parser.add_subparsers(dest="command", required=True).add_parser("serve", help="open the dashboard")
    serve.add_argument("model", nargs="?", metavar="FILE.py:NAME", help="a polylevel Model of your own to show")
    serve.add_argument("--store", metavar="RUNS.db", help="keep every run of your model in this file")
    serve.add_argument("--workers", type=int, default=1, help="run your model on this many threads")
    serve.add_argument("--port", type=int, default=5006, help="default: %(default)s")
    serve.add_argument("--address", default="localhost", help="default: %(default)s, so only this machine can connect")
    serve.add_argument(
        "--allow-origin",
        action="append",
        default=[],
        type=_origin,
        metavar="ADDRESS",
        help="a HOST:PORT or https://HOST under which others reach this server; repeat it for several",
    )
    serve.add_argument("--no-browser", action="store_true", help="do not open a browser window")
    options = parser.parse_args(arguments)
    if not 1 <= options.port <= 65535:
        serve.error(f"--port must be from 1 to 65535, not {options.port}")

    if not 1 <= options.workers <= 10_000 or (not options.model and (options.store or options.workers > 1)):
        serve.error("--store and --workers, which is from 1 to 10,000, apply to a model of your own")

    # These take seconds to import, which --help should not wait for.
    import panel as pn

    import polylevel as pl
    from polylevel_dashboard.memory import share_one_heap
    from polylevel_dashboard.page import create_page
    from polylevel_dashboard.settings import own_problem

    share_one_heap()
    own = None
    if options.model:
        executor = pl.WorkerThreads(options.workers)
        own = own_problem(*_load_model(options.model, serve), store=options.store, executor=executor)

    own_names = [f"{host}:{options.port}" for host in dict.fromkeys(["localhost", "127.0.0.1", options.address])]
    try:
        pn.serve(
            lambda: create_page(own),
            port=options.port,
            address=options.address,
            websocket_origin=own_names + options.allow_origin,
            show=not options.no_browser,
            title="polylevel",
        )
    except OSError as error:
        remedy = "Choose another with --port." if error.errno == errno.EADDRINUSE else "Check --address and --port."
        parser.exit(1, f"polylevel: cannot serve on {options.address}:{options.port}: {error.strerror}. {remedy}\n")


def _origin(text: str) -> str:
    """As Bokeh's list has it. Browsers leave out a scheme's usual port, and Bokeh then assumes 80."""
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        host = parts.hostname
        port = parts.port
    except ValueError:
        host = port = None
    if not host or ":" in host:
        raise argparse.ArgumentTypeError(f"{text!r} is not an address such as lab.example:5006 or https://lab.example")
    return host if port in (None, 443) else f"{host}:{port}"


def _load_model(target: str, parser: argparse.ArgumentParser) -> tuple[Any, str]:
    """The model, and the Python that loads it."""
    import polylevel as pl

    file, _, name = target.rpartition(":") if not target.endswith(".py") else (target, "", "model")
    if not Path(file).is_file():
        parser.error(f"there is no file {file or target!r}; write the model as my_model.py:model")
    # The file may import its neighbours, as it could if it were run as a script.
    sys.path.insert(0, str(Path(file).resolve().parent))
    defined = runpy.run_path(file, run_name=Path(file).stem)
    if not isinstance(defined.get(name), pl.Model):
        found = ", ".join(key for key, value in defined.items() if isinstance(value, pl.Model)) or "none"
        parser.error(f"{name!r} in {file} is not a polylevel Model; the models there are: {found}")
    return defined[name], f"runpy.run_path({file!r})[{name!r}]"
