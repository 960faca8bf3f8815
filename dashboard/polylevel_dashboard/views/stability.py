"""How many points make ‖G − I‖ ≤ ½, as measured and as the theorem has it."""

import math

import numpy as np
import panel as pn

from polylevel_dashboard import formats, layout, scripts, style
from polylevel_dashboard.compute.stability import FIXED_DEGREE, MAX_TERMS, QUICK_TRIALS, TRIALS, Need, Stability, study
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.plots.ranges import decades
from polylevel_dashboard.plots.sketch import Drawing, Series, Sketch
from polylevel_dashboard.settings import MEASURES
from polylevel_dashboard.spreadsheet import Columns, stacked
from polylevel_dashboard.views.base import View, standing
from polylevel_dashboard.views.space import SpaceChoice

_BOUNDS = {"optimal": "|[Λ]|", "arcsine": "2<sup>[N]</sup> |[Λ]|", "input": "|[Λ]|²"}
_HEADER = ("Dots: measured. Dashed: the theorem", "[M] for half of the trials", "The theorem's [M]", "[K] is at most")


class StabilityView(View):
    lead = "How many points guarantee a good fit? Each trial draws [M] points, and passes if [G−I]&nbsp;≤&nbsp;½."
    hint = (
        "Raise the [degree], and uniform points fall behind. Raise [N], and arcsine points do. Optimal ones never do."
    )
    statement = (
        "if [M] / log [M] ≥ [K]/[κ], a trial fails with probability at most 2/[M]",
        "[K] = max [w] ∑<sub><i>j</i></sub> [φ]<sub><i>j</i></sub>²",
        "[κ] = (1 − log 2)/4",
    )

    def settings(self) -> set[str]:
        return {"N", "seed", "run"}

    def controls(self) -> list[pn.viewable.Viewable]:
        self._space = SpaceChoice(self.store, MAX_TERMS)
        return self._space.widgets

    def build(self) -> pn.viewable.Viewable:
        height = layout.height(470, least=240)
        logs = {"chance": "x", "terms": "xy", "inputs": "y"}
        self._sketches = {name: Sketch(name, 240, height, axes) for name, axes in logs.items()}
        self._caption = style.html(css_classes=["stability-caption"], max_width=760)
        return layout.stack(
            self._caption, layout.flow(*(own.layout for own in self._sketches.values()), align="flex-end")
        )

    def draw(self) -> None:
        store = self.store
        self._space.refresh()
        arguments = store.N, store.index_set, self._space.degree, store.seed
        found, outcome = self.require(study, *arguments, doing="Running trials")
        self._found = found
        done = f"Done: {TRIALS} trials at each M in the first plot, and {QUICK_TRIALS} in the others."
        self.status = standing(outcome, "Running trials", f"{done} {self._space.note}")

        chances = []
        for measure, curve in found.curves.items():
            colour = style.COLOURS[measure]
            chances.append(Series("", curve.samples, curve.probability, colour, dots=6))
            chances.append(Series("", [found.thresholds[measure]] * 2, [0.0, 1.0], colour, "dashed", width=2))
        sizes = decades([found.terms, *found.thresholds.values()])
        title = f"Degree {self._space.degree}, {formats.count(found.terms, 'term')}"
        self._sketches["chance"].draw(Drawing(title, "Points M", "Share that pass", chances, "x", sizes, (-0.04, 1.04)))
        highest = max([1e6, *(need.bound for needs in found.by_terms.values() for need in needs)])
        ranges = (1, 1.3 * MAX_TERMS), (1, decades([highest])[1])
        title = f"As the degree rises, with [N] = {store.N}"
        self._sketches["terms"].draw(Drawing(title, "Terms", "Points M needed", _needs(found.by_terms), "xy", *ranges))
        title = f"As [N] rises, with degree {FIXED_DEGREE}"
        drawing = Drawing(title, "Inputs N", "Points M needed", _needs(found.by_inputs), "y", (0.5, 10.5), (1, 1e8))
        self._sketches["inputs"].draw(drawing)
        self._caption.object = _describe(found)

    def tables(self) -> dict[str, Columns]:
        def needs(size: str, by_measure: dict[str, tuple[Need, ...]]) -> Columns:
            headings = size, "M for half of the trials", "theorem's M"
            parts = {m: dict(zip(headings, zip(*rows, strict=True), strict=True)) for m, rows in by_measure.items()}
            return stacked("measure", parts)

        found = self._found
        chance = {
            measure: {
                "M": curve.samples,
                "share stable": curve.probability,
                "theorem's M": [found.thresholds[measure]] * len(curve.samples),
            }
            for measure, curve in found.curves.items()
        }
        return {
            "Probability of stability": stacked("measure", chance),
            "Points against terms": needs("terms", found.by_terms),
            "Points against inputs": needs("N", found.by_inputs),
        }

    def script(self) -> str:
        return scripts.script(
            scripts.space_line(self.store.N, self.store.index_set, self._space.degree),
            f"""
            for measure in {list(MEASURES)}:
                curve = pl.stability_curve(space, measure, trials={TRIALS}, rng={self.store.seed})
                threshold = pl.theorem_sample_size(pl.stability_constant(space, measure))
                print(measure, curve.samples, curve.probability, curve.needed(0.5), threshold)
            """,
        )


def _needs(by_measure: dict[str, tuple[Need, ...]]) -> list[Series]:
    series = []
    for measure in reversed(MEASURES):
        size, needed, bound = np.reshape(by_measure.get(measure, ()), (-1, 3)).T
        series.append(Series("", size, needed, style.COLOURS[measure], dots=6))
        series.append(Series("", size, bound, style.COLOURS[measure], "dashed", width=2))
    return series


def _describe(found: Stability) -> str:
    rows = [
        (
            style.named(measure, title),
            formats.rough(found.curves[measure].needed() if measure in found.curves else math.nan),
            formats.rough(found.thresholds.get(measure, math.nan)),
            explain(_BOUNDS[measure]),
        )
        for measure, title in MEASURES.items()
    ]
    return style.table(_HEADER, rows)
