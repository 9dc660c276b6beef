"""How the seeds of a job and of its variants are scored, and how much a gain counts for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from fgdqn.config.job import Job
from fgdqn.results.settings import Seed

SLIGHT, HELPS, CURES = 0.3, 0.6, 0.8  # shares of the gap that a fix closes
CLEAR, LARGE = 0.1, 0.5  # without a known optimum: shares of what the better result is worth
CONFIDENCE = 0.95

Scores = dict[int, float]  # by seed


@dataclass(frozen=True)
class Scale:
    """Higher is better."""

    metric: str
    score: Callable[[Job, Seed], float]
    diverges: Callable[[Job, Seed], bool]
    best: Callable[[int], float] | None = None  # by seed, where it is known
    random: float | None = None  # of random play, where the best is not known
    goal: float | None = None  # which may be out of reach in the run's steps
    episodes: int = 1  # that an evaluation must play

    def progress(self, before: Scores, after: Scores) -> float:
        """From 0 for no gain to 1 for all that can be expected."""
        old, new = self._comparable(before), self._comparable(after)
        if (gain := float(new.mean() - old.mean())) <= 0:
            return 0.0
        if self.best:
            return gain / max(-old.mean(), gain)
        worth = abs(float(new.mean()))
        if self.random is not None and new.mean() > self.random:
            worth = min(worth or np.inf, new.mean() - self.random)
        # The better seeds show what can be had, and a change that gets there only now and then is no cure.
        reached = gain / max(np.quantile(new, 0.75) - old.mean(), gain)
        progress = min(float(np.interp(gain / max(worth, gain), [0, CLEAR, LARGE, 1], [0, HELPS, CURES, 1])), reached)
        if self.goal is None:
            return progress
        closed = gain / max(self.goal - old.mean(), gain)
        return max(closed, HELPS * (progress >= CURES and closed >= CLEAR))

    def is_real(self, before: Scores, after: Scores) -> bool:
        """By a one-sided t-test of the two groups of seeds."""
        old, new = self._comparable(before), self._comparable(after)
        freedom = len(old) + len(new) - 2
        variance = (len(old) * old.var() + len(new) * new.var()) / freedom * (1 / len(old) + 1 / len(new))
        return bool(new.mean() - old.mean() > stdtrit(freedom, CONFIDENCE) * np.sqrt(variance))

    def _comparable(self, scores: Scores) -> np.ndarray:
        """Each seed may have a problem of its own."""
        return np.array([score - (self.best(seed) if self.best else 0) for seed, score in scores.items()])


def mean(scores: Scores) -> float:
    return float(np.mean(list(scores.values())))
