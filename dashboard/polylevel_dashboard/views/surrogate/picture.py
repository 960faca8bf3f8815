"""What the pictures of a surrogate share."""

import panel as pn

from polylevel_dashboard import layout
from polylevel_dashboard.compute.portraits import LINE_POINTS, Place
from polylevel_dashboard.spreadsheet import Columns
from polylevel_dashboard.views.experiment import ExperimentView


class Picture:
    #: As in `View`; without a statement, the problem's is shown.
    lead = hint = ""
    statement: tuple[str, ...] = ()
    #: Whether it depends on the chosen y, and on a method's result.
    has_point = has_method = True
    #: Whether the input across is an axis, so that its own value does not matter.
    is_slice = True

    def __init__(self, view: ExperimentView) -> None:
        self.view, self.store = view, view.store
        self.layout = layout.flow(*self.build())

    def build(self) -> list[pn.viewable.Viewable]:
        raise NotImplementedError

    def draw(self, place: Place) -> None:
        raise NotImplementedError

    def tables(self) -> dict[str, Columns]:
        raise NotImplementedError

    def opening_lines(self) -> str:
        return self.view.surrogate_lines()

    def lines(self, place: Place) -> str:
        """The rest of its script, in which `model`, `result` and `y` exist."""
        raise NotImplementedError

    def slice_lines(self, place: Place) -> str:
        low, high = place.axis(self.store.setup.model().inputs, place.across, 2).tolist()
        moved = f"line[:, {place.across}] = np.linspace({low}, {high}, len(line))"
        return f"line = np.tile(y, ({LINE_POINTS}, 1))\n{moved}\n"
