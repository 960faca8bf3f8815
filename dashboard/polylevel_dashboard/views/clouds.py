"""Points from the three measures, how they differ, and what that does to a fit."""

from functools import partial
from typing import Any

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource

from polylevel_dashboard import formats, layout, scripts, style
from polylevel_dashboard.compute.clouds import MAX_POINTS, MAX_TERMS, Clouds, Trials, draw_clouds, try_fits
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.plots.chart import Chart
from polylevel_dashboard.plots.sketch import Drawing, Series, Sketch
from polylevel_dashboard.settings import MEASURES
from polylevel_dashboard.spreadsheet import Columns, stacked
from polylevel_dashboard.views.base import View, standing
from polylevel_dashboard.views.pair import Pair
from polylevel_dashboard.views.space import SpaceChoice
from polylevel_dashboard.widgets import controls
from polylevel_dashboard.widgets.number import NumberField

_BINS = 20
#: A fit counts as good within this factor of the best polynomial's error.
_GOOD = 1.5
_EDGE = 0.9
#: Up to this many inputs, optimal and arcsine points differ little.
_ALIKE = 2
_BORDERS: dict[str, Any] = {"min_border_left": 12, "min_border_right": 0, "min_border_top": 6, "min_border_bottom": 6}


class CloudsView(View):
    lead = (
        "Where should the [run|runs] go? A polynomial swings most near the edges, so [optimal] points crowd there to "
        "pin it down, and get smaller [w|weights] to make up for it."
    )
    hint = "Raise the [degree], and [input|uniform] points fall behind. Raise [N] to 6, and [arcsine] points do too."
    statement = (
        "optimal: [ρ] = ∑<sub><i>j</i></sub> [φ]<sub><i>j</i></sub>² / |[Λ]|",
        "[w] = 1/[ρ]",
        "[G]<sub><i>jk</i></sub> = ∑ [w] [φ]<sub><i>j</i></sub> [φ]<sub><i>k</i></sub> / [M]",
    )

    def settings(self) -> set[str]:
        return {"N", "seed"}

    def controls(self) -> list[pn.viewable.Viewable]:
        self._pair = Pair(self.store)
        self._space = SpaceChoice(self.store, MAX_TERMS)
        counts = {"Draw 1": 1, "Draw 100": 100, "Reset": -MAX_POINTS}
        buttons = [controls.button(label, partial(self._add, count), align="end") for label, count in counts.items()]
        count = NumberField.linked(self.store.param.M, label="Points M", width=90, margin=(10, 4, 6, 10))
        return [*self._space.widgets, pn.Row(count, *buttons, margin=0), pn.Row(*self._pair.widgets, margin=0)]

    def build(self) -> pn.viewable.Viewable:
        self._clouds: Clouds | None = None
        self._sources = {name: ColumnDataSource({"x": [], "y": []}, name=f"cloud-{name}") for name in MEASURES}
        self._charts = {name: Chart(150, layout.height(505, 170, 460), is_square=True, **_BORDERS) for name in MEASURES}
        for measure, chart in self._charts.items():
            chart.plot.scatter("x", "y", source=self._sources[measure], color=style.COLOURS[measure], line_width=0)
            chart.set_ranges((-1.04, 1.04), (-1.04, 1.04))
            chart.plot.axis.visible = chart.plot.grid.visible = False
        low = layout.height(540, 190, 360)
        self._sketches = {
            "Marginal densities": Sketch("marginals", 290, low),
            "Ratio of the densities": Sketch("ratio", 290, low),
            "Error of a fit": Sketch("fits", 290, low, "xy"),
            "Spectra": Sketch("spectra", 290, low),
        }
        self._words = style.html(css_classes=["clouds-caption"])
        self._verdict = style.html(css_classes=["clouds-verdict"])
        marginals, ratio, fits, spectra = (sketch.layout for sketch in self._sketches.values())
        return layout.stack(
            layout.flow(*(chart.layout for chart in self._charts.values()), layout.wanting(240, self._words)),
            layout.flow(marginals, ratio, fits, spectra, layout.wanting(290, self._verdict), align="flex-end"),
        )

    def draw(self) -> None:
        store = self.store
        self._space.refresh()
        pair = self._pair.offer([f"y{j + 1}" for j in range(store.N)])
        space = store.N, store.index_set, self._space.degree
        fits = self.tasks.need(try_fits, *space, store.seed)
        clouds, _ = self.require(draw_clouds, *space, store.M, pair, store.seed, doing="Drawing points")
        if clouds is not self._clouds:
            self._draw_clouds(clouds)
        self._clouds = clouds
        trials = fits.value or dict.fromkeys(MEASURES, ())
        self._sketches["Error of a fit"].draw(_fits(trials, clouds.terms, store.M))
        self._words.object = self._describe(clouds)
        self._verdict.object = _verdict(trials) if fits.finished and fits.value else standing(fits, "Trying fits")

    def tables(self) -> dict[str, Columns]:
        clouds = self._clouds
        assert clouds is not None
        points = {
            measure: dict(zip(clouds.names, cloud.points.T, strict=True)) | {"weight": cloud.weights}
            for measure, cloud in clouds.by_measure.items()
        }
        spectra = {measure: cloud.eigenvalues for measure, cloud in clouds.by_measure.items()}
        others = {title: sketch.table() for title, sketch in self._sketches.items() if title != "Spectra"}
        return {"Sample points": stacked("measure", points), "Eigenvalues": spectra, **others}

    def script(self) -> str:
        store = self.store
        return scripts.script(
            scripts.space_line(store.N, store.index_set, self._space.degree),
            f"""
            M = {store.M}
            for measure in {list(MEASURES)}:
                y, w = pl.sample(space, {MAX_POINTS}, measure, rng={store.seed})
                eigenvalues = np.linalg.eigvalsh(pl.gram_matrix(space, y[:M], w[:M])) if M else np.zeros(len(space))
                print(measure, "|G - I| =", np.abs(eigenvalues - 1).max())
            """,
        )

    def _add(self, count: int, _: object) -> None:
        self.store.M = min(max(self.store.M + count, 0), MAX_POINTS)

    def _draw_clouds(self, clouds: Clouds) -> None:
        for measure, cloud in clouds.by_measure.items():
            chart = self._charts[measure]
            self._sources[measure].data = {"x": cloud.points[:, 0].copy(), "y": cloud.points[:, 1].copy()}
            chart.plot.renderers[0].glyph.size = float(np.clip(100 / np.sqrt(len(cloud.points) + 1), 2, 8))
            axes = f'<span class="quiet">{clouds.names[0]} →, {clouds.names[1]} ↑</span>'
            chart.caption(style.named(measure, MEASURES[measure]), axes)
        self._sketches["Marginal densities"].draw(_marginals(clouds))
        self._sketches["Ratio of the densities"].draw(_ratio(clouds, self.store.N > 1))
        self._sketches["Spectra"].draw(_spectra(clouds))

    def _describe(self, clouds: Clouds) -> str:
        M = self.store.M
        text = f"{formats.count(M, 'point')} for {formats.count(clouds.terms, 'term')}: "
        text += f"{formats.rough(M / clouds.terms)} points a [term]. {self._space.note}"
        if clouds.terms > M:
            text += " With fewer points than terms there is no fit: [G] is singular."
        rows = []
        for measure, cloud in clouds.by_measure.items():
            is_outer = np.abs(cloud.points) > _EDGE
            edge = is_outer[:, 0].mean() if M else np.nan
            corner = is_outer.all(axis=1).mean() if M and self.store.N > 1 else np.nan
            deviation = formats.rough(np.abs(cloud.eigenvalues - 1).max())
            rows.append((style.named(measure, MEASURES[measure]), *map(formats.percent, (edge, corner)), deviation))
        header = "", f"Outer tenth of {clouds.names[0]}", "In the corners", "[G−I]"
        note = "[arcsine|Arcsine] points crowd the ends of every input at once; [optimal] ones only as the terms need. "
        if self.store.N <= _ALIKE:
            note += "With so few inputs the two are nearly alike. They part ways as [N] rises."
        return f"<p>{explain(text)}</p>{style.table(header, rows)}{style.footnote(explain(note))}"


def _label(measure: str) -> str:
    return f"[{measure}|{MEASURES[measure]}]"


def _marginals(clouds: Clouds) -> Drawing:
    edges = np.linspace(-1, 1, _BINS + 1)
    series = []
    for measure, cloud in reversed(clouds.by_measure.items()):
        heights = np.histogram(cloud.points[:, 0], edges)[0] * _BINS / max(len(cloud.points), 1)
        series.append(Series("", np.repeat(edges, 2)[1:-1], np.repeat(heights, 2), style.COLOURS[measure], width=1))
        line = "dashed" if measure == "optimal" else "solid"
        series.append(Series(_label(measure), clouds.grid, cloud.density, style.COLOURS[measure], line))
    title = "[ρ|Density] and histogram"
    return Drawing(title, clouds.names[0], "Times the uniform", series, y_range=(0, 4))


def _ratio(clouds: Clouds, has_pair: bool) -> Drawing:
    optimal, arcsine = (clouds.by_measure[measure] for measure in ("optimal", "arcsine"))
    series = [
        Series("", [-1.0, 1.0], [1, 1], style.GREY, "dashed", width=1.5),
        Series("Along one input", clouds.grid, optimal.density / arcsine.density, style.GREY),
    ]
    if has_pair:
        ratio = optimal.diagonal / arcsine.diagonal
        series.append(Series("From corner to corner", clouds.grid, ratio, style.COLOURS["adaptive"]))
    return Drawing("Optimal ÷ arcsine", clouds.names[0], "Ratio of densities", series, y_range=(0, 2))


def _spectra(clouds: Clouds) -> Drawing:
    rank = np.arange(1, clouds.terms + 1)
    series = [
        Series("", rank, cloud.eigenvalues, style.COLOURS[measure])
        for measure, cloud in reversed(clouds.by_measure.items())
    ]
    for label, limit in (("[G−I] ≤ ½ between these", 0.5), ("", 1.5)):
        series.append(Series(label, rank[[0, -1]], [limit] * 2, style.GREY, "dashed", width=1.5))
    values = np.concatenate([own.y for own in series])
    heights = (0.0, 1.1 * min(values.max(), 5))
    return Drawing("[eigenvalue|Eigenvalues] of [G]", "From least to greatest", "Eigenvalue", series, y_range=heights)


def _fits(trials: Trials, terms: int, M: int) -> Drawing:
    series = []
    for measure, own in reversed(trials.items()):
        sizes, excess, deviations = np.reshape(own, (-1, 3)).T
        series.append(Series(_label(measure), sizes, excess, style.COLOURS[measure]))
        series.append(Series("", sizes[deviations <= 0.5], excess[deviations <= 0.5], style.COLOURS[measure], None, 9))
    series.append(Series("Dots: [G−I] ≤ ½", [], [], style.GREY, None, 9))
    series.append(Series("Now", [M or np.nan] * 2, [0.5, 200], style.GREY, "dashed", width=1.5))
    ranges = (min(terms, 40), 1.2 * MAX_POINTS), (0.8, 120)
    return Drawing("Fitting the bump 1/(1 + 25 mean [y]²)", "Points M", "Error ÷ best possible", series, "xy", *ranges)


def _verdict(trials: Trials) -> str:
    def first_from(sizes: list[int], holds: list[bool]) -> str:
        """The least M from which it holds throughout."""
        start = max((place + 1 for place, does in enumerate(holds) if not does), default=0)
        return f"{sizes[start]:,}" if start < len(sizes) else f"over {MAX_POINTS:,}"

    rows = []
    for measure, own in trials.items():
        sizes = [trial.M for trial in own]
        good = first_from(sizes, [trial.excess <= _GOOD for trial in own])
        stable = first_from(sizes, [trial.deviation <= 0.5 for trial in own])
        rows.append((style.named(measure, MEASURES[measure]), stable, good))
    header = "Points needed", "For the guarantee, [G−I]&nbsp;≤&nbsp;½", f"For this fit within {_GOOD} times the best"
    text = "[G−I]&nbsp;≤&nbsp;½ guarantees a good fit of any function, but a fit can be good well before that: only "
    text += "[eigenvalue|eigenvalues] near 0 do harm. That is why a converged result may show a larger figure. "
    text += "“Optimal” is about that guarantee; on one function and one draw, other points can win."
    return f'{style.table(header, rows)}<p style="margin-top:6px">{explain(text)}</p>'
