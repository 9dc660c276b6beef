"""Exact policy evaluation and policy iteration."""

from dataclasses import dataclass

import numpy as np

from fgdqn.problems.mdp import FiniteMDP

DENSE_STATES = 200  # up to here a dense solve is quicker than importing SciPy
LOOKAHEAD = 30  # backups between evaluations, so that a long chain needs few of them


@dataclass(frozen=True, eq=False)
class Solution:
    q: np.ndarray
    v: np.ndarray
    policy: np.ndarray
    start_value: float
    tolerance: float  # values closer than this are tied

    @property
    def optimal_actions(self) -> np.ndarray:
        """A (states, actions) mask that includes ties."""
        return self.q >= self.v[:, None] - self.tolerance


def backup(mdp: FiniteMDP, gamma: float, v: np.ndarray) -> np.ndarray:
    """Q(x, u) = r(x, u) + gamma * sum_y p(y | x, u) V(y)."""
    return mdp.mean_reward + gamma * mdp.sum_by_pair(mdp.continuing * v[mdp.successor])


def evaluate(mdp: FiniteMDP, gamma: float, policy: np.ndarray) -> np.ndarray:
    """V of a deterministic policy, from (I - gamma P) V = r."""
    states = np.arange(mdp.states)
    rows = policy[mdp.pair // mdp.actions] == mdp.pair % mdp.actions
    entries = mdp.pair[rows] // mdp.actions, mdp.successor[rows]
    weights, reward = gamma * mdp.continuing[rows], mdp.mean_reward[states, policy]
    if mdp.states <= DENSE_STATES:
        system = np.eye(mdp.states)
        np.subtract.at(system, entries, weights)
        return np.linalg.solve(system, reward)

    from scipy import sparse
    from scipy.sparse import linalg

    matrix = sparse.eye_array(mdp.states, format="csr") - sparse.csr_array((weights, entries), (mdp.states,) * 2)
    # Well-mixed chains fill an LU factor but suit Krylov methods; long thin chains are the reverse.
    with np.errstate(all="ignore"):
        v, _ = linalg.bicgstab(matrix, reward, rtol=1e-15, maxiter=200)
        converged = np.abs(matrix @ v - reward).max() <= 1e-13 * np.abs(v).max() < np.inf
    return v if converged else linalg.spsolve(matrix.tocsc(), reward)


def solve(mdp: FiniteMDP, gamma: float) -> Solution:
    """Policy iteration. Among tied actions the policy takes the first."""
    policy = mdp.mean_reward.argmax(1)
    while True:
        v = evaluate(mdp, gamma, policy)
        q = ahead = backup(mdp, gamma, v)
        size = np.abs(v).max()
        if (q.max(1) - v).max() <= 1e-12 * size:
            break
        for _ in range(LOOKAHEAD):
            ahead = backup(mdp, gamma, ahead.max(1))
        if (ahead.argmax(1) == policy).all():  # only rounding is left
            break
        policy = ahead.argmax(1)
    v, tolerance = q.max(1), 1e-10 * size
    return Solution(q, v, (q >= v[:, None] - tolerance).argmax(1), float(mdp.start @ v), tolerance)
