"""Why a method has ended, and what to do about it with the controls that the page has."""

import polylevel as pl
from polylevel_dashboard.settings import Settings

_OUT_OF_TIME = (pl.Status.STOPPED, pl.Status.TIME_SPENT)
_HARD_FIT = (pl.Status.SLOW_FIT, pl.Status.SIZE_LIMIT, pl.Status.ILL_CONDITIONED)
_CAUSES = {
    **dict.fromkeys(_OUT_OF_TIME, "Its share of the time budget ran out."),
    pl.Status.FINEST_LEVEL: "Even this problem's finest mesh is not accurate enough.",
    pl.Status.SLOW_LEVELS: "Finer meshes gain too little to reach the tolerance.",
    pl.Status.SLOW_FIT: "Higher degrees gain too little to reach the tolerance.",
    pl.Status.SIZE_LIMIT: "Its next fit would have too many terms or points.",
    pl.Status.ILL_CONDITIONED: "Its points no longer determine a fit.",
    pl.Status.ROUND_OFF: "The error is down to the solver's round-off.",
    pl.Status.NOISY: "The error is down to the solver's own noise.",
}


def ending(result: pl.Result, settings: Settings) -> str:
    """For a result that has not converged. The remedies for a model of one's own may lie in its file."""
    status = result.status
    if status not in _CAUSES or (settings.problem.is_own and status not in _OUT_OF_TIME):
        return result.reason
    remedies = ["loosen the tolerance"]
    if status in _OUT_OF_TIME and settings.can_wait_longer:
        remedies.insert(0, "raise the time budget")
    elif status in _HARD_FIT or status in _OUT_OF_TIME:
        remedies += fewer_inputs(settings)
    return f"{_CAUSES[status]} {either(remedies)}"


def fewer_inputs(settings: Settings) -> list[str]:
    """That remedy, if the problem has a slider for it that can still go down."""
    values = dict(zip(settings.problem.controls, settings.setup.values, strict=True))
    return ["lower N"] if values.get("N", 1) > 1 or values.get("modes", 5) > 5 else []


def either(remedies: list[str]) -> str:
    sentence = ", or ".join(remedies)
    return f"{sentence[0].upper()}{sentence[1:]}."
