"""The updates were too few, too small or too large."""

from collections.abc import Iterator

from fgdqn.config.job import Job
from fgdqn.core.schema.optimizer import ADAMS
from fgdqn.diagnosis.causes.cause import CauseOfFailure, Sign, loss_of
from fgdqn.diagnosis.changes import Changes
from fgdqn.diagnosis.record import Record
from fgdqn.diagnosis.result import Diagnosis, Overrides
from fgdqn.results.tables import number

SHORT_WAY = 0.3  # the step size times the updates. A network's weights start at about this size
LARGE_STEP = 0.03  # of Adam on a network
FEW_TARGETS = 10  # each copy of a target network carries the rewards one return further back
POOR_FIT = 0.25


class Optimization(CauseOfFailure):
    sentence = "The rule's answer is good, but the run did not reach it."
    sentence_by_trial = "The updates were too few, too small or too noisy."
    keys = (
        "optimizer", "scaling", "batch_size", "batch_update", "update_every", "updates", "warmup",
        "agent.target_period", "agent.step_size", "agent.damping", "agent.iterations", "network.output_scale",
    )  # fmt: skip

    def signs(self, record: Record) -> Iterator[Sign]:
        config, updates, lr = record.job.config, record.updates, record.job.config.optimizer.lr
        if not record.stored.has_units:  # there was nothing to learn from
            return
        if record.job.rule.needs.optimizer and config.network.name != "table":
            if lr * updates < SHORT_WAY:
                yield Sign(f"With {updates:,} updates at a step size of {lr:g}, the weights could hardly move.")
            if lr > LARGE_STEP and config.optimizer.name in ADAMS:
                yield Sign(f"Each update moved the weights by up to {lr:g}, which is much for a network.")
        if (period := (config.agent.model_extra or {}).get("target_period")) and updates < FEW_TARGETS * period:
            yield Sign(f"The target network is copied every {period:,} updates, and the run made only {updates:,}.")
        if record.unexplained > POOR_FIT:
            yield Sign(f"The final Q misses {record.unexplained:.0%} of the variance of its own targets.", strong=False)

    def fixes(self, changes: Changes) -> Iterator[Overrides]:
        yield from (changes.step_size(factor) for factor in (10, 0.1))
        yield (f"updates={4 * changes.config.updates}",)

    def cures(self, changes: Changes) -> Iterator[Overrides]:
        yield from (changes.undo(self.keys), () if changes.own_rule else changes.agent("auto"), *self.fixes(changes))
        yield from (changes.agent("auto"), changes.agent("q_learning"), changes.longer(4), changes.longer(16))

    def reasons(self, diagnosis: Diagnosis, job: Job) -> Iterator[str]:
        evidence = diagnosis.evidence
        yield "The data are good enough, and the network can hold a good policy."
        if "rule" in evidence["losses"]:
            yield f"Started at the true values, the rule keeps a policy that loses {loss_of(evidence, 'rule')}."
        if evidence.get("value_error") is not None:
            yield (
                f"But after {evidence.get('interrupted_at', job.config.steps):,} steps the run's Q is still up to "
                f"{number(evidence['value_error'])} from the true values, which are at most "
                f"{number(evidence['largest_value'])} in size."
            )
        yield "So its steps were too few, too small or too noisy."

    def remarks(self, diagnosis: Diagnosis, job: Job) -> Iterator[str]:
        """Unless the same rule was found to learn with other settings."""
        keeps_rule = diagnosis.mend and not any("agent=" in word for word in diagnosis.mend)
        if (update := job.rule.mean_update) and update.eta == 1 and not keeps_rule:
            yield (
                "The full gradient lowers a TD error from both ends: it moves a value towards its target, and the "
                "target towards the value. So news of a distant reward spreads slowly, and the Bellman error can be "
                "small while the values are far off."
            )
