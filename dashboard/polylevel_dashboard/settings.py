"""The problems on offer, and what a visitor has chosen of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import polylevel as pl
from polylevel_dashboard.own_runs import OwnRuns

METHODS = {"adaptive": "Multilevel, adaptive", "theorem": "Multilevel, theorem", "single-level": "Single level"}
MEASURES = {"optimal": "Optimal", "arcsine": "Arcsine", "input": "Uniform"}
OWN = "own"
BUDGETS = {seconds: f"{seconds} s" for seconds in (3, 10, 30, 60, 120)}
#: For a model of one's own.
LONG_BUDGETS = {600: "10 min", 3600: "1 h", 86_400: "1 day", 604_800: "1 week"}


@dataclass(frozen=True, eq=False)
class Problem:
    title: str
    build: Callable[..., pl.Model]
    #: The same in Python, for a script; `str.format` fills in the controls.
    code: str
    #: What its output is, in words; `body` is filled in with a rod, a plate or a block.
    subject: str
    #: Formulas in HTML, with glossary marks.
    statement: tuple[str, ...]
    #: The settings that `build` takes, in order.
    controls: tuple[str, ...] = ()
    #: Whether the tolerance is relative to the output's standard deviation.
    relative: bool = True
    cost_unit: str = "cells"
    #: The settings that it starts from. A relative tolerance of 1e-4 would be far harder than an absolute one.
    defaults: dict[str, Any] = field(default_factory=lambda: {"tolerance": 1e-2})
    #: The runs of a user's own model, which are spent only on request.
    own_runs: OwnRuns | None = None
    #: Passed on to every method.
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_own(self) -> bool:
        return self.own_runs is not None


@dataclass(frozen=True)
class Setup:
    """A problem with a value for each of its controls."""

    problem: Problem
    values: tuple[int, ...] = ()

    def model(self) -> pl.Model:
        return self.problem.build(*self.values)

    @property
    def subject(self) -> str:
        d = dict(zip(self.problem.controls, self.values, strict=True)).get("d", 2)
        return self.problem.subject.format(body=("rod", "plate", "block")[d - 1])

    @property
    def title(self) -> str:
        names = ("N" if name == "modes" else name for name in self.problem.controls)
        return ", ".join([self.problem.title, *map("{}\u00a0=\u00a0{}".format, names, self.values)])


@dataclass(frozen=True)
class Settings:
    setup: Setup
    tolerance: float
    seed: int
    budget: float = field(compare=False)
    #: Another budget makes another job, except for a user's own runs, which are too dear to discard for that.
    _compared_budget: float = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_compared_budget", 0 if self.problem.is_own else self.budget)

    @property
    def at_any_tolerance(self) -> "Settings":
        """For a job whose runs do not depend on the tolerance."""
        return replace(self, tolerance=1.0)

    @property
    def problem(self) -> Problem:
        return self.setup.problem

    @property
    def can_wait_longer(self) -> bool:
        return self.budget < max(LONG_BUDGETS if self.problem.is_own else BUDGETS)

    @property
    def accuracy(self) -> dict[str, Any]:
        return {"rtol" if self.problem.relative else "tol": self.tolerance}


def own_problem(model: pl.Model, code: str = "model", **options: Any) -> Problem:
    # Bad options are refused here, where the user sees it; nothing runs until a snapshot is asked for.
    pl.approximate_steps(model, tol=1, **options)
    return Problem(
        "Your model",
        lambda: model,
        code.replace("{", "{{").replace("}", "}}"),
        "your model's output",
        (),
        cost_unit="seconds" if model.cost() is None else "cost units",
        defaults={"tolerance": 1e-2, "budget": 3600},
        own_runs=OwnRuns(),
        # On a thread of its own, a solver that is slow or hangs cannot delay Stop.
        options=options | {"executor": options.get("executor") or pl.WorkerThreads()},
    )


_DIFFUSION = "−∇·([a] ∇[u])"
PROBLEMS = {
    "elliptic": Problem(
        "Elliptic, mixed regularity",
        pl.problems.mixed_regularity,
        "pl.problems.mixed_regularity(N={}, d={}, r={}, s={})",
        "the heat stored in a {body}",
        (f"{_DIFFUSION} = 1", "[a] = 1 + ‖[x]‖<sup>[r]</sup> + ‖[y]‖<sup>[s]</sup> in [d] dimensions", "[f] = ∫ [u]"),
        ("N", "d", "r", "s"),
        relative=False,
        defaults={},
    ),
    "log-diffusion": Problem(
        "Log-coefficient field",
        pl.problems.log_diffusion,
        "pl.problems.log_diffusion(N={}, d={})",
        "the heat stored in a {body} of uneven material",
        (f"{_DIFFUSION} = 1", "log [a] = ∑ [y]<sub><i>n</i></sub> <i>n</i><sup>−3/2</sup> [ψ]([x])", "[f] = ∫ [u]"),
        ("modes", "d"),
        # At the centre of the inputs' range, the coefficient is the same everywhere.
        defaults={"tolerance": 1e-2, "point": (85, 25, 80, 20, 75)},
    ),
    "cookies": Problem(
        "Cookies benchmark",
        pl.problems.cookies,
        "pl.problems.cookies()",
        "the heat in the middle of a tray of eight cookies",
        (
            f"{_DIFFUSION} = 100 on [F]",
            "[a] = 1 + [y]<sub><i>n</i></sub> in disc <i>n</i>",
            "[f] = ∫<sub>[F]</sub> [u]",
        ),
    ),
    "narrow-error": Problem(
        "Kink with a narrow error",
        pl.problems.narrow_error,
        "pl.problems.narrow_error()",
        "a function with a kink",
        ("[fℓ]([y]) = |[y]|<sup>3/2</sup> (1 + 2<sup>−[ℓ]</sup> exp(−2<sup>[ℓ]+2</sup> [y]²))",),
        relative=False,
        cost_unit="coarse runs",
        defaults={"tolerance": 1e-3, "boost": 2},
    ),
    "ishigami": Problem(
        "Ishigami function",
        pl.problems.ishigami,
        "pl.problems.ishigami()",
        "Ishigami's test function",
        ("[f]([y]) = sin [y]₁ + 7 sin² [y]₂ + 0.1 [y]₃⁴ sin [y]₁",),
        cost_unit="runs",
    ),
    "borehole": Problem(
        "Borehole, two fidelities",
        lambda: pl.problems.borehole(two_fidelities=True),
        "pl.problems.borehole(two_fidelities=True)",
        "the flow of water through a [well]",
        (
            "[f] = [well|<i>2π T<sub>u</sub> (H<sub>u</sub> − H<sub>l</sub>) / ((1 + T<sub>u</sub>/T<sub>l</sub>) "
            "log(r/r<sub>w</sub>) + 2 L T<sub>u</sub>/(r<sub>w</sub>² K<sub>w</sub>))</i>]",
        ),
        cost_unit="fine runs",
    ),
}

#: Settings for a class; whatever one leaves out goes back to its default.
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "experiments": {
        f"The authors' experiment, N = {N}": {"N": N, "tolerance": tolerance}
        for N, tolerance in {2: 1e-4, 3: 1e-4, 4: 1e-3, 6: 1e-3}.items()
    },
    "regimes": {
        "Regime: the mesh is harder": {"N": 1, "d": 2, "s": 5},
        "Regime: balanced": {"N": 3, "d": 2, "s": 3},
        "Regime: the polynomials are harder": {"N": 2, "d": 1, "s": 1, "tolerance": 1e-3},
        "Regime: improved, with a narrow error": {"problem": "narrow-error"},
    },
}
