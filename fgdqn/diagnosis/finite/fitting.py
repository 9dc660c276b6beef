"""Fits the run's own network straight to a model's solution, with no update rule in between."""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

from fgdqn.diagnosis.budget import Deadline
from fgdqn.diagnosis.finite.objective import Objective, occupancy
from fgdqn.diagnosis.stored import LONG_EPISODE, values_of
from fgdqn.networks.q_function import QFunction

ITERATIONS, STARTS = 300, 3
GOOD_ENOUGH = 0.002  # a shortfall at which the search for a policy ends
LOOK_EVERY = 20  # iterations
STRIDE = 0.05  # of the gap between a wrong action and the best one
OFF_THE_PATH = 0.1  # the weight of the states that the optimal policy does not visit

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]  # from the table of Q to a loss and its gradient

_fresh_weights = jax.jit(QFunction.init)


@jax.jit
def _pull_back(q: QFunction, theta: Array, observations: Array, gradient: Array) -> Array:
    return jax.vjp(lambda theta: q(theta, observations), theta)[1](gradient)[0]


class Fitter:
    def __init__(
        self, q: QFunction, observations: np.ndarray, known: np.ndarray, objective: Objective, deadline: Deadline
    ) -> None:
        """`known` marks the pairs whose values count, as (states, actions)."""
        self.q, self.observations = jax.device_put((q, observations))
        self.known, self.objective, self.deadline = known, objective, deadline

    def table(self, theta: np.ndarray) -> np.ndarray:
        return np.asarray(values_of(self.q, np.asarray(theta, np.float32), self.observations), float)

    def policy(self, theta: np.ndarray) -> np.ndarray:
        """Greedy among the known actions, since the fits say nothing of the others."""
        unknown = ~self.known & self.known.any(1, keepdims=True)
        return np.where(unknown, -np.inf, self.table(theta)).argmax(1)

    def shortfall(self, theta: np.ndarray) -> float:
        return self.objective.shortfall(self.policy(theta))

    def fit_values(self) -> np.ndarray:
        """The weights whose Q is nearest to Q*, in the mean of the squares."""
        optimal = self.objective.solution.q
        counted = self.known & np.isfinite(optimal)
        spread = np.linalg.norm(optimal[counted] - optimal[counted].mean()) or 1.0

        def squared_error(table: np.ndarray) -> tuple[float, np.ndarray]:
            errors = np.where(counted, table - optimal, 0) / spread
            return float(np.square(errors).sum()), 2 * errors / spread

        return self._descend(squared_error, self._start(0))

    def fit_policy(self, *given: np.ndarray) -> np.ndarray:
        """The weights with the best greedy policy that a search finds, from those given and from fresh ones."""
        found = [(self.shortfall(theta), theta) for theta in given]

        def look(theta: np.ndarray) -> bool:
            found.append((self.shortfall(theta), theta))
            return found[-1][0] <= GOOD_ENOUGH

        for start in (given[0], *map(self._start, range(1, STARTS))):
            if min(shortfall for shortfall, _ in found) > GOOD_ENOUGH:
                look(self._descend(self._cross_entropy(), start, look))
        return min(found, key=lambda each: each[0])[1]

    def step_size(self, theta: np.ndarray, policy: np.ndarray) -> float:
        """For Adam at `theta`: a step of this size goes a small part of the way to the mistakes of `policy`."""
        solution, states = self.objective.solution, np.arange(len(policy))
        costs = self.objective.mistake_costs(policy)
        shares, towards = costs / (costs.sum() or 1), np.zeros(self.known.shape, np.float32)
        towards[states, policy] += shares
        towards[states, solution.policy] -= shares
        speed = float(np.abs(_pull_back(self.q, theta.astype(np.float32), self.observations, towards)).sum())
        return STRIDE * float(shares @ np.where(costs > 0, solution.gaps[states, policy], 0)) / (speed or np.inf)

    def _cross_entropy(self) -> Loss:
        """Of choosing an optimal action. A state weighs as much as a mistake there would cost."""
        mdp, solution = self.objective.mdp, self.objective.solution
        gaps = np.where(self.known & np.isfinite(solution.gaps), solution.gaps, 0)
        path = occupancy(mdp, solution.policy, self.objective.horizon or LONG_EPISODE).sum(1)
        weights = (path / path.sum() + OFF_THE_PATH / len(mdp.live)) * gaps.mean(1)
        weights = (weights / (weights.sum() or 1))[:, None]
        unit = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0

        def loss(table: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(table / unit, 1)
            right = np.where(solution.optimal_actions, logs, -1e30)
            log_right = logsumexp(right, 1, keepdims=True)
            return -float((weights * log_right).sum()), weights * (np.exp(logs) - np.exp(right - log_right)) / unit

        return loss

    def _start(self, number: int) -> np.ndarray:
        return np.asarray(_fresh_weights(self.q, np.array([0, number], np.uint32)), float)

    def _descend(
        self, loss: Loss, theta: np.ndarray, is_done: Callable[[np.ndarray], bool] | None = None
    ) -> np.ndarray:
        iterations = iter(range(ITERATIONS + 1))

        def with_gradient(theta: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = loss(self.table(theta))
            pulled = _pull_back(self.q, theta.astype(np.float32), self.observations, gradient.astype(np.float32))
            return value, np.asarray(pulled, float)

        def after_iteration(theta: np.ndarray) -> None:
            self.deadline.check()
            if is_done and next(iterations) % LOOK_EVERY == 0 and is_done(theta):
                raise StopIteration

        options = {"maxiter": ITERATIONS, "ftol": 1e-10, "gtol": 0}
        return minimize(with_gradient, theta, jac=True, method="L-BFGS-B", callback=after_iteration, options=options).x
