"""Fits of runs that already exist."""
