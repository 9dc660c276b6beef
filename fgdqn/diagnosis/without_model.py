"""Examines a job without a model. Where its observations recur, its own transitions stand in for one."""

import math
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from fgdqn.config.job import Job
from fgdqn.core.errors import Refusal
from fgdqn.diagnosis import estimated
from fgdqn.diagnosis.budget import Budget
from fgdqn.diagnosis.causes import Cause
from fgdqn.diagnosis.divergence import bounded, diverges, growth, largest_possible
from fgdqn.diagnosis.findings import MOST_EXAMINED, Findings
from fgdqn.diagnosis.lab import Lab
from fgdqn.diagnosis.search import Scale
from fgdqn.diagnosis.stored import Experience, StoredSeed
from fgdqn.policies.policy import Policy
from fgdqn.results.settings import Seed
from fgdqn.results.verdict import POOR_GAP
from fgdqn.training.evaluation import Evaluator

EVALUATION_STEPS = 6000  # that a comparison plays for each seed, unless the run's own evaluation plays more
MOST_EPISODES = 1000
EVERY_SUSPECT: list[Cause] = ["optimization", "bias", "capacity", "exploration", "discount", "data"]


def examine(job: Job, seeds: list[Seed], poor: bool, lab: Lab, budget: Budget) -> Findings:
    """`poor` is the verdict that `train` gave."""
    average = job.config.criterion == "average"
    seeds = sorted(seeds, key=lambda seed: (seed.run.status != "diverged", _earned(seed, -math.inf)))
    stored, goal = StoredSeed(job, seeds[0].run.seed), None if average else job.problem.solved_return
    episodes = _episodes(job, seeds[0])
    random = seeds[0].run.metrics.get("random_mean_reward" if average else "random_return")
    if random is None or episodes > job.config.eval_episodes:
        random = _play(stored, episodes, at_random=True)

    def grows(job: Job, seed: Seed) -> bool:
        return diverges(seed, largest_possible(job, stored.largest_reward))

    def score(job: Job, seed: Seed) -> float:
        earned = _earned(seed, random)
        return min(earned, random) if grows(job, seed) else earned

    metric = "mean_reward" if average else "return"
    scale = Scale(metric, score, grows, None if goal is None else lambda seed: goal, random, episodes)
    result = float(np.mean([score(job, seed) for seed in seeds]))
    evidence: dict[str, Any] = {"model": None, "metric": metric, "result": result, "goal": goal, "random_play": random}
    findings = partial(Findings, evidence=evidence, scale=scale)

    diverging = [seed for seed in seeds if grows(job, seed)]
    if diverging:
        evidence |= growth(job, diverging, largest_possible(job, stored.largest_reward))
        scores = {seed.run.seed: score(job, seed) for seed in diverging[:MOST_EXAMINED]}
        if not stored.largest_reward:  # all policies are alike, and only the values can go wrong
            scale, scores = bounded(grows), dict.fromkeys(scores, 0.0)
        return findings("divergence", suspects=["divergence"], scores=scores, scale=scale)
    if goal is not None and goal - result <= POOR_GAP * max(goal - random, 0):
        return findings("none")

    lab.tell(f"reading the signs of seed {stored.seed}")
    earned = _play(stored, episodes)
    findings = partial(findings, scores={stored.seed: earned})
    short = goal is not None or earned <= random
    experience = lab.experience(stored)
    evidence |= {"examined_seeds": [stored.seed], "transitions": len(experience.action)}
    survival_counts = experience.reward[0] and experience.terminated.any()
    one_reward = np.ptp(experience.reward) == 0 and abs(experience.reward[0]) == stored.largest_reward
    if one_reward and not survival_counts and earned <= random:
        evidence["only_reward"] = float(experience.reward[0])
        return findings("exploration", suspects=["exploration"])

    with suppress(Refusal):  # if the transitions make a model without optimal values
        if found := estimated.examine(stored, findings("unknown" if short else "none", proven=False), lab, budget):
            return found
    return findings("unknown" if short or poor else "none", suspects=_suspects(job, experience), proven=False)


def _suspects(job: Job, experience: Experience) -> list[Cause]:
    """All causes, with those first that the signs point to."""
    gamma, rare_rewards = job.config.gamma, np.mean(experience.reward != np.median(experience.reward))
    signs: dict[Cause, bool] = {
        "bias": bool(job.rule.biased),
        "discount": gamma < 0.99 and experience.longest_episode * (1 - gamma) > 1,
        "exploration": bool(0 < rare_rewards < 1e-3),
    }
    return sorted(EVERY_SUSPECT, key=lambda cause: not signs.get(cause))


def _episodes(job: Job, seed: Seed) -> int:
    """For an evaluation that can tell two policies apart."""
    length = seed.run.steps / max(seed.episodes["episode"][-1] if seed.episodes else 0, 1)
    wanted = 2 ** round(math.log2(EVALUATION_STEPS / length))  # each number is compiled anew
    return max(job.config.eval_episodes, min(wanted, MOST_EPISODES))


def _earned(seed: Seed, unknown: float) -> float:
    values = (seed.run.metrics.get(name) for name in ("mean_reward", "eval_return", "eval_capped_return"))
    return next((value for value in values if value is not None), unknown)


def _play(stored: StoredSeed, episodes: int, at_random: bool = False) -> float:
    """On the episodes that a trial with this seed is evaluated on."""
    problem, policy = stored.problem, Policy(stored.job, stored.seed)
    dynamics = problem.dynamics() if problem.dynamics else None
    evaluator = Evaluator(
        problem, dynamics, stored.q, stored.theta, policy.statistics, stored.seed, at_random=at_random
    )
    played = evaluator.evaluate(episodes, policy.eval_steps, patient=False)
    return played.mean_reward if stored.job.config.criterion == "average" else played.capped_return
