"""Figures of results and surrogates, as HoloViews objects. HoloViews loads when the first is drawn."""

from polylevel.plot.drawings import Drawing, Series, distribution_drawing, slice_drawing
from polylevel.plot.figures import band, convergence, distribution, save, slices, sobol, summary, validation

__all__ = [
    "Drawing",
    "Series",
    "band",
    "convergence",
    "distribution",
    "distribution_drawing",
    "save",
    "slice_drawing",
    "slices",
    "sobol",
    "summary",
    "validation",
]
