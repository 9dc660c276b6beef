"""What a seed left behind, in the terms in which the causes look for their signs. Nothing here trains or plays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fgdqn.config.job import Job
from fgdqn.core.greedy import is_allowed
from fgdqn.diagnosis.markov import past_matters
from fgdqn.diagnosis.stored import Experience, StoredSeed, values_of
from fgdqn.results.settings import Seed

PROBED_ROWS = 512
FEWEST_TRIES = 100  # that random play would have given an action, for its share to say anything


@dataclass(eq=False)
class Record:
    stored: StoredSeed
    seed: Seed
    experience: Experience

    @property
    def job(self) -> Job:
        return self.stored.job

    @property
    def updates(self) -> int:
        return int(self.stored.learned.updates)

    @property
    def returns(self) -> np.ndarray:
        """Of the episodes of training, in their order."""
        return self.seed.episodes.get("return", np.empty(0))

    @property
    def is_whole(self) -> bool:
        """Whether most of the run's transitions are at hand. Late ones alone are mostly greedy."""
        return 2 * len(self.experience.action) > self.seed.run.steps

    @cached_property
    def past_matters(self) -> bool:
        return self.job.config.memory.is_none and past_matters(self.experience)

    @cached_property
    def unexplained(self) -> float:
        """The final network's mean squared TD error, as a share of the variance of its targets. Noise adds to it."""
        steps, q, next_q = self._probe
        taken = np.take_along_axis(q, steps.action.reshape(len(q), -1, 1), 2).mean((1, 2))
        targets = steps.reward + self.job.config.gamma * next_q.max(2).mean(1) * ~steps.terminated
        error = np.var(targets - taken) if self.job.criterion.per_step else np.mean((targets - taken) ** 2)
        return float(error / max(targets.var(), error)) if error else 0.0

    @cached_property
    def action_shares(self) -> np.ndarray:
        """For each value of each part of an action, how often it was taken, where 1 is as often as in random play."""
        allowed, actions = is_allowed(self._probe[1]), self.experience.action
        taken = (actions.reshape(len(actions), -1, 1) == np.arange(allowed.shape[-1])).mean(0)
        expected = (allowed / np.maximum(allowed.sum(2, keepdims=True), 1)).mean(0)
        countable = expected * len(actions) >= FEWEST_TRIES
        return taken[countable] / expected[countable]

    @cached_property
    def _probe(self) -> tuple[Experience, np.ndarray, np.ndarray]:
        """Transitions from all of replay, with Q before and after each as (rows, parts, values)."""
        steps = self.experience.select(np.random.default_rng(0).integers(len(self.experience.action), size=PROBED_ROWS))

        def values(observations: np.ndarray) -> np.ndarray:
            q = np.asarray(values_of(self.stored.q, self.stored.theta, observations), float)
            return q if q.ndim == 3 else q[:, None]

        return steps, values(steps.observation), values(steps.next_observation)


def episode_length(seed: Seed) -> float:
    """The mean in training."""
    ended = seed.episodes.get("episode", np.empty(0))
    return seed.run.steps / max(ended[-1] if len(ended) else 0, 1)
