"""Least squares for few runs: keep every term, and shrink each under a prior that is learnt from the runs."""
