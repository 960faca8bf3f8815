"""One face for the two kinds of continuous distribution in `scipy.stats`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from polylevel._types import Array

Function = Callable[[Any], Array]


@dataclass(frozen=True)
class Law:
    lower: float
    upper: float
    pdf: Function
    cdf: Function
    survival: Function
    quantile: Function
    upper_quantile: Function
    #: The same law as `stats.truncate` takes it, in Python, or X where that is not known.
    spelling: str = "X"


def read_law(name: str, distribution: Any) -> Law:
    """Check that `distribution` is one continuous scalar law, and return its functions."""
    # Whoever passes a distribution has paid for this slow import already; others should not.
    from scipy import stats

    kind = type(distribution)
    family = getattr(distribution, "dist", distribution)
    if kind.__module__.endswith("_multivariate"):
        raise ValueError(
            f"Input {name!r} is multivariate ({kind.__name__}), and of those polylevel takes only a normal with its "
            "parameters. Give each variable its own distribution, and join them with correlated()."
        )
    if isinstance(family, stats.rv_continuous):
        if family is distribution and family.numargs:
            raise ValueError(f"Input {name!r} lacks its parameters: write stats.{family.name}({family.shapes}).")
        functions = ("pdf", "cdf", "sf", "ppf", "isf")
    elif hasattr(distribution, "iccdf") and not isinstance(distribution, type):
        functions = ("pdf", "cdf", "ccdf", "icdf", "iccdf")
    else:
        raise TypeError(
            f"Input {name!r} must be a scipy.stats distribution such as stats.uniform(0, 1), a number, or an array "
            f"of measurements, not {distribution!r}."
        )

    with np.errstate(all="ignore"):
        lower, upper = distribution.support()
    if np.ndim(lower) or np.ndim(upper):
        raise ValueError(f"Input {name!r} has array parameters. Give each input a distribution of its own.")
    if not lower < upper:
        hint = "Check them against the SciPy documentation."
        if getattr(family, "name", "") == "uniform":
            hint = "stats.uniform(loc, scale) covers [loc, loc + scale], so scale must be positive."
        described = f"{family.name}{distribution.args}" if hasattr(distribution, "args") else kind.__name__
        raise ValueError(f"Input {name!r} has invalid parameters: {described}. {hint}")
    pdf, cdf, survival, quantile, upper_quantile = (getattr(distribution, function) for function in functions)
    return Law(float(lower), float(upper), pdf, cdf, survival, quantile, upper_quantile, _spelling(distribution))


def _spelling(distribution: Any) -> str:
    from scipy import stats

    family: Any = getattr(distribution, "dist", distribution)
    is_built_in = family is not distribution and type(family) is type(getattr(stats, str(family.name), None))
    if not is_built_in:
        return "X"
    shapes = family.shapes.replace(",", " ").split() if family.shapes else []
    given = dict(zip([*shapes, "loc", "scale"], distribution.args, strict=False)) | distribution.kwds
    loc = float(given.get("loc", 0))
    scale = float(given.get("scale", 1))
    if family.name == "norm":
        return f"stats.Normal(mu={loc:.12g}, sigma={scale:.12g})"
    arguments = ", ".join(f"{shape}={float(given[shape]):.12g}" for shape in shapes)
    standard = f"stats.make_distribution(stats.{family.name})({arguments})"
    return standard + f" * {scale:.12g}" * (scale != 1) + f" + {loc:.12g}" * (loc != 0)
