"""A log, split into the rows that a policy is learned from and those that judge it."""

from functools import cached_property

from fgdqn.problems.log import TransitionLog
from fgdqn.theory.offline.caution import Lessons, lessons_of
from fgdqn.theory.offline.finite import FiniteEstimator
from fgdqn.theory.offline.novelty import penalized
from fgdqn.theory.offline.split import held_out_rows
from fgdqn.theory.offline.vectors import VectorEstimator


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
    def estimator(self) -> FiniteEstimator | VectorEstimator:
        return (FiniteEstimator if self.log.states else VectorEstimator)(self.log, self.held_out, self.gamma)
