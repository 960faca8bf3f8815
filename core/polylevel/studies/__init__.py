"""Studies whose runs are made elsewhere."""
