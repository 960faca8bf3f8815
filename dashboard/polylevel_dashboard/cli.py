"""The `polylevel` command."""

import argparse
import errno
from collections.abc import Sequence
from importlib.metadata import version


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="polylevel", description="Multilevel weighted least squares.")
    parser.add_argument("--version", action="version", version=version("polylevel"))
    serve = parser.add_subparsers(dest="command", required=True).add_parser("serve", help="open the dashboard")
    serve.add_argument("--port", type=int, default=5006, help="default: %(default)s")
    serve.add_argument("--address", default="localhost", help="default: %(default)s, so only this machine can connect")
    serve.add_argument(
        "--allow-origin",
        action="append",
        default=[],
        metavar="HOST:PORT",
        help="a name under which others reach this server; repeat it for several",
    )
    serve.add_argument("--no-browser", action="store_true", help="do not open a browser window")
    options = parser.parse_args(arguments)
    if not 1 <= options.port <= 65535:
        serve.error(f"--port must be from 1 to 65535, not {options.port}")

    # These take seconds to import, which --help should not wait for.
    import panel as pn

    from polylevel_dashboard.page import create_page

    own_names = [f"{host}:{options.port}" for host in dict.fromkeys(["localhost", "127.0.0.1", options.address])]
    try:
        pn.serve(
            create_page,
            port=options.port,
            address=options.address,
            websocket_origin=own_names + options.allow_origin,
            show=not options.no_browser,
            title="polylevel",
        )
    except OSError as error:
        remedy = "Choose another with --port." if error.errno == errno.EADDRINUSE else "Check --address and --port."
        parser.exit(1, f"polylevel: cannot serve on {options.address}:{options.port}: {error.strerror}. {remedy}\n")
