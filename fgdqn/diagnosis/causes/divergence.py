"""The values grow without bound. That is also noticed where they had not yet stopped the run."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fgdqn.config.job import Job
from fgdqn.diagnosis.causes.cause import CauseOfFailure
from fgdqn.diagnosis.causes.optimization import Optimization
from fgdqn.diagnosis.changes import Changes
from fgdqn.diagnosis.record import Record
from fgdqn.diagnosis.result import Diagnosis, Overrides
from fgdqn.diagnosis.scale import Scale
from fgdqn.results.settings import Seed
from fgdqn.results.tables import number

BEYOND = 3  # times both the largest possible value and Q's size at the start
GROWTH = 1.3  # over the second half of the run


class Divergence(CauseOfFailure):
    sentence = "The values grow without bound."
    keys = ("optimizer", "scaling", "recipe")
    proof = "diverging_seeds"

    def is_possible(self, record: Record) -> bool:
        """`diverges` has decided that, before any sign is read."""
        return False

    def cures(self, changes: Changes) -> Iterator[Overrides]:
        network = changes.config.network
        if network.hidden:  # through which a large step explodes far sooner than shared weights make it drift
            yield changes.undo(self.keys)
        if not changes.own_rule and network.name != "table":  # whose entries share no weights
            yield changes.agent("fg")
        yield from (changes.undo(Optimization.keys), changes.step_size(0.1), changes.agent("fg"))

    def reasons(self, diagnosis: Diagnosis, job: Job) -> Iterator[str]:
        evidence = diagnosis.evidence
        seeds, diverging = evidence.get("seeds", 1), evidence["diverging_seeds"]
        if seeds > 1:
            yield f"That happens in {len(diverging):,} of {seeds:,} seeds. These figures are of seed {diverging[0]}."
        last = "beyond what a float can hold" if evidence["last_q"] is None else f"to {number(evidence['last_q'])}"
        first = "" if evidence["first_q"] is None else f" from {number(evidence['first_q'])}"
        yield (
            f"The largest |Q| grew{first} {last} in {evidence['last_step']:,} steps, "
            f"though with these rewards no true value can exceed {number(evidence['largest_possible_q'])}."
        )
        if evidence["semi_gradient"] and evidence["shared_weights"]:
            yield (
                "This rule moves Q(x, u) towards a target that is computed from the same weights, and ignores that "
                "the target moves too. Where states share weights, a step can raise the target by more than it raises "
                "Q, and then each step calls for a larger one. A step size that is too large has the same effect."
            )
        else:
            yield "A step that overshoots its target leaves a larger error than it found, and the next is larger still."


def largest_possible(job: Job, largest_reward: float) -> float:
    return job.criterion.largest_value(largest_reward, job.problem)


def diverges(seed: Seed, possible: float) -> bool:
    steps, sizes = seed.curve("q_max")
    if seed.run.status == "diverged" or len(sizes) < 3:
        return seed.run.status == "diverged"
    halfway = np.interp(steps[-1] / 2, steps, sizes)
    return bool(sizes[-1] > BEYOND * max(possible, sizes[0]) and sizes[-1] > GROWTH * halfway)


def bounded(grows: Callable[[Job, Seed], bool]) -> Scale:
    return Scale("bounded", lambda job, seed: float(not grows(job, seed)), grows, best=lambda seed: 1.0)


def growth(job: Job, seeds: list[Seed], possible: float) -> dict[str, Any]:
    """The evidence, from the first of the seeds that diverge."""
    sizes, rule = seeds[0].curve("q_max")[1], job.rule
    return {
        "diverging_seeds": [seed.run.seed for seed in seeds],
        "first_q": float(sizes[0]) if len(sizes) else None,
        "last_q": seeds[0].run.metrics.get("q_max"),
        "last_step": seeds[0].run.steps,
        "largest_possible_q": possible,
        "semi_gradient": bool(rule.mean_update and rule.mean_update.eta == 0),
        "shared_weights": job.config.network.name != "table",
    }
