"""The observation is not the state."""

from collections.abc import Iterator

from fgdqn.diagnosis.causes.cause import CauseOfFailure, Sign
from fgdqn.diagnosis.changes import Changes
from fgdqn.diagnosis.markov import can_be_tested
from fgdqn.diagnosis.record import Record
from fgdqn.diagnosis.result import Overrides

PAST_MATTERS = "In the run's transitions, the episode so far predicts what happens next better than the observation."


class Memory(CauseOfFailure):
    sentence = "The observation is not the whole state, and a policy that remembers does better."

    def is_possible(self, record: Record) -> bool:
        """A memory is also a larger network, so where the past was found not to matter, its gain would mislead."""
        return record.past_matters or not record.job.config.memory.is_none or not can_be_tested(record.experience)

    def signs(self, record: Record) -> Iterator[Sign]:
        if record.past_matters:
            yield Sign(PAST_MATTERS)

    def fixes(self, changes: Changes) -> Iterator[Overrides]:
        if changes.config.memory.is_none:
            yield remembering(changes, "history")
        yield remembering(changes, "recurrent")


def remembering(changes: Changes, memory: str) -> Overrides:
    """A table cannot read a memory, and neither can the rule that needs one."""
    plain = changes.choose("memory", memory)
    if changes.variants.job_with(plain):
        return plain
    return (*plain, *changes.choose("network", "auto"), *(() if changes.own_rule else changes.agent("auto")))
