"""The distribution of a surrogate's output, far into its tails."""
