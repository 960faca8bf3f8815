"""The complexity theorem as a map, with the current setting on it."""

from dataclasses import replace
from functools import cache

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource, FixedTicker, HoverTool, LogColorMapper
from bokeh.palettes import Greens256, Oranges256

import polylevel as pl
from polylevel_dashboard import formats, layout, scripts, style
from polylevel_dashboard.compute import tuning
from polylevel_dashboard.glossary import GLOSSARY, explain
from polylevel_dashboard.plots.chart import Chart
from polylevel_dashboard.plots.keys import key, scale
from polylevel_dashboard.spreadsheet import Columns, on_grid
from polylevel_dashboard.views import theory
from polylevel_dashboard.views.base import View, standing
from polylevel_dashboard.widgets import controls

#: The ranges of γ/β_s and σ/α hold every setting of the elliptic problem.
_MESH = (1 / 8, 4)
_POLYNOMIAL = (1 / 8, 16)
_PIXELS = 96
#: Each map's title, its palette from light to dark, and the value at the dark end.
_MAPS = {
    "exponent": ("What multilevel costs: its [λ|slope]", Oranges256[::-1][:215], 16),
    "gain": ("What it saves of a single level's slope", Greens256[::-1][:215], 4),
}
_AUTHORS = (2, 3, 4, 6)
_STAR = "#1f3a56"


class RegimesView(View):
    lead = "A single level pays for the mesh and for the polynomials; [multilevel] only for the harder of them."
    statement = (theory.USUAL, theory.IMPROVED, theory.SINGLE)

    def settings(self) -> set[str]:
        is_declared = self.store.setup.model().rates is not None
        return self.store.setup_controls | {"tolerance"} | (set() if is_declared else {"budget", "seed", "run"})

    def build(self) -> pn.viewable.Viewable:
        self._image = ColumnDataSource({name: [] for name in _MAPS}, name="regimes")
        self._here = ColumnDataSource({"x": [], "y": []}, name="regime-here")
        self._words = style.html(css_classes=["regime-words"])
        self._boost = 0.0
        boost = controls.slider(self.store.param.boost, "Weak over strong rate", description=GLOSSARY["βw"].meaning)
        side = layout.wanting(270, layout.stack(boost, self._words), grow=0.3)
        return layout.flow(*(self._map(name).layout for name in _MAPS), side)

    def draw(self) -> None:
        boost = self.store.boost
        self.hint = "Raise the weak rate, and see the lower half of the map get cheaper."
        if self.store.problem == "elliptic":
            self.hint = "Move [N], [d], [r] and [s], and follow the star. Then raise the weak rate."
        if boost != self._boost:
            self._image.data = {name: [image] for name, image in _exponents(boost).items()}
        self._boost = boost
        own, origin = self._own_rates()
        self._rates = rates = own and replace(own, beta_w=boost * own.beta_s)
        self._here.data = {
            "x": [np.clip(rates.gamma / rates.beta_s, *_MESH)] if rates else [],
            "y": [np.clip(rates.sigma / rates.alpha, *_POLYNOMIAL)] if rates else [],
        }
        if own and rates and rates.beta_w != own.beta_w:
            origin += f" The slider supposes [βw] = {formats.number(rates.beta_w)}, not {formats.number(own.beta_w)}."
        self._words.object = _describe(rates, self.store.tolerance, origin) if rates else ""

    def tables(self) -> dict[str, Columns]:
        axes = ("gamma/beta_s", _centres(_MESH)), ("sigma/alpha", _centres(_POLYNOMIAL))
        images = _exponents(self.store.boost)
        return {"Map of regimes": on_grid(*axes, {"lambda": images["exponent"], "lambda saved": images["gain"]})}

    def script(self) -> str:
        rates = self._rates or pl.Rates(alpha=1, beta_s=1, beta_w=self.store.boost, gamma=1, sigma=1)
        return scripts.script(f"theory = pl.complexity(pl.{rates!r})\nprint(theory, theory.description)")

    def _own_rates(self) -> tuple[pl.Rates | None, str]:
        """The problem's, and a sentence on where they come from."""
        store = self.store
        model = store.setup.model()
        if rates := model.rates:
            if store.problem != "elliptic":
                return rates, "The problem declares these rates."
            origin = "Here [γ] = [d], [βs] = [r] + 1, [σ] = [N] and [α] = [s]."
            if rates.beta_s < store.r + 1:
                cause = "corners" if store.d == 2 else "edges"
                origin += f" But the body's {cause} cap [βs] at {rates.beta_s:g}, so a higher [r] gains nothing."
            return rates, origin
        is_own = store.setup.problem.is_own
        outcome = self.tasks.need(tuning.run_pilot, store.settings.at_any_tolerance, costly=is_own, once=is_own)
        self.status = standing(outcome, "This problem declares no rates, so a pilot is measuring them")
        if outcome.value is None:
            return None, ""
        rates = outcome.value.pilot.rates
        if not model.max_level:
            free = replace(rates, gamma=rates.beta_s * 1e-6)
            return free, "A [pilot] has measured [σ] and [α]. With no mesh to pay for, the star lies off the left edge."
        is_inside = _MESH[0] <= rates.gamma / rates.beta_s <= _MESH[1] and _POLYNOMIAL[0] <= rates.sigma / rates.alpha
        return rates, "A [pilot] has measured these rates, roughly." + " The star lies off the map." * (not is_inside)

    def _map(self, name: str) -> Chart:
        title, palette, highest = _MAPS[name]
        chart = Chart(250, layout.height(330), "log", "log")
        plot = chart.plot
        chart.set_ranges(_MESH, _POLYNOMIAL)
        chart.set_labels("How hard the mesh is, γ/βₛ", "How hard the polynomials are, σ/α")
        colours = LogColorMapper(palette, low=1 / 8, high=highest)
        corner = {"x": _MESH[0], "y": _POLYNOMIAL[0], "dw": np.ptp(_MESH), "dh": np.ptp(_POLYNOMIAL)}
        image = plot.image(name, source=self._image, color_mapper=colours, **corner)
        plot.add_tools(HoverTool(renderers=[image], tooltips=[("λ", "@exponent{0.00}"), ("saved", "@gain{0.00}")]))
        ticks = [2.0**k for k in range(-3, 5)]
        plot.axis.ticker = FixedTicker(ticks=ticks)
        plot.axis.major_label_overrides = {tick: f"{tick:g}" if tick >= 1 else f"1/{1 / tick:g}" for tick in ticks}
        plot.line(_MESH, _MESH, color="black", line_width=2, line_dash="dashed")
        centred = {"text_align": "center", "text_baseline": "middle", "text_font_size": "14px", "text_color": "black"}
        label = {"background_fill_color": "white", "background_fill_alpha": 0.75, "padding": 4, "border_radius": 4}
        plot.text([0.36, 1.5], [8, 0.2], ["Polynomials\nare harder", "The mesh\nis harder"], **centred, **label)
        plot.scatter([1] * len(_AUTHORS), [N / 3 for N in _AUTHORS], size=8, fill_color="white", line_color="black")
        plot.scatter("x", "y", source=self._here, marker="star", size=26, fill_color=_STAR, line_color="white")
        keys = {
            "exponent": [key("This setting", line=None, marker="star")],
            "gain": [key("The authors' four tests", line=None, marker="circle", fill=0)],
        }
        chart.caption(
            f'<span style="display:block">{explain(title)}</span>', scale(palette, 1 / 8, highest), *keys[name]
        )
        return chart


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


def _describe(rates: pl.Rates, tolerance: float, origin: str) -> str:
    found = pl.complexity(rates)
    gain = found.single_level_exponent - found.exponent
    exponents = {
        ("theorem", "Multilevel"): found.exponent,
        ("single-level", "Single level"): found.single_level_exponent,
    }
    rows = [(style.named(*name), formats.number(own), theory.for_a_digit(own)) for name, own in exponents.items()]
    table = style.table(("", "[λ]", "Work for a tenth of the error"), rows)
    if gain < 1e-3:
        return explain(f"<p>{origin}</p>") + table
    lead = (
        f"So each further digit widens the multilevel lead <b>{formats.number(10**gain)} times</b>, to a factor of "
        f"{formats.rough(tolerance**-gain)} at [ε]&nbsp;=&nbsp;{formats.number(tolerance)}, "
        "constants and logarithms aside."
    )
    return f"<p>{explain(theory.regime(rates))}</p>{table}" + explain(
        f'<p style="margin-top:8px">{lead}</p>{style.footnote(origin)}'
    )
