"""What a visitor has chosen, and the problem that this stands for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polylevel as pl

METHODS = {"adaptive": "Adaptive", "theorem": "Theorem", "single-level": "Single level"}


@dataclass(frozen=True)
class Settings:
    problem: "Problem"
    N: int
    d: int
    r: int
    s: int
    modes: int
    tolerance: float
    seed: int
    budget: float


@dataclass(frozen=True, eq=False)
class Problem:
    title: str
    build: Callable[[Settings], pl.Model]
    #: The settings that it depends on, besides tolerance, seed and budget.
    controls: tuple[str, ...]
    #: In TeX.
    statement: str
    #: Whether the tolerance is relative to the output's standard deviation.
    relative: bool = True
    cost_unit: str = "cells"
    #: A user's own model, whose runs are spent only on request and only by the adaptive method.
    is_own: bool = False
    #: Passed on to `approximate_steps`.
    options: dict[str, Any] = field(default_factory=dict)


def own_problem(model: pl.Model, **options: Any) -> Problem:
    # Bad options are refused here, where the user sees it; nothing runs until a snapshot is asked for.
    pl.approximate_steps(model, tol=1, **options)
    unit = "seconds" if model.cost() is None else "cost units"
    return Problem("Your model", lambda _: model, (), r"f=\text{your model}", True, unit, is_own=True, options=options)


PROBLEMS = {
    "elliptic": Problem(
        "Elliptic, mixed regularity",
        lambda chosen: pl.problems.mixed_regularity(chosen.N, chosen.d, chosen.r, chosen.s),
        ("N", "d", "r", "s"),
        r"-\nabla\!\cdot(a\nabla u)=1,\quad a=1+\|x\|^r+\|y\|^s,\quad f(y)={\textstyle\int} u",
        relative=False,
    ),
    "log-diffusion": Problem(
        "Log-coefficient expansion",
        lambda chosen: pl.problems.log_diffusion(chosen.modes, chosen.d),
        ("modes", "d"),
        r"-\nabla\!\cdot(a\nabla u)=1,\quad \log a={\textstyle\sum} y_n n^{-3/2}\psi_n(x),\quad f={\textstyle\int} u",
    ),
    "cookies": Problem(
        "Cookies benchmark",
        lambda chosen: pl.problems.cookies(),
        (),
        r"-\nabla\!\cdot(a\nabla u)=100\cdot 1_F,\quad a=1+y_n \text{ in disc } n,\quad f={\textstyle\int_F} u",
    ),
    "ishigami": Problem(
        "Ishigami function",
        lambda chosen: pl.problems.ishigami(),
        (),
        r"f(y)=\sin y_1+7\sin^2 y_2+0.1\,y_3^4\sin y_1",
        cost_unit="runs",
    ),
    "borehole": Problem(
        "Borehole, two fidelities",
        lambda chosen: pl.problems.borehole(two_fidelities=True),
        (),
        r"f=2\pi T_u(H_u-H_l)\,/\,\big((1+T_u/T_l)\log(r/r_w)+2LT_u/(r_w^2K_w)\big)",
        cost_unit="fine runs",
    ),
}
