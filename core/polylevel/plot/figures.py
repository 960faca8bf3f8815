"""The figures that users ask for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array
from polylevel.engine.result import Report, Result
from polylevel.plot import drawings
from polylevel.plot.notebook import html_of, is_in_notebook
from polylevel.plot.rendering import bars, figure, holoviews, side_by_side
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.sensitivity import ROUND_OFF

#: The inputs that get a bar, and those that get a slice.
_MOST_BARS = 12
_MOST_SLICES = 6


def convergence(result: Report, output: str | int = 0) -> Any:
    """The error bound against the work, step by step, with the tolerance.

    Parameters
    ----------
    result : Result or Cubature
    output : str or int
        Of several, by name or position.

    Returns
    -------
    holoviews.Overlay
    """
    return figure(drawings.convergence_drawing(_checked(result, Report), _position(result, output)))


def validation(result: Result, output: str | int = 0) -> Any:
    """Each run's value against its prediction by a fit that had not seen it. Of a field, 25 values a run.

    Parameters
    ----------
    result : Result
    output : str or int
        Of several, by name or position.

    Returns
    -------
    holoviews.Overlay
    """
    return figure(drawings.validation_drawing(_checked(result, Result), _position(result, output)))


def sobol(source: Result | Expansion, output: str | int = 0) -> Any:
    """First-order and total indices with their intervals, and Shapley effects if inputs are correlated.

    It shows the twelve inputs that matter most. A field's indices are aggregated.

    Parameters
    ----------
    source : Result or Expansion
    output : str or int
        Of several, by name or position.

    Returns
    -------
    holoviews.Overlay

    Examples
    --------
    >>> result = pl.approximate(pl.problems.ishigami(), rtol=1e-2, rng=0)
    >>> pl.plot.save(pl.plot.sobol(result), "sobol.html")
    """
    surrogate = _surrogate(source)[output]
    if _is_constant(surrogate):
        raise ValueError("The surrogate is constant, so it has no Sobol indices to draw.")
    inputs = surrogate.inputs
    table = surrogate.sensitivity_table()
    names = table.loc["shapley" if inputs.copula else "total"].value.nlargest(_MOST_BARS).index.tolist()
    kinds = ["first", "shapley", "total"] if inputs.copula else ["first", "total"]
    return bars(table, names, kinds, "Sobol indices" + "".join(f" of {name}" for name in surrogate.outputs))


def distribution(
    source: Result | Expansion, output: str | int = 0, truth: Callable[[Array], Array] | None = None
) -> Any:
    """The density of the output. Of a field, that of its mean over the domain.

    Parameters
    ----------
    source : Result or Expansion
    output : str or int
        Of several, by name or position.
    truth : callable, optional
        A cheap function of (M, N) points to compare with. It is run at 32,768 of them.

    Returns
    -------
    holoviews.Overlay
    """
    return figure(drawings.distribution_drawing(_surrogate(source)[output].averaged, truth))


def slices(
    source: Result | Expansion,
    output: str | int = 0,
    inputs: Sequence[str | int] | None = None,
    at: ArrayLike | None = None,
    truth: Callable[[Array], Array] | None = None,
) -> Any:
    """The surrogate along one input at a time, on one scale. Of a field, its mean over the domain.

    Parameters
    ----------
    source : Result or Expansion
    output : str or int
        Of several, by name or position.
    inputs : sequence, optional
        Names or positions. By default the six that matter most.
    at : (N,) array or labelled data, optional
        Where the other inputs are held; by default at their medians. A correlated input varies only as far as it is
        likely to beside those values.
    truth : callable, optional
        A cheap function of (M, N) points to compare with.

    Returns
    -------
    holoviews.Layout, or an Overlay for one input
    """
    surrogate = _surrogate(source)[output].averaged
    if inputs is None:
        varying = np.flatnonzero(surrogate.inputs.max_degrees)
        totals = np.zeros(len(varying)) if _is_constant(surrogate) else surrogate.sobol_total[varying]
        inputs = np.sort(varying[np.argsort(-totals, kind="stable")[:_MOST_SLICES]]).tolist()
    chosen = [inputs] if isinstance(inputs, str | int) else inputs
    found = [drawings.slice_drawing(surrogate, along, at, truth) for along in chosen]
    values = np.concatenate([series.y for drawing in found for series in drawing.series])
    room = 0.05 * np.ptp(values) or 1.0
    y_range = values.min() - room, values.max() + room
    return side_by_side([figure(replace(own, title="", y_range=y_range), width=280, height=250) for own in found], 3)


def band(source: Result | Expansion, output: str | int | None = None, probability: float = 0.9) -> Any:
    """A field's median, with the bands that hold half of its values and the given share.

    Parameters
    ----------
    source : Result or Expansion
    output : str or int, optional
        By default the first field, or else all outputs in their order.
    probability : float
        That of the outer band, at each coordinate by itself.

    Returns
    -------
    holoviews.Overlay
    """
    surrogate = _surrogate(source)
    if (chosen := next(iter(surrogate.outputs.fields), None) if output is None else output) is not None:
        surrogate = surrogate[chosen]
    if surrogate.coefficients.ndim == 1:
        raise ValueError("A band is drawn for a field, and this output is one number. Use distribution().")
    return figure(drawings.band_drawing(surrogate, probability))


def summary(result: Result, output: str | int = 0) -> Any:
    """The main figures, as a notebook shows them for a result: those that it has the data for.

    Parameters
    ----------
    result : Result
    output : str or int
        Of several, by name or position.

    Returns
    -------
    holoviews.Layout
    """
    surrogate = _surrogate(_checked(result, Result))[output]
    plots: list[Callable[..., Any]] = [band if surrogate.outputs.fields else distribution]
    if not _is_constant(surrogate):
        plots.append(sobol)
    if np.isfinite(result._runs.held_out(np.zeros(1, dtype=int))[1]).any():
        plots.append(validation)
    if sum(0 < np.ravel(error)[_position(result, output)] < np.inf for _, error in result.history) > 1:
        plots.append(convergence)
    return side_by_side([plot(result, output) for plot in plots], 2)


def for_notebook(result: Result) -> str:
    has_fit = np.isfinite(result.surrogate.coefficients).all()
    return html_of(summary(result)) if is_in_notebook() and has_fit else ""


def save(figure: Any, path: str | PathLike[str]) -> None:
    """Write a figure as one HTML file that needs no internet.

    Parameters
    ----------
    figure : HoloViews object
    path : str or path
        It ends in .html. For other formats, use `holoviews.save`.
    """
    from bokeh.embed import file_html

    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{str(path)!r} must end in .html. For other formats, use holoviews.save.")
    page = file_html(holoviews().render(figure, backend="bokeh"), "inline", Path(path).stem)
    Path(path).write_text(page, encoding="utf-8")


def _checked(result: Any, kind: type) -> Any:
    if not isinstance(result, kind):
        raise TypeError(f"This figure shows a study's runs, so it needs the Result, not a {type(result).__name__}.")
    return result


def _position(result: Report, output: str | int) -> int:
    return result.outputs.position(output) if isinstance(output, str) else range(np.size(result.tolerance))[output]


def _surrogate(source: Result | Expansion) -> Expansion:
    surrogate = source.surrogate if isinstance(source, Result) else source
    if not isinstance(surrogate, Expansion):
        raise TypeError(f"This figure needs a Result or an Expansion, not a {type(source).__name__}.")
    if not np.isfinite(surrogate.coefficients).all():
        raise ValueError("This surrogate is NaN, since its study ended before any fit. See the result's message.")
    return surrogate


def _is_constant(surrogate: Expansion) -> bool:
    sizes = np.abs(surrogate.coefficients)
    return bool(sizes[surrogate.space.indices.any(axis=1)].max(initial=0) <= 10 * ROUND_OFF * sizes.max())
