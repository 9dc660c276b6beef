"""What a study minimises."""

import math

import numpy as np

from fgdqn.config.job import Job
from fgdqn.core.errors import Refusal
from fgdqn.metrics.catalog import UNBOUNDED
from fgdqn.results.settings import Seed, Setting
from fgdqn.results.statistics import paired_difference

VALUE_WEIGHT = 0.01  # enough to rank settings whose policies are all optimal
EARLY_WEIGHT = 0.1  # and those that all end at the highest return


def check_scorable(job: Job) -> None:
    if job.problem.log:
        raise Refusal(
            "Tuning on a log would choose by its held-out rows, and the estimate would then flatter. "
            "Use fgdqn train, or tune on a simulator."
        )
    if job.problem.mdp is None and not job.problem.episodic and job.config.criterion != "average":
        raise Refusal(f"{job.problem.name} has neither a model nor episodes to score a trial by. Give it a time limit.")


def cost(setting: Setting) -> float:
    """The mean over seeds, or infinity if one diverged: a setting that can fail is not the best."""
    return math.inf if setting.having("diverged") else float(np.mean([_cost(seed) for seed in setting.seeds]))


def comparison(winner: Setting, defaults: Setting) -> str:
    """Whether tuning helped, on seeds that both have run."""
    costs = f"On fresh seeds the winner costs {cost(winner):.4g}, and the defaults {cost(defaults):.4g}"
    if math.inf in (cost(winner), cost(defaults)):
        return f"{costs}: a seed diverged."
    gap = paired_difference(*([_cost(seed) for seed in each.seeds] for each in (winner, defaults)))
    verdict = "tuning helped" if gap.high < 0 else "keep the defaults" if gap.low > 0 else "no clear difference"
    return f"{costs}: {verdict}."


def _cost(seed: Seed) -> float:
    """With a model, the regret over the second half. Without, minus the return, chiefly over the last tenth."""
    if "start_regret" in seed.metrics:
        return _mean(seed, "start_regret", since=0.5) + VALUE_WEIGHT * seed.final("value_error")
    returns = "eval_capped_return" if "eval_capped_return" in seed.metrics else "eval_return"  # the first has no gaps
    if "mean_reward" in seed.metrics:
        returns = "mean_reward"
    return -((1 - EARLY_WEIGHT) * _mean(seed, returns, since=0.9) + EARLY_WEIGHT * _mean(seed, returns, since=0))


def _mean(seed: Seed, metric: str, since: float) -> float:
    steps, values = seed.curve(metric)
    return float(values[steps >= since * steps[-1]].clip(max=UNBOUNDED).mean())  # an infinite cost means diverged
