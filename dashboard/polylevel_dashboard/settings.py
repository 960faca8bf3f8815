"""The problems on offer, and what a visitor has chosen of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import polylevel as pl
from polylevel_dashboard.own_runs import OwnRuns

METHODS = {"adaptive": "Adaptive", "theorem": "Theorem", "single-level": "Single level"}
MEASURES = {"optimal": "Optimal", "arcsine": "Arcsine", "input": "Uniform"}
OWN = "own"


@dataclass(frozen=True, eq=False)
class Problem:
    title: str
    build: Callable[..., pl.Model]
    #: The same in Python, for a script; `str.format` fills in the controls.
    code: str
    #: In TeX.
    statement: str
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
    def accuracy(self) -> dict[str, Any]:
        return {"rtol" if self.problem.relative else "tol": self.tolerance}


def own_problem(model: pl.Model, code: str = "model", **options: Any) -> Problem:
    # Bad options are refused here, where the user sees it; nothing runs until a snapshot is asked for.
    pl.approximate_steps(model, tol=1, **options)
    return Problem(
        "Your model",
        lambda: model,
        code.replace("{", "{{").replace("}", "}}"),
        r"f=\text{your model}",
        cost_unit="seconds" if model.cost() is None else "cost units",
        defaults={"tolerance": 1e-2, "budget": 3600},
        own_runs=OwnRuns(),
        # On a thread of its own, a solver that is slow or hangs cannot delay Stop.
        options=options | {"executor": options.get("executor") or pl.WorkerThreads()},
    )


PROBLEMS = {
    "elliptic": Problem(
        "Elliptic, mixed regularity",
        pl.problems.mixed_regularity,
        "pl.problems.mixed_regularity(N={}, d={}, r={}, s={})",
        r"-\nabla\!\cdot(a\nabla u)=1,\quad a=1+\|x\|^r+\|y\|^s,\quad f(y)={\textstyle\int} u",
        ("N", "d", "r", "s"),
        relative=False,
        defaults={},
    ),
    "log-diffusion": Problem(
        "Log-coefficient field",
        pl.problems.log_diffusion,
        "pl.problems.log_diffusion(N={}, d={})",
        r"-\nabla\!\cdot(a\nabla u)=1,\quad \log a={\textstyle\sum} y_n n^{-3/2}\psi_n(x),\quad f={\textstyle\int} u",
        ("modes", "d"),
    ),
    "cookies": Problem(
        "Cookies benchmark",
        pl.problems.cookies,
        "pl.problems.cookies()",
        r"-\nabla\!\cdot(a\nabla u)=100\cdot 1_F,\quad a=1+y_n \text{ in disc } n,\quad f={\textstyle\int_F} u",
    ),
    "narrow-error": Problem(
        "Kink with a narrow error",
        pl.problems.narrow_error,
        "pl.problems.narrow_error()",
        r"f_\ell(y)=|y|^{3/2}\big(1+2^{-\ell}\exp(-2^{\ell+2}y^2)\big)",
        relative=False,
        cost_unit="coarse runs",
        defaults={"tolerance": 1e-3, "boost": 2},
    ),
    "ishigami": Problem(
        "Ishigami function",
        pl.problems.ishigami,
        "pl.problems.ishigami()",
        r"f(y)=\sin y_1+7\sin^2 y_2+0.1\,y_3^4\sin y_1",
        cost_unit="runs",
    ),
    "borehole": Problem(
        "Borehole, two fidelities",
        lambda: pl.problems.borehole(two_fidelities=True),
        "pl.problems.borehole(two_fidelities=True)",
        r"f=2\pi T_u(H_u-H_l)\,/\,\big((1+T_u/T_l)\log(r/r_w)+2LT_u/(r_w^2K_w)\big)",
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
        "Regime: improved, βw > βs": {"problem": "narrow-error"},
    },
}
