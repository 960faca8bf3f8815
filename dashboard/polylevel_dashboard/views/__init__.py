"""One view for each tab."""

from polylevel_dashboard.views.base import View
from polylevel_dashboard.views.clouds import CloudsView
from polylevel_dashboard.views.convergence import ConvergenceView
from polylevel_dashboard.views.cubature import CubatureView
from polylevel_dashboard.views.data import DataView
from polylevel_dashboard.views.lesson import LessonView
from polylevel_dashboard.views.regimes import RegimesView
from polylevel_dashboard.views.stability import StabilityView
from polylevel_dashboard.views.surrogate.view import SurrogateView
from polylevel_dashboard.views.terms import TermsView
from polylevel_dashboard.views.tune.view import TuneView
from polylevel_dashboard.views.work import WorkView

VIEW_CLASSES: dict[str, type[View]] = {
    "convergence": ConvergenceView,
    "work": WorkView,
    "clouds": CloudsView,
    "tune": TuneView,
    "regimes": RegimesView,
    "stability": StabilityView,
    "surrogate": SurrogateView,
    "terms": TermsView,
    "cubature": CubatureView,
    "data": DataView,
    "lesson": LessonView,
}
