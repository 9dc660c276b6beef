"""What a cause of failure is: its signs, its fixes and its words. None depends on a problem's name."""

from collections.abc import Iterable
from typing import ClassVar, NamedTuple

from fgdqn.config.job import Job
from fgdqn.diagnosis.changes import Changes
from fgdqn.diagnosis.record import Record
from fgdqn.diagnosis.result import Diagnosis, Evidence, Overrides
from fgdqn.results.tables import number


class Sign(NamedTuple):
    text: str  # a sentence with the figures
    strong: bool = True  # few healthy runs show it


class CauseOfFailure:
    sentence: ClassVar[str]
    sentence_by_trial: ClassVar[str | None] = None  # if `sentence` says more than a fix that helps can show
    keys: ClassVar[tuple[str, ...]] = ()  # that can bring it about. Putting them back is the first fix
    stages: ClassVar[tuple[str, ...]] = ()  # of the split in a finite model, which point to it
    proof: ClassVar[str | None] = None  # the key of any evidence that proves it without those stages

    def is_possible(self, record: Record) -> bool:
        return True

    def signs(self, record: Record) -> Iterable[Sign]:
        """In what the run left behind, the strongest first."""
        return ()

    def fixes(self, changes: Changes) -> Iterable[Overrides]:
        """Changes that act on this cause alone, as far as any can, the likeliest first."""
        return ()

    def cures(self, changes: Changes) -> Iterable[Overrides]:
        """For a cause that is proven. These may also cure other causes, so they would not test this one."""
        yield changes.undo(self.keys)
        yield from self.fixes(changes)

    def reasons(self, diagnosis: Diagnosis, job: Job) -> Iterable[str]:
        """From the `losses` in the evidence, or from whatever else proved the cause."""
        return ()

    def remarks(self, diagnosis: Diagnosis, job: Job) -> Iterable[str]:
        """However the cause was found."""
        return ()


def loss_of(evidence: Evidence, stage: str) -> str:
    losses = evidence["losses"]
    return number(losses[stage] if losses[stage] > 1e-6 * losses["run"] else 0)
