"""Examines a seed in the model that its own transitions make."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fgdqn.config.job import Job
from fgdqn.core.greedy import is_allowed
from fgdqn.diagnosis.findings import Findings
from fgdqn.diagnosis.finite import models, split
from fgdqn.diagnosis.finite.models import Model
from fgdqn.diagnosis.finite.objective import Objective
from fgdqn.diagnosis.lab import Lab
from fgdqn.diagnosis.result import Cause
from fgdqn.diagnosis.scale import CLEAR
from fgdqn.diagnosis.states import numbered
from fgdqn.diagnosis.stored import Experience, StoredSeed, values_of
from fgdqn.results.verdict import POOR_GAP

SLIGHT_DOUBT, GREAT_DOUBT = 0.01, 0.25  # of what is at stake


class Estimate(NamedTuple):
    """A seed in the model that transitions make."""

    model: Model
    objective: Objective
    policy: np.ndarray
    experience: Experience  # the seed's own, between the model's states


def examine(stored: StoredSeed, found: Findings, lab: Lab) -> Findings | None:
    """Adds to what has been `found`. None if the observations hardly recur."""
    if (estimate := _estimate(stored, [lab.experience(stored)])) is None:
        return None
    model, objective, policy, experience = estimate
    visits = models.visits(experience, model.mdp.allowed.shape)
    promised, gain, doubt = objective.loss(policy), _gain_on_other_data(estimate), _doubt(estimate)
    shunned = (model.mdp.allowed & (visits == 0))[visits.sum(1) > split.RARE_COUNT * model.mdp.actions]
    evidence = found.evidence
    evidence |= {"model": "estimated", "gain_from_data": gain, "doubt": doubt} | split.coverage(visits, model.mdp)
    look_again = partial(_look_again, stored, lab=lab, evidence=evidence)
    likely, earns_well = found.likely, found.seems_sound
    found = replace(found, look_again=look_again, likely=[], unlikely=[], seems_sound=False, closer_look=None)

    poor = POOR_GAP * objective.stake
    if gain > max(split.MOST * promised, poor):  # the data hold a better policy than the run's
        losses = split.gamma_losses(objective, policy)
        if split.cause_of(losses, poor) != "discount":
            losses |= split.learner_losses(stored, model, objective, visits > 0, visits, lab.deadline)
        cause = split.cause_of(losses, poor)
        found = replace(found, suspects=split.suspects(cause, stored.job), gamma=split.better_gamma(objective))
        mispredicts = abs(objective.value(policy) - found.scores[stored.seed]) > split.MOST * gain
        if shunned.any() or mispredicts:  # the model lacks too much to prove anything
            suspects = list(dict.fromkeys([*likely, "exploration", "discount", *found.suspects]))
            return replace(found, cause="unknown", suspects=suspects, likely=likely, gamma=None)
        evidence |= {"losses": losses} | (split.about_discount(objective) if cause == "discount" else {})
        if cause == "discount" and found.gamma is None and not objective.timed:  # there is nothing to try
            return replace(found, cause=cause, proven=True, suspects=[])
        assert found.scale
        best = objective.value(policy) + gain
        scale = replace(found.scale, best=lambda seed: best) if found.scale.goal is None else found.scale
        return replace(found, cause=cause, proven=True, refutable=True, scale=scale)

    neglectful = evidence["neglected_pairs"] > 0
    if not neglectful and doubt > GREAT_DOUBT:
        return replace(found, cause="data", proven=True, refutable=True, suspects=["data"])
    sound = earns_well and doubt <= CLEAR and not evidence["untried_pairs"]
    signs: dict[Cause, bool] = {"exploration": neglectful, "data": doubt > SLIGHT_DOUBT}
    return replace(found, seems_sound=sound, suspects=[each for each in signs if signs[each] or not sound])


def _look_again(stored: StoredSeed, better: Job, suggested: Cause, lab: Lab, evidence: dict[str, Any]) -> Cause:
    """More steps also explore, and more exploring also adds samples. The better seed's data show what was lacking."""
    fuller = _estimate(stored, [lab.experience(stored), lab.experience(StoredSeed(better, better.config.seed))])
    if fuller is None:
        return suggested
    losses = split.gamma_losses(fuller.objective, fuller.policy)
    losses |= split.data_losses(fuller.objective, fuller.policy, *models.counted(fuller.experience, fuller.model.mdp))
    cause = split.cause_of(losses, POOR_GAP * fuller.objective.stake)
    if fuller.objective.shortfall(fuller.policy) <= SLIGHT_DOUBT:
        return "none"
    if cause not in ("exploration", "data", "discount"):
        return "unknown"
    evidence |= {"losses": losses} | (split.about_discount(fuller.objective) if cause == "discount" else {})
    return cause


def _estimate(stored: StoredSeed, experiences: list[Experience]) -> Estimate | None:
    """From all these transitions, of which the first are the seed's own."""
    counted = numbered(experiences, stored.observed.states)
    if counted is None or stored.observed.parts.factored:  # whose combinations are too many to count
        return None
    observations, experiences = counted
    criterion, table = stored.job.criterion, np.asarray(values_of(stored.q, stored.theta, observations))
    pooled = Experience(*map(np.concatenate, zip(*experiences, strict=True)))
    allowed = is_allowed(table) | (models.visits(pooled, table.shape) > 0)
    mdp = models.empirical(pooled, allowed, models.starts(pooled, len(table)), criterion.must_end)
    horizon = None if criterion.per_step else stored.problem.time_limit or experiences[0].longest_episode
    objective = Objective(mdp, criterion, horizon, stored.problem.hides_time_limit)
    return Estimate(Model(mdp, observations), objective, table.argmax(1), experiences[0])


def _halves(estimate: Estimate) -> list[Objective]:
    """The models of two halves of the transitions, with each pair's shared evenly."""
    experience, mdp = estimate.experience, estimate.model.mdp
    pairs = experience.observation * mdp.actions + experience.action
    order = np.argsort(pairs, kind="stable")
    # Where no pair has had two outcomes, one transition says all, and serves both halves.
    certain = mdp.deterministic and np.allclose(experience.reward, mdp.mean_reward.flat[pairs])
    must_end = estimate.objective.criterion.must_end
    parts = [experience.select(order if certain else order[half::2]) for half in (0, 1)]
    return [replace(estimate.objective, mdp=models.empirical(part, mdp.allowed, mdp.start, must_end)) for part in parts]


def _gain_on_other_data(estimate: Estimate) -> float:
    """What one half's optimum gains over the run's policy, in the other half. In its own, noise would flatter it."""
    first, second = _halves(estimate)
    gains = [
        judge.value_of_best(chooser) - judge.value(estimate.policy)
        for chooser, judge in ((first, second), (second, first))
    ]
    return float(np.mean(gains))


def _doubt(estimate: Estimate) -> float:
    """What each half's optimum falls short by in the other half. It is 0 where the data leave no doubt."""
    first, second = _halves(estimate)
    shares = [
        max(0.0, judge.best - judge.value_of_best(chooser)) / judge.stake if judge.stake else 0.0
        for chooser, judge in ((first, second), (second, first))
    ]
    return float(np.mean(shares))
