"""The dashboard, for `panel serve dashboard/app.py`."""

from polylevel_dashboard.page import create_page

create_page().servable()
