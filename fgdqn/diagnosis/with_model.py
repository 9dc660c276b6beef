"""Examines a job whose problem has an exact model."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fgdqn.config.job import Job
from fgdqn.diagnosis.budget import OutOfTime
from fgdqn.diagnosis.causes.divergence import bounded, diverges, growth, largest_possible
from fgdqn.diagnosis.findings import MOST_EXAMINED, Findings
from fgdqn.diagnosis.finite import models, split
from fgdqn.diagnosis.finite.models import Model
from fgdqn.diagnosis.finite.objective import Objective
from fgdqn.diagnosis.lab import Lab
from fgdqn.diagnosis.result import Cause
from fgdqn.diagnosis.scale import Scale
from fgdqn.diagnosis.stored import LONG_EPISODE, StoredSeed
from fgdqn.experience.pooled_steps import PooledCounter
from fgdqn.problems.problem import Problem
from fgdqn.results.settings import Seed
from fgdqn.results.verdict import NEGLIGIBLE, POOR_GAP

LASTING: tuple[Cause, ...] = ("bias", "capacity")  # no training removes these, so they are named even where slight


class Judge:
    """Scores the seeds of a job, and of its variants, by one objective."""

    def __init__(self, job: Job, by_return: bool) -> None:
        self.job = job

        @cache
        def of(problem: Problem) -> Objective:
            assert problem.mdp
            horizon = (problem.time_limit or LONG_EPISODE) if by_return else None
            return Objective(problem.mdp, job.criterion, horizon, problem.hides_time_limit)

        self.objective = cache(lambda seed: of(job.problem_for(seed)))

    def possible(self, job: Job, seed: int) -> float:
        return largest_possible(job, float(np.abs(self.objective(seed).mdp.reward).max()))

    def diverges(self, job: Job, seed: Seed) -> bool:
        return diverges(seed, self.possible(job, seed.run.seed))

    def score(self, job: Job, seed: Seed) -> float:
        """A seed that diverges counts as no better than random play."""
        objective = self.objective(seed.run.seed)
        if self.diverges(job, seed):
            return min(objective.random, objective.value(np.array(seed.run.policy)) if _is_whole(seed) else np.inf)
        return objective.value(np.array(seed.run.policy))

    def shortfall(self, seed: Seed) -> float:
        objective = self.objective(seed.run.seed)
        return (objective.best - self.score(self.job, seed)) / objective.stake if objective.stake else 0.0

    def scale(self, seed: int) -> Scale:
        if not self.objective(seed).stake:  # all policies are alike, and only the values can go wrong
            return bounded(self.diverges)
        return Scale(self.objective(seed).metric, self.score, self.diverges, lambda seed: self.objective(seed).best)


def examine(job: Job, seeds: list[Seed], poor: bool, lab: Lab) -> Findings:
    """`poor` is the verdict that `train` gave."""
    judge = _judge_for(job, seeds)
    shortfalls = {seed: judge.shortfall(seed) for seed in seeds}
    shortfall, worst = float(np.mean(list(shortfalls.values()))), max(shortfalls.values())
    objectives = [judge.objective(seed.run.seed) for seed in seeds]
    evidence: dict[str, Any] = {
        "model": "exact",
        "metric": objectives[0].metric,
        "result": float(np.mean([judge.score(job, seed) for seed in seeds])),
        "optimum": float(np.mean([objective.best for objective in objectives])),
        "random_play": float(np.mean([objective.random for objective in objectives])),
        "shortfall": shortfall,
    }
    diverging = [seed for seed in seeds if judge.diverges(job, seed)]
    failing = [seed for seed in seeds if shortfalls[seed] >= worst / 4 and seed not in diverging]
    scale = judge.scale(seeds[0].run.seed)

    def findings(cause: Cause, examined: list[Seed], suspects: list[Cause]) -> Findings:
        scores = {seed.run.seed: scale.score(job, seed) for seed in examined[:MOST_EXAMINED]}
        return Findings(cause, evidence, suspects, scale=scale, scores=scores)

    if diverging and (worst <= 0 or len(diverging) >= len(failing)):
        evidence |= growth(job, diverging, judge.possible(job, diverging[0].run.seed))
        return findings("divergence", diverging, ["divergence"])
    poor = poor or shortfall > POOR_GAP
    if shortfall <= NEGLIGIBLE:
        return Findings("none", evidence)

    examined, splits = failing[:MOST_EXAMINED], []
    for seed in examined:
        try:
            splits.append(_split(job, seed, judge.objective(seed.run.seed), evidence, lab))
        except OutOfTime:
            break
    if not splits:
        return Findings("unknown", evidence | {"out_of_time": True})
    objective, losses = judge.objective(examined[0].run.seed), split.mean_losses(splits)
    cause = split.cause_of(losses, POOR_GAP * objective.stake)
    evidence |= {"examined_seeds": [seed.run.seed for seed in examined[: len(splits)]], "losses": losses}
    if not poor and cause not in LASTING:
        return Findings("none", evidence)
    if cause != "discount":
        return replace(findings(cause, examined, split.suspects(cause, job)), refutable=cause != "exploration")
    evidence |= split.about_discount(objective)
    return replace(findings(cause, examined, [cause]), gamma=evidence["better_gamma"])


def _judge_for(job: Job, seeds: list[Seed]) -> Judge:
    """The run's own criterion, unless it is the reported return that shows a failure."""
    own = Judge(job, by_return=False)
    if not job.criterion.has_returns(job.posed) or (job.criterion.gamma == 1 and not job.posed.hides_time_limit):
        return own
    reported = Judge(job, by_return=True)
    by_return, by_own = (np.mean([judge.shortfall(seed) for seed in seeds]) for judge in (reported, own))
    objective = reported.objective(seeds[0].run.seed)
    short_sighted = objective.shortfall(objective.solution.policy) >= split.MOST * by_return
    return reported if by_return > POOR_GAP and (short_sighted or by_own <= POOR_GAP) else own


def _split(job: Job, seed: Seed, objective: Objective, evidence: dict[str, Any], lab: Lab) -> split.Losses:
    """Notes in `evidence` what the first seed shows."""
    lab.deadline.check()
    mdp, policy, poor = objective.mdp, np.array(seed.run.policy), POOR_GAP * objective.stake
    losses = split.gamma_losses(objective, policy)
    if split.cause_of(losses, poor) == "discount":
        return losses
    lab.tell(f"splitting the loss of seed {seed.run.seed}")
    stored = StoredSeed(job, seed.run.seed)
    experience = lab.experience(stored)
    pools_steps = isinstance(stored.agent.replay.counter, PooledCounter)
    visits, empirical = (models.counted_for_all_steps if pools_steps else models.counted)(experience, mdp)
    live = np.zeros_like(mdp.allowed)
    live.flat[mdp.live_pairs] = True
    losses |= split.data_losses(objective, policy, visits, empirical)
    if "mistake" not in evidence:
        evidence |= split.coverage(visits, mdp) | {"transitions": len(experience.action)}
        evidence |= {"mistake": split.costliest_mistake(objective, policy, visits)}
        evidence |= {"value_error": seed.run.metrics.get("value_error"), "largest_value": _largest(objective, live)}
    if split.cause_of(losses, poor) == "exploration" and (job.config.network.name == "table" or not stored.has_units):
        return losses
    model = Model(mdp, np.arange(mdp.states, dtype=np.int32))
    return losses | split.learner_losses(stored, model, objective, live, visits, lab.deadline)


def _largest(objective: Objective, live: np.ndarray) -> float:
    return float(np.abs(objective.solution.q[live]).max())


def _is_whole(seed: Seed) -> bool:
    """Whether its values were still numbers at the end."""
    return seed.run.metrics.get("q_max") is not None
