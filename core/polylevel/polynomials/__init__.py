"""Inputs and their orthonormal families, index sets, spaces and expansions."""
