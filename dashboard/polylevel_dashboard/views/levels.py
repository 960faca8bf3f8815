"""One method's statistics and its table of levels, as HTML."""

import math
from html import escape

import numpy as np

import polylevel as pl
from polylevel_dashboard import formats, style
from polylevel_dashboard.compute.experiment import Progress, Trace
from polylevel_dashboard.glossary import explain

_HEADER = ("[level|Level]", "[degree|Degree]", "[term|Terms]", "[run|Runs]", "[G−I]", "[work|Work]")


def describe_levels(progress: Progress, method: str) -> str:
    trace = progress.traces[method]
    result = trace.result
    if result is None:
        return ""
    mean, std = (f"true {formats.number(value, 4)}" for value in progress.exact) if progress.exact else ("", "")
    true_error = trace.points[-1].true_error
    true = f"true {formats.rough(true_error)}" if math.isfinite(true_error) else "true error unknown"
    tiles = style.tiles(
        (explain("[μ|Mean]"), formats.number(result.surrogate.mean, 4), mean),
        (explain("[std|Standard deviation]"), formats.number(result.surrogate.std, 4), std),
        (explain("[bound|Error bound]"), formats.rough(result.error), true),
        ("Time", formats.duration(result.seconds), ""),
    )
    total = result.work + result.reused_work
    colour = style.COLOURS[method]
    rows = [
        (
            f"<b>{level.level}</b>" + (f" ({escape(formats.mesh(level.label))})" if level.label else ""),
            str(level.degree),
            f"{level.terms:,}",
            f"{level.samples:,}",
            formats.number(round(deviation, 2)),
            style.bar(level.work / total, colour),
        )
        for level, deviation in zip(result.levels, trace.deviations, strict=True)
    ]
    for title, work in _other_work(trace, result).items():
        if work > total / 500:
            rows.append((explain(title), "", "", "", "", style.bar(work / total, colour)))
    return tiles + style.table(_HEADER, rows) + style.footnote(explain(_notes(result, max(trace.deviations))))


def _other_work(trace: Trace, result: pl.Result) -> dict[str, float]:
    abandoned = min(result.work + result.reused_work - trace.points[-1].work, result.other_work)
    kind = {"adaptive": "[checks|Checks]", "theorem": "[checks|Checks]"}.get(result.method, "Coarser tries, [checks]")
    if result.dropped_levels:
        kind = "Dropped levels, [checks]"
    return {kind: result.other_work - abandoned, "Abandoned step": abandoned}


def _notes(result: pl.Result, deviation: float) -> str:
    notes = []
    first, last = result.levels[0], result.levels[-1]
    if first.samples > 2 * last.samples:
        notes.append(
            "Most runs are coarse: level 0 finds the shape cheaply, and finer levels fit only a small [correction]."
            if first.level == 0
            else "Most runs are coarse, since finer levels fit only a small [correction]."
        )
    if np.ndim(result.polynomial_error):
        notes.append(f"Of {len(result.polynomial_error)} outputs, the one furthest from its tolerance is shown.")
    if result.reused_work:
        notes.append(f"Work of {formats.number(result.reused_work)} came from the store.")
    if result.extrapolated:
        notes.append("The corrections shrink steadily, so the remaining ones are [extrapolation|predicted and added].")
    if result.dropped_levels:
        notes.append(f"Dropped because they did not help: level {', '.join(map(str, result.dropped_levels))}.")
    if deviation > 0.5:
        notes.append("[G−I] is the points' imbalance. Above ½ a fit can still be good, and fresh runs test it.")
    return " ".join(notes)
