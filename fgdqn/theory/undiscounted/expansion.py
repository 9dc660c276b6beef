"""A policy's gain and bias to 32 digits, and which of the differences between its actions are real.

As gamma tends to 1, the values expand into a gain g, a bias h and a further term w (Veinott 1969):

    g = P g        g + h = r + P h        h + w = P w

An action's advantage in each of these equations is the amount by which it makes the right side exceed the left.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fgdqn.core.double_double import DoubleDouble
from fgdqn.theory.chain import MOST_REFINEMENTS, worth_correcting
from fgdqn.theory.evaluation import PRECISION, Outcomes, forbid
from fgdqn.theory.rounding import LARGEST_SHIFT, PROBES, by_probability, by_reward, without_ties
from fgdqn.theory.undiscounted.graphs import repeatable
from fgdqn.theory.undiscounted.long_run import LongRunChain, TooSlow, UndiscountedMDP

ORDERS = GAIN, BIAS, DELAY = range(3)
SHIFT_PER_ERROR = LARGEST_SHIFT / PRECISION  # both are shares of the same terms


def gaps_of(advantages: np.ndarray) -> np.ndarray:
    """From those of the optimal policy, where one above 0 is negligible and counts as a tie."""
    return np.where(advantages < 0, -advantages, 0)


class Expansion:
    """Of one deterministic policy. Everything but the terms is computed when it is first asked for."""

    def __init__(self, model: UndiscountedMDP, policy: np.ndarray) -> None:
        self.model, self.mdp, self.policy = model, model.mdp, policy
        self._chain = LongRunChain(model, model.steps(policy), model.ends(policy))
        self._pairs = np.arange(self.mdp.states) * self.mdp.actions + policy
        self._taken = Outcomes(self.mdp, 1.0, self._pairs)
        self.terms = [DoubleDouble.of(np.zeros(self.mdp.states)) for _ in ORDERS]
        self._refine()

    @cached_property
    def gains(self) -> np.ndarray:
        return self._term(GAIN)

    @cached_property
    def bias(self) -> np.ndarray:
        return self._term(BIAS)

    @cached_property
    def q(self) -> np.ndarray:
        """r - g + P h."""
        outcomes = self._outcomes
        targets = outcomes.targets(self.terms[BIAS]) + -(self.gains * self.model.durations)[outcomes.state]
        return forbid(self.mdp, self._by_pair(outcomes.mean(targets)))

    @cached_property
    def gain_advantages(self) -> np.ndarray:
        return self._advantages(GAIN, self.mdp.allowed)

    @cached_property
    def bias_advantages(self) -> np.ndarray:
        """Of the actions that keep the gain."""
        return self._advantages(BIAS, self.gain_advantages == 0)

    @cached_property
    def loops(self) -> np.ndarray:
        """The pairs that tie in gain and bias, and of which another recurrent class might be made."""
        tied = self.bias_advantages == 0
        return repeatable(self.mdp, tied) if tied.sum() > self.mdp.states else np.zeros_like(tied)

    @cached_property
    def loop_advantages(self) -> np.ndarray:
        """Over a new recurrent class, their mean is what staying in it adds to the bias."""
        return self._advantages(DELAY, self.loops)

    def advantages(self) -> Iterator[np.ndarray]:
        """In order of rank. Each is exactly 0 for a tie with the policy's action, and -inf out of the running."""
        yield self.gain_advantages
        yield self.bias_advantages
        yield self.loop_advantages

    def _refine(self) -> None:
        taken = self._taken
        for _ in range(MOST_REFINEMENTS):
            residuals = [
                worth_correcting(taken.mean(self._td_errors(taken, order)), self._noise(taken, order))
                for order in ORDERS
            ]
            if not np.any(residuals):
                return
            corrections = self._chain.solve_nested(residuals)
            self.terms = [term + correction for term, correction in zip(self.terms, corrections, strict=True)]
        raise TooSlow

    def _td_errors(self, outcomes: Outcomes, order: int) -> DoubleDouble:
        """The right side of an equation less its left, for each outcome."""
        errors = outcomes.exact_next_values(self.terms[order]) - self.terms[order][outcomes.state]
        if order > GAIN:
            errors = errors - (self.terms[order - 1] * self.model.durations)[outcomes.state]
        return errors + outcomes.reward if order == BIAS else errors

    def _noise(self, outcomes: Outcomes, order: int, errors: np.ndarray | float = 0.0) -> np.ndarray:
        """A bound on the arithmetic's error in each mean TD error, if the terms are off by at most `errors`."""
        by_state = PRECISION * np.abs([term.high for term in self.terms]) + errors
        noise = outcomes.next_values(by_state[order]) + by_state[order][outcomes.state]
        if order > GAIN:
            noise += by_state[order - 1][outcomes.state]
        if order == BIAS:
            noise += PRECISION * np.abs(outcomes.reward)
        return outcomes.mean_error(noise)

    def _term(self, order: int) -> np.ndarray:
        """With exactly 0 where it ties with 0."""
        errors = self._errors[order]
        return without_ties(self.terms[order].high, errors, SHIFT_PER_ERROR * errors, lambda: self._shifts[:, order])

    def _advantages(self, order: int, running: np.ndarray) -> np.ndarray:
        advantages = np.full(running.shape, -np.inf)
        rivals = running.copy()
        rivals.flat[self._pairs] = False
        if rivals.any():
            raw = self._outcomes.mean(self._td_errors(self._outcomes, order))[rivals.ravel()]
            errors = self._noise(self._outcomes, order, self._errors)[rivals.ravel()]
            advantages[rivals] = without_ties(
                raw, errors, SHIFT_PER_ERROR * errors, lambda: (each[rivals] for each in self._advantage_shifts(order))
            )
        advantages.flat[self._pairs] = 0
        return advantages

    @cached_property
    def _outcomes(self) -> Outcomes:
        return Outcomes(self.mdp, 1.0, np.arange(self.mdp.pairs))

    @cached_property
    def _errors(self) -> np.ndarray:
        """Residuals add up along the chain as rewards do. The factor leaves room for this sum's own error."""
        noise = [self._noise(self._taken, order) for order in ORDERS]
        differences = np.abs(self._td_errors(self._taken, GAIN).high)
        noise[GAIN] *= np.add.reduceat(differences, self._taken.starts) > 0  # equal gains leave no residual
        return 2 * self._chain.solve_nested(noise, sign=1)

    @cached_property
    def _reward_shifts(self) -> np.ndarray:
        """Each probe, as what it adds to each equation: (probes, orders, states, actions)."""
        mdp, td_errors = self.mdp, [self._td_errors(self._outcomes, order).high for order in ORDERS]

        def shifts(probe: int) -> list[np.ndarray]:
            by_outcome = [by_probability(mdp, errors, probe) for errors in td_errors]
            by_outcome[BIAS] += by_reward(mdp, probe)
            return [mdp.sum_by_pair(mdp.probability * shift) for shift in by_outcome]

        return np.array([shifts(probe) for probe in PROBES])

    @cached_property
    def _shifts(self) -> np.ndarray:
        """What each probe adds to each term: (probes, orders, states)."""
        taken = self._reward_shifts[:, :, np.arange(self.mdp.states), self.policy]
        return np.array([self._chain.solve_nested(rewards) for rewards in taken])

    def _advantage_shifts(self, order: int) -> Iterator[np.ndarray]:
        for rewards, terms in zip(self._reward_shifts[:, order], self._shifts[:, order], strict=True):
            q = rewards + self.model.next_values(terms).T
            yield q - q.flat[self._pairs][:, None]

    def _by_pair(self, numbers: np.ndarray) -> np.ndarray:
        return numbers.reshape(self.mdp.states, self.mdp.actions)
