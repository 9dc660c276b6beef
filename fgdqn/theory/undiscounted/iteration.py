"""Policy iteration for the best gain and, among the policies that have it, the best bias."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fgdqn.problems.mdp import FiniteMDP
from fgdqn.theory.chain import DiscountedMDP
from fgdqn.theory.discounted import best_discounted
from fgdqn.theory.lookahead import better_policy
from fgdqn.theory.undiscounted.expansion import Expansion
from fgdqn.theory.undiscounted.long_run import TooSlow, UndiscountedMDP

FAR_SIGHTED = 1 - 1e-9  # a discount for proposing policies. Under it, no policy is too slow to evaluate
NEGLIGIBLE = 1e-20  # of a value. No smaller advantage is worth a refusal, if only a policy that is too slow has it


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
    best, tried = Expansion(model, policy), set()
    while best.policy.tobytes() not in tried:
        tried.add(best.policy.tobytes())
        better = _better(best, far_sighted)
        if better is None:
            return best
        best = better
    raise TooSlow  # only differences at the limit of the arithmetic can lead round in a circle


def _better(best: Expansion, far_sighted: DiscountedMDP) -> Expansion | None:
    for order, advantages in enumerate(best.advantages()):
        if not (advantages > 0).any():
            continue
        for policy in _better_policies(far_sighted, best.policy, advantages):
            with suppress(TooSlow):  # a policy on the way to the optimum may be far slower than the optimum is
                return Expansion(best.model, policy)
        if (advantages.max(1) > NEGLIGIBLE * np.abs(best.terms[order].high)).any():
            raise TooSlow
    return None


def _better_policies(far_sighted: DiscountedMDP, policy: np.ndarray, advantages: np.ndarray) -> Iterator[np.ndarray]:
    """The boldest first, and then ever fewer of the best switches. None changes to a tie, which may hide a loss."""
    own = np.arange(advantages.shape[1]) == policy[:, None]
    yield better_policy(far_sighted, policy, np.where(own | (advantages != 0), advantages, -np.inf))
    largest = advantages.max(1)
    states = np.argsort(-largest)[: np.count_nonzero(largest > 0)]
    while len(states):
        switched = policy.copy()
        switched[states] = advantages[states].argmax(1)
        yield switched
        states = states[: len(states) // 2]
