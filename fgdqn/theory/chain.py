"""The Markov chain of a policy, and the discounted sums along it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.problems.mdp import FiniteMDP

DENSE_STATES = 200  # up to here dense algebra is quicker than importing SciPy
EPSILON = float(np.finfo(float).eps)
UNDERFLOW = 1e-290  # smaller numbers have lost digits, and count as zero
MOST_REFINEMENTS = 200


class DiscountedMDP:
    """An MDP at one discount. Row `action * states + state` of `matrix` is gamma * p(. | state, action)."""

    def __init__(self, mdp: FiniteMDP, gamma: float) -> None:
        self.mdp, self.gamma = mdp, gamma
        self.dense = mdp.states <= DENSE_STATES
        self.matrix: Any
        if self.dense:
            self.matrix = gamma * mdp.dense().swapaxes(0, 1).reshape(mdp.pairs, mdp.states)
        else:
            from scipy.sparse import csr_array

            indices = mdp.successor.astype(np.int32), mdp.offsets.astype(np.int32)
            by_pair = csr_array((gamma * mdp.continuing, *indices), (mdp.pairs, mdp.states))
            self.matrix = by_pair[np.arange(mdp.pairs).reshape(mdp.states, mdp.actions).T.ravel()]
            self.matrix.sum_duplicates()
            self.matrix.eliminate_zeros()

    @property
    def horizon(self) -> float:
        """No policy's discounted number of steps is larger."""
        return 1 / (1 - self.gamma)

    def next_values(self, values: np.ndarray) -> np.ndarray:
        """gamma * sum_y p(y | x, u) V(y), as (actions, states): NumPy is quickest at a maximum over the first axis."""
        return (self.matrix @ values).reshape(self.mdp.actions, self.mdp.states)

    def steps(self, policy: np.ndarray) -> Any:
        """gamma * P, for a policy of one action for each state, or of probabilities as (states, actions)."""
        states = self.mdp.states
        if policy.ndim == 1:
            return self.matrix[policy * states + np.arange(states)]
        return sum(map(scale_rows, self._by_action(), policy.T))

    @cached_property
    def graph(self) -> Any:
        """The steps from state to state that some action can take."""
        return sum(self._by_action())

    @cached_property
    def thin(self) -> bool:
        """Of a sparse MDP: whether every policy's equations are cheap to factor."""
        from fgdqn.theory.sparse import is_thin

        return is_thin(self.graph)

    def _by_action(self) -> Iterator[Any]:
        states = self.mdp.states
        return (self.matrix[first : first + states] for first in range(0, self.mdp.pairs, states))


class Chain:
    """Solves (I - gamma P) V = r for one policy, whose `steps` are gamma * P.

    Nothing here exchanges rows, so a state's sum takes no rounding error from a state that it cannot reach.
    """

    def __init__(self, discounted: DiscountedMDP, steps: Any) -> None:
        states = discounted.mdp.states
        self.matrix = steps
        self.estimate: Callable[[np.ndarray, float], np.ndarray]  # V from r, to a share of the largest entry
        if discounted.dense:
            # The transpose is diagonally dominant by columns, so partial pivoting leaves its rows in place.
            inverse = np.linalg.inv(np.eye(states) - self.matrix.T).T
            self.estimate = lambda rewards, _: inverse @ rewards
            self._terms = states
        else:
            from fgdqn.theory.sparse import SparseSolver

            self.estimate = SparseSolver(self.matrix, discounted.thin).solve
            self._terms = np.diff(self.matrix.indptr)

    def accumulate(self, rewards: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
        """The expected discounted sum of `rewards` from each state, in float64.

        Each state's equation holds to `tolerance` times the size of its own terms, or else to their rounding.
        """
        tolerance = tolerance + (4 + self._terms) * EPSILON
        values = self.estimate(rewards, np.min(tolerance))
        for _ in range(MOST_REFINEMENTS):
            residual = rewards + self.matrix @ values - values
            allowed = tolerance * (np.abs(rewards) + self.matrix @ np.abs(values)) + UNDERFLOW
            correction = self.correction(residual, allowed)
            if correction is None:
                return values
            values = values + correction
        raise unsolvable()

    def correction(self, residual: np.ndarray, allowed: np.ndarray) -> np.ndarray | None:
        """A step of iterative refinement, or None if every state's residual is within what is allowed to it."""
        excess = (np.abs(residual) / allowed).max()
        return None if excess <= 1 else self.estimate(worth_correcting(residual, allowed), 0.1 / excess)


def worth_correcting(residual: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """What is rounding to a large state would drown the residual of a small one, so it is left out."""
    size = np.abs(residual)
    if not np.isfinite(size).all():
        raise unsolvable()
    return residual * (size <= size[size > allowed].max(initial=0))


def under(policy: np.ndarray, by_pair: np.ndarray) -> np.ndarray:
    """Each state's mean of `by_pair` under a policy of actions or of probabilities."""
    if policy.ndim == 1:
        return by_pair[np.arange(len(policy)), policy]
    return (policy * np.where(policy > 0, by_pair, 0)).sum(1)


def scale_rows(matrix: Any, factors: np.ndarray) -> Any:
    scaled = matrix * factors[:, None]
    if not isinstance(scaled, np.ndarray):
        scaled = scaled.tocsr()
        scaled.eliminate_zeros()
    return scaled


def unsolvable() -> Refusal:
    return Refusal(
        "This problem's values do not fit in float64: its rewards are too large, or gamma is too close to 1. "
        "Scale the rewards down, or lower gamma."
    )
