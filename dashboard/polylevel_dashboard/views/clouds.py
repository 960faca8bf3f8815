"""Points from the three measures over their densities, each above the spectrum of its Gram matrix."""

from functools import partial
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
import panel as pn
import panel_material_ui as mui

from polylevel_dashboard import plots, scripts, style
from polylevel_dashboard.compute.clouds import MAX_POINTS, MAX_TERMS, Clouds, draw_clouds
from polylevel_dashboard.settings import MEASURES
from polylevel_dashboard.spreadsheet import Columns, stacked
from polylevel_dashboard.store import Store
from polylevel_dashboard.views.base import View
from polylevel_dashboard.views.pair import Pair
from polylevel_dashboard.widgets.number import NumberField

_DEFINITIONS = (
    r"\rho^*(y)=\tfrac{1}{|\Lambda|}{\textstyle\sum_j}\phi_j(y)^2,\qquad w=1/\rho,\qquad "
    r"G_{jk}=\tfrac1M{\textstyle\sum_i} w(y_i)\,\phi_j(y_i)\,\phi_k(y_i),\qquad \text{stable if } \|G-I\|\le\tfrac12"
)
_SMALLEST_DRAWN = 0.01
_UNBROKEN = {"whiteSpace": "nowrap"}
_SHADES = [f"rgba(138,138,138,{alpha:.3f})" for alpha in np.linspace(0, 0.75, 64)]


def space_controls(store: Store) -> list[pn.viewable.Viewable]:
    slider = {"sizing_mode": "stretch_width", "max_width": 400, "margin": (0, 16), "css_classes": ["control-degree"]}
    return [
        mui.Select.from_param(
            store.param.index_set, label="Index set Λ", size="small", width=170, margin=(12, 6, 4, 10)
        ),
        mui.IntSlider.from_param(store.param.degree, label="Degree", **slider),
    ]


class CloudsView(View):
    statement, needs_N = _DEFINITIONS, True
    hint = (
        "Reset, then draw points until a spectrum fits in its band. Raise the degree or N, and see which leaves first."
    )

    def controls(self) -> list[pn.viewable.Viewable]:
        self._pair, small = Pair(self.store), {"size": "small", "margin": (12, 4, 4, 4)}
        buttons = [
            mui.Button(label=label, on_click=partial(self._add, count), variant="outlined", sx=_UNBROKEN, **small)
            for label, count in {"Draw 1": 1, "Draw 100": 100, "Reset": -MAX_POINTS}.items()
        ]
        count = NumberField.linked(self.store.param.M, label="Points M", width=100, margin=small["margin"])
        return [*space_controls(self.store), count, *buttons, *self._pair.widgets]

    def build(self) -> pn.viewable.Viewable:
        self._pipe, self._plots = hv.streams.Pipe(), pn.Row(sizing_mode="stretch_both", min_height=400)
        self._caption = style.html(css_classes=["clouds-caption"])
        return pn.Column(self._plots, self._caption, sizing_mode="stretch_both")

    def draw(self) -> None:
        store = self.store
        pair = self._pair.offer([f"y{j + 1}" for j in range(store.N)])
        clouds, _ = self.require(draw_clouds, store.N, store.index_set, store.degree, store.M, pair, store.seed)
        if clouds is not self._pipe.data:
            self._pipe.send(clouds)
        if not self._plots.objects:
            self._plots.objects = [self._column(measure) for measure in MEASURES]
        self._caption.object = self._describe(clouds)

    def tables(self) -> dict[str, Columns]:
        clouds: Clouds = self._pipe.data
        points = {
            measure: dict(zip(clouds.names, cloud.points.T, strict=True)) | {"weight": cloud.weights}
            for measure, cloud in clouds.by_measure.items()
        }
        spectra = {measure: cloud.eigenvalues for measure, cloud in clouds.by_measure.items()}
        return {"Sample points": stacked("measure", points), "Eigenvalues": spectra}

    def script(self) -> str:
        store = self.store
        return scripts.script(
            scripts.space_line(store.N, store.index_set, self._pipe.data.degree),
            f"""
            M = {max(store.M, 1)}
            for measure in {list(MEASURES)}:
                y, w = pl.sample(space, {MAX_POINTS}, measure, rng={store.seed})
                eigenvalues = np.linalg.eigvalsh(pl.gram_matrix(space, y[:M], w[:M]))
                print(measure, "|G - I| =", np.abs(eigenvalues - 1).max())
            """,
        )

    def _add(self, count: int, _: object) -> None:
        self.store.M = min(max(self.store.M + count, 0), MAX_POINTS)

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
        cloud = data.by_measure[measure]
        size = np.sqrt(cloud.weights) * np.clip(90 / np.sqrt(len(cloud.weights) + 1), 2, 9)
        shade = hv.Image((data.grid, data.grid, np.log(cloud.density))).opts(
            cmap=_SHADES, clim=(-1, 1.6), backend="bokeh"
        )
        points = hv.Points((*cloud.points.T, np.clip(size, 1.5, 24), cloud.weights), vdims=["size", "weight"]).opts(
            size="size", color=style.COLOURS[measure], alpha=0.85, line_width=0, backend="bokeh"
        )
        ring = {"size": 20, "fill_alpha": 0, "line_color": style.GREY, "line_width": 2, "backend": "bokeh"}
        return (shade * points * hv.Points(cloud.points[-1:]).opts(**ring)).opts(
            title=MEASURES[measure],
            xlim=(-1.04, 1.04),
            ylim=(-1.04, 1.04),
            xticks=[-1, 0, 1],
            yticks=[-1, 0, 1],
            **_frame(*data.names),
        )

    def _describe(self, clouds: Clouds) -> str:
        text = f"|Λ| = {clouds.terms:,} terms, {self.store.M / clouds.terms:.1f} points a term."
        if clouds.degree < self.store.degree:
            text += f" The degree is held at {clouds.degree}, to stay within {MAX_TERMS:,} terms."
        if clouds.terms > self.store.M:
            text += " With fewer points than terms, G is singular."
        legend = "A point's area is its weight, the grey is the density, and the newest point has a ring."
        legend += " The band is [½, 3/2]."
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
        plots.restyle(plot.state, "13px")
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
