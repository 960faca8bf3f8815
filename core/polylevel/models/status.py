"""Why a study has ended."""

from enum import Enum


class Status(Enum):
    """How a study stands. Compare `result.status` with these; `result.message` is for people.

    Attributes
    ----------
    RUNNING
        It has not ended.
    CONVERGED
        The error meets the tolerance, and all checks have been made.
    WORK_SPENT, TIME_SPENT
        `max_work` or `max_time` ended it. That is the usual end where a budget is the only goal.
    STOPPED
        `should_stop` or Ctrl-C ended it.
    FAILED_RUNS
        Runs of a `Study` were told as NaN.
    NOISY, ROUND_OFF
        The model's own values do not allow the tolerance.
    SLOW_FIT, SIZE_LIMIT, ILL_CONDITIONED
        Polynomials or points converge too slowly, have reached a limit, or do not determine a fit.
    SLOW_LEVELS, FINEST_LEVEL
        The levels converge too slowly or not at all, or have run out.
    HEAVY_TAILS
        An input's tails, or the output's, rule the tolerance out.
    PLAN_FALLS_SHORT
        A plan was carried out, and does not meet the tolerance.
    ESTIMATED, NO_ESTIMATE, NO_FIT
        A table was fitted with an error estimate, without one, or to no avail.
    """

    RUNNING = "running"
    CONVERGED = "converged"
    WORK_SPENT = "work spent"
    TIME_SPENT = "time spent"
    STOPPED = "stopped"
    FAILED_RUNS = "failed runs"
    NOISY = "noisy"
    ROUND_OFF = "round-off"
    SLOW_FIT = "slow fit"
    SIZE_LIMIT = "size limit"
    ILL_CONDITIONED = "ill conditioned"
    SLOW_LEVELS = "slow levels"
    FINEST_LEVEL = "finest level"
    HEAVY_TAILS = "heavy tails"
    PLAN_FALLS_SHORT = "plan falls short"
    ESTIMATED = "estimated"
    NO_ESTIMATE = "no estimate"
    NO_FIT = "no fit"


class Halt(Exception):
    """A study cannot go on."""

    def __init__(self, status: Status, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.status = status
        self.cause = cause
        self.remedy = remedy
