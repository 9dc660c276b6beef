"""The run folder, statistics, figures and the report. Knows nothing of JAX."""
