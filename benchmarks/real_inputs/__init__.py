"""Correlated, discrete and measured inputs, and outputs that are named or are fields."""
