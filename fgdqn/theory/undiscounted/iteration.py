"""Policy iteration for the best gain and, among the policies that have it, the best bias."""

from dataclasses import replace

import numpy as np

from fgdqn.problems.mdp import FiniteMDP
from fgdqn.theory.chain import DiscountedMDP
from fgdqn.theory.discounted import best_discounted
from fgdqn.theory.lookahead import better_policy
from fgdqn.theory.undiscounted.expansion import Expansion
from fgdqn.theory.undiscounted.long_run import TooSlow, UndiscountedMDP

FAR_SIGHTED = 1 - 1e-9  # a discount for proposing policies. Under it, no policy is too slow to evaluate


def best_undiscounted(model: UndiscountedMDP) -> Expansion:
    """The far-sighted optimum is nearly always right already, but it may put off a certain loss for ages."""
    far_sighted = DiscountedMDP(model.mdp, FAR_SIGHTED)
    try:
        return _improve(model, far_sighted, best_discounted(far_sighted).policy)
    except TooSlow:
        return _improve(model, far_sighted, quickest_policy(model.mdp, model.mdp.allowed, np.ones(model.mdp.states)))


def quickest_policy(mdp: FiniteMDP, pairs: np.ndarray, step_costs: np.ndarray) -> np.ndarray:
    """The policy of the marked `pairs` that ends the episode at least cost. `step_costs` are by state."""
    hurried = replace(mdp, reward=-step_costs[mdp.pair // mdp.actions], mask=pairs)
    return best_discounted(DiscountedMDP(hurried, FAR_SIGHTED)).policy


def _improve(model: UndiscountedMDP, far_sighted: DiscountedMDP, policy: np.ndarray) -> Expansion:
    """Looking ahead with a discount keeps a loop that gains nothing from tying with the way to a gain."""
    tried = set()
    while policy.tobytes() not in tried:
        tried.add(policy.tobytes())
        best = Expansion(model, policy)
        advantages = next((each for each in best.advantages() if (each > 0).any()), None)
        if advantages is None:
            return best
        policy = better_policy(far_sighted, policy, advantages)
    raise TooSlow  # only differences at the limit of the arithmetic can lead round in a circle
