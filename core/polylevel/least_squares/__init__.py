"""The weighted least-squares fit, and the theory of its stability."""
