"""The rule aims at other values than those of the greedy policy."""

from collections.abc import Iterator

from fgdqn.config.job import Job
from fgdqn.diagnosis.causes.cause import CauseOfFailure, Sign, loss_of
from fgdqn.diagnosis.changes import Changes
from fgdqn.diagnosis.record import Record
from fgdqn.diagnosis.result import Diagnosis, Overrides

LONG_RETURN = 5  # steps, above which uncut returns mostly value the behaviour
EXPLORING_TARGET = "Its target values a policy that goes on exploring, which is not the greedy policy that it returns."
SAME_SUCCESSOR = "This rule multiplies a TD error by the gradient of its target, and one random successor enters both."


class Bias(CauseOfFailure):
    sentence = "The update rule comes to rest at a wrong answer, however good the data."
    sentence_by_trial = "The update rule aims at other values than those of the best policy."
    keys = ("replay.mean", "replay.n_step", "replay.cut", "agent.bootstrap", "agent.temperature")
    stages = ("rule",)

    def signs(self, record: Record) -> Iterator[Sign]:
        job, replay = record.job, record.job.config.replay
        if _has_exploring_target(job):
            yield Sign(EXPLORING_TARGET)
        if has_uncut_returns(job):
            yield Sign(_uncut(job), strong=replay.n_step > LONG_RETURN)
        if job.rule.biased:
            yield Sign(SAME_SUCCESSOR, strong=not job.rule.needs.rollouts)

    def fixes(self, changes: Changes) -> Iterator[Overrides]:
        job = changes.job
        if job.rule.biased:
            yield ("replay.mean=conditional",) if "replay.mean" in changes.typed else ("replay=conditional",)
        if job.rule.needs.rollouts:  # which have no conditional mean, and cut no return
            yield from (("agent.eta=0",), ("agent.lambda=0",), ("agent.eta=0", "agent.lambda=0"))
        if has_uncut_returns(job):
            yield ("replay.n_step=1",)
        if _has_exploring_target(job):
            yield (*changes.removed("agent.temperature"), "agent.bootstrap=max")

    def cures(self, changes: Changes) -> Iterator[Overrides]:
        yield from super().cures(changes)
        yield from (*map(changes.agent, ("auto", "fg", "q_learning")), changes.choose("network", "table"))

    def reasons(self, diagnosis: Diagnosis, job: Job) -> Iterator[str]:
        config, evidence, losses = job.config, diagnosis.evidence, diagnosis.evidence["losses"]
        if losses.get("rule", 0) >= losses["run"] / 2:
            start = "from where the run ended" if config.network.name == "linear" else "at the true values"
            yield (
                f"The network can hold a good policy. But started {start}, with unlimited data and a step size that "
                f"settles, the rule ends at a policy that loses {loss_of(evidence, 'rule')}."
            )
            yield "So more steps will not help."
        elif any(word.startswith(("replay.n_step=", "replay.cut=")) for word in diagnosis.mend or ()):
            yield from (_uncut(job), "With single steps the same rule finds a good policy.")
            return
        else:
            if "rule" in losses:
                yield f"Started at the true values, the rule keeps a policy that loses {loss_of(evidence, 'rule')}."
            yield "From a fresh start it falls short, and does better once its bias is taken away."
        if job.rule.biased:
            yield SAME_SUCCESSOR
            yield (
                "So it shrinks the variance of the target along with the Bellman error, and pulls together the values "
                "of states that can follow the same action."
            )
        elif _has_exploring_target(job):
            yield EXPLORING_TARGET
        elif (rollouts := job.rule.needs.rollouts) and rollouts.decay and not config.behavior.picks_states:
            yield "Its lambda-returns include exploratory actions, so they value the behaviour, not the greedy policy."
        elif config.network.name == "linear":
            yield (
                "These features cannot hold all values at once, so the rule settles for a compromise that suits the "
                "pairs which it meets most. That compromise ranks the actions wrongly."
            )


def has_uncut_returns(job: Job) -> bool:
    return job.config.replay.n_step > 1 and not job.config.replay.cut


def _uncut(job: Job) -> str:
    return f"Its returns of {job.config.replay.n_step} steps include exploratory actions, so they value the behaviour."


def _has_exploring_target(job: Job) -> bool:
    return (job.config.agent.model_extra or {}).get("bootstrap") in ("behavior", "softmax")
