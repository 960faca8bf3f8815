"""The parts that the views' Python scripts share."""

import os
from textwrap import dedent
from typing import Any

from polylevel_dashboard.compute.clouds import INDEX_SETS
from polylevel_dashboard.settings import Settings, Setup


def script(*parts: str) -> str:
    body = "\n".join(dedent(part).strip("\n") for part in parts if part)
    standard = "import runpy\n\n" * ("runpy." in body) + "import numpy as np\n" * ("np." in body)
    return f"{standard}import polylevel as pl\n\n{body}\n"


def model_line(setup: Setup) -> str:
    code = setup.problem.code.format(*setup.values)
    return "# model is the one that you passed to show()." if code == "model" else f"model = {code}"


def keywords(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())


def plain_options(given: dict[str, Any]) -> dict[str, Any]:
    """The options that can be written down, which an executor cannot."""
    options = {name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in given.items()}
    return {name: value for name, value in options.items() if isinstance(value, str | int | float)}


def run_keywords(settings: Settings) -> str:
    limits = {"rng": settings.seed, "max_time": settings.budget}
    return keywords(settings.accuracy | plain_options(settings.problem.options) | limits)


def experiment(settings: Settings, methods: tuple[str, ...], has_reference: bool) -> str:
    """Every step of every method."""
    true = ", model.reference.error(result.surrogate)" * has_reference
    return script(
        model_line(settings.setup),
        f"""
        results = {{}}
        for method in {list(methods)}:
            print(method, "(L, work, error bound{", true error" * has_reference})")
            for result in pl.approximate_steps(model, method=method, {run_keywords(settings)}):
                print(result.L, result.work, result.error{true})
            results[method] = result
            print(result)
        """,
    )


def surrogate_lines(settings: Settings, method: str) -> str:
    return (
        f"{model_line(settings.setup)}\n"
        f"result = pl.approximate(model, method={method!r}, {run_keywords(settings)})\n"
        "print(result)"
    )


def space_line(N: int, index_set: str, degree: int) -> str:
    return f"space = pl.Space(pl.Inputs.uniform({N}), {INDEX_SETS[index_set].code.format(N=N, degree=degree)})"
