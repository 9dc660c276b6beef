"""What policies are worth in a finite model: by the run's own criterion, or by the return that it reports."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fgdqn.criteria import Criterion, Discounted
from fgdqn.diagnosis.stored import LONG_EPISODE
from fgdqn.metrics.exact_returns import stake, with_absolute_rewards
from fgdqn.problems.mdp import FiniteMDP
from fgdqn.theory.backward import Stages
from fgdqn.theory.horizon import best_return, planned_return, policy_return
from fgdqn.theory.policies import random_play
from fgdqn.theory.solution import Solution

LONGER_GAMMAS = (0.9, 0.99, 0.999)
SHORTER_SIGHTS = (1, 2, 4)  # gamma = 1 - k / T looks about T / k steps ahead, for a time limit T


@dataclass(frozen=True, eq=False)
class Objective:
    mdp: FiniteMDP
    criterion: Criterion  # the run's
    horizon: int | None = None  # if set, a policy is worth its undiscounted return in so many steps
    timed: bool = False  # the horizon is the problem's own time limit, so the best policy may plan for it

    @property
    def gamma(self) -> float:
        return self.criterion.gamma

    @property
    def metric(self) -> str:
        return "return" if self.horizon else self.criterion.exact_score

    @cached_property
    def solution(self) -> Solution:
        """Of the problem that the learner was set."""
        return self.criterion.solve(self.mdp)

    @cached_property
    def optima(self) -> dict[float, np.ndarray]:
        """The optimal policy for each gamma that may serve this objective: the run's, longer ones, shorter ones."""
        gammas = [gamma for gamma in LONGER_GAMMAS if gamma > self.gamma and self.horizon]
        if self.horizon and self.timed:
            shorter = (max(0.0, round(1 - k / self.horizon, 4)) for k in SHORTER_SIGHTS)
            gammas += [gamma for gamma in shorter if gamma < self.gamma]
        others = {gamma: Discounted(gamma).solve(self.mdp).policy for gamma in gammas}
        return {self.gamma: self.solution.policy} | others

    @cached_property
    def best_policy(self) -> np.ndarray:
        """Of those that do not see the time."""
        return max(self.optima.values(), key=self._exact)

    @cached_property
    def best(self) -> float:
        return best_return(self.mdp, self.horizon) if self.horizon and self.timed else self._exact(self.best_policy)

    @cached_property
    def random(self) -> float:
        return self.value(random_play(self.mdp))

    @cached_property
    def stake(self) -> float:
        size = replace(self, mdp=with_absolute_rewards(self.mdp)).value(self.best_policy)
        return stake(self.best - self.random, max(size, abs(self.best)))

    def value(self, policy: np.ndarray) -> float:
        """A policy that would lose without limit counts with what it loses in a long episode."""
        value = self._exact(policy)
        return value if np.isfinite(value) else policy_return(self.mdp, policy, LONG_EPISODE)

    def value_of_best(self, other: "Objective") -> float:
        """What the best policy of another model is worth in this one."""
        if self.horizon and self.timed:
            return planned_return(other.mdp, self.mdp, self.horizon)
        return self.value(other.best_policy)

    def loss(self, policy: np.ndarray) -> float:
        return max(0.0, self.best - self.value(policy))

    def shortfall(self, policy: np.ndarray) -> float:
        """The loss as a share of the stake."""
        return self.loss(policy) / self.stake if self.stake else 0.0

    def mistake_costs(self, policy: np.ndarray) -> np.ndarray:
        """What the policy gives up in each state, over all its visits."""
        visits = occupancy(self.mdp, policy, self.horizon or LONG_EPISODE).sum(1)
        gaps = self.solution.gaps[np.arange(len(policy)), policy]
        return visits * np.where(np.isfinite(gaps), gaps, 0)

    def _exact(self, policy: np.ndarray) -> float:
        if (
            self.horizon and len(policy) > self.mdp.states
        ):  # of a trial with horizon=, which has an action for each step
            return float(self.mdp.start @ Stages(self.mdp, self.horizon, 1).values(policy)[: self.mdp.states])
        if self.horizon:
            return policy_return(self.mdp, policy, self.horizon)
        begun = self.mdp.start > 0
        return float(self.mdp.start[begun] @ self.criterion.evaluate(self.mdp, policy)[begun])


def occupancy(mdp: FiniteMDP, policy: np.ndarray, steps: int) -> np.ndarray:
    """How often each pair is expected in the first steps. `policy` holds actions, or (states, actions) chances."""
    chances = policy if policy.ndim == 2 else np.eye(mdp.actions)[policy]
    flow = chances.ravel()[mdp.pair] * mdp.continuing
    taken = np.flatnonzero(flow)
    moves = csr_array((flow[taken], (mdp.successor[taken], mdp.pair[taken] // mdp.actions)), (mdp.states, mdp.states))
    now, visits = mdp.start, np.zeros(mdp.states)
    for step in range(steps):
        now, before = moves @ now, now
        if np.abs(now - before).sum() < 1e-12:  # so it stays for the steps that are left
            return (visits + (steps - step) * before)[:, None] * chances
        visits += before
    return visits[:, None] * chances
