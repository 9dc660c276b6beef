"""Splits a seed's loss in a finite model, by leaving one source of error at a time (after Fu et al., 2019)."""

from typing import Any

import numpy as np

from fgdqn.config.job import Job
from fgdqn.criteria import Discounted
from fgdqn.diagnosis.budget import Deadline
from fgdqn.diagnosis.causes.bias import has_uncut_returns
from fgdqn.diagnosis.finite import models
from fgdqn.diagnosis.finite.fitting import Fitter
from fgdqn.diagnosis.finite.models import Model
from fgdqn.diagnosis.finite.objective import Objective
from fgdqn.diagnosis.finite.resting import rest
from fgdqn.diagnosis.result import Cause
from fgdqn.diagnosis.stored import StoredSeed
from fgdqn.problems.mdp import FiniteMDP
from fgdqn.results.verdict import POOR_GAP

Losses = dict[str, float]  # of the policy that each stage gives; the package's docstring names them

MOST = 0.5  # of the run's loss: a source of error that costs this much by itself is a cause
RARE_SHARE, RARE_COUNT = 0.1, 30  # a pair is neglected below both this share of an even split and this many tries
LINEAR_STEP = 0.02  # of the largest weight, for a rule that may have far to go
NEARLY_ONE = 0.9999  # the gamma at which data are solved where the run has no discount


def neglected(visits: np.ndarray, mdp: FiniteMDP) -> np.ndarray:
    """The pairs that were never, or hardly ever, tried."""
    even = visits.sum() / len(mdp.live_pairs)
    return mdp.allowed & (visits < np.clip(RARE_SHARE * even, 1, RARE_COUNT))


def optimum_near(policy: np.ndarray, mdp: FiniteMDP, gamma: float) -> np.ndarray:
    """Where the model cannot tell actions apart, it keeps the run's own, so that no tie is won by luck."""
    return Discounted(min(gamma, NEARLY_ONE)).solve(mdp).nearest_optimal(policy)


def gamma_losses(objective: Objective, policy: np.ndarray) -> Losses:
    losses = {"run": objective.loss(policy)}
    return losses | {"gamma": objective.loss(objective.solution.policy)} if objective.horizon else losses


def data_losses(objective: Objective, policy: np.ndarray, visits: np.ndarray, empirical: FiniteMDP) -> Losses:
    mdp, gamma = objective.mdp, objective.gamma
    tried = mdp.allowed & ~neglected(visits, mdp)
    return {
        "tried": objective.loss(optimum_near(policy, models.restricted(mdp, tried), gamma)),
        "data": objective.loss(optimum_near(policy, empirical, gamma)),
    }


def learner_losses(
    seed: StoredSeed, model: Model, objective: Objective, known: np.ndarray, visits: np.ndarray, deadline: Deadline
) -> Losses:
    """`known` marks the pairs that the model describes. Raises OutOfTime sooner than give a fit that is half done."""
    fitter, own = Fitter(seed.q, model.observations, known, objective, deadline), np.asarray(seed.theta, float)
    linear = seed.job.config.network.name == "linear"

    def loss(theta: np.ndarray) -> float:
        return objective.loss(fitter.policy(theta))

    fitted = fitter.fit_values()
    is_table = seed.job.config.network.name == "table"
    losses = {"network": 0.0 if is_table else loss(fitter.fit_policy(fitted, own))}
    # A network of few weights must hold the values too, since a rule reaches its policy through them.
    if not linear and len(fitted) < known.sum():
        losses["values"] = loss(fitted)
    if linear:  # a linear rule may have several points of rest, and the run's own is the one that counts
        step = LINEAR_STEP * (float(np.abs(own).max()) or 1.0)
        return losses | {"rule": loss(rest(seed, model, known, visits, own, step, deadline))}
    step = fitter.step_size(fitted, fitter.policy(own))
    if step and (
        "values" in losses or loss(fitted) < MOST * loss(own)
    ):  # else a poor end would only repeat a poor start
        losses["rule"] = loss(rest(seed, model, known, visits, fitted, step, deadline))
    return losses


def cause_of(losses: Losses, poor: float) -> Cause:
    """The first source of error that costs most of the run's loss by itself. A loss above `poor` matters."""
    short_sight = losses.get("gamma", 0.0)
    if short_sight >= MOST * losses["run"]:
        return "discount"
    costly = {stage for stage, loss in losses.items() if loss - short_sight >= MOST * (losses["run"] - short_sight)}
    cramped = max(losses.get("network", 0.0), losses.get("values", 0.0)) - short_sight > poor
    if "network" in costly or (cramped and costly & {"values", "rule"}):
        return "capacity"
    if {"tried", "data"} <= costly:
        return "exploration"
    if "rule" in costly:
        return "bias"
    return "data" if "data" in costly else "optimization"


def costliest_mistake(objective: Objective, policy: np.ndarray, visits: np.ndarray) -> dict[str, Any] | None:
    """The state in which the policy loses most, over all its visits."""
    mdp, solution = objective.mdp, objective.solution
    costs = objective.mistake_costs(policy)
    state = int(costs.argmax())
    if not costs[state] > 0:
        return None
    taken, best = int(policy[state]), int(solution.policy[state])
    return {
        "state": mdp.state_names[state] if mdp.state_names else state,
        "taken": mdp.action_names[taken] if mdp.action_names else taken,
        "best": mdp.action_names[best] if mdp.action_names else best,
        "tries": int(visits[state, best]),
    }


def mean_losses(by_seed: list[Losses]) -> Losses:
    stages = [stage for stage in by_seed[0] if all(stage in losses for losses in by_seed)]
    return {stage: float(np.mean([losses[stage] for losses in by_seed])) for stage in stages}


def coverage(visits: np.ndarray, mdp: FiniteMDP) -> dict[str, Any]:
    live = mdp.live_pairs
    return {
        "transitions": int(visits.sum()),
        "pairs": len(live),
        "untried_pairs": int(np.count_nonzero(visits.flat[live] == 0)),
        "neglected_pairs": int(np.count_nonzero(neglected(visits, mdp).flat[live])),
    }


def suspects(cause: Cause, job: Job) -> list[Cause]:
    """Whose fixes to try. The test of the rule misses a bias of replay's longer returns, since it takes single steps.

    And a biased gradient has several points of rest, of which that test finds the one nearest to the true values.
    """
    if cause == "optimization" and (job.rule.biased or has_uncut_returns(job)):
        return ["bias", cause]
    return [cause]


def better_gamma(objective: Objective) -> float | None:
    """The nearest gamma whose optimum is nearly as good as any gamma's. None if that is the run's own."""
    least = objective.shortfall(objective.best_policy) + POOR_GAP / 2
    gamma = next(gamma for gamma, policy in objective.optima.items() if objective.shortfall(policy) <= least)
    return None if gamma == objective.gamma else gamma


def about_discount(objective: Objective) -> dict[str, Any]:
    """The evidence that tells a short-sighted gamma from a time limit."""
    return {"better_gamma": better_gamma(objective), "time_limit": objective.horizon if objective.timed else None}
