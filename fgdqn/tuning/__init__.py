"""Searches for settings with Optuna, and reports the winner on seeds that the search never saw."""
