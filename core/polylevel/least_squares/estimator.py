"""One level's fit: difference ≈ slope × control + polynomial, and the choice of that polynomial's terms.

The control is the difference one level down. Neighbouring differences tend to have the same shape, and the
coarser one is known from many more runs, so only what it leaves over needs fitting with the costly runs.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np

from polylevel._types import Array, Checkpoint, IntArray
from polylevel.least_squares import candidates
from polylevel.least_squares.stepwise import Stepwise
from polylevel.least_squares.validation import ROUND_OFF
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.products import products_of
from polylevel.polynomials.space import Space

MAX_TERMS = 2500
#: The most entries that a level's design matrix may have (176 MB); choosing terms holds several at once.
MAX_DESIGN = 22_000_000
#: At most this many terms a point.
_DENSITY = 0.5
_ROUNDS = 5
_LEAST_SLACK = 1e-3
#: Many outputs are screened through this many random combinations of them.
_SKETCH = 4


@dataclass(frozen=True, eq=False)
class Data:
    """Points in the standard variables, with weights and (M, Q) values."""

    inputs: Inputs
    z: Array
    weights: Array
    difference: Array
    control: Array | None
    #: The highest degree in each input that the points can tell from lower ones.
    highest: Array | float = np.inf

    @cached_property
    def roots(self) -> Array:
        return np.sqrt(self.weights / len(self.z))

    def columns(self, indices: IntArray) -> Array:
        return products_of(self.inputs, indices).matrix(self.z, self.roots).T

    def less(self, slope: Array) -> Array:
        """What is left for a polynomial to fit."""
        return self.difference if self.control is None else self.difference - slope * self.control

    def of_rows(self, rows: slice | np.ndarray) -> "Data":
        control = None if self.control is None else self.control[rows]
        return Data(self.inputs, self.z[rows], self.weights[rows], self.difference[rows], control, self.highest)

    def of_outputs(self, outputs: slice | IntArray) -> "Data":
        control = None if self.control is None else self.control[:, outputs]
        return replace(self, difference=self.difference[:, outputs], control=control)


class LevelFit:
    """The joint fit, found by projecting both the difference and the control off the polynomials."""

    def __init__(self, data: Data, basis: Stepwise) -> None:
        self.data = data
        self.basis = basis
        self.indices = basis.indices
        self.coefficients, self.residuals = self._project(data.difference)
        self.slope = np.zeros(data.difference.shape[1])
        self._control_leverages: Array | float = 0.0
        #: With one output, the unit vector along the part of the control that the terms do not span.
        self.control_direction: Array | None = None
        if data.control is not None:
            self._use_control(data.control)

    @classmethod
    def of(cls, data: Data, indices: IntArray) -> "LevelFit":
        return cls(data, Stepwise.of(indices, data.columns(indices)))

    @property
    def polynomial(self) -> Expansion:
        return Expansion(Space(self.data.inputs, self.indices), self.coefficients)

    @property
    def weighted_target(self) -> Array:
        """What the polynomial has to fit, less its mean."""
        return self.basis.columns[1:].T @ self.coefficients[1:] + self.residuals

    @cached_property
    def leave_one_out(self) -> Array:
        """Each point's residual when it is left out of the fit, but not out of the choice of terms."""
        slack = 1 - self.basis.leverages[:, None] - self._control_leverages
        residuals = self.residuals / np.maximum(slack, _LEAST_SLACK)
        # A point that alone determines the slope is predicted without the control.
        if self.data.control is not None and (slack < _LEAST_SLACK).any():
            alone = self._project(self.data.difference)[1] / np.maximum(1 - self.basis.leverages[:, None], _LEAST_SLACK)
            residuals = np.where(slack < _LEAST_SLACK, alone, residuals)
        return residuals / np.maximum(self.data.roots, 1e-150)[:, None]

    def sizes(self, importance: Array) -> Array:
        """Each term's coefficient, over all outputs."""
        return np.linalg.norm(self.coefficients * importance, axis=1)

    def release_columns(self) -> None:
        """Give up the design matrix, which is most of a fit's memory and quick to form again."""
        self.basis = replace(self.basis, columns=np.empty((len(self.indices), 0)))

    def with_columns(self) -> "LevelFit":
        return LevelFit(self.data, replace(self.basis, columns=self.data.columns(self.indices)))

    def _project(self, values: Array) -> tuple[Array, Array]:
        # Taking a value out first keeps a large mean's round-off out of the other coefficients.
        coefficients, residuals = self.basis.solve((values - values[0]) * self.data.roots[:, None])
        coefficients[0] += values[0]
        return coefficients, residuals

    def _use_control(self, control: Array) -> None:
        coefficients, residuals = self._project(control)
        squares = np.sum(residuals**2, axis=0)
        usable = squares > 1e-24 * (self.data.roots**2 @ control**2) + 1e-300
        squares = np.where(usable, squares, np.inf)
        if len(squares) == 1 and usable[0]:
            self.control_direction = residuals[:, 0] / np.sqrt(squares[0])
        slope = np.sum(residuals * self.residuals, axis=0) / squares
        # The control stays only where it explains more than chance would.
        free = len(control) - len(self.indices) - 1
        explained = slope * np.sum(residuals * self.residuals, axis=0)
        helps = explained * free > 6 * (np.sum(self.residuals**2, axis=0) - explained)
        self.slope = slope * helps
        self.coefficients -= self.slope * coefficients
        self.residuals -= self.slope * residuals
        self._control_leverages = helps * residuals**2 / squares


def reselect(
    fit: LevelFit,
    importance: Array,
    hints: IntArray,
    checkpoint: Checkpoint,
    strictness: float = 1,
    most: int | None = None,
) -> tuple[LevelFit, IntArray]:
    """Drop the terms that the data do not support and add those that they do. Also returns the runners-up.

    `importance` scales the outputs, and `hints` are terms that matter on the level below, largest first.
    `strictness` scales the evidence that a term needs, and `most` replaces the usual limit on their number.
    """
    data = fit.data
    M = len(fit.data.z)
    if (whole := terms_of_every_cell(data.inputs, data.z)) is not None and len(whole) < M:
        return LevelFit.of(data, whole), whole[:0]
    floor = float((ROUND_OFF * importance) ** 2 @ (data.roots**2 @ data.difference**2)) + 1e-300
    prune = partial(_prune, importance=importance, floor=floor)
    nearby = lru_cache(maxsize=1)(partial(_nearby, importance=importance, hints=hints))
    fit = prune(_or_linear(fit, importance))
    wide = False
    for _ in range(_ROUNDS):
        checkpoint()
        K = len(fit.indices)
        room = min(most or int(_DENSITY * M) - (data.control is not None), MAX_TERMS, int(0.85 * MAX_DESIGN / M)) - K
        indices, ranks = _candidates(fit, nearby(fit), importance, wide)
        residuals = fit.residuals * importance
        if room < 1 or len(indices) == 0 or np.sum(residuals**2) <= floor:
            break
        # Akaike's penalty for the most plausible terms, rising to cover the chance hits among many unlikely ones.
        penalties = strictness * (2 + 3 * np.log1p(ranks / max(K / 4, 2)))
        shortlist = _screen(data, indices, residuals, penalties, M - K, size=int(min(48 + K * 0.75, 4 * room + 48)))
        basis = fit.basis.with_best_terms(
            indices[shortlist],
            data.columns(indices[shortlist]),
            penalties[shortlist],
            residuals,
            room,
            floor,
            fit.control_direction,
            data.inputs.copula.independence(indices[shortlist]) if data.inputs.copula else 1.0,
        )
        if basis is not fit.basis:
            fit = prune(LevelFit(data, basis))
        # Once the neighbours have little more to give, look further afield, and go on only if that pays.
        stalled = bool(np.sum((fit.residuals * importance) ** 2) > 0.8 * np.sum(residuals**2))
        if stalled and wide:
            break
        wide = stalled
    return fit, _candidates(fit, nearby(fit), importance, False)[0]


def terms_of_every_cell(inputs: Inputs, z: Array) -> IntArray | None:
    """If the inputs are discrete and the points have every combination of their values, the terms that interpolate."""
    count = np.prod(inputs.max_degrees + 1.0) if inputs.is_discrete.all() else np.inf
    if count > min(len(z), MAX_TERMS) or count != len(np.unique(z, axis=0)):
        return None
    return np.array(list(np.ndindex(*(inputs.max_degrees + 1))))


def _or_linear(fit: LevelFit, importance: Array) -> LevelFit:
    """Many linear terms of like size stand out only all together, which needs more terms a point than is usual."""
    M = len(fit.data.z)
    varies = fit.data.inputs.max_degrees > 0
    N = int(varies.sum())
    is_within_reach = N + 1 + (fit.data.control is not None) < M < 6 * N and N < MAX_DESIGN / M
    if not is_within_reach or len(fit.indices) > 2 * N or (varies & (fit.data.highest < 1)).any():
        return fit
    indices = fit.data.inputs.linear_terms
    columns = fit.data.columns(indices)
    if np.linalg.cond(columns) > 1e5:
        return fit
    linear = LevelFit(fit.data, Stepwise.of(indices, columns))
    own, other = (np.linalg.norm(rival.leave_one_out * fit.data.roots[:, None] * importance) for rival in (fit, linear))
    return linear if 2 * other < own else fit


def _prune(fit: LevelFit, importance: Array, floor: float) -> LevelFit:
    threshold = 2 + 2 * (fit.indices & 1) @ candidates.odd_odds(fit.indices)
    # The constant term always stays, in first place.
    threshold[0] = 0
    basis = fit.basis.without_weak_terms(fit.weighted_target * importance, threshold, floor)
    return fit if basis is fit.basis else LevelFit(fit.data, basis)


def _nearby(fit: LevelFit, importance: Array, hints: IntArray) -> list[tuple[IntArray, Array]]:
    """The neighbours of the fit's terms, and the hints, each with their ranks."""
    (M, N) = fit.data.z.shape
    K = len(fit.indices)
    near = candidates.neighbours(fit.indices, fit.sizes(importance), 100 + 2 * N + max(6 * K, M))
    hints = hints[: 8 + 3 * K]
    return [(near, np.arange(len(near), dtype=float)), (hints, np.maximum(np.arange(len(hints)) - K, 0.0))]


def _candidates(
    fit: LevelFit, lists: list[tuple[IntArray, Array]], importance: Array, wide: bool
) -> tuple[IntArray, Array]:
    M = len(fit.data.z)
    if wide:
        further = candidates.wide_search(fit.indices, fit.sizes(importance), min(8 * M, 30_000))
        lists = lists + [(far, len(lists[0][0]) + np.arange(len(far), dtype=float)) for far in further]
    # Beyond about M/2 degrees an input, points cannot tell terms apart.
    return candidates.ranked(
        lists, fit.indices, np.minimum(np.minimum(fit.data.inputs.max_degrees, fit.data.highest), M // 2 + 2)
    )


def sketch(residuals: Array) -> Array:
    """A few random combinations of many outputs."""
    if residuals.shape[1] <= _SKETCH:
        return residuals
    return residuals @ np.random.default_rng(0).standard_normal((residuals.shape[1], _SKETCH))


def _screen(data: Data, indices: IntArray, residuals: Array, penalties: Array, free: int, size: int) -> IntArray:
    """The `size` candidates that look best by their plain correlation with the residuals."""
    if len(indices) <= size:
        return np.arange(len(indices))
    residuals = sketch(residuals)
    products = products_of(data.inputs, indices)
    gains = sum(products.project(data.z, column * data.roots) ** 2 for column in residuals.T)
    norms = products.project(data.z, data.roots**2, squared=True) + 1e-300
    # A good part of a candidate lies in the span of the chosen terms, which hides that much of its gain.
    evidence = gains / norms * len(data.z) ** 2 / free / np.sum(residuals**2)
    return np.argsort(penalties - evidence, kind="stable")[:size]
