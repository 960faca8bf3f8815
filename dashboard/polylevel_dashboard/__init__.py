"""The polylevel dashboard: state, views and page. It calls only the public names of `polylevel`."""

from polylevel_dashboard.notebook import show

__all__ = ["show"]
