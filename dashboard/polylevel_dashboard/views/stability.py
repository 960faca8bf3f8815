"""How many points make ‖G − I‖ ≤ ½, as measured and as the theorem has it."""

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource
from bokeh.plotting import figure

from polylevel_dashboard import plots, scripts, style
from polylevel_dashboard.compute.stability import FIXED_DEGREE, MAX_TERMS, QUICK_TRIALS, TRIALS, Need, Stability, study
from polylevel_dashboard.settings import MEASURES
from polylevel_dashboard.spreadsheet import Columns, stacked
from polylevel_dashboard.views.base import View
from polylevel_dashboard.views.clouds import space_controls

_BOUNDS = {"optimal": "linear, K = |Λ|", "arcsine": "K = 2<sup>N</sup>|Λ|", "input": "quadratic, K = |Λ|²"}


class StabilityView(View):
    statement = (
        r"\tfrac{M}{\log M}\ge\tfrac{K}{\kappa_1}\;\Longrightarrow\;\mathbb{P}\big(\|G-I\|>\tfrac12\big)\le\tfrac2M,"
        r"\qquad K=\sup_y w(y){\textstyle\sum_j}\phi_j(y)^2,\qquad\kappa_1=\tfrac{1-\log2}{4}"
    )
    hint = "Raise the degree, and uniform points fall behind. Raise N, and arcsine points do. Optimal points never do."
    needs_N = True

    def controls(self) -> list[pn.viewable.Viewable]:
        return space_controls(self.store)

    def build(self) -> pn.viewable.Viewable:
        self._sources: dict[str, dict[str, ColumnDataSource]] = {}
        self._plots = {
            "chance": self._plot("chance", "linear", "log", "Points M", "Share of trials with ‖G − I‖ ≤ ½"),
            "terms": self._plot("terms", "log", "log", "Terms |Λ|", "M for half of the trials"),
            "inputs": self._plot("inputs", "log", "linear", "Inputs N", "M for half of the trials"),
        }
        self._plots["inputs"].title.text = f"Total degree {FIXED_DEGREE}"
        self._caption = style.html(css_classes=["stability-caption"])
        keys = " &emsp;".join(f"{style.named(name, title)}: {_BOUNDS[name]}" for name, title in MEASURES.items())
        return pn.Column(
            style.html(f"{keys} &emsp;●&#8202;— measured &ensp;- - the theorem's M"),
            pn.Row(
                *(plots.plot_pane(plot, min_height=300) for plot in self._plots.values()), sizing_mode="stretch_both"
            ),
            self._caption,
            sizing_mode="stretch_both",
        )

    def draw(self) -> None:
        store = self.store
        found, outcome = self.require(study, store.N, store.index_set, store.degree, store.seed)
        self._found = found
        for measure in MEASURES:
            curve, threshold = found.curves.get(measure), found.thresholds.get(measure, np.nan)
            measured: Columns = {"x": curve.samples, "y": curve.probability} if curve else {"x": [], "y": []}
            self._sources["chance"][measure].data = measured
            self._sources["chance"][f"{measure}-bound"].data = {"x": [threshold] * 2, "y": [0, 1]}
            for name, needs in (("terms", found.by_terms), ("inputs", found.by_inputs)):
                size, needed, bound = np.reshape(needs.get(measure, ()), (-1, 3)).T
                self._sources[name][measure].data = {"x": size, "y": needed}
                self._sources[name][f"{measure}-bound"].data = {"x": size, "y": bound}
        shown, highest = self._plots, max([1e6, *(need.bound for needs in found.by_terms.values() for need in needs)])
        plots.set_ranges(shown["chance"], plots.decades([found.terms, *found.thresholds.values()]), (-0.04, 1.04))
        plots.set_ranges(shown["terms"], (1.5, 1.3 * MAX_TERMS), (1, plots.decades([highest])[1]))
        plots.set_ranges(shown["inputs"], (0.5, 10.5), (1, 1e8))
        shown["chance"].title.text = f"N = {store.N}, |Λ| = {found.terms}"
        shown["terms"].title.text = f"N = {store.N}, rising degree"
        self._caption.object = self._describe(found) + (outcome.failure or "Running…" * (not outcome.finished))

    def tables(self) -> dict[str, Columns]:
        def needs(size: str, by_measure: dict[str, tuple[Need, ...]]) -> Columns:
            headings = size, "M for half of the trials", "theorem's M"
            parts = {m: dict(zip(headings, zip(*rows, strict=True), strict=True)) for m, rows in by_measure.items()}
            return stacked("measure", parts)

        found = self._found
        chance = {
            measure: {
                "M": c.samples,
                "share stable": c.probability,
                "theorem's M": [found.thresholds[measure]] * len(c.samples),
            }
            for measure, c in found.curves.items()
        }
        return {
            "Probability of stability": stacked("measure", chance),
            "Points against terms": needs("terms", found.by_terms),
            "Points against inputs": needs("N", found.by_inputs),
        }

    def script(self) -> str:
        return scripts.script(
            scripts.space_line(self.store.N, self.store.index_set, self._found.degree),
            f"""
            for measure in {list(MEASURES)}:
                curve = pl.stability_curve(space, measure, trials={TRIALS}, rng={self.store.seed})
                threshold = pl.theorem_sample_size(pl.stability_constant(space, measure))
                print(measure, curve.samples, curve.probability, curve.needed(0.5), threshold)
            """,
        )

    def _plot(self, name: str, y_type: str, x_type: str, across: str, up: str) -> figure:
        plot = plots.live_figure(y_type, x_axis_type=x_type, x_axis_label=across, y_axis_label=up, title=" ")
        sources = self._sources[name] = {}
        for measure in reversed(MEASURES):
            for key in (measure, f"{measure}-bound"):
                sources[key] = ColumnDataSource({"x": [], "y": []}, name=f"{name}-{key}")
            look = {"color": style.COLOURS[measure], "source": sources[measure]}
            plot.line("x", "y", line_width=2, line_dash="dashed", **look | {"source": sources[f"{measure}-bound"]})
            plot.line("x", "y", line_width=3, **look)
            plot.scatter("x", "y", size=7, **look)
        return plot

    def _describe(self, found: Stability) -> str:
        held = f"The degree is held at {found.degree}, to stay within {MAX_TERMS} terms. " * (
            found.degree < self.store.degree
        )
        return (
            f'<span class="quiet">{held}{TRIALS} trials on the left, with each measure\'s own K; {QUICK_TRIALS} on '
            "the right, with its general bound on K. A good fit needs far fewer points than this test does. </span>"
        )
