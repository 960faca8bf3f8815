"""One visitor's state, all of it. The views read it, the widgets write it, and the address spells it out."""

from typing import Any

import param

from polylevel_dashboard import formats
from polylevel_dashboard.compute.clouds import INDEX_SETS, MAX_DEGREE, MAX_POINTS
from polylevel_dashboard.compute.means import CURRENT_PROBLEM, DESIGNS, INTEGRANDS
from polylevel_dashboard.settings import (
    BUDGETS,
    LONG_BUDGETS,
    MEASURES,
    METHODS,
    OWN,
    PROBLEMS,
    Problem,
    Settings,
    Setup,
)

#: A newcomer sees the first three.
VIEWS = {
    "convergence": "Convergence",
    "work": "Work against ε",
    "clouds": "Sample clouds",
    "tune": "Tune levels",
    "regimes": "Regimes",
    "stability": "Stability",
    "surrogate": "Surrogate",
    "terms": "Chosen terms",
    "cubature": "Cubature",
    "data": "Your data",
    "lesson": "Lesson",
}
LESSON_STEPS = 7
PICTURES = {"slices": "Slices", "levels": "Levels", "statistics": "Statistics", "fields": "PDE"}
FILLS = {"theorem": "Theorem", "optimum": "Pilot's optimum", "adaptive": "Adaptive run", "edited": "Edited"}
_PER_SETUP = ("L", "rates", "measured")
#: The choices that a change makes meaningless.
_OUTDATED_BY = {
    "problem": (*_PER_SETUP, "tolerance", "method", "across", "up", "point", "boost", "fill", "rows"),
    **dict.fromkeys(("N", "d", "r", "s", "modes"), _PER_SETUP),
    "tolerance": ("L", "measured"),
    "step": ("setting",),
    **dict.fromkeys(("seed", "measure"), ("measured",)),
}


def _choice(titles: dict[Any, str], default: Any = None) -> param.Selector:
    return param.Selector(default=default or next(iter(titles)), objects={title: key for key, title in titles.items()})


class Store(param.Parameterized):
    view = _choice(VIEWS)

    problem = _choice({key: problem.title for key, problem in PROBLEMS.items()})
    N = param.Integer(default=2, bounds=(1, 10))
    d = param.Integer(default=2, bounds=(1, 3))
    r = param.Integer(default=1, bounds=(1, 4))
    s = param.Integer(default=3, bounds=(1, 6))
    modes = param.Selector(default=10, objects=[5, 10, 20, 50, 100])
    tolerance = _choice({float(f"1e-{k}"): formats.number(10.0**-k) for k in range(1, 7)}, 1e-4)
    seed = param.Integer(default=0, bounds=(0, 999_999))
    budget = _choice(BUDGETS, 30)

    #: The method whose levels, terms and surrogate are shown.
    method = _choice(METHODS)
    unit = _choice({"work": "Model cost", "seconds": "Seconds"})
    #: The two inputs that a picture shows, counted from 0.
    across = param.Integer(default=0, bounds=(0, 999))
    up = param.Integer(default=1, bounds=(0, 999))

    index_set = _choice({key: kind.title for key, kind in INDEX_SETS.items()})
    degree = param.Integer(default=8, bounds=(1, MAX_DEGREE))
    M = param.Integer(default=1000, bounds=(0, MAX_POINTS))

    fill = _choice(FILLS)
    measure = _choice(MEASURES)
    #: The last level of the theorem's plan; None leaves it to the tolerance.
    L = param.Integer(default=None, bounds=(0, 40), allow_None=True)
    #: The edited table's rows of (level, degree, oversampling), and edited rates in the order of `pl.Rates`.
    rows = param.Parameter(default=())
    rates = param.Parameter(default=())
    #: Whether the table has been run, and the pinned runs.
    measured = param.Boolean(default=False)
    pins = param.Parameter(default=())

    #: β_w/β_s on the map of regimes.
    boost = param.Selector(default=1, objects=[1, 1.25, 1.5, 2, 3])

    picture = _choice(PICTURES)
    #: The chosen y, as a percentile of each input; 50 for those that it leaves out.
    point = param.Parameter(default=())

    integrand = param.Selector(default=next(iter(INTEGRANDS)), objects=[CURRENT_PROBLEM, *INTEGRANDS])
    design = _choice(DESIGNS, "sobol")

    step = param.Integer(default=1, bounds=(1, LESSON_STEPS))
    #: The value of the step's one control; None for the step's own first choice.
    setting = param.Integer(default=None, bounds=(0, 99), allow_None=True)

    def __init__(self, own: Problem | None = None, **values: Any) -> None:
        super().__init__()
        self.problems = ({OWN: own} if own else {}) | PROBLEMS
        if own:
            self.param.problem.objects = {own.title: OWN} | self.param.problem.names
            self.param.budget.objects = _choice(BUDGETS | LONG_BUDGETS).names
        self._is_loading = False
        self.load(values)
        self.param.watch(self._forget, list(_OUTDATED_BY))

    @property
    def setup(self) -> Setup:
        problem = self.problems[self.problem]
        return Setup(problem, tuple(getattr(self, name) for name in problem.controls))

    @property
    def setup_controls(self) -> set[str]:
        """The names of the settings that make up the setup."""
        return {"problem", *self.problems[self.problem].controls}

    @property
    def settings(self) -> Settings:
        return Settings(self.setup, self.tolerance, self.seed, self.budget)

    def defaults(self, problem: str | None = None) -> dict[str, Any]:
        """The state that a visitor starts from with this problem."""
        first = next(iter(self.problems))
        common = {name: self.param[name].default for name in self.param if name != "name"}
        return common | self.problems[problem or first].defaults | {"problem": first}

    def load(self, values: dict[str, Any]) -> None:
        """Take these values, and the defaults for all others."""
        self._is_loading = True
        try:
            self.param.update(self.defaults(values.get("problem")) | values)
        finally:
            self._is_loading = False

    def _forget(self, *events: param.parameterized.Event) -> None:
        if not self._is_loading:
            outdated = {name for event in events for name in _OUTDATED_BY[event.name]}
            # An edited table, and so its run, does not follow the tolerance.
            is_same_run = self.fill == "edited" and [event.name for event in events] == ["tolerance"]
            defaults = self.defaults(self.problem)
            self.param.update({name: defaults[name] for name in outdated if not is_same_run})
