"""Finite elements: a batch of coefficients in, a batch of quantities of interest out."""

from polylevel.fem.diffusion import Diffusion, PointValue

__all__ = ["Diffusion", "PointValue"]
