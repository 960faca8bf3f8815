"""The dashboard, for `panel serve dashboard/app.py --index app`. Without that option, a redirect drops the query."""

from polylevel_dashboard.memory import share_one_heap
from polylevel_dashboard.page import create_page

share_one_heap()
create_page().servable()
