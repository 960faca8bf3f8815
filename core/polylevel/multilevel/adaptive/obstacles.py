"""Recognise a fit that more points will not help, so that the study ends and says why."""

import numpy as np

from polylevel import constants
from polylevel._types import Array
from polylevel.least_squares.cells import unseen_cells
from polylevel.least_squares.estimator import MAX_DESIGN, MAX_TERMS, terms_of_every_cell
from polylevel.least_squares.validation import ROUND_OFF
from polylevel.models.status import Halt, Status
from polylevel.multilevel.adaptive.level import AdaptiveLevel

MAX_POINTS = 100_000


def round_off() -> Halt:
    return Halt(Status.ROUND_OFF, "The error is down to round-off in the model's values.", "Loosen the tolerance.")


def spare_points(level: AdaptiveLevel) -> int:
    """How many more points this level may take."""
    width = max(len(level.fit.indices), 4 * len(level.fit.slope), 2 * len(level.inputs), level.run_size // 8)
    return min(MAX_POINTS, MAX_DESIGN // width) - level.size


def has_stalled(level: AdaptiveLevel, goal: Array) -> bool:
    is_slow = (level.validation.estimate > goal / 2) & (level.rate(span=2) < constants.STALLED_RATE)
    return level.size >= constants.BASE_POINTS and bool(is_slow.any())


def fit_obstacle(
    level: AdaptiveLevel, output: int, bound: float, goal: float, noise: float, has_levels: bool
) -> Halt | None:
    """This level alone would have to bring `bound` down to `goal`. `noise` is the scatter of its repeated runs."""
    error = level.validation.estimate[output]
    M = level.size
    K = len(level.fit.indices)
    where = f" on level {level.number}" if has_levels else ""
    # A few repeats measure the noise only to within a factor of about 2.
    if error < 3 * noise and (noise > goal or _is_too_slow(level, output, goal)):
        return Halt(
            Status.NOISY,
            f"The model is noisy{where}: runs at the same point differ by about {noise:.1e}, so no smaller error can "
            "be confirmed.",
            "Fix the solver's seed, tighten its own tolerance, or loosen this one.",
        )
    if max(error, bound / 10) <= ROUND_OFF * np.abs(level.samples[0].values[level.number][:, output]).mean():
        return round_off()
    if K >= 0.97 * MAX_TERMS or spare_points(level) < 0.05 * M:
        return Halt(
            Status.SIZE_LIMIT,
            f"The fit{where} has reached the size limit, with {K:,} terms and {M:,} points.",
            "Loosen the tolerance, or fix the inputs whose Sobol indices are small.",
        )
    if not _has_had_its_chance(level):
        return None
    exhausted = np.flatnonzero(
        (level.fit.indices.max(axis=0) >= level.inputs.max_degrees - 1) & ~level.inputs.is_discrete
    )
    if len(exhausted) and level.rate(outputs=output) < constants.STALLED_RATE / 2:
        return Halt(
            Status.SIZE_LIMIT,
            f"The fit{where} has reached the highest degree in input {level.inputs.names[exhausted[0]]!r}.",
            "Truncate that input to the range that matters, or loosen the tolerance.",
        )
    if _is_too_slow(level, output, goal):
        return Halt(
            Status.SLOW_FIT,
            f"The error{where} falls too slowly: it is {error:.1e} after {M:,} points. The model may have a jump, a "
            "kink, numerical noise or many strong interactions, which polynomials fit badly.",
            "Loosen the tolerance, or split the inputs' range at the jump.",
        )
    return None


def repeats_obstacle(level: AdaptiveLevel, is_drawing: bool) -> Halt | None:
    """Where all inputs are discrete, repeats cost nothing, so no budget would end them.

    Drawn ones are some use, since terms are chosen only up to half the number of points.
    """
    z = level.fit.data.z
    if not level.inputs.is_discrete.all():
        return None
    if (whole := terms_of_every_cell(level.inputs, z)) is not None and len(level.fit.indices) < len(whole):
        return None
    has_room = is_drawing and len(z) < 8 * (constants.BASE_POINTS + len(np.unique(z, axis=0)))
    if has_room or len(unseen_cells(level.inputs, z)[1]):
        return None
    cause = "Every probable combination of the inputs' values has been run, so further draws only repeat them."
    return Halt(Status.SIZE_LIMIT, cause, "Loosen the tolerance." * is_drawing)


def _has_had_its_chance(level: AdaptiveLevel) -> bool:
    return level.size >= constants.PATIENCE_POINTS + 40 * len(level.inputs)


def _is_too_slow(level: AdaptiveLevel, output: int, goal: float) -> bool:
    """Whether ten times the most points allowed would miss the goal, if the error fell twice as fast as it has."""
    rate = np.clip(level.rate(span=8, outputs=output), 0, 20)
    error = level.validation.estimate[output] * (level.size / (10 * MAX_POINTS)) ** (2 * rate)
    return _has_had_its_chance(level) and bool(error > goal)
