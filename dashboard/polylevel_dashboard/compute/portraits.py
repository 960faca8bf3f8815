"""The arrays behind the pictures of a surrogate."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import polylevel as pl
from polylevel_dashboard import style
from polylevel_dashboard.compute.experiment import reference_of
from polylevel_dashboard.settings import Settings, Setup

LINE_POINTS = 201
_PLANE_POINTS = 81
_RUNS_ON_LINE = 9
#: The PDE is solved on the finest mesh that has at most this many cells.
_FIELD_CELLS = 10_000


class Place(NamedTuple):
    """A point, as a percentile of each input, and the two inputs that vary."""

    percentiles: tuple[int, ...]
    across: int
    up: int

    def y(self, inputs: pl.Inputs) -> np.ndarray:
        shares = [*self.percentiles, *[50] * len(inputs)][: len(inputs)]
        return _quantiles(inputs, np.array([shares]) / 100)[0]

    def moved(self, across: int, up: int) -> "Place":
        """With its two inputs at these percentiles."""
        shares = [*self.percentiles, *[50] * (max(self.across, self.up) + 1 - len(self.percentiles))]
        shares[self.up] = up
        shares[self.across] = across
        return self._replace(percentiles=tuple(shares))

    def axis(self, inputs: pl.Inputs, column: int, count: int) -> np.ndarray:
        low, high = _quantiles(inputs, np.outer([0, 1], np.ones(len(inputs))))[:, column]
        return np.linspace(low, high, count)

    def line(self, inputs: pl.Inputs, count: int = LINE_POINTS) -> np.ndarray:
        y = np.tile(self.y(inputs), (count, 1))
        y[:, self.across] = self.axis(inputs, self.across, count)
        return y


@dataclass(frozen=True)
class Slices:
    #: The surrogate, and the truth if there is a reference. A built-in model without one is run at a few places, on the
    #: surrogate's finest level.
    line: pl.plot.Drawing
    runs: tuple[np.ndarray, np.ndarray]
    axes: tuple[np.ndarray, np.ndarray]
    plane: np.ndarray
    #: NaN without a reference.
    true_plane: np.ndarray


def slices(settings: Settings, result: pl.Result, place: Place, should_stop: Callable[[], bool]) -> Iterator[Slices]:
    model, s = settings.setup.model(), result.surrogate
    reference = reference_of(settings, model)
    truth = reference or (lambda y: np.full(len(y), np.nan))
    line = pl.plot.slice_drawing(s, place.across, place.y(s.inputs), reference, style.COLOURS[result.method])
    few = place.line(s.inputs, _RUNS_ON_LINE)
    has_runs = not (reference or settings.problem.is_own) and result.finished
    runs = (few[:, place.across], model(few, result.L)) if has_runs else (np.empty(0), np.empty(0))
    plane = np.tile(place.line(s.inputs, _PLANE_POINTS), (_PLANE_POINTS, 1))
    axes = plane[:_PLANE_POINTS, place.across].copy(), place.axis(s.inputs, place.up, _PLANE_POINTS)
    plane[:, place.up] = np.repeat(axes[1], _PLANE_POINTS)
    images = (np.reshape(function(plane), (_PLANE_POINTS, -1)) for function in (s, truth))
    yield Slices(line, runs, axes, *images)


def distribution(settings: Settings, result: pl.Result, should_stop: Callable[[], bool]) -> Iterator[pl.plot.Drawing]:
    reference = reference_of(settings, settings.setup.model())
    yield pl.plot.distribution_drawing(result.surrogate, reference, style.COLOURS[result.method])


def field_level(model: pl.Model) -> int:
    return max(level for level in range(model.max_level + 1) if level == 0 or (model.cost(level) or 0) <= _FIELD_CELLS)


def fields(setup: Setup, place: Place, should_stop: Callable[[], bool]) -> Iterator[pl.problems.Fields]:
    model = setup.model()
    if setup.problem.is_own or not isinstance(model, pl.problems.DiffusionModel):
        raise ValueError("There is no PDE to draw here. Choose the elliptic, log-coefficient or cookies problem.")
    yield model.fields(place.y(model.inputs), field_level(model))


def field_ranges(setup: Setup, place: Place, should_stop: Callable[[], bool]) -> Iterator[dict[str, np.ndarray]]:
    """Each field's lowest and highest value as the two chosen inputs move, so that its scale can hold still."""
    places = (place.moved(across, up) for across, up in [(50, 50), *itertools.product((0, 100), repeat=2)])
    found = [next(fields(setup, moved, should_stop))._asdict() for moved in places]
    yield {name: np.quantile([own[name] for own in found], [0, 1]) for name in ("coefficient", "solution")}


def _quantiles(inputs: pl.Inputs, shares: np.ndarray) -> np.ndarray:
    """An unbounded input ends at its 0.1% and 99.9% quantiles."""
    margin = np.array([0 if law.is_bounded else 1e-3 for law in inputs.marginals])
    return inputs.independent.quantile(np.clip(shares, margin, 1 - margin))
