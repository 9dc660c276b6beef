"""Value iteration in float64, which proposes the policies that policy iteration then evaluates exactly."""

import numpy as np

from fgdqn.theory.chain import EPSILON, DiscountedMDP
from fgdqn.theory.evaluation import forbid

BACKUPS = 400  # between evaluations, at most: they then cost about as much as one evaluation
FIRST_BLOCK = 12  # backups between looks at the greedy policy


def first_policy(discounted: DiscountedMDP) -> np.ndarray:
    """A guess. Where no reward is yet in sight it heads for the best state, and so crosses a long chain at once."""
    q = _look_ahead(discounted, forbid(discounted.mdp, discounted.mdp.mean_reward))
    values = q.max(0)
    tied = q >= values - 16 * EPSILON * np.abs(values)
    if discounted.dense or tied.sum(0).max() == 1:
        return q.argmax(0)

    from scipy.sparse.csgraph import dijkstra

    prizes = np.where(discounted.graph.sum(0) > 0, values, -np.inf)  # a state that no step enters is no goal
    best = np.flatnonzero(prizes == prizes.max())
    distance = dijkstra(discounted.graph.T, indices=best, unweighted=True, min_only=True)
    distance = np.minimum(distance, len(values))  # finite, also where the best states are out of reach
    return np.where(tied, discounted.next_values(distance), np.inf).argmin(0)


def better_policy(discounted: DiscountedMDP, policy: np.ndarray, advantages: np.ndarray) -> np.ndarray:
    """With a policy's advantages as rewards, values are gains over it: small numbers, which float64 can rank."""
    gains = _look_ahead(discounted, advantages)
    stays = gains[policy, np.arange(len(policy))] == gains.max(0)
    return np.where(stays, policy, gains.argmax(0))


def _look_ahead(discounted: DiscountedMDP, rewards: np.ndarray) -> np.ndarray:
    """Q as (actions, states), after about BACKUPS backups from zero, or fewer if the greedy actions settle."""
    q = rewards = np.ascontiguousarray(rewards.T)
    done = 0
    while done < BACKUPS:
        greedy = q == q.max(0)
        block = max(FIRST_BLOCK, done // 2)  # the slower the actions settle, the longer they must stay settled
        done += block
        for _ in range(block):
            q = discounted.next_values(q.max(0))
            q += rewards
        if (greedy == (q == q.max(0))).all():
            break
    return q
