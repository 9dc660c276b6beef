"""A policy's values and advantages, each state's to its own digits, and which of their differences are real."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from fgdqn.core.double_double import DoubleDouble
from fgdqn.problems.mdp import FiniteMDP
from fgdqn.theory.chain import MOST_REFINEMENTS, UNDERFLOW, Chain, DiscountedMDP, unsolvable
from fgdqn.theory.rounding import LARGEST_SHIFT, PROBES, td_shifts, without_ties

PRECISION = 1e-28  # of each state's Bellman equation, relative to the size of its own terms
LONG_SUM = 1000  # outcomes of one pair, beyond which their sum loses precision in proportion


def forbid(mdp: FiniteMDP, by_pair: np.ndarray) -> np.ndarray:
    """With -inf for each forbidden pair."""
    return by_pair if mdp.mask is None else np.where(mdp.mask, by_pair, -np.inf)


def start_mean(mdp: FiniteMDP, values: DoubleDouble) -> float:
    return (values * mdp.start).sums(np.zeros(1, int), np.zeros(mdp.states, int)).high.item()


class Outcomes:
    """The outcomes of some pairs, given as state * actions + action, and the Bellman equation over them."""

    def __init__(self, mdp: FiniteMDP, gamma: float, pairs: np.ndarray) -> None:
        counts = mdp.offsets[pairs + 1] - mdp.offsets[pairs]
        self.starts = np.cumsum(counts) - counts
        self._lengths = np.maximum(counts / LONG_SUM, 1)
        self.group = np.repeat(np.arange(len(pairs)), counts)
        rows = np.arange(len(self.group)) + (mdp.offsets[pairs] - self.starts)[self.group]
        self.state, self.successor = (pairs // mdp.actions)[self.group], mdp.successor[rows]
        self.probability, self.reward = mdp.probability[rows], mdp.reward[rows]
        self.gamma, self.continues = np.array([gamma], float), ~mdp.terminated[rows]

    def next_values(self, values: np.ndarray) -> np.ndarray:
        return (self.gamma * values)[self.successor] * self.continues

    def exact_next_values(self, values: DoubleDouble) -> DoubleDouble:
        discounted = (values * self.gamma)[self.successor]
        return DoubleDouble(discounted.high * self.continues, discounted.low * self.continues)

    def targets(self, values: DoubleDouble) -> DoubleDouble:
        """r + gamma * V(y)."""
        return self.exact_next_values(values) + self.reward

    def td_errors(self, values: DoubleDouble) -> DoubleDouble:
        """Their mean is Q - V. Averaging them, not the targets, forgives probabilities that sum to 1 +- 1e-16."""
        return self.targets(values) - values[self.state]

    def mean(self, per_outcome: DoubleDouble) -> np.ndarray:
        return (per_outcome * self.probability).sums(self.starts, self.group).high

    def noise(self, values: np.ndarray, errors: np.ndarray | float = 0.0) -> np.ndarray:
        """A bound on the arithmetic's error in each mean TD error, if `values` are off by at most `errors`."""
        by_state = PRECISION * np.abs(values) + errors
        terms = PRECISION * np.abs(self.reward) + self.next_values(by_state) + by_state[self.state]
        return self.mean_error(terms)

    def mean_error(self, errors: np.ndarray) -> np.ndarray:
        """A bound on the error in each `mean`, from one for each outcome."""
        return np.add.reduceat(self.probability * errors, self.starts) * self._lengths + UNDERFLOW


class PolicyEvaluation:
    """Of one deterministic policy. Everything but the values is computed when it is first asked for."""

    def __init__(self, discounted: DiscountedMDP, policy: np.ndarray) -> None:
        self.discounted, self.mdp, self.policy = discounted, discounted.mdp, policy
        self._chain = Chain(discounted, discounted.steps(policy))
        self._pairs = np.arange(self.mdp.states) * self.mdp.actions + policy
        self._taken = Outcomes(self.mdp, discounted.gamma, self._pairs)
        self.values = self._refined_values()

    @property
    def v(self) -> np.ndarray:
        return self.values.high

    @cached_property
    def q(self) -> np.ndarray:
        return forbid(self.mdp, self._by_pair(self._outcomes.mean(self._outcomes.targets(self.values))))

    @cached_property
    def advantages(self) -> np.ndarray:
        """Q - V, with exactly 0 where an action ties with the policy's."""
        advantages = without_ties(
            self._raw_advantages, self._advantage_errors, self._largest_shift, self._advantage_shifts
        )
        return forbid(self.mdp, advantages)

    def least_advantages(self) -> np.ndarray:
        """Lower bounds on Q - V for the model's numbers as they stand, and 0 for the policy's own actions."""
        bounds = self._raw_advantages - self._advantage_errors
        bounds.flat[self._pairs] = 0
        return forbid(self.mdp, bounds)

    def lead_over(self, other: "PolicyEvaluation") -> np.ndarray:
        """V less the other policy's V, with exactly 0 where they tie."""
        lead = (self.values - other.values).high
        errors, largest_shift = self._value_errors + other._value_errors, max(self._largest_shift, other._largest_shift)
        return without_ties(lead, errors, largest_shift, lambda: self._value_shifts - other._value_shifts)

    def _refined_values(self) -> DoubleDouble:
        taken = self._taken
        values = DoubleDouble.of(self._chain.estimate(self.mdp.mean_reward.flat[self._pairs], 0))
        for _ in range(MOST_REFINEMENTS):
            correction = self._chain.correction(taken.mean(taken.td_errors(values)), taken.noise(values.high))
            if correction is None:
                return values
            values = values + correction
        raise unsolvable()

    @cached_property
    def _outcomes(self) -> Outcomes:
        return Outcomes(self.mdp, self.discounted.gamma, np.arange(self.mdp.pairs))

    @cached_property
    def _td_errors(self) -> DoubleDouble:
        return self._outcomes.td_errors(self.values)

    @cached_property
    def _raw_advantages(self) -> np.ndarray:
        return self._by_pair(self._outcomes.mean(self._td_errors))

    @cached_property
    def _value_errors(self) -> np.ndarray:
        """Residuals add up along the chain as rewards do. The factor leaves room for this sum's own error."""
        return 2 * self._chain.accumulate(self._taken.noise(self.v), tolerance=0.1 / self.discounted.horizon)

    @cached_property
    def _advantage_errors(self) -> np.ndarray:
        return self._by_pair(self._outcomes.noise(self.v, self._value_errors))

    @cached_property
    def _largest_shift(self) -> float:
        """No probe moves any value or Q by more."""
        terms = 2 * LARGEST_SHIFT * np.abs(self.mdp.reward).max() + 3 * LARGEST_SHIFT * np.abs(self.v).max()
        return float(terms) * self.discounted.horizon

    @cached_property
    def _reward_shifts(self) -> list[np.ndarray]:
        """Each probe, as the change in each pair's mean reward that has the same effect."""
        next_values, gamma = self._outcomes.next_values(self.v), self.discounted.gamma
        return [
            self.mdp.sum_by_pair(td_shifts(self.mdp, gamma, next_values, self._td_errors.high, probe))
            for probe in PROBES
        ]

    @cached_property
    def _value_shifts(self) -> np.ndarray:
        return np.array([self._chain.accumulate(shift.flat[self._pairs]) for shift in self._reward_shifts])

    def _advantage_shifts(self) -> Iterable[np.ndarray]:
        for rewards, values in zip(self._reward_shifts, self._value_shifts, strict=True):
            q = rewards + self.discounted.next_values(values).T
            yield q - q.flat[self._pairs][:, None]

    def _by_pair(self, numbers: np.ndarray) -> np.ndarray:
        return numbers.reshape(self.mdp.states, self.mdp.actions)
