"""Losses, replay, behaviours and networks: pure functions on pytrees. Knows nothing of files or Hydra."""
