"""Finite MDPs, compiled dynamics and the Gymnasium bridge. Knows nothing of agents."""
