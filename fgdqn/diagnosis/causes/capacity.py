"""Q cannot take the shape that it needs: the network is too small, or the actions too coarse."""

from collections.abc import Iterator

from fgdqn.config.job import Job
from fgdqn.config.overrides import literal
from fgdqn.diagnosis.causes.cause import CauseOfFailure, Sign, loss_of
from fgdqn.diagnosis.changes import Changes
from fgdqn.diagnosis.record import Record
from fgdqn.diagnosis.result import Diagnosis, Overrides
from fgdqn.problems.parts import MOST_JOINT

NARROW, WIDE = 16, 128  # units of a layer


class Capacity(CauseOfFailure):
    sentence = "The network, or its features, cannot hold a good policy."
    sentence_by_trial = "The network is too small, or the actions too coarse, for a better policy."
    keys = ("network", "actions")
    stages = ("network", "values")

    def signs(self, record: Record) -> Iterator[Sign]:
        network, parts = record.job.config.network, record.job.problem.parts
        if network.name in ("mlp", "conv") and min(network.hidden, default=0) < NARROW:
            size = f"a layer of {min(network.hidden)} units" if network.hidden else "no hidden layer"
            yield Sign(f"The network has {size}, and misses {record.unexplained:.0%} of the variance of its targets.")
        if parts.factored and parts.with_bins(3, False).combinations <= MOST_JOINT:
            yield Sign("Q is a sum over the action's parts, which cannot hold parts that must agree.", strong=False)
        if (bins := record.job.config.actions.bins) and bins < 5:
            yield Sign(f"Each continuous part of an action has only {bins} levels.", strong=False)

    def fixes(self, changes: Changes) -> Iterator[Overrides]:
        network = changes.config.network
        yield from _other_actions(changes.job)
        if network.hidden:
            yield (f"network.hidden={literal([max(WIDE, 2 * width) for width in (network.hidden * 2)[:2]])}",)
        elif network.name != "table":
            yield changes.choose("network", "table" if changes.job.posed.states else "auto")

    def cures(self, changes: Changes) -> Iterator[Overrides]:
        yield from super().cures(changes)
        yield changes.choose("network", "table")

    def reasons(self, diagnosis: Diagnosis, job: Job) -> Iterator[str]:
        losses = diagnosis.evidence["losses"]
        stage = "values" if losses.get("values", 0) > losses["network"] else "network"
        yield (
            f"Fitted directly to the {'true values' if stage == 'values' else 'optimal actions'}, with no learning "
            f"from samples, the network still loses {loss_of(diagnosis.evidence, stage)}."
        )
        yield "So neither more data nor more steps will help."

    def remarks(self, diagnosis: Diagnosis, job: Job) -> Iterator[str]:
        if "actions.factored=false" in (diagnosis.mend or ()):
            yield "The joint Q has a value for each combination of the action's parts."


def _other_actions(job: Job) -> Iterator[Overrides]:
    """A value for each combination, with fewer levels if need be, and then finer levels."""
    parts, bins = job.problem.parts, job.config.actions.bins
    if parts.factored:
        fitting = [count for count in (bins, 5, 3) if parts.with_bins(count, False).combinations <= MOST_JOINT]
        for count in fitting[:1]:
            yield ("actions.factored=false", *[f"actions.bins={count}"] * (count != bins))
    if bins:
        yield (f"actions.bins={4 * bins - 3}",)
