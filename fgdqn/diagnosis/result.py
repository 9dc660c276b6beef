"""What a diagnosis holds."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

Cause = str  # a name in `causes.CAUSES`, `none` or `unknown`
Overrides = tuple[str, ...]
Evidence = dict[str, Any]


class Suspicion(NamedTuple):
    """What is known of a job before any trial."""

    folder: Path
    text: str


@dataclass(frozen=True)
class Diagnosis:
    """Of one job. `fgdqn diagnose --help` describes each field."""

    folder: Path
    cause: Cause
    explanation: list[str]
    evidence: Evidence
    second_cause: Cause | None = None
    metric: str | None = None  # what `before` and `after` measure. Higher is better
    mend: list[str] | None = None
    command: str | None = None
    before: float | None = None
    after: float | None = None
    baseline: list[dict[str, float]] = field(default_factory=list)
    fresh_seeds: list[dict[str, float]] = field(default_factory=list)
    trials: list[dict[str, Any]] = field(default_factory=list)
    left: list[list[str]] = field(default_factory=list)  # the changes for which the work or the time did not suffice
    complete: bool = True

    @property
    def causes(self) -> list[Cause]:
        return [self.cause, *filter(None, [self.second_cause])]

    def as_dict(self) -> dict[str, Any]:
        """The content of diagnosis.json."""
        return {name: value for name, value in asdict(self).items() if name != "folder"} | {"causes": self.causes}
