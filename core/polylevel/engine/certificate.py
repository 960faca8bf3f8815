"""The error's parts, the evidence that is still missing, and what stands in the way. One for every method."""

from functools import cached_property

import numpy as np

from polylevel import constants
from polylevel.engine.bias import Limit, assess_limit, with_look_ahead
from polylevel.engine.compression import MOST_MODES, Compression
from polylevel.engine.estimate import Estimate, PolynomialSum, error_of
from polylevel.engine.probes import INTERIOR, Probes
from polylevel.least_squares.validation import ROUND_OFF
from polylevel.models.budget import Budget
from polylevel.models.runs import Batch
from polylevel.models.status import Halt, Status
from polylevel.polynomials.families import TAIL_PROBABILITY


class Certificate:
    """Arrays have an entry for each column. With `is_fixed`, the method can add neither levels nor points."""

    def __init__(
        self, estimate: Estimate, compression: Compression, probes: Probes, budget: Budget, is_fixed: bool = False
    ) -> None:
        self.estimate = estimate
        self.L = estimate.levels[-1]
        self.compression = compression
        self._goal = compression.goal
        self._probes = probes
        self._budget = budget
        self._model = budget.model
        self._is_fixed = is_fixed
        self.limit = self._limit()
        self.bias = self.limit.bias
        self.total = estimate.total(self.limit.richardson, self.bias)
        self._loss = compression.loss(estimate.levels) if compression.is_needed else np.zeros(1)
        if compression.is_needed:
            self.total = self.total.pooled(compression.pooled, self._loss)
        self.error = self.total.error
        known_error = np.where(
            np.isfinite(self.error), self.error, np.minimum(self.total.sampling_error, self.total.norm)
        )
        self.tolerance = self._goal.tolerance(self.total.size, self.total.norm, known_error)

    @property
    def meets_tolerance(self) -> bool:
        return self._goal.has_tolerance and bool((self.error <= self.tolerance).all())

    @property
    def negligible_probability(self) -> float:
        """What the tolerance lets runs leave out: of an input's tail, or as a combination of counts."""
        relative = np.min(self.tolerance / np.maximum(self.total.size, self.tolerance))
        return float(constants.BEYOND_REACH * relative**2)

    @property
    def can_deepen(self) -> bool:
        return self._model.max_level > self.L

    @property
    def lacks_levels(self) -> bool:
        # In a plan, the look-ahead has to stand in for one correction.
        least = constants.LEAST_CORRECTIONS - self._is_fixed
        is_open = self._model.is_hierarchy and (self.can_deepen or self._is_fixed)
        return is_open and len(self.estimate.corrections) < least

    @cached_property
    def lacks_points(self) -> dict[int, int]:
        """The levels whose drawn points are too few, and how many more each needs."""
        points = self.estimate.points
        needs = dict.fromkeys(points, 0 if self._model.is_hierarchy else constants.FIDELITY_POINTS)
        if self.is_irregular:
            needs[self.L] = constants.IRREGULAR_POINTS
        needs[min(points)] = self._goal.least_points or constants.BASE_POINTS
        return {level: need - points[level] for level, need in needs.items() if points[level] < need}

    @cached_property
    def is_irregular(self) -> bool:
        """Whether the last correction has another shape than the one before, so that few points misjudge its size."""
        if not self._model.is_hierarchy or self.lacks_levels or not self.estimate.corrections:
            return False
        last = self.estimate.corrections[-1]
        has_vanished = last.size <= 2 * ROUND_OFF * self.compression.pooled(self.estimate.scale)
        return bool(has_vanished.all() or (np.abs(last.cosine) <= constants.ALIGNED)[~has_vanished].any())

    @property
    def is_ready_for_checks(self) -> bool:
        return self.meets_tolerance and not self.lacks_levels and not self.lacks_points

    def missing_checks(self) -> list[Batch]:
        """The runs at the extremes and in unseen cells; then the look-ahead, which the rest set the price of."""
        batches = []
        # A mean on one level has so many points that a few more show nothing.
        if self.total.surrogate is not None or len(self.estimate.levels) > 1:
            batches = self._probes.fixed(self.estimate.levels)
        if not batches and self.total.surrogate is not None and not self._is_fixed:
            batches = self._probes.extremes(self.estimate.levels, self.total.surrogate, always=False)
        if not batches and isinstance(self.estimate, PolynomialSum):
            batches = self._probes.cells(self.estimate.terms[0], self.negligible_probability)
        if self._model.is_hierarchy and self.can_deepen and not self._is_fixed and not batches:
            batches = self._probes.look_ahead(self.estimate.levels, self._budget)
        return batches

    def levels_obstacle(self, output: int) -> Halt | None:
        """Why further levels cannot bring this output's bias down far enough, once the corrections have shown that."""
        if not self._model.is_hierarchy:
            return None
        if not self.can_deepen:
            bias = self.bias[output]
            left = f"leaves a discretisation error of about {bias:.1e}" if bias < np.inf else "shows no convergence yet"
            remedy = (
                "Raise the model's max_level, loosen the tolerance, or pass the levels as a list if the finest is your "
                "target."
            )
            return Halt(Status.FINEST_LEVEL, f"The finest level, {self.L}, {left}.", remedy)
        sizes = np.array([correction.size[output] for correction in self.estimate.corrections])
        window = min(len(sizes) // 2, constants.RECENT_CORRECTIONS)
        # Corrections may grow until a mesh resolves the problem, so the verdict waits while levels are still cheap.
        is_cheap = max(self._budget.cost(self.L) / self._budget.cost(0), 2.0**self.L) < constants.PATIENCE_COST
        if is_cheap or window < constants.LEAST_CORRECTIONS or self.bias[output] <= self.tolerance[output]:
            return None
        if sizes[-window:].max() >= constants.NOISE_RATIO * sizes[-2 * window : -window].max():
            return Halt(
                Status.SLOW_LEVELS,
                f"The levels do not converge: the last differences between them are still about {sizes[-1]:.1e}.",
                "Start from a finer level 0, or check that a higher level is a finer one and that the solver's own "
                "tolerance tightens with it.",
            )
        # Even if every further level did as well as the best recent one, twice over, the levels would run out.
        best = min((sizes[1 - window :] / np.maximum(sizes[-window:-1], 1e-300)).min(), 1)
        if min(sizes[-1], self.bias[output]) * best ** (2 * (self._model.max_level - self.L)) > self.tolerance[output]:
            return Halt(
                Status.SLOW_LEVELS,
                f"The levels converge too slowly, by a factor of {1 / best:.2f} each, to meet the tolerance by level "
                f"{self._model.max_level}.",
                "Refine more from one level to the next, or loosen the tolerance.",
            )
        return None

    def tails_obstacle(self) -> Halt | None:
        """Why a field's lost modes rule the tolerance out or, once the fits are accurate, the inputs' tails do."""
        total = self.total
        if self.compression.is_needed and (is_lossy := (self._loss > self.tolerance) & self.compression.is_full).any():
            name = self.compression.label(int(is_lossy.argmax()))
            cause = f"The field {name} needs more than {MOST_MODES} modes. It may be noisy, or have a moving front."
            return Halt(Status.SIZE_LIMIT, cause, "Loosen the tolerance, or split the field.")
        enough = np.where(np.isinf(total.tail_error), 1e-3 * total.size, self.tolerance / 30)
        is_accurate = np.hypot(total.sampling_error, total.reach_error) < enough
        if total.surrogate is None or not ((total.tail_error > self.tolerance) & is_accurate).any():
            return None
        return self.blame_tails()

    def blame_tails(self) -> Halt:
        surrogate = self.total.surrogate
        assert surrogate is not None
        worst = max(self.total.tails, key=lambda tail: np.max(error_of(tail, surrogate) / self.tolerance))
        name = surrogate.inputs.names[worst.column]
        if np.isinf(worst.shift).any():
            return Halt(
                Status.HEAVY_TAILS,
                f"The output's variance seems to be infinite: it keeps growing with the tails of input {name!r}.",
                "Truncate that input, or approximate a transform of the output, such as its logarithm.",
            )
        return Halt(
            Status.HEAVY_TAILS,
            f"The tails of input {name!r}, beyond the probability {TAIL_PROBABILITY:g} where no runs are made, "
            f"add about {self.total.tail_error.max():.1e} to the error.",
            "Truncate that input, or loosen the tolerance.",
        )

    def _limit(self) -> Limit:
        estimate = self.estimate
        scale = self.compression.pooled(estimate.scale)
        if not self._model.is_hierarchy:
            return Limit.known(np.full_like(scale, np.inf if self.can_deepen else 0))
        declared = estimate.declared_ratio**estimate.stride
        limit = assess_limit(estimate.corrections, scale, declared, estimate.extrapolates)
        if not estimate.corrections:
            return limit
        last_two = self.L - estimate.stride, self.L
        probes = self._probes.on(last_two, INTERIOR)
        return with_look_ahead(limit, probes, last_two, estimate.corrections[-1].size, self.compression.pooled)
