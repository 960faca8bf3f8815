"""The complexity theorem as a map, with the current setting on it."""

from dataclasses import replace
from functools import cache

import numpy as np
import panel as pn
import panel_material_ui as mui
from bokeh.models import ColumnDataSource, FixedTicker, HoverTool, LogColorMapper
from bokeh.plotting import figure

import polylevel as pl
from polylevel_dashboard import plots, scripts, style
from polylevel_dashboard.spreadsheet import Columns, on_grid
from polylevel_dashboard.views.base import View

#: The ranges of γ/β_s and σ/α hold every setting of the sidebar.
_MESH, _POLYNOMIAL, _PIXELS = (1 / 8, 4), (1 / 8, 16), 96
_MAPS = {"exponent": "λ of the multilevel method", "gain": "How much less that is than one level's λ"}
_AUTHORS = (2, 3, 4, 6)


class RegimesView(View):
    statement = (
        r"\lambda=\max\big(\tfrac{\gamma}{\beta_s},\tfrac{\sigma}{\alpha}\big),\quad\text{improved: }"
        r"\lambda=\tfrac{\gamma}{\beta_w}+\big(1-\tfrac{\beta_s}{\beta_w}\big)\tfrac{\sigma}{\alpha},\qquad"
        r"\lambda_{\text{single level}}=\tfrac{\gamma}{\beta_w}+\tfrac{\sigma}{\alpha}"
    )
    hint = "Move N, d, r and s: one level pays for mesh and polynomials, many only for the harder. Then raise βw/βs."

    def build(self) -> pn.viewable.Viewable:
        self._image = ColumnDataSource({name: [] for name in _MAPS}, name="regimes")
        self._here = ColumnDataSource({"x": [], "y": []}, name="regime-here")
        self._labels = ColumnDataSource({"x": [], "y": [], "text": []})
        self._words = style.html(css_classes=["regime-words"])
        boost = mui.DiscreteSlider.from_param(
            self.store.param.boost, label="βw/βs", css_classes=["control-boost"], sizing_mode="stretch_width"
        )
        side = pn.Column(boost, self._words, width=270, sizing_mode="stretch_height", scroll="y-auto")
        return pn.Row(*(plots.plot_pane(self._map(name)) for name in _MAPS), side, sizing_mode="stretch_both")

    def draw(self) -> None:
        boost, declared = self.store.boost, self.store.setup.model().rates
        self._image.data = {name: [image] for name, image in _exponents(boost).items()}
        below = "The mesh is harder;\nimproved" + (", as βw > βs" if boost > 1 else " if βw > βs")
        self._labels.data = {"x": [0.35, 1.25], "y": [8, 0.18], "text": ["The polynomials\nare harder", below]}
        self._rates = rates = declared and replace(declared, beta_w=boost * declared.beta_s)
        self._here.data = {
            "x": [rates.gamma / rates.beta_s] if rates else [],
            "y": [rates.sigma / rates.alpha] if rates else [],
        }
        self._words.object = (
            _describe(rates, self.store.tolerance, is_supposed=rates != declared)
            if rates
            else "<p>This problem declares no rates, so it has no place on the map. Tune levels measures them.</p>"
        )

    def tables(self) -> dict[str, Columns]:
        axes = ("gamma/beta_s", _centres(_MESH)), ("sigma/alpha", _centres(_POLYNOMIAL))
        images = _exponents(self.store.boost)
        return {"Map of regimes": on_grid(*axes, {"lambda": images["exponent"], "lambda saved": images["gain"]})}

    def script(self) -> str:
        rates = self._rates or pl.Rates(alpha=1, beta_s=1, beta_w=self.store.boost, gamma=1, sigma=1)
        return scripts.script(f"theory = pl.complexity(pl.{rates!r})\nprint(theory, theory.description)")

    def _map(self, name: str) -> figure:
        plot = plots.live_figure(
            x_axis_type="log", title=_MAPS[name], x_axis_label="γ/βs = d/(r + 1)", y_axis_label="σ/α = N/s"
        )
        plots.set_ranges(plot, _MESH, _POLYNOMIAL)
        colours = LogColorMapper(style.SHADES, low=1 / 8, high=16 if name == "exponent" else 4)
        corner = {"x": _MESH[0], "y": _POLYNOMIAL[0], "dw": np.ptp(_MESH), "dh": np.ptp(_POLYNOMIAL)}
        image = plot.image(name, source=self._image, color_mapper=colours, **corner)
        plot.add_tools(HoverTool(renderers=[image], tooltips=[("λ", "@exponent{0.00}"), ("saved", "@gain{0.00}")]))
        bar = plots.add_colour_bar(plot, colours)
        for scale in (plot.xaxis[0], plot.yaxis[0], bar):
            ticks = [2.0**k for k in range(-3, 5)]
            scale.ticker, scale.major_label_overrides = FixedTicker(ticks=ticks), {t: _fraction(t) for t in ticks}
        plot.line(_MESH, _MESH, color="black", line_width=2, line_dash="dashed")
        centred = {"text_align": "center", "text_baseline": "middle", "text_font_size": "14px", "text_color": "black"}
        label = {"background_fill_color": "white", "background_fill_alpha": 0.75, "padding": 4, "border_radius": 4}
        plot.text("x", "y", "text", source=self._labels, **centred, **label)
        marks = {"fill_color": "white", "line_color": "black"}
        authors = plot.scatter([1] * len(_AUTHORS), [N / 3 for N in _AUTHORS], size=8, **marks)
        plot.scatter("x", "y", source=self._here, marker="star", size=24, **marks | {"fill_color": "#D55E00"})
        key = plot.scatter([np.nan], [np.nan], marker="star", color="#D55E00", line_width=3)
        keys = {"This setting": [key], "Balanced": plots.legend_key(plot, "dashed")}
        plots.add_legend(plot, keys if name == "exponent" else {"The authors' N = 2, 3, 4, 6": [authors]})
        return plot


def _fraction(value: float) -> str:
    return f"{value:g}" if value >= 1 else f"1/{1 / value:g}"


def _centres(ends: tuple[float, float]) -> np.ndarray:
    return np.geomspace(*ends, 2 * _PIXELS + 1)[1::2]


@cache
def _exponents(boost: float) -> dict[str, np.ndarray]:
    theories = [
        pl.complexity(pl.Rates(alpha=1, beta_s=1, beta_w=boost, gamma=mesh, sigma=polynomial))
        for polynomial in _centres(_POLYNOMIAL).tolist()
        for mesh in _centres(_MESH).tolist()
    ]
    many, one = np.array([(t.exponent, t.single_level_exponent) for t in theories]).T.reshape(2, _PIXELS, _PIXELS)
    return {"exponent": many, "gain": one - many}


def _describe(rates: pl.Rates, tolerance: float, is_supposed: bool) -> str:
    theory = pl.complexity(rates)
    gain = theory.single_level_exponent - theory.exponent
    rows = [
        (
            style.named(method, title),
            f"{exponent:.2f}",
            f"× {10**exponent:,.0f}" if exponent < 6 else f"× 1e{exponent:.0f}",
        )
        for method, title, exponent in (
            ("theorem", "Multilevel", theory.exponent),
            ("single-level", "One level", theory.single_level_exponent),
        )
    ]
    supposed = f"This supposes βw = {rates.beta_w:g}, which the problem does not declare. " * is_supposed
    return (
        f"<p>{style.regime(rates)}</p>{style.table(('Work', 'λ', 'A digit more'), rows)}"
        f'<p style="margin-top:8px">Each digit of accuracy widens the multilevel lead <b>{10**gain:.3g} times</b>, '
        f"to a factor of {float(f'{tolerance**-gain:.2g}'):,g} at ε = {tolerance:.0e}.</p>".replace("e-0", "e-")
        + style.footnote(f"{supposed}Constants and logarithms are left out; Work against ε has the measured lead.")
    )
