"""Ready-made models: the elliptic examples and test functions."""

from polylevel.problems.cookies import cookies
from polylevel.problems.functions import borehole, ishigami
from polylevel.problems.integrands import Integrand, integrands
from polylevel.problems.log_diffusion import log_diffusion
from polylevel.problems.meshes import DiffusionModel, Fields
from polylevel.problems.mixed_regularity import mixed_regularity
from polylevel.problems.narrow_error import narrow_error

__all__ = [
    "DiffusionModel",
    "Fields",
    "Integrand",
    "borehole",
    "cookies",
    "integrands",
    "ishigami",
    "log_diffusion",
    "mixed_regularity",
    "narrow_error",
]
