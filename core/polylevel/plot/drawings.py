"""What each figure shows, as plain data. The library draws these with HoloViews, and the dashboard in place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from polylevel._types import Array
from polylevel.engine.result import Report, Result
from polylevel.polynomials.copula import normal_scores
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.outputs import spans

#: Okabe and Ito's colours, which the colour-blind can tell apart.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREY = "#808890"
_LEVEL_COLOURS = ("#56B4E9", "#009E73", ORANGE, "#CC79A7", "#D55E00", BLUE)
_LINE_POINTS = 201
_SAMPLES = 2**15
_BINS = 40
#: A slice of an unbounded input leaves out this probability on each side.
_BEYOND_SLICE = 1e-3
#: A figure shows at most so many dots on a level, and so many values of a field.
_MOST_DOTS = 2000


@dataclass(frozen=True, eq=False)
class Series:
    """A line, some dots, or a filled band.

    Attributes
    ----------
    label : str
        Without one, it has no key.
    x, y : array
    colour : str
    line : {"solid", "dashed", None}
    dots : float or array
        The diameters of its dots, if it has any.
    width : float
        That of its line.
    base : float or array, optional
        The area from here to `y` is filled.
    """

    label: str
    x: Any
    y: Any
    colour: str
    line: str | None = "solid"
    dots: Any = 0
    width: float = 3
    base: Any = None


@dataclass(frozen=True, eq=False)
class Drawing:
    """One pair of axes, and what is drawn on them.

    Attributes
    ----------
    title, across, up : str
        The title, and the labels of the axes.
    series : sequence of Series
    logs : str
        The axes that are logarithmic, such as "xy".
    x_range, y_range : (float, float), optional
        By default, those that enclose the series.
    is_square : bool
    """

    title: str
    across: str
    up: str
    series: Sequence[Series]
    logs: str = ""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    is_square: bool = False


def slice_drawing(
    surrogate: Expansion,
    along: str | int,
    at: ArrayLike | None = None,
    truth: Callable[[Array], Array] | None = None,
    colour: str = BLUE,
) -> Drawing:
    """One figure of `slices`, as plain data.

    Parameters
    ----------
    surrogate : Expansion
        Of one number.
    along : str or int
        The input that varies.
    at, truth : optional
        As for `slices`.
    colour : str

    Returns
    -------
    Drawing
    """
    inputs = surrogate.inputs
    column = inputs.column(along)
    point = inputs.quantile(np.full((1, len(inputs)), 0.5)) if at is None else inputs.points([inputs.in_order(at)])
    low, high = _slice_ends(inputs, column, point)
    atoms = inputs.marginals[column].atoms
    x = np.linspace(low, high, _LINE_POINTS) if atoms is None else atoms[(low <= atoms) & (atoms <= high)]
    y = np.tile(point, (len(x), 1))
    y[:, column] = x
    has_dots = atoms is not None and len(x) < 50
    series = [
        Series("Surrogate", x, surrogate(y), colour, None if has_dots else "solid", 9 * has_dots, 5 if truth else 3)
    ]
    if truth:
        series.append(Series("Truth", x, truth(y), ORANGE, "dashed", width=2))
    ends = None if atoms is not None else (low, high)
    return Drawing("Along one input", inputs.names[column], name_of(surrogate), series, x_range=ends)


def distribution_drawing(
    surrogate: Expansion, truth: Callable[[Array], Array] | None = None, colour: str = BLUE
) -> Drawing:
    """The figure of `distribution`, as plain data.

    Parameters
    ----------
    surrogate : Expansion
        Of one number.
    truth : callable, optional
        As for `distribution`.
    colour : str

    Returns
    -------
    Drawing
    """
    from scipy.stats import qmc

    inputs = surrogate.inputs
    samples = [surrogate.output_samples(_SAMPLES)]
    if truth:
        samples.append(truth(inputs.quantile(qmc.Sobol(len(inputs), rng=1).random(_SAMPLES))))
    low, high = np.quantile(np.concatenate(samples), [0.0005, 0.9995])
    room = max(0.02 * (high - low), 1e-9 * abs(high), 1e-100)
    edges = np.linspace(low - room, high + room, _BINS + 1)
    steps = edges.repeat(2)[1:-1]
    own, *true = ((np.histogram(part, edges)[0] / (_SAMPLES * np.diff(edges))).repeat(2) for part in samples)
    series = [Series("Surrogate", steps, own, colour, width=1.5, base=0.0)]
    series += [Series("Truth", steps, density, GREY, width=2) for density in true]
    ranges = (edges[0], edges[-1]), (0, 1.08 * np.max([own, *true]))
    return Drawing("The output's distribution", name_of(surrogate), "Density", series, "", *ranges)


def convergence_drawing(result: Report, output: int) -> Drawing:
    work = np.array([work for work, _ in result.history])
    errors = np.array([np.ravel(error)[output] for _, error in result.history])
    is_shown = (errors > 0) & (errors < np.inf) & (work > 0)
    if not is_shown.any():
        raise ValueError(f"This study has had no finite error bound to draw. {result.message}")
    work = work[is_shown]
    series = [Series("Error bound", work, errors[is_shown], BLUE, dots=6, width=2)]
    if (tolerance := np.ravel(result.tolerance)[output]) > 0:
        series.append(Series("Tolerance", [work[0] / 1.2, work[-1] * 1.2], [tolerance] * 2, GREY, "dashed", width=2))
    up = f"Error of {result.outputs[output]}" if result.outputs else "Error"
    return Drawing("Convergence", "Work", up, series, "xy")


def validation_drawing(result: Result, output: int) -> Drawing:
    own = spans(result.outputs.sizes)[output] if result.outputs else slice(output, output + 1)
    values, predictions = result._runs.held_out(_thinned(np.arange(own.start, own.stop), 25))
    levels = np.broadcast_to(result._runs.levels[:, None], values.shape)
    is_known = np.isfinite(values + predictions)
    if not is_known.any():
        raise ValueError(f"No run has a prediction from a fit that had not seen it. {result.message}")
    ends = [np.min([values[is_known], predictions[is_known]]), np.max([values[is_known], predictions[is_known]])]
    series = [Series("", ends, ends, GREY, "dashed", width=1)]
    numbers = [level.level for level in result.levels]
    # Many levels would make a key that hides the dots, so the coarsest share one entry.
    groups = [numbers[:-3], *([number] for number in numbers[-3:])] if len(numbers) > 4 else [[own] for own in numbers]
    for age, group in enumerate(groups):
        is_own = is_known & np.isin(levels, group)
        label = f"Levels {group[0]} to {group[-1]}" if len(group) > 1 else f"Level {group[0]}" * (len(numbers) > 1)
        x, y = (_thinned(part[is_own], _MOST_DOTS) for part in (values, predictions))
        series.append(Series(label, x, y, _LEVEL_COLOURS[age] if group != groups[-1] else BLUE, None, 5))
    name = result.outputs[output] if result.outputs else "Output"
    return Drawing("Predicted against held-out values", f"{name}, as run", "Predicted without that run", series)


def band_drawing(surrogate: Expansion, probability: float) -> Drawing:
    """Of a field, or of many outputs in their order."""
    field = surrogate.field if surrogate.outputs.fields else None
    count = len(surrogate.mean)
    has_axis = field is not None and field.coordinates.ndim == 1
    x = field.coordinates if field and has_axis else np.arange(count)
    positions = _thinned(np.argsort(x), _MOST_DOTS)
    shown = Expansion(surrogate.space, surrogate.modes.selected(surrogate.coefficients, positions), held=surrogate.held)
    low, lower, median, higher, high = shown.band(0.5 + np.array([-probability, -0.5, 0, 0.5, probability]) / 2)
    x = x[positions]
    series = [
        Series(f"{100 * probability:g}%", x, high, _LEVEL_COLOURS[0], None, base=low),
        Series("50%", x, higher, BLUE, None, base=lower),
        Series("Median", x, median, BLUE, width=2),
    ]
    across = "Coordinate" if has_axis else "Position among the values"
    return Drawing("Bands of quantiles", across, field.name if field else "Output", series)


def name_of(surrogate: Expansion) -> str:
    return surrogate.outputs[0] if surrogate.outputs else "Output f"


def _slice_ends(inputs: Inputs, column: int, point: Array) -> tuple[float, float]:
    """A correlated input stays where it is likely beside the others' values, since no run has been anywhere else."""
    law = inputs.marginals[column]
    precision = np.linalg.inv(inputs.score_correlation)[column] if inputs.copula else np.eye(len(inputs))[column]
    scores = normal_scores(inputs.independent.probability(point))[0]
    centre = scores[column] - precision @ scores / precision[column]
    shares = ndtr(centre + ndtri(np.array([_BEYOND_SLICE, 1 - _BEYOND_SLICE])) / np.sqrt(precision[column]))
    is_whole = law.is_bounded and np.count_nonzero(precision) == 1
    low, high = law.quantile(np.array([0.0, 1.0]) if is_whole else shares, tabulated=False).tolist()
    return low, high


def _thinned(values: np.ndarray, most: int) -> np.ndarray:
    return values if len(values) <= most else values[np.linspace(0, len(values) - 1, most).round().astype(int)]
