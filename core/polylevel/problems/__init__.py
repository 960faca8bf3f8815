"""Ready-made models: the elliptic examples and test functions."""

from polylevel.problems.mixed_regularity import mixed_regularity

__all__ = ["mixed_regularity"]
