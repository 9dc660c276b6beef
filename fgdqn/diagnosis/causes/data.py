"""The right steps were taken too seldom, or not kept."""

import math
from collections.abc import Iterator

import numpy as np

from fgdqn.config.job import Job
from fgdqn.diagnosis.causes.cause import CauseOfFailure, Sign, loss_of
from fgdqn.diagnosis.changes import Changes
from fgdqn.diagnosis.record import Record
from fgdqn.diagnosis.result import Diagnosis, Overrides

FEW_TRANSITIONS = 5000


class Data(CauseOfFailure):
    sentence = "The run tried the right actions, but too few times to tell them from the others."
    sentence_by_trial = "The run had too little experience to learn from."
    keys = ("replay.capacity",)
    stages = ("data",)
    proof = "doubt"

    def signs(self, record: Record) -> Iterator[Sign]:
        steps, capacity = record.seed.run.steps, record.job.config.replay.capacity
        if capacity and capacity < min(FEW_TRANSITIONS, steps / 4):
            yield Sign(f"Replay kept only the latest {capacity:,} of {steps:,} transitions.")
        if len(record.returns) >= 8:
            *_, earlier, latest = np.array_split(record.returns, 4)
            if latest.mean() - earlier.mean() > latest.std() / math.sqrt(len(latest)):
                text = f"The return of training was still rising when the run ended, after {steps:,} steps."
                yield Sign(text, strong=steps < FEW_TRANSITIONS)
        if steps < FEW_TRANSITIONS:
            yield Sign(f"The run had only {steps:,} steps.", strong=False)

    def fixes(self, changes: Changes) -> Iterator[Overrides]:
        yield changes.longer(16 if changes.config.steps < FEW_TRANSITIONS else 4)

    def cures(self, changes: Changes) -> Iterator[Overrides]:
        yield changes.undo(self.keys)
        yield from (changes.longer(times) for times in (16, 64, 4))  # noise falls only with the root

    def reasons(self, diagnosis: Diagnosis, job: Job) -> Iterator[str]:
        evidence = diagnosis.evidence
        if "losses" not in evidence:
            yield f"Two halves of its {evidence['transitions']:,} transitions disagree about the best policy."
            yield f"Each half's choice gives up {evidence['doubt']:.0%} of what is at stake in the other half."
            return
        if mistake := evidence.get("mistake"):
            yield f"The stored data hold {mistake['tries']:,} tries of that best action."
        yield (
            f"Solving its {evidence['transitions']:,} transitions exactly, as if their frequencies were the true "
            f"probabilities, gives a policy that loses {loss_of(evidence, 'data')}."
        )
        yield "So the samples themselves mislead, and a better learner would be misled too."
