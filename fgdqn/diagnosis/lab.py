"""Trains variants of a job as `fgdqn train` would, in a scratch folder."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from fgdqn.config.job import Job
from fgdqn.diagnosis.budget import Budget, OutOfTime
from fgdqn.diagnosis.stored import Experience, StoredSeed
from fgdqn.execution.faults import explain
from fgdqn.execution.sweep import run_jobs
from fgdqn.results.settings import Seed
from fgdqn.store.load import StoredJob, load_job

LOG_POINTS = 4
LONGEST_PAUSE = 0.4  # seconds between two chunks of steps. A longer one was a compilation
LONGEST_BUFFER = 1_000_000


class TrialFailed(Exception):
    pass


def seeds_of(stored: StoredJob) -> list[Seed]:
    runs = stored.summary.runs
    return [Seed(run, stored.metrics.get(run.seed, {}), stored.episodes.get(run.seed, {})) for run in runs]


class Lab:
    """Serves all jobs of a folder, so that those which differ only in their seeds share their trials."""

    def __init__(self, scratch: Path, budget: Budget, tell: Callable[[str], None]) -> None:
        self.scratch, self.budget, self.tell = scratch, budget, tell
        self.pace = 0.0  # seconds for a unit of `work`
        self._trained: dict[tuple[int, str], tuple[Job, Seed | None]] = {}

    def train(self, wanted: Sequence[tuple[Job, int]], episodes: int = 1) -> list[tuple[Job, Seed]]:
        """Each seed with the job that holds its checkpoint. Its last evaluation plays so many `episodes`."""
        keys, new = [], []
        for job, seed in wanted:
            job = _for_trial(job, seed, episodes)
            keys.append(key := (id(job.problem), job.config.model_dump_json()))
            if key not in self._trained:
                self._trained[key] = replace(job, folder=self.scratch / str(len(self._trained))), None
            if self._trained[key][1] is None:
                new.append(key)
        self._run([self._trained[key][0] for key in new])
        for key in new:
            job = self._trained[key][0]
            self._trained[key] = job, seeds_of(load_job(job.folder, episode_bytes=10_000))[0]
        return [(job, seed) for job, seed in map(self._trained.__getitem__, keys) if seed]

    def experience(self, stored: StoredSeed) -> Experience:
        """A seed that kept no transitions is trained again, with a buffer that it does not draw from."""
        job, config = stored.job, stored.job.config
        if config.replay.capacity or min(config.steps, stored.most_transitions) <= stored.agent.replay.capacity:
            return stored.experience
        replay = config.replay.model_copy(update={"capacity": min(LONGEST_BUFFER, stored.most_transitions)})
        again = replace(
            job, config=config.model_copy(update={"replay": replay, "steps": stored.record["run"]["steps"]})
        )
        return StoredSeed(self.train([(again, stored.seed)])[0][0], stored.seed).experience

    def seconds_for(self, job: Job, seeds: int) -> float:
        """A guess from the pace of the latest trial, without the time for compiling."""
        return self.pace * seeds * work(job)

    def _run(self, jobs: list[Job]) -> None:
        stop, advanced_at = Event(), dict[int, float]()

        def watch_the_clock(steps: int) -> None:
            if steps:
                advanced_at.setdefault(steps, self.budget.clock())
            if self.budget.left < 0:
                stop.set()

        for job in jobs:
            self.budget.require()
            job.folder.mkdir(exist_ok=True)
        failures = run_jobs(jobs, stop, watch_the_clock)
        if stop.is_set():
            raise OutOfTime
        for error in failures.values():
            raise TrialFailed(explain(error))
        if jobs:
            self.pace = np.diff(list(advanced_at.values())).clip(max=LONGEST_PAUSE).sum() / sum(map(work, jobs))


def work(job: Job) -> int:
    return job.config.steps * job.config.updates


def _for_trial(job: Job, seed: int, episodes: int) -> Job:
    steps = job.config.steps
    watching: dict[str, Any] = {"log_every": math.ceil(steps / LOG_POINTS), "eval_every": steps}
    watching |= {"eval_episodes": episodes, "log_gradient": False, "tensorboard": False, "checkpoint_seconds": 1e9}
    return replace(job, config=job.config.model_copy(update=watching | {"seed": seed, "seeds": 1}), recorded=None)
