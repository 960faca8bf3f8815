"""Three designs, the credible band as n doubles, and error against work."""

import math

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource, Span

import polylevel as pl
from polylevel_dashboard import formats, layout, scripts, style
from polylevel_dashboard.compute.means import CURRENT_PROBLEM, DESIGNS, TOLERANCE, WAYS, Means, race
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.plots.chart import Chart
from polylevel_dashboard.plots.keys import key, key_of
from polylevel_dashboard.plots.ranges import decades
from polylevel_dashboard.spreadsheet import Columns, renamed, stacked
from polylevel_dashboard.views.base import View, standing
from polylevel_dashboard.views.integrands import FORMULAS
from polylevel_dashboard.widgets import controls

_ESTIMATE = (
    "[μ|<i>μ̂</i>] = ∑ [f]([x]<sub><i>i</i></sub>) / [n]",
    "[band|half-width] = (2.58/[n]) [spectrum|√((1 − <i>n</i>/<i>λ</i>₀) ∑<sub><i>k</i> ≥ 1</sub> "
    "|<i>ŷ<sub>k</sub></i>|²/<i>λ<sub>k</sub></i>)], before calibration",
)
_SHOWN_POINTS = 128
_BAND_FROM = 256
_ENDINGS = {
    pl.Status.WORK_SPENT: "work allowed",
    pl.Status.TIME_SPENT: "time allowed",
    pl.Status.ROUND_OFF: "round-off",
    pl.Status.CONVERGED: "round-off",
    pl.Status.SIZE_LIMIT: "size limit",
    pl.Status.FINEST_LEVEL: "finest mesh",
    pl.Status.SLOW_FIT: "slow fit",
    pl.Status.SLOW_LEVELS: "slow levels",
}


class CubatureView(View):
    lead = (
        "Four ways to the [μ|mean] of a function. Evenly spread points beat independent ones, and know their own error."
    )
    hint = "Go from a smooth integrand to the jump, or to 100 dimensions, and see which way to the mean still wins."

    def settings(self) -> set[str]:
        return {"budget", "seed", "run"} | (self.store.setup_controls if self._is_of_problem else set())

    def controls(self) -> list[pn.viewable.Viewable]:
        self._formula = style.html(css_classes=["integrand"])
        return [controls.select(self.store.param.integrand, "Integrand", width=220), layout.wanting(300, self._formula)]

    def build(self) -> pn.viewable.Viewable:
        self._note = style.html(css_classes=["cubature-note"])
        self._designs = style.html(css_classes=["designs"], max_width=480)
        self._build_band()
        self._build_errors()
        first = layout.wanting(400, layout.stack(self._note, self._errors.layout))
        second = layout.stack(self._designs, controls.switch(self.store.param.design), self._band.layout)
        return layout.flow(first, layout.wanting(320, second, grow=0.6))

    def draw(self) -> None:
        store = self.store
        self.statement = _ESTIMATE
        own = store.setup.problem.statement if self._is_of_problem else FORMULAS[store.integrand.split(",")[0]]
        self._formula.object = f'<div class="formulas">{style.formulas(*own)}</div>'
        self._seconds = store.budget / 15
        subject = store.setup if self._is_of_problem else store.integrand
        means, outcome = self.require(race, subject, store.seed, self._seconds, doing="Adding up")
        if not means.traces:
            cause = f"No way gave a first estimate within {formats.duration(self._seconds)}. Raise the time budget."
            raise self.give_up(outcome.failure or cause, outcome.finished, "Adding up")
        self._means = means
        self._points = {design: pl.cubature_points(design, 2, _SHOWN_POINTS, rng=store.seed) for design in DESIGNS}
        self._designs.object = _draw_designs(self._points)
        self._draw_band(means)
        self._draw_errors(means)
        truth = f"The true mean is {formats.number(means.truth, 7) if math.isfinite(means.truth) else 'unknown'}."
        limit = f"Each way has a fixed allowance of work, and {formats.duration(self._seconds)} of the time budget."
        self.status = standing(outcome, f"{truth} Adding up", f"{truth} {limit}")
        self._note.object = _describe(means)

    def tables(self) -> dict[str, Columns]:
        headings = {"work": f"work in {self._means.unit}", "true": "true error", "bound": "bound"}
        curves = {way: renamed(source.data, headings) for way, source in self._curves.items()}
        return {
            "Designs": stacked("design", {name: {"x": x[:, 0], "y": x[:, 1]} for name, x in self._points.items()}),
            "Credible band": dict(self._band_data.data),
            "Error of the mean": stacked("way", curves),
        }

    def script(self) -> str:
        store = self.store
        budgets = self._means.budgets
        integrand = (
            f"case = pl.problems.integrands()[{store.integrand!r}]\n"
            "model = pl.Model(case.function, pl.Inputs.uniform(case.d, 0, 1), cost=1, cheap=True)"
        )
        return scripts.script(
            scripts.model_line(store.setup) if self._is_of_problem else integrand,
            f"""
            # The tolerance is out of reach, so that the budget ends each run.
            limits = dict(tol={TOLERANCE}, max_time={self._seconds}, rng={store.seed})
            for design in {list(DESIGNS)}:
                for mean in pl.expectation_steps(model, design=design, max_work={budgets["sobol"]}, **limits):
                    print(design, mean.work, mean.estimate, mean.half_width)
            for fit in pl.approximate_steps(model, max_work={budgets["polynomial"]}, **limits):
                print("polynomial", fit.work, fit.surrogate.mean, fit.error)
            """,
        )

    @property
    def _is_of_problem(self) -> bool:
        return self.store.integrand == CURRENT_PROBLEM

    def _build_band(self) -> None:
        self._band = Chart(0, layout.height(540, least=200), "log")
        self._band.set_labels("Points n", "Estimate")
        plot = self._band.plot
        self._band_data = ColumnDataSource({"n": [], "estimate": [], "low": [], "high": []}, name="band")
        area = plot.varea("n", "low", "high", source=self._band_data, alpha=0.3)
        line = plot.line("n", "estimate", source=self._band_data, line_width=3)
        self._band_glyphs = area.glyph, line.glyph
        self._truth = Span(dimension="width", line_color=style.GREY, line_width=2, line_dash="dashed")
        plot.add_layout(self._truth)

    def _build_errors(self) -> None:
        self._errors = Chart(0, layout.height(500, least=240), "log", "log")
        plot = self._errors.plot
        self._curves = {
            way: ColumnDataSource({"work": [], "true": [], "bound": []}, name=f"mean-{way}") for way in WAYS
        }
        for way, source in self._curves.items():
            look = {"source": source, "color": style.COLOURS[way]}
            plot.line("work", "bound", line_width=2, line_dash="dotted", **look)
            plot.line("work", "true", line_width=2.5, **look)
            plot.scatter("work", "true", marker=style.MARKERS[way], size=7, **look)

    def _draw_band(self, means: Means) -> None:
        colour = style.COLOURS[self.store.design]
        trace = [mean for mean in means.traces.get(self.store.design, ()) if mean.half_width < math.inf]
        _, n, estimate, width = np.reshape(trace, (-1, 4)).T
        self._band_data.data = {"n": n, "estimate": estimate, "low": estimate - width, "high": estimate + width}
        area, line = self._band_glyphs
        area.fill_color = line.line_color = colour
        is_known = math.isfinite(means.truth)
        self._truth.update(visible=is_known, location=means.truth if is_known else 0)
        truth = [key("True mean", line="dashed")] if is_known else []
        self._band.caption("The estimate", key("[band]", colour, None, "band", 0.3), *truth)
        self._band.layout.visible = bool(trace)
        if trace:
            # The first few points give so wide a band that its scale would flatten all the rest.
            first = max(min(int(np.searchsorted(n, _BAND_FROM)), len(n) - 1), len(n) // 16)
            centre = means.truth if is_known else estimate[-1]
            reach = 1.5 * width[first]
            self._band.set_ranges((n[first], max(n[-1], 4 * n[first])), (centre - reach, centre + reach))

    def _draw_errors(self, means: Means) -> None:
        for way, source in self._curves.items():
            trace = means.traces.get(way, ())
            source.data = {
                "work": [mean.work for mean in trace],
                "true": [means.true_error(mean) for mean in trace],
                "bound": [mean.half_width if mean.half_width < math.inf else math.nan for mean in trace],
            }
        curves = [source.data for source in self._curves.values()]
        errors = decades(error for curve in curves for error in curve["true"] + curve["bound"])
        self._errors.set_ranges(decades(work for curve in curves for work in curve["work"]), errors)
        self._errors.set_labels(f"Work, in {means.unit}", "Error of the mean")
        truth = [key("True error")] if math.isfinite(means.truth) else []
        ways = (key_of(way, title) for way, title in WAYS.items())
        self._errors.caption("Error against work", *truth, key("Its own bound", line="dotted"), *ways)


def _draw_designs(points: dict[str, np.ndarray]) -> str:
    figures = []
    for design, x in points.items():
        dots = "".join(f'<circle cx="{across:.3f}" cy="{1 - up:.3f}" r="0.016"/>' for across, up in x.tolist())
        look = f'fill="{style.COLOURS[design]}" style="display:block;width:100%;outline:1px solid #888"'
        picture = f'<svg viewBox="0 0 1 1" role="img" aria-label="{len(x)} points" {look}>{dots}</svg>'
        figures.append(f"<div>{explain(f'[{design}|{DESIGNS[design]}]')}{picture}</div>")
    return f'<div style="display:grid;grid-template-columns:repeat(3,1fr);gap:14px">{"".join(figures)}</div>'


def _describe(means: Means) -> str:
    rows = []
    for way, title in WAYS.items():
        _, _, estimate, width = means.traces.get(way, ((math.nan,) * 4,))[-1]
        # Digits that the width leaves open would say nothing.
        digits = np.clip(np.log10(abs(estimate) / (width + 1e-300) + 1) + 2, 2, 10) if math.isfinite(width) else 3
        ending = _ENDINGS.get(means.endings[way], "no progress") if way in means.endings else "…"
        rows.append((style.named(way, title), formats.number(estimate, int(digits)), formats.rough(width), ending))
    return style.table(("", "Estimate", "[band|±]", "Ended by"), rows)
