"""Value-based reinforcement learning against exact ground truth."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fgdqn.api import (
        Config,
        Refusal,
        Results,
        Solution,
        analyze,
        configure,
        export,
        load,
        load_policy,
        report,
        resume,
        solve,
        train,
    )
    from fgdqn.api.diagnosing import Diagnosis, diagnose

__all__ = [
    "Config",
    "Diagnosis",
    "Refusal",
    "Results",
    "Solution",
    "analyze",
    "configure",
    "diagnose",
    "export",
    "load",
    "load_policy",
    "report",
    "resume",
    "solve",
    "train",
]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(name)
    module = "fgdqn.api.diagnosing" if name in ("Diagnosis", "diagnose") else "fgdqn.api"
    return getattr(import_module(module), name)


def __dir__() -> list[str]:
    return __all__
