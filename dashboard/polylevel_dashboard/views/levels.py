"""One method's statistics and its table of levels, as HTML."""

import math
from html import escape

import numpy as np

import polylevel as pl
from polylevel_dashboard import style
from polylevel_dashboard.compute.experiment import Progress

_HEADER = ("Level, mesh", "Degree", "Terms", "Samples", "‖G − I‖", "Share of work")


def describe_levels(progress: Progress, method: str, unit: str) -> str:
    trace = progress.traces[method]
    result = trace.result
    if result is None:
        return ""
    mean, std = (f"true ≈ {value:.4g}" for value in progress.exact) if progress.exact else ("", "")
    true_error = trace.points[-1].true_error
    true = f"true {style.scientific(true_error)}" if math.isfinite(true_error) else "true error unknown"
    tiles = style.tiles(
        ("Mean", f"{result.surrogate.mean:.5g}", mean),
        ("Standard deviation", f"{result.surrogate.std:.5g}", std),
        ("Error bound", style.scientific(result.error), true),
        (f"Work, {unit}", style.scientific(result.work), f"{result.seconds:.2f} s"),
    )
    rows = [
        (
            f"{level.level}&ensp;{escape(level.label)}",
            str(level.degree),
            f"{level.terms:,}",
            f"{level.samples:,}",
            f"{deviation:.2f}",
            style.bar(level.work / (result.work + result.reused_work), style.COLOURS[method]),
        )
        for level, deviation in zip(result.levels, trace.deviations, strict=True)
    ]
    if result.other_work > (total := result.work + result.reused_work) / 200:
        rows.append(("Other runs", "", "", "", "", style.bar(result.other_work / total, style.COLOURS[method])))
    notes = _notes(result, max(trace.deviations))
    return tiles + style.table(_HEADER, rows) + style.footnote(notes)


def _notes(result: pl.Result, deviation: float) -> str:
    notes = []
    if np.ndim(result.polynomial_error):
        notes.append(f"Of {len(result.polynomial_error)} outputs, the one furthest from its tolerance is shown.")
    if result.reused_work:
        notes.append(f"Work of {style.scientific(result.reused_work)} more came from the store.")
    if result.extrapolated:
        notes.append("The differences shrink steadily, so the result is extrapolated past the finest level.")
    if result.dropped_levels:
        notes.append(f"Dropped because they did not help: level {', '.join(map(str, result.dropped_levels))}.")
    if result.method == "single-level":
        notes.append("The other runs are the coarser meshes that were tried first, the bias estimate, and the checks.")
    elif result.converged and result.other_work:
        notes.append("The other runs check the result at the extremes and on a finer level.")
    if deviation > 0.5:
        criterion = "‖G − I‖ ≤ ½".replace(" ", "&nbsp;")
        notes.append(f"{criterion} takes many more samples than a good fit does; new points check each fit instead.")
    return " ".join(notes)
