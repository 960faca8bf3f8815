"""The methods' work side by side, and what levels have saved, in words."""

from polylevel_dashboard import formats, style
from polylevel_dashboard.compute.experiment import Progress, Trace
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.settings import METHODS


def describe_race(progress: Progress, unit: str, has_levels: bool) -> str:
    works = {method: _work(trace) for method, trace in progress.traces.items()}
    notes = {method: "" if trace.converged else " so far" for method, trace in progress.traces.items()}
    adaptive = progress.traces["adaptive"]
    if "single-level" not in works and adaptive.result and adaptive.converged and adaptive.result.saving:
        works["single-level"] = works["adaptive"] * adaptive.result.saving
        notes["single-level"] = ", estimated"
    if not has_levels:
        return explain("<p>This problem has only one [level], so there is nothing for levels to save.</p>")
    rows = []
    for method, work in works.items():
        width = work / max(*works.values(), 1e-300)
        bar = f'<span class="bar" style="width:{width:.1%};background:{style.COLOURS[method]}"></span>'
        figure = f"<b>{formats.number(work)}</b> {unit}{notes[method]}"
        rows.append(f"<span>{style.named(method, METHODS[method])}</span><span>{figure}</span><span>{bar}</span>")
    return f'<div class="race">{"".join(rows)}</div><p class="saving">{explain(_saving(progress, works))}</p>'


def _work(trace: Trace) -> float:
    return trace.result.work + trace.result.reused_work if trace.result else 0.0


def _saving(progress: Progress, works: dict[str, float]) -> str:
    done = [method for method, trace in progress.traces.items() if trace.converged and method != "single-level"]
    single = progress.traces.get("single-level")
    ratios = {method: works.get("single-level", 0) / works[method] for method in done}
    if not done or not ratios[done[0]] or (single and not single.converged and min(ratios.values()) <= 1):
        return "The bars are each method's [work]. A saving can be told only between methods that reach the tolerance."
    if single is None:
        return f"<b>By its own estimate, [multilevel] took {_compared(ratios['adaptive'])} a [single-level] would.</b>"
    bound = "" if single.converged else "at least "
    adaptive = bound + _compared(ratios["adaptive"]) if "adaptive" in ratios else ""
    if "theorem" not in ratios:
        return f"<b>For the same tolerance, the [adaptive] method took {adaptive} a single level.</b>"
    # These two differ in nothing but their levels, so only their ratio is what levels save.
    text = f"<b>By the [theorem]'s rule, [multilevel] took {bound}{_compared(ratios['theorem'])} a single [level].</b>"
    if adaptive:
        result = progress.traces["adaptive"].result
        predicts = " and predicts the finest corrections" if result and result.extrapolated else ""
        text += f" That is what levels alone {'save' if ratios['theorem'] > 1 else 'do here'}."
        text += f" The [adaptive] form also drops unneeded terms{predicts}, and took {adaptive} a single level."
    return text


def _compared(ratio: float) -> str:
    if 1 / 1.2 < ratio < 1.2:
        return "about as much [work] as"
    return f"{formats.rough(max(ratio, 1 / ratio))} times {'less' if ratio > 1 else 'more'} [work] than"
