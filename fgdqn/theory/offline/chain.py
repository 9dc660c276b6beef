"""The value of a policy in the Markov chain that its rows form, with an interval by the delta method."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order
from scipy.special import stdtrit

from fgdqn.problems.log import TransitionLog
from fgdqn.theory.sparse import FINEST, SparseSolver, is_thin

FACTORED_STATES = 1000
PRIOR_ROWS = 2  # how many rows' worth of the common variance each state's own is mixed with
ROUNDING = 1e-9  # widens an interval, so that one without noise still holds the value

Policy = Callable[[np.ndarray], np.ndarray]  # from states to actions


class Bounds(NamedTuple):
    worst: float
    best: float


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    unsupported: float = 0.0  # the discounted chance of a step for which the rows hold no example

    def within(self, bounds: Bounds) -> "Estimate":
        """No wider than the bounds, unless the value itself lies beyond them."""
        value, slack = float(self.value), ROUNDING * max(map(abs, bounds))
        low = max(self.low, bounds.worst) if value >= bounds.worst - slack else self.low
        high = min(self.high, bounds.best) if value <= bounds.best + slack else self.high
        unsupported = float(np.clip(self.unsupported, 0, 1))
        return Estimate(value, float(min(low, value) - slack), float(max(high, value) + slack), unsupported)


def typical_value(log: TransitionLog, gamma: float) -> float:
    """The constant value whose mean TD error is 0."""
    return float(log.reward.sum() / (1 - gamma * ~log.terminated).sum())


def value_bounds(log: TransitionLog, gamma: float) -> Bounds:
    """What the log's rewards can add up to. Without a discount, in an episode as long as its longest."""
    steps = 1 / (1 - gamma) if gamma < 1 else log.lengths.max()
    forever, last = steps * log.reward[~log.terminated], log.reward[log.terminated]
    if not len(forever) or not len(last):
        extremes = np.append(forever, last)
    elif gamma < 1:
        extremes = np.array([forever.min(), forever.max(), last.min(), last.max()])
    else:
        extremes = np.array([min(forever.min(), 0) + last.min(), max(forever.max(), 0) + last.max()])
    return Bounds(float(extremes.min()), float(extremes.max()))


def targets(rows: TransitionLog, gamma: float, values: np.ndarray) -> np.ndarray:
    return rows.reward + gamma * ~rows.terminated * values[rows.next_state]


def squared_deviations(group: np.ndarray, samples: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """For each group, their sum around its mean, and their degrees of freedom."""
    counts = np.bincount(group, minlength=groups)
    means = np.bincount(group, samples, groups) / np.maximum(counts, 1)
    return np.bincount(group, (samples - means[group]) ** 2, groups), np.maximum(counts - 1, 0)


def quantile(freedom: float) -> float:
    """Student's, for an interval of 95%."""
    return float(stdtrit(max(freedom, 1), 0.975))


class SampledChain:
    """From each state, one of its rows is drawn. The value of a state that is `unknown` has to be given."""

    def __init__(self, rows: TransitionLog, gamma: float) -> None:
        assert rows.states
        self.rows, self.gamma, self.states = rows, gamma, rows.states
        self.counts = np.bincount(rows.state, minlength=self.states)
        self.unknown = self.counts == 0
        if gamma == 1:
            self.unknown |= self._endless()
        self._weight = ~self.unknown[rows.state] / self.counts[rows.state]
        links = rows.state, rows.next_state
        self._steps = sparse.csr_array((gamma * self._weight * ~rows.terminated, links), (self.states, self.states))
        self._steps.eliminate_zeros()
        self._thin = self.states <= FACTORED_STATES or not self._steps.nnz or is_thin(self._steps)
        self._solver = SparseSolver(self._steps, self._thin)

    def values(self, when_unknown: np.ndarray | float, shift: np.ndarray | float = 0.0) -> np.ndarray:
        """`shift` is added to each state's reward."""
        rewards = np.bincount(self.rows.state, self._weight * self.rows.reward, self.states) + shift
        return self._solver.solve(np.where(self.unknown, when_unknown, rewards), FINEST)

    def visits(self, starts: np.ndarray) -> np.ndarray:
        """How often an episode is in each state, with the discount."""
        first = np.bincount(starts, minlength=self.states) / len(starts)
        return SparseSolver(self._steps.T.tocsr(), self._thin).solve(first, FINEST)

    def errors(self, values: np.ndarray, noise: float) -> np.ndarray:
        """The standard error of each state's mean target. With few rows, its variance is taken to be near `noise`."""
        squares, freedom = squared_deviations(self.rows.state, targets(self.rows, self.gamma, values), self.states)
        common = max(squares.sum() / max(freedom.sum(), 1), noise)
        variance = (squares + PRIOR_ROWS * common) / (freedom + PRIOR_ROWS)
        return np.sqrt(variance / np.maximum(self.counts, 1)) * ~self.unknown

    def interval(
        self, starts: np.ndarray, lowest: np.ndarray, highest: np.ndarray, noise: float
    ) -> tuple[float, float]:
        """From the least and the most that the values may be before sampling errors.

        Each state's error counts as often as the state is visited.
        """
        visits, factor = self.visits(starts), quantile((self.counts - 1).clip(0).sum() + PRIOR_ROWS)

        def margin(values: np.ndarray) -> float:
            of_starts = values[starts].var() / max(len(starts) - 1, 1)
            return factor * np.sqrt(((visits * self.errors(values, noise)) ** 2).sum() + of_starts)

        return Bounds(lowest[starts].mean() - margin(lowest), highest[starts].mean() + margin(highest))

    def _endless(self) -> np.ndarray:
        """The states from which the rows show no way to an end, or to a state without rows."""
        rows, end, empty = self.rows, self.states, np.flatnonzero(self.unknown)
        origins = np.append(rows.state, empty)
        successors = np.append(np.where(rows.terminated, end, rows.next_state), np.full(len(empty), end))
        backwards = sparse.csr_array((np.ones(len(origins)), (successors, origins)), (end + 1, end + 1))
        return ~np.isin(np.arange(end), breadth_first_order(backwards, end, return_predecessors=False))
