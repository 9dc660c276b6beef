"""What the exact solution of a model holds, under any criterion."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fgdqn.problems.mdp import FiniteMDP
from fgdqn.theory.chain import under


def backup(mdp: FiniteMDP, gamma: float, v: np.ndarray) -> np.ndarray:
    """Q(x, u) = r(x, u) + gamma * sum_y p(y | x, u) V(y)."""
    return mdp.mean_reward + gamma * mdp.sum_by_pair(mdp.continuing * v[mdp.successor])


def ending(mdp: FiniteMDP) -> np.ndarray:
    """The probability that each pair ends the episode."""
    return mdp.sum_by_pair(mdp.probability * mdp.terminated)


def state_name(mdp: FiniteMDP, state: int) -> str:
    return repr(mdp.state_names[state]) if mdp.state_names else str(state)


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution(ABC):
    q: np.ndarray  # -inf for a forbidden pair
    v: np.ndarray
    gaps: np.ndarray  # V* - Q* to its own digits, which `v - q` may lack, and exactly 0 for an optimal action
    policy: np.ndarray
    start_value: float
    gain: float | None = None  # with the average criterion, from the start
    gains: np.ndarray | None = None  # and from each state
    stays: tuple[int, ...] = ()  # at gamma 1, the live states in which the policy stays for ever, though it could end

    @property
    def optimal_actions(self) -> np.ndarray:
        """A (states, actions) mask that includes ties."""
        return self.gaps == 0

    @abstractmethod
    def regret(self, policy: np.ndarray) -> np.ndarray:
        """What a policy of actions, or of probabilities, loses from each live state.

        It is summed from the gaps on the policy's way, so nothing cancels.
        """

    def mistakes(self, policy: np.ndarray) -> np.ndarray:
        """The states in which a policy goes wrong. It is optimal if there is none."""
        return under(policy, self.gaps) > 0

    def nearest_optimal(self, policy: np.ndarray) -> np.ndarray:
        """An optimal policy that keeps the right actions of this one."""
        return np.where(under(policy, self.gaps) > 0, self.policy, policy)
