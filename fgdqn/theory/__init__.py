"""Exact solutions, exact metrics and mean dynamics, in float64. Knows nothing of training."""
