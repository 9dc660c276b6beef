"""From Hydra overrides to a typed, validated config. Imports no JAX, so that refusals are quick."""
