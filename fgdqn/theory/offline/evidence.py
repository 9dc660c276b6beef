"""A log, split into the rows that a policy is learned from and those that judge it."""

import math
from functools import cached_property

from fgdqn.problems.log import TransitionLog
from fgdqn.theory.offline.caution import Lessons, lessons_of
from fgdqn.theory.offline.chain import Estimate, Policy, value_bounds
from fgdqn.theory.offline.finite import FiniteEstimator
from fgdqn.theory.offline.novelty import penalized
from fgdqn.theory.offline.split import FEWEST_ROWS, held_out_rows
from fgdqn.theory.offline.vectors import VectorEstimator

FEWEST_ENDS = 6  # of fewer episodes, more than one log in 20 has all on one side of the median

Estimator = FiniteEstimator | VectorEstimator


class Evidence:
    """What the seeds of a job share."""

    def __init__(self, log: TransitionLog, gamma: float, cautious: bool) -> None:
        self.log, self.gamma, self.cautious = log, gamma, cautious
        self.held_out = held_out_rows(log)
        self.training = log[~self.held_out]

    @cached_property
    def lessons(self) -> Lessons:
        """Of a log with finite states."""
        return lessons_of(self.training, self.log, self.gamma, self.cautious)

    @cached_property
    def rows(self) -> TransitionLog:
        """What a rule learns from."""
        if self.log.states:
            return self.lessons.rows
        return penalized(self.training, self.gamma) if self.cautious else self.training

    @cached_property
    def estimator(self) -> "Estimator | _WithoutIntervals":
        estimator = (FiniteEstimator if self.log.states else VectorEstimator)(self.log, self.held_out, self.gamma)
        return estimator if _shows_spread(self.log, self.gamma) else _WithoutIntervals(estimator)


def _shows_spread(log: TransitionLog, gamma: float) -> bool:
    """Every interval rests on the range of the log's rewards, which a few rows or ends do not show."""
    worst, best = value_bounds(log, gamma)
    enough_ends = gamma < 1 or log.terminated.sum() >= FEWEST_ENDS
    return bool(len(log) >= FEWEST_ROWS and enough_ends and not math.isclose(worst, best))


class _WithoutIntervals:
    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self.logged = estimator.logged._replace(low=-math.inf, high=math.inf)

    def estimate(self, policy: Policy) -> Estimate:
        return self._estimator.estimate(policy)._replace(low=-math.inf, high=math.inf)
