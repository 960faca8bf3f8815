"""The polylevel dashboard: state, views and page. It calls only the public names of `polylevel`."""

from typing import Any

__all__ = ["show"]


def __getattr__(name: str) -> Any:
    # Panel takes seconds to import, which `polylevel --help` should not wait for.
    if name == "show":
        from polylevel_dashboard.page import show

        return show
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
