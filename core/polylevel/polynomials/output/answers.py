"""Quantiles and exceedance probabilities of every output, with intervals that include the surrogate's error."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polylevel._pieces import row_blocks
from polylevel._types import Array, PerOutput, Seed, seed_from, whole_number
from polylevel.polynomials.copula import normal_scores
from polylevel.polynomials.output.scores import ScoreMap
from polylevel.polynomials.output.tail import EVEN_POINTS, LEAST_POINTS, LEAST_PROBABILITY, Sample, Tail
from polylevel.polynomials.output.worst_case import clearable_distance, movable_probability
from polylevel.polynomials.space import Space

#: The intervals allow for this many standard errors of the sampling.
_STANDARD_ERRORS = 3
#: A probability is open if the surrogate's error could change its odds by this factor.
_OPEN_ODDS = 2
#: A quantile is open if that error's interval is wider than these shares of both the standard deviation and its
#: distance from the mean.
_OPEN_SPREAD = 0.5
_OPEN_DISTANCE = 0.1
#: The values, and the standard variables, that are held at a time.
_HELD_ENTRIES = 2**22
_LEAST_SAMPLES = 2**13


class Answer(NamedTuple):
    """`value` is NaN where sampling does not reach."""

    value: PerOutput
    low: PerOutput
    high: PerOutput
    is_open: PerOutput


@dataclass(frozen=True, eq=False)
class OutputLaw:
    space: Space
    #: (K,) or (K, Q), and an L2 error for each output or None.
    coefficients: Array
    error: PerOutput
    held: tuple[int, ...]
    samples: int
    rng: Seed

    def exceedance(self, thresholds: Array) -> Answer:
        if np.isnan(thresholds).any():
            raise ValueError("The threshold is NaN. Give a number in the output's units.")
        return self._for_each(partial(_exceedances, has_ties=any(self.space.inputs.is_discrete)), thresholds)

    def quantile(self, probabilities: Array) -> Answer:
        return self._for_each(_quantiles, checked_probabilities(probabilities))

    def _for_each(self, answers: Callable[["_Output", Array], Iterator[tuple[int, Answer]]], asked: Array) -> Answer:
        table = np.full((4, asked.size, self.coefficients[0].size), np.nan)
        for column, output in enumerate(self._outputs()):
            for row, answer in answers(output, asked.ravel()) if output.is_finite else ():
                table[:, row, column] = answer
        value, low, high, is_open = table.reshape(4, *asked.shape, *self.coefficients.shape[1:])
        return Answer(value, low, high, is_open == 1)

    def _outputs(self) -> Iterator["_Output"]:
        count = max(1 << (whole_number("samples", self.samples, 2, 2**26) - 1).bit_length(), _LEAST_SAMPLES)
        columns = self.coefficients.reshape(len(self.space), -1)
        terms = np.asarray(columns.any(axis=1))
        # A zero polynomial still needs a term.
        terms[0] = True
        scores = ScoreMap.of(self.space, self.held, terms)
        seed = seed_from(self.rng)
        points = _EvenPoints(scores, count, seed)
        errors = np.broadcast_to(0.0 if self.error is None else self.error, columns.shape[1:])
        for group in row_blocks(columns.shape[1], count, _HELD_ENTRIES):
            coefficients = columns[terms, group]
            values = points.values(coefficients)
            for even, own, error in zip(values, coefficients.T, errors[group], strict=True):
                yield _Output(partial(_tail, scores, own, even, points, seed), even, float(error))


def checked_probabilities(given: ArrayLike) -> Array:
    probabilities = np.asarray(given, dtype=float)
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise ValueError(f"Probabilities lie between 0 and 1, not {probabilities.tolist()}. Write 95% as 0.95.")
    return probabilities


class _EvenPoints:
    """Scrambled Sobol' points. With many inputs they are made again when needed, not kept."""

    def __init__(self, scores: ScoreMap, count: int, seed: int) -> None:
        self._scores = scores
        self._count = count
        self._seed = seed
        self._step = min(count, 2 ** (19 - (scores.N - 1).bit_length()))
        self._kept = list(self._make()) if count * scores.N <= _HELD_ENTRIES else None

    def values(self, coefficients: Array) -> Array:
        """(Q, count) for (K, Q) coefficients."""
        values = np.empty((coefficients.shape[1], self._count))
        for start, block in self._kept or self._make():
            values[:, start : start + len(block)] = self._scores.products.apply(
                self._scores.standard(block), coefficients
            ).T
        return values

    def scores_of(self, rows: np.ndarray) -> Array:
        blocks = self._kept or self._make()
        return np.concatenate(
            [block[rows[rows // self._step == start // self._step] - start] for start, block in blocks]
        )

    def _make(self) -> Iterator[tuple[int, Array]]:
        from scipy.stats import qmc

        engine = qmc.Sobol(self._scores.N, rng=self._seed)
        for start in range(0, self._count, self._step):
            yield start, normal_scores(engine.random(self._step))


class _Output(NamedTuple):
    #: The upper tail of the output times a sign.
    tail: Callable[[int], Tail]
    even: Array
    error: float

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.even).all())


def _tail(scores: ScoreMap, coefficients: Array, even: Array, points: _EvenPoints, seed: int, sign: int) -> Tail:
    return Tail(scores, sign * coefficients, sign * even, points.scores_of, np.random.default_rng([seed, sign + 1]))


def _exceedances(output: _Output, thresholds: Array, has_ties: bool) -> Iterator[tuple[int, Answer]]:
    """Each is found from the nearer end, so that a probability close to 1 has a good complement."""
    # With counts, a value can equal the threshold, and must not pass it by round-off.
    thresholds = thresholds + has_ties * (1e-8 * output.even.std() + 1e-13 * abs(output.even.mean()))
    is_low = thresholds < np.median(output.even[:EVEN_POINTS])
    for sign, rows in ((1, np.flatnonzero(~is_low)), (-1, np.flatnonzero(is_low))):
        if not len(rows):
            continue
        tail = output.tail(sign)
        for row in rows[np.argsort(sign * thresholds[rows])]:
            if sign > 0:
                yield row, _exceedance(tail, thresholds[row], output.error)
                continue
            # A value that equals the threshold belongs to the complement.
            mirrored = np.nextafter(-thresholds[row], -np.inf)
            value, low, high, is_open = _exceedance(tail, mirrored, output.error, 0.0)
            yield row, Answer(1 - value, 1 - high, 1 - low, is_open)


def _exceedance(tail: Tail, threshold: float, error: float, negligible: float = np.nan) -> Answer:
    """`negligible` stands for a probability that is below the limit."""
    if abs(threshold) > 1e150:
        certain = float(threshold < 0)
        return Answer(certain, certain, certain, False)
    sample = tail.around_threshold(threshold)
    values, weights = sample
    count = sample.count_above(threshold)
    p = min(float(weights[:count].sum()), 1)
    points = sample.effective_points(count)
    low = max(p - movable_probability(values[:count][::-1], weights[:count][::-1], threshold, error), 0)
    high = min(p + movable_probability(values[count:], weights[count:], threshold, error) * (error > 0), 1)
    if points >= LEAST_POINTS:
        is_open = _OPEN_ODDS * _odds(low) < _odds(p) or _odds(high) > _OPEN_ODDS * _odds(p)
        margin = _STANDARD_ERRORS * np.sqrt((1 - p) / points)
        return Answer(p, low * (1 - margin), min(high * (1 + margin), 1), is_open)
    if not count and tail.maximum <= threshold:
        return Answer(0.0, 0.0, high, high > LEAST_PROBABILITY)
    # All that is known is the probability at the last value that enough points lie beyond.
    resolved = float(weights[: sample.least_count()].sum())
    return Answer(negligible if resolved < 10 * LEAST_PROBABILITY else np.nan, 0.0, min(high + 2 * resolved, 1), False)


def _odds(probability: float) -> float:
    return probability / (1 - probability) if probability < 1 else np.inf


def _quantiles(output: _Output, probabilities: Array) -> Iterator[tuple[int, Answer]]:
    mean = output.even.mean()
    std = output.even.std()
    for sign, beyond in ((1, 1 - probabilities), (-1, probabilities)):
        rows = np.flatnonzero(beyond <= 0.5 if sign > 0 else beyond < 0.5)
        if not len(rows):
            continue
        tail = output.tail(sign)
        for row in rows[np.argsort(-beyond[rows])]:
            value, low, high, width = _quantile(tail, beyond[row], output.error)
            is_open = width > max(_OPEN_SPREAD * std, _OPEN_DISTANCE * abs(sign * value - mean), 1e-12 * abs(mean))
            yield row, Answer(value, low, high, is_open) if sign > 0 else Answer(-value, -high, -low, is_open)


def _quantile(tail: Tail, probability: float, error: float) -> tuple[float, float, float, float]:
    """The value that is passed with this probability, its interval, and the width that the error alone causes."""
    sample = tail.around_probability(probability)
    masses = np.cumsum(sample.weights[: len(sample.weights) * 3 // 4])

    def count_for(mass: float) -> int:
        return int(np.searchsorted(masses, mass))

    count = count_for(probability)
    points = sample.effective_points(count)
    if points < LEAST_POINTS:
        count = sample.least_count()
        is_the_end = probability == 0 or sample.values[count] == sample.values[0]
        value = tail.maximum if is_the_end and tail.maximum < np.inf else np.nan
        low = sample.values[count] - _room(sample, count, error)[0]
        # An L2 error does not bound the largest value.
        return value, low, np.inf if error or np.isnan(value) else value, 0.0
    margin = _STANDARD_ERRORS * np.sqrt((1 - probability) / points)
    down, up = _room(sample, count, error)
    low, value, high = sample.values[[count_for(probability * (1 + side * margin)) for side in (1, 0, -1)]]
    return value, low - down, high + up, down + up


def _room(sample: Sample, count: int, error: float) -> tuple[float, float]:
    """How far down and up the error can move the value that `count` others lie above."""
    values, weights = sample
    origin = values[count]
    return (
        clearable_distance(values[count:], weights[count:], origin, error),
        clearable_distance(values[count::-1], weights[count::-1], origin, error),
    )


def reported(answer: Answer, what: str, asked: Array) -> PerOutput:
    """The values, with a refusal or a warning for those that are out of reach or open."""
    asked = asked.reshape(asked.shape + (1,) * (answer.value.ndim - asked.ndim))

    def first(chosen: np.ndarray) -> str:
        place = np.unravel_index(chosen.argmax(), chosen.shape)
        others = f" (and {chosen.sum() - 1:,} more)" if chosen.sum() > 1 else ""
        return (
            f"{what}({np.broadcast_to(asked, chosen.shape)[place]:.15g}){others} can only be placed between "
            f"{answer.low[place]:.3g} and {answer.high[place]:.3g}"
        )

    # A surrogate of NaN has no interval either, and its result has said why.
    unreached = np.isnan(answer.value) & ~np.isnan(answer.low)
    if unreached.any():
        text = (
            f"{first(unreached)}: sampling reaches probabilities down to {LEAST_PROBABILITY:g}, and less far for an "
            f"event that is a thin shell. Ask nearer in, or use {what}_interval."
        )
        if unreached.all():
            raise ValueError(text)
        warnings.warn(f"{text} It is NaN.", RuntimeWarning, stacklevel=3)
    if answer.is_open.any():
        warnings.warn(
            f"For the model itself, {first(answer.is_open)}: the surrogate's error leaves it open. Tighten the "
            "tolerance, or run the model there.",
            RuntimeWarning,
            stacklevel=3,
        )
    return answer.value[()]
