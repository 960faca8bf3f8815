"""The terms that each level chose: as a picture for each level or, with one input, as size against degree."""

from html import escape

import numpy as np
import panel as pn

import polylevel as pl
from polylevel_dashboard import formats, layout, scripts, style
from polylevel_dashboard.glossary import explain
from polylevel_dashboard.plots.keys import scale
from polylevel_dashboard.plots.ranges import decades
from polylevel_dashboard.plots.sketch import Drawing, Series, Sketch
from polylevel_dashboard.spreadsheet import Columns, stacked
from polylevel_dashboard.views.experiment import ExperimentView
from polylevel_dashboard.views.pair import Pair

#: Each pair of degrees, and the size of its coefficients.
Cells = tuple[np.ndarray, np.ndarray]


class TermsView(ExperimentView):
    lead = "Which [term|terms] does each [level] use? Finer levels fit only a small [correction], so they need fewer."
    statement = (
        "[S] = ∑<sub>[ℓ]</sub> ∑<sub>[p] ∈ [Λ]</sub> [c]<sub>[ℓ],[p]</sub> [φ]<sub>[p]</sub>([y])",
        "[φ]<sub>[p]</sub> is a product of one polynomial for each input",
    )

    def controls(self) -> list[pn.viewable.Viewable]:
        self._pair = Pair(self.store)
        return [*self._pair.widgets, self.method_switch()]

    def build(self) -> pn.viewable.Viewable:
        self._pictures = style.html(css_classes=["terms"])
        self._sketch = Sketch("terms", 300, layout.height(370), "y")
        return layout.stack(self._pictures, layout.flow(self._sketch.layout))

    def draw(self) -> None:
        names = self.store.setup.model().inputs.names
        across, up = self._pair.offer(names)
        result = self.result()
        self.hint = "Tighten the tolerance, and see which terms are added first."
        if self._switch is not None and self._switch.visible:
            self.hint = (
                "Compare the methods: the theorem takes every term up to a [degree], the adaptive one what matters."
            )
        cells = [project(level.correction, across, up) for level in result.levels]
        sizes = np.concatenate([size for _, size in cells])
        limits = max(sizes.min(), float(result.tolerance) / 1000) / 2, max(sizes.max(), float(result.tolerance))
        self._pictures.visible = len(names) > 1
        self._sketch.layout.visible = len(names) == 1
        if len(names) == 1:
            self._sketch.draw(_by_degree(result, cells, limits))
        else:
            self._pictures.object = _pictures(result, cells, limits, (names[across], names[up]))
        tables = {
            level.level: {"degree across": degrees[:, 0], "degree up": degrees[:, 1], "size": size}
            for level, (degrees, size) in zip(result.levels, cells, strict=True)
        }
        self._table = stacked("level", tables)

    def tables(self) -> dict[str, Columns]:
        return {"Chosen terms": self._table}

    def script(self) -> str:
        terms = "for level in result.levels:\n    print(level.correction.space.indices, level.correction.coefficients)"
        return scripts.script(self.surrogate_lines(), terms)


def project(expansion: pl.Expansion, across: int, up: int) -> Cells:
    """Each pair of degrees in two inputs, and the norm of the coefficients that share it."""
    degrees = expansion.space.indices[:, [across, up]] * [1, across != up]
    cells, owner = np.unique(degrees, axis=0, return_inverse=True)
    return cells, np.maximum(np.sqrt(np.bincount(owner.ravel(), expansion.coefficients**2)), 1e-300)


def _title(level: pl.Level) -> str:
    return f"Level {level.level}: {formats.count(level.terms, 'term')}"


def _by_degree(result: pl.Result, cells: list[Cells], limits: tuple[float, float]) -> Drawing:
    colours = style.level_colours(len(cells))
    series = [
        Series(_title(level), degrees[:, 0], sizes, colour, None, 9)
        for level, (degrees, sizes), colour in zip(result.levels, cells, colours, strict=True)
    ]
    highest = max(4, *(int(degrees.max()) for degrees, _ in cells))
    ranges = (-0.04 * highest, 1.04 * highest), decades(limits)
    return Drawing("Each term's [c|coefficient]", "Degree", "Size", series, "y", *ranges)


def _pictures(result: pl.Result, cells: list[Cells], limits: tuple[float, float], names: tuple[str, str]) -> str:
    """In SVG, so that any number of them wrap on any screen."""
    side = max(4, *(int(degrees.max()) for degrees, _ in cells)) + 1
    drawn = max(1, side / 100)
    figures = []
    for level, (degrees, sizes) in zip(result.levels, cells, strict=True):
        shades = np.interp(np.log(sizes), np.log(limits), (0, len(style.SHADES) - 1)).astype(int)
        squares = "".join(
            f'<rect x="{p}" y="{side - drawn - q}" width="{drawn}" height="{drawn}" fill="{style.SHADES[shade]}">'
            f"<title>Degrees {p} and {q}: {formats.rough(size)}</title></rect>"
            for (p, q), size, shade in zip(degrees.tolist(), sizes, shades, strict=True)
        )
        look = 'style="display:block;width:100%;outline:1px solid #888" shape-rendering="crispEdges"'
        figures.append(
            f'<div><b>{_title(level)}</b><svg viewBox="0 0 {side} {side}" role="img" aria-label="{_title(level)}" '
            f"{look}>{squares}</svg></div>"
        )
    across, up = map(escape, names)
    axes = (
        f"A square is a term. Its degree in {across} runs to the right and that in {up} upwards, from 0 to {side - 1}."
    )
    if len(result.surrogate.inputs) > 2:
        axes += " A cell gathers all terms with those two degrees."
    colours = scale(style.SHADES, *limits, is_logarithmic=True)
    keys = f'<div class="keys"><span>{explain("Size of the [c|coefficient]")}</span>{colours}</div>'
    width = "300px" if len(cells) < 4 else "max(160px, min(24vh, 22cqw))"
    return f'<p>{axes}</p>{keys}<div class="pictures" style="--side:{width}">{"".join(figures)}</div>'
