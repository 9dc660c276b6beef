"""Why a run fell short, and what mends it. docs/diagnose.md explains the method."""
