"""Examines a job without a model. Where its observations recur, its own transitions stand in for one."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fgdqn.config.job import Job
from fgdqn.core.errors import Refusal
from fgdqn.core.greedy import is_allowed
from fgdqn.diagnosis import models, split
from fgdqn.diagnosis.budget import Budget
from fgdqn.diagnosis.causes import Cause
from fgdqn.diagnosis.divergence import bounded, diverges, growth, largest_possible
from fgdqn.diagnosis.findings import MOST_EXAMINED, Findings
from fgdqn.diagnosis.fitting import values_of
from fgdqn.diagnosis.lab import Lab
from fgdqn.diagnosis.models import Model
from fgdqn.diagnosis.search import CLEAR, Scale
from fgdqn.diagnosis.stored import Experience, StoredSeed
from fgdqn.diagnosis.yardstick import LONG_EPISODE, Yardstick
from fgdqn.policies.policy import Policy
from fgdqn.results.settings import Seed
from fgdqn.results.verdict import POOR_GAP
from fgdqn.training.evaluation import Evaluator

EVALUATION_STEPS = 6000  # that a comparison plays for each seed, unless the run's own evaluation plays more
MOST_EPISODES = 1000
SLIGHT_DOUBT, GREAT_DOUBT = 0.01, 0.25  # of what is at stake
EVERY_SUSPECT: list[Cause] = ["optimization", "bias", "capacity", "exploration", "discount", "data"]


class Estimate(NamedTuple):
    """A seed in the model that transitions make."""

    model: Model
    yardstick: Yardstick
    policy: np.ndarray
    experience: Experience  # the seed's own, between the model's states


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
    scale = Scale(metric, score, None if goal is None else lambda seed: goal, random, episodes)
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
    if np.ptp(experience.reward) == 0 and not (experience.reward[0] and experience.terminated.any()):
        evidence["only_reward"] = float(experience.reward[0])
        return findings("exploration", suspects=["exploration"])

    with suppress(Refusal):  # if the transitions make a model without optimal values
        if estimate := _estimate(stored, [experience]):
            return _with_estimate(stored, estimate, findings("unknown" if short else "none", proven=False), lab, budget)
    return findings("unknown" if short or poor else "none", suspects=_suspects(job, experience), proven=False)


def _with_estimate(stored: StoredSeed, estimate: Estimate, found: Findings, lab: Lab, budget: Budget) -> Findings:
    model, yardstick, policy, experience = estimate
    visits = models.visits(experience, model.mdp.allowed.shape)
    promised, gain, doubt = yardstick.loss(policy), _gain_on_other_data(estimate), _doubt(estimate)
    shunned = (model.mdp.allowed & (visits == 0))[visits.sum(1) > split.RARE_COUNT * model.mdp.actions]
    evidence = found.evidence
    evidence |= {"model": "estimated", "gain_from_data": gain, "doubt": doubt} | split.coverage(visits, model.mdp)
    found = replace(found, look_again=partial(_look_again, stored, experience_of=lab.experience, evidence=evidence))

    poor = POOR_GAP * yardstick.stake
    if gain > max(split.MOST * promised, poor):  # the data hold a better policy than the run's
        losses = split.gamma_losses(yardstick, policy)
        if split.cause_of(losses, poor) != "discount":
            losses |= split.learner_losses(stored, model, yardstick, visits > 0, visits, budget)
        cause = split.cause_of(losses, poor)
        found = replace(found, suspects=split.suspects(cause, stored.job), gamma=split.long_enough(yardstick))
        if shunned.any():  # what those actions bring may matter more
            return replace(found, cause="unknown", suspects=["exploration", *found.suspects])
        evidence["losses"] = losses
        assert found.scale
        best = found.scale.best or (lambda seed: yardstick.value(policy) + gain)
        return replace(found, cause=cause, proven=True, scale=replace(found.scale, best=best))

    neglectful = evidence["neglected_pairs"] > 0
    if not neglectful and doubt > GREAT_DOUBT:
        return replace(found, cause="data", proven=True, suspects=["data"])
    cause = "unknown" if doubt > CLEAR or evidence["untried_pairs"] else found.cause
    signs: dict[Cause, bool] = {"exploration": neglectful, "data": doubt > SLIGHT_DOUBT}
    return replace(found, cause=cause, suspects=[each for each in signs if signs[each] or cause == "unknown"])


def _look_again(
    stored: StoredSeed,
    better: Job,
    suggested: Cause,
    experience_of: Callable[[StoredSeed], Experience],
    evidence: dict[str, Any],
) -> Cause:
    """More steps also explore, and more exploring also adds samples. The better seed's data show what was lacking."""
    fuller = _estimate(stored, [experience_of(stored), experience_of(StoredSeed(better, better.config.seed))])
    if fuller is None:
        return suggested
    losses = split.gamma_losses(fuller.yardstick, fuller.policy)
    losses |= split.data_losses(fuller.yardstick, fuller.policy, fuller.experience)
    cause = split.cause_of(losses, POOR_GAP * fuller.yardstick.stake)
    if not losses["run"] > 0 or cause not in ("exploration", "data", "discount"):
        return "unknown"
    evidence["losses"] = losses
    return cause


def _estimate(stored: StoredSeed, experiences: list[Experience]) -> Estimate | None:
    """From all these transitions, of which the first are the seed's own."""
    counted = models.numbered(experiences, stored.problem.states)
    if counted is None:
        return None
    observations, experiences = counted
    config, table = stored.job.config, np.asarray(values_of(stored.q, stored.theta, observations))
    pooled = Experience(*map(np.concatenate, zip(*experiences, strict=True)))
    allowed = is_allowed(table) | (models.visits(pooled, table.shape) > 0)
    average = config.criterion == "average"
    mdp = models.empirical(pooled, allowed, models.starts(pooled, len(table)), config.gamma == 1 and not average)
    horizon = None if average else stored.problem.time_limit or _longest_episode(experiences[0])
    yardstick = Yardstick(mdp, config.gamma, config.criterion, horizon)
    return Estimate(Model(mdp, observations), yardstick, table.argmax(1), experiences[0])


def _halves(estimate: Estimate) -> list[Yardstick]:
    """The models of two halves of the transitions, with each pair's shared evenly."""
    experience, mdp = estimate.experience, estimate.model.mdp
    pairs = experience.observation * mdp.actions + experience.action
    order = np.argsort(pairs, kind="stable")
    # Where no pair has had two outcomes, one transition says all, and serves both halves.
    certain = mdp.deterministic and np.allclose(experience.reward, mdp.mean_reward.flat[pairs])
    must_end = estimate.yardstick.gamma == 1 and estimate.yardstick.criterion != "average"
    parts = [experience.select(order if certain else order[half::2]) for half in (0, 1)]
    return [replace(estimate.yardstick, mdp=models.empirical(part, mdp.allowed, mdp.start, must_end)) for part in parts]


def _gain_on_other_data(estimate: Estimate) -> float:
    """What one half's optimum gains over the run's policy, in the other half. In its own, noise would flatter it."""
    first, second = _halves(estimate)
    gains = [
        judge.value(chooser.best_policy) - judge.value(estimate.policy)
        for chooser, judge in ((first, second), (second, first))
    ]
    return float(np.mean(gains))


def _doubt(estimate: Estimate) -> float:
    """What each half's optimum falls short by in the other half. It is 0 where the data leave no doubt."""
    first, second = _halves(estimate)
    return (first.shortfall(second.best_policy) + second.shortfall(first.best_policy)) / 2


def _suspects(job: Job, experience: Experience) -> list[Cause]:
    """All causes, with those first that the signs point to."""
    gamma, rare_rewards = job.config.gamma, np.mean(experience.reward != np.median(experience.reward))
    signs: dict[Cause, bool] = {
        "bias": bool(job.rule.biased),
        "discount": gamma < 0.99 and _longest_episode(experience) * (1 - gamma) > 1,
        "exploration": bool(0 < rare_rewards < 1e-3),
    }
    return sorted(EVERY_SUSPECT, key=lambda cause: not signs.get(cause))


def _longest_episode(experience: Experience) -> int:
    begins = np.flatnonzero(experience.begins)
    return int(np.diff(begins).max()) if len(begins) > 1 else LONG_EPISODE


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
