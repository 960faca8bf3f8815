"""Points from the three measures over their densities, each above the spectrum of its Gram matrix."""

import asyncio
from functools import partial
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
import panel as pn
import panel_material_ui as mui
import param

from polylevel_dashboard import style
from polylevel_dashboard.clouds import INDEX_SETS, MAX_TERMS, MEASURES, Clouds, draw_clouds
from polylevel_dashboard.jobs import WORKERS
from polylevel_dashboard.views.base import View
from polylevel_dashboard.views.pair import Pair

_DEFINITIONS = (
    r"\rho^*(y)=\tfrac{1}{|\Lambda|}{\textstyle\sum_j}\phi_j(y)^2,\qquad w=1/\rho,\qquad "
    r"G_{jk}=\tfrac1M{\textstyle\sum_i} w(y_i)\,\phi_j(y_i)\,\phi_k(y_i),\qquad \text{stable if } \|G-I\|\le\tfrac12"
)
_SMALLEST_DRAWN = 0.01
_SHADES = [f"rgba(138,138,138,{alpha:.3f})" for alpha in np.linspace(0, 0.75, 64)]


class SamplesView(View):
    index_set = param.Selector(objects=list(INDEX_SETS))
    degree = param.Integer(default=8, bounds=(1, 20))
    M = param.Selector(default=1000, objects=[10, 20, 50, 100, 200, 300, 500, 1000, 2000, 5000])

    title = "Sample clouds"
    watched, options = ("N", "seed"), ("index_set", "degree", "M")

    def build(self) -> pn.viewable.Viewable:
        self._pair = Pair()
        self._wanted: Any = None
        self._pair.param.watch(self._refresh, ["across", "up"])
        self._pipe, self._plots = hv.streams.Pipe(), pn.Row(sizing_mode="stretch_both", min_height=400)
        self._caption = style.html(css_classes=["clouds-caption"])
        slider = {"sizing_mode": "stretch_width", "margin": (0, 16)}
        controls = pn.Row(
            mui.Select.from_param(
                self.param.index_set, label="Index set Λ", size="small", width=180, margin=(12, 6, 4, 10)
            ),
            mui.IntSlider.from_param(self.param.degree, label="Degree", css_classes=["control-degree"], **slider),
            mui.DiscreteSlider.from_param(self.param.M, label="Points M", css_classes=["control-M"], **slider),
            *self._pair.widgets(),
            sizing_mode="stretch_width",
        )
        hint = style.suggestion(
            "Raise M until a spectrum fits in its band, then raise the degree or N and see which one leaves first."
        )
        return pn.Column(
            style.formula(_DEFINITIONS),
            style.html(hint),
            controls,
            self._plots,
            self._caption,
            sizing_mode="stretch_both",
        )

    def draw(self) -> None:
        N = self.store.N
        self._pair.offer([f"y{j + 1}" for j in range(N)])
        wanted = (N, self.index_set, self.degree, self.M, (self._pair.across, self._pair.up), self.store.seed)
        if wanted != self._wanted:
            self._wanted = wanted
            pn.state.execute(partial(self._compute, wanted))

    async def _compute(self, wanted: Any) -> None:
        if wanted != self._wanted:
            return
        clouds = await asyncio.wrap_future(WORKERS.submit(draw_clouds, *wanted))
        if wanted != self._wanted:
            return
        with pn.io.hold():
            self._pipe.send(clouds)
            if not self._plots.objects:
                self._plots.objects = [self._column(measure) for measure in MEASURES]
            self._caption.object = self._describe(clouds)

    def _column(self, measure: str) -> pn.Column:
        cloud, spectrum = (
            hv.DynamicMap(partial(plot, measure), streams=[self._pipe]) for plot in (self._cloud, _spectrum)
        )
        return pn.Column(
            pn.pane.HoloViews(cloud, backend="bokeh", sizing_mode="stretch_both", linked_axes=False, margin=(0, 5)),
            pn.pane.HoloViews(
                spectrum, backend="bokeh", sizing_mode="stretch_width", height=160, linked_axes=False, margin=(0, 5)
            ),
            sizing_mode="stretch_both",
        )

    def _cloud(self, measure: str, data: Clouds) -> hv.Overlay:
        cloud, names = data.by_measure[measure], self._pair.names
        labels = names[self._pair.across], names[self._pair.up] if len(names) > 1 else "spread at random"
        size = np.sqrt(cloud.weights) * np.clip(90 / np.sqrt(len(cloud.weights)), 2, 9)
        shade = hv.Image((data.grid, data.grid, np.log(cloud.density))).opts(
            cmap=_SHADES, clim=(-1, 1.6), backend="bokeh"
        )
        points = hv.Points((*cloud.points.T, np.clip(size, 1.5, 24), cloud.weights), vdims=["size", "weight"]).opts(
            size="size", color=style.COLOURS[measure], alpha=0.85, line_width=0, backend="bokeh"
        )
        return (shade * points).opts(
            title=MEASURES[measure],
            xlim=(-1.04, 1.04),
            ylim=(-1.04, 1.04),
            xticks=[-1, 0, 1],
            yticks=[-1, 0, 1],
            **_frame(*labels),
        )

    def _describe(self, clouds: Clouds) -> str:
        text = f"|Λ| = {clouds.terms:,} terms, {self.M / clouds.terms:.1f} points a term."
        if clouds.degree < self.degree:
            text += f" The degree is held at {clouds.degree}, to stay within {MAX_TERMS:,} terms."
        if clouds.terms > self.M:
            text += " With fewer points than terms, G is singular."
        legend = "A point's area is its weight, and the grey behind it is the density. The band is [½, 3/2]."
        if min(cloud.eigenvalues[0] for cloud in clouds.by_measure.values()) < _SMALLEST_DRAWN:
            legend += f" Eigenvalues below {_SMALLEST_DRAWN} are drawn there."
        return f'<b>{text}</b> <span class="quiet">{legend}</span>'


def _spectrum(measure: str, data: Clouds) -> hv.Overlay:
    eigenvalues = data.by_measure[measure].eigenvalues
    deviation = np.abs(eigenvalues - 1).max()
    rank = np.linspace(0, 1, len(eigenvalues))
    # The three spectra share their scale.
    everything = np.clip([cloud.eigenvalues for cloud in data.by_measure.values()], _SMALLEST_DRAWN, 100)
    ticks = (0.1, 0.5, 1.5, 5) if everything.max() < 200 * everything.min() else (0.01, 0.1, 1, 10, 100)
    limits = (min(0.3, 0.7 * everything.min()), max(2.5, 1.4 * everything.max()))
    band = hv.HSpan(0.5, 1.5).opts(color=style.GREY, alpha=0.25, line_width=0, backend="bokeh")
    dots = hv.Scatter((rank, eigenvalues.clip(_SMALLEST_DRAWN, 100))).opts(
        color=style.COLOURS[measure], size=5, backend="bokeh"
    )
    return (dots * band).opts(
        title=f"‖G − I‖ = {deviation:.2f}" + (" ≤ ½, stable" if deviation <= 0.5 else " > ½"),
        logy=True,
        xlim=(-0.03, 1.03),
        ylim=limits,
        xticks=[(0, "least"), (1, "greatest")],
        yticks=[(value, f"{value:g}") for value in ticks],
        height=160,
        **_frame("", "Eigenvalue", limits),
    )


def _frame(across: str, up: str, limits: tuple[float, float] = (-1.04, 1.04)) -> dict[str, Any]:
    def finish(plot: Any, _: object) -> None:
        style.restyle(plot.state, "13px")
        plot.state.y_range.update(start=limits[0], end=limits[1])
        plot.state.xaxis.axis_label, plot.state.yaxis.axis_label = across, up

    return {
        "responsive": True,
        "toolbar": None,
        "default_tools": [],
        "active_tools": [],
        "framewise": True,
        "hooks": [finish],
        "backend": "bokeh",
    }
