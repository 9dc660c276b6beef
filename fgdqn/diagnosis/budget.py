"""The work that a diagnosis may do. It follows from configs alone, so that a busy machine gives the same answer."""

import math
import time
from dataclasses import dataclass
from functools import lru_cache

from fgdqn.config.job import Job
from fgdqn.learning.agent import Agent

# Work is in the seconds that an ordinary core would take.
PYTHON_STEP, COMPILED_STEP, WEIGHT_IN_SAMPLE, COMPILATION = 1e-4, 1e-6, 1e-10, 2.0
TIMES_A_SEED, LEAST_WORK = 20, 60.0


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Deadline:
    """The hard stop, if the user gave one."""

    end: float = math.inf

    @property
    def has_passed(self) -> bool:
        return time.monotonic() > self.end

    def check(self) -> None:
        if self.has_passed:
            raise OutOfTime


@lru_cache(maxsize=64)
def work(job: Job) -> float:
    """Of one seed, without its compilation."""
    config, problem, rollouts = job.config, job.posed, job.rule.needs.rollouts
    samples = rollouts.passes if rollouts else config.updates * config.batch_size / config.update_every
    step = PYTHON_STEP if problem.host and not problem.dynamics else COMPILED_STEP
    return config.steps * (step + samples * Agent.of(config, problem).q.size * WEIGHT_IN_SAMPLE)


def allowance(job: Job) -> float:
    return max(LEAST_WORK, TIMES_A_SEED * work(job) + 5 * COMPILATION)


def is_cheap(job: Job) -> bool:
    """Whether a seed costs little beside its compilation."""
    return work(job) < COMPILATION / 2
