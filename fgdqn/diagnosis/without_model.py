"""Examines a job without a model, by the signs in what it left behind. Recurring observations also make a model."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from fgdqn.config.job import Job
from fgdqn.core.errors import Refusal
from fgdqn.diagnosis.causes import CAUSES
from fgdqn.diagnosis.causes.divergence import bounded, diverges, growth, largest_possible
from fgdqn.diagnosis.causes.exploration import only_reward
from fgdqn.diagnosis.findings import MOST_EXAMINED, Findings
from fgdqn.diagnosis.finite import estimated
from fgdqn.diagnosis.lab import Lab
from fgdqn.diagnosis.record import Record, episode_length
from fgdqn.diagnosis.result import Evidence
from fgdqn.diagnosis.scale import Scale
from fgdqn.diagnosis.states import numbered
from fgdqn.diagnosis.stored import StoredSeed
from fgdqn.policies.policy import Policy
from fgdqn.results.settings import Seed
from fgdqn.results.statistics import Estimate, difference, interval_allowing_for
from fgdqn.results.verdict import POOR_GAP, recorded_mean
from fgdqn.training.evaluation import Evaluator

# That a comparison plays for each seed, unless the run's own evaluation plays more. A fix may make episodes longer.
EVALUATION_STEPS, MOST_EVALUATION_STEPS, MOST_EPISODES = 6000, 16_000, 1000


def examine(job: Job, seeds: list[Seed], lab: Lab) -> Findings:
    seeds = sorted(seeds, key=lambda seed: (seed.run.status != "diverged", _earned(seed, -math.inf)))
    stored, goal = StoredSeed(job, seeds[0].run.seed), job.posed.solved_return
    episodes = _episodes(job, seeds[0])
    random = _play(stored, seeds[0], 1 if seeds[0].run.evaluation else job.config.eval_episodes, "random").value

    def grows(job: Job, seed: Seed) -> bool:
        return diverges(seed, largest_possible(job, stored.largest_reward))

    def score(job: Job, seed: Seed) -> float:
        earned = _earned(seed, random)
        return min(earned, random) if grows(job, seed) else earned

    scale = Scale(job.criterion.score, score, grows, random=random, goal=goal, episodes=episodes)
    result = float(np.mean([score(job, seed) for seed in seeds]))
    evidence: Evidence = {"model": None, "metric": scale.metric, "result": result, "goal": goal, "random_play": random}
    findings = partial(Findings, evidence=evidence, scale=scale)

    if diverging := [seed for seed in seeds if grows(job, seed)]:
        evidence |= growth(job, diverging, largest_possible(job, stored.largest_reward))
        if not stored.largest_reward:  # all policies are alike, and only the values can go wrong
            scale = bounded(grows)
        scores = {seed.run.seed: scale.score(job, seed) for seed in diverging[:MOST_EXAMINED]}
        return findings("divergence", suspects=["divergence"], scores=scores, scale=scale)
    if goal is not None and goal - result <= POOR_GAP * max(goal - random, 0):
        return findings("none")

    record, earned = Record(stored, seeds[0], lab.experience(stored)), score(job, seeds[0])
    findings = partial(findings, scores={stored.seed: earned})
    evidence |= {"examined_seeds": [stored.seed], "transitions": len(record.experience.action)}
    if earned <= random and (reward := only_reward(record)) is not None:
        evidence["only_reward"] = reward
        return findings("exploration", suspects=["exploration"])

    possible = {
        name: next(iter(cause.signs(record)), None) for name, cause in CAUSES.items() if cause.is_possible(record)
    }
    best = record.returns.max() if len(record.returns) and not job.criterion.per_step else math.inf
    has_room = earned <= random or best - earned >= POOR_GAP * (best - random)  # else no sign is one of a failure
    signs = {name: sign for name, sign in possible.items() if sign and has_room}
    evidence |= {"past_matters": record.past_matters, "signs": {name: sign.text for name, sign in signs.items()}}
    found = findings(
        "unknown",
        proven=False,
        likely=[name for name in signs if signs[name].strong],
        suspects=sorted(signs, key=lambda name: not signs[name].strong),
        unlikely=[name for name in possible if name not in signs],
    )
    # Where the past matters, a model of the observations would mislead.
    return found if record.past_matters else replace(found, closer_look=partial(_in_own_model, record, found, lab))


def _in_own_model(record: Record, found: Findings, lab: Lab) -> Findings | None:
    stored, scale = record.stored, found.scale
    assert scale
    learned_from = record.is_whole or record.job.config.replay.capacity
    if not learned_from or not numbered([record.experience], stored.observed.states):
        return None
    lab.tell(f"making a model from the transitions of seed {stored.seed}")
    greedy, random = (_play(stored, record.seed, scale.episodes, side) for side in ("greedy", "random"))
    lead = difference(greedy, random)
    sound = scale.goal is None and lead.value > 0 and lead.clear
    found = replace(found, seems_sound=sound, scores={stored.seed: greedy.value})
    with suppress(Refusal):  # if the transitions make a model without optimal values
        return estimated.examine(stored, found, lab)
    return None


def _episodes(job: Job, seed: Seed) -> int:
    """For an evaluation that can tell two policies apart."""
    length = episode_length(seed)
    wanted = min(EVALUATION_STEPS / length, MOST_EVALUATION_STEPS / (job.posed.time_limit or length))
    return max(job.config.eval_episodes, min(2 ** round(math.log2(wanted)), MOST_EPISODES))  # each is compiled anew


def _earned(seed: Seed, unknown: float) -> float:
    values = (seed.run.metrics.get(name) for name in ("mean_reward", "eval_return", "eval_capped_return"))
    return next((value for value in values if value is not None), unknown)


def _play(stored: StoredSeed, seed: Seed, episodes: int, side: Literal["greedy", "random"]) -> Estimate:
    """On the episodes that a trial with this seed is evaluated on, unless the run itself has played as many."""
    recorded = seed.run.evaluation
    if recorded and (own := getattr(recorded, side)).episodes >= episodes:
        return recorded_mean(own)
    problem, policy = stored.problem, Policy(stored.job, stored.seed)
    dynamics = problem.dynamics() if problem.dynamics else None
    evaluator = Evaluator(problem, dynamics, policy.trained, policy.statistics, stored.seed, at_random=side == "random")
    played = evaluator.evaluate(episodes, policy.eval_steps, patient=False)
    return interval_allowing_for(stored.job.criterion.scores(played), recorded.rare if recorded else [])
