"""The steps that matter were not taken."""

from collections.abc import Iterator

import numpy as np

from fgdqn.config.job import Job
from fgdqn.diagnosis.causes.cause import CauseOfFailure, Sign, loss_of
from fgdqn.diagnosis.changes import Changes
from fgdqn.diagnosis.record import Record
from fgdqn.diagnosis.result import Diagnosis, Overrides
from fgdqn.results.tables import number

HARDLY = 0.03  # of the share that an action has in random play
FEW_EPISODES = 0.1


class Exploration(CauseOfFailure):
    sentence = "The behaviour never, or hardly ever, took the steps that matter."
    sentence_by_trial = "The behaviour explored too little, or in the wrong way."
    keys = ("behavior",)
    stages = ("tried",)
    proof = "only_reward"

    def signs(self, record: Record) -> Iterator[Sign]:
        returns, shares = record.returns, record.action_shares
        if record.is_whole and len(shares) and shares.min() < HARDLY:
            yield Sign(f"One action was taken {shares.min():.1%} as often as random play would take it.")
        if len(returns) > 1 / FEW_EPISODES:
            usual = np.median(returns)
            if (better := np.count_nonzero(returns > usual)) < FEW_EPISODES * len(returns):
                text = f"Of {len(returns):,} training episodes, {better:,} earned more than the usual {number(usual)}."
                yield Sign(text, strong=usual <= record.seed.final("random_return"))

    def fixes(self, changes: Changes) -> Iterator[Overrides]:
        behavior, problem = changes.config.behavior, changes.job.posed
        if problem.mdp:
            yield changes.choose("behavior", "round_robin")
        if behavior.name != "novelty" and (problem.states or problem.may_recur):
            yield changes.choose("behavior", "novelty")
        undirected = () if behavior.name == "epsilon_greedy" else changes.choose("behavior", "epsilon_greedy")
        yield (*undirected, "behavior.epsilon=1.0")
        yield (*undirected, "behavior.epsilon=1.0", f"behavior.repeat={16 if behavior.repeat < 8 else 1}")

    def cures(self, changes: Changes) -> Iterator[Overrides]:
        yield from super().cures(changes)
        yield changes.longer(4)

    def reasons(self, diagnosis: Diagnosis, job: Job) -> Iterator[str]:
        evidence = diagnosis.evidence
        if "only_reward" in evidence:
            yield f"All {evidence['transitions']:,} stored steps paid {number(evidence['only_reward'])}."
            yield "So the run never met anything that tells a good action from a bad one."
            return
        if evidence["model"] == "exact":
            yield (
                f"Of {evidence['pairs']:,} pairs of state and action it never tried {evidence['untried_pairs']:,}, "
                f"and hardly tried {evidence['neglected_pairs'] - evidence['untried_pairs']:,} more."
            )
        yield (
            "Even with perfect knowledge of the actions that it tried often, the best policy loses "
            f"{loss_of(evidence, 'tried')}."
        )
        yield "No update rule can learn what it has not seen."


def only_reward(record: Record) -> float | None:
    """What every step paid, if nothing else told one action from another either."""
    rewards = record.experience.reward
    survival_counts = rewards[0] and record.experience.terminated.any()
    always = np.ptp(rewards) == 0 and abs(rewards[0]) == record.stored.largest_reward
    return float(rewards[0]) if always and not survival_counts else None
