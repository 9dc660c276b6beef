"""Trains variants of a job as `fgdqn train` would. Unfinished business stays in the job's folder for the next call."""

import hashlib
import math
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

from fgdqn.config.job import Job
from fgdqn.core.errors import Refusal
from fgdqn.diagnosis.budget import COMPILATION, Deadline, OutOfTime, allowance, is_cheap, work
from fgdqn.diagnosis.stored import Experience, StoredSeed
from fgdqn.execution.faults import explain
from fgdqn.execution.open_job import VERSION
from fgdqn.execution.sweep import run_jobs
from fgdqn.results.settings import Seed
from fgdqn.store.load import TRIALS, StoredJob, load_job

LOG_POINTS = 4
LONGEST_BUFFER = 1_000_000

Wanted = Sequence[tuple[Job, int]]  # each job with a seed


class TrialFailed(Exception):
    pass


def seeds_of(stored: StoredJob) -> list[Seed]:
    runs = stored.summary.runs
    return [Seed(run, stored.metrics.get(run.seed, {}), stored.episodes.get(run.seed, {})) for run in runs]


class Lab:
    """Of one job. A trial counts as work even if it is found done, so that stopping and going on changes no answer."""

    def __init__(self, job: Job, deadline: Deadline, tell: Callable[[str], None], shared: dict[str, Job]) -> None:
        """Jobs that differ only in their seeds find each other's trials in `shared`."""
        self.job, self.deadline, self.tell, self.folder = job, deadline, tell, job.folder / TRIALS
        self._shared, self._paid, self._spent = shared, set[str](), 0.0
        self._doublings = len(list(self.folder.glob("spent-*")))

    def affords(self, wanted: Wanted, episodes: int) -> bool:
        return self._spent + sum(self._costs(wanted, episodes).values()) <= allowance(self.job) * 2**self._doublings

    def train(self, wanted: Wanted, episodes: int = 1) -> list[tuple[Job, Seed]]:
        """Each seed with the job whose folder holds it. Its last evaluation plays so many `episodes`."""
        costs, jobs = self._costs(wanted, episodes), []
        self._paid, self._spent = self._paid | costs.keys(), self._spent + sum(costs.values())
        for job, seed in wanted:
            name = self._name(trial := _for_trial(job, seed, episodes))
            jobs.append(self._shared.setdefault(name, replace(trial, folder=self.folder / name)))
        self._run([job for job in jobs if not _finished(job.folder)])
        return [(job, seeds_of(load_job(job.folder, episode_bytes=100_000))[0]) for job in jobs]

    def with_checkpoint(self, trial: Job) -> Job:
        """It is trained again if an earlier call has dropped that."""
        if not (trial.folder / "seeds").exists():
            shutil.rmtree(trial.folder)
            self._run([trial])
        return trial

    def experience(self, stored: StoredSeed) -> Experience:
        """A seed that kept few transitions is trained again with a buffer, if they could make a finite model."""
        job, config = stored.job, stored.job.config
        has_all = config.replay.capacity or min(config.steps, stored.most_transitions) <= stored.agent.replay.capacity
        if has_all or not (stored.observed.states or is_cheap(job)):
            return stored.experience
        replay = config.replay.model_copy(update={"capacity": min(LONGEST_BUFFER, stored.most_transitions)})
        longer = config.model_copy(update={"replay": replay, "steps": stored.record["run"]["steps"]})
        ((again, _),) = self.train([(replace(job, config=longer), stored.seed)])
        return StoredSeed(self.with_checkpoint(again), stored.seed).experience

    def allow_more_next_time(self) -> None:
        self.folder.mkdir(exist_ok=True)
        (self.folder / f"spent-{self._doublings}").touch()

    def _costs(self, wanted: Wanted, episodes: int) -> dict[str, float]:
        """Of the seeds and compilations that are not paid for yet."""
        costs = {self._name(_for_trial(job, seed, episodes)): work(job) for job, seed in wanted}
        costs |= {self._name(job): COMPILATION for job, _ in wanted}
        return {name: cost for name, cost in costs.items() if name not in self._paid}

    def _name(self, job: Job) -> str:
        """It changes with all that could change the result."""
        return hashlib.sha256(f"{VERSION} {self.job.content} {job.config.model_dump_json()}".encode()).hexdigest()[:16]

    def _run(self, jobs: list[Job]) -> None:
        stop = Event()
        for job in jobs:
            self.deadline.check()
            job.folder.mkdir(parents=True, exist_ok=True)
        failures = run_jobs(jobs, stop, lambda _: stop.set() if self.deadline.has_passed else None)
        if stop.is_set():
            raise OutOfTime
        for error in failures.values():
            raise TrialFailed(explain(error))


@contextmanager
def tidied(labs: Iterable[Lab], finished: set[Lab]) -> Iterator[None]:
    """Afterwards nothing is left of the `finished` labs, and of the others no checkpoint that has ended."""
    try:
        yield
    finally:
        for lab in labs:
            trials = [each / "seeds" for each in lab.folder.glob("*/") if _finished(each)]
            for folder in [lab.folder] if lab in finished else trials:
                shutil.rmtree(folder, ignore_errors=True)


def _finished(trial: Path) -> bool:
    with suppress(Refusal):
        return load_job(trial, episode_bytes=1000).summary.runs[0].status != "interrupted"
    return False


def _for_trial(job: Job, seed: int, episodes: int) -> Job:
    steps = job.config.steps
    watching: dict[str, Any] = {"log_every": math.ceil(steps / LOG_POINTS), "eval_every": steps}
    watching |= {"eval_episodes": episodes, "log_gradient": False, "tensorboard": False, "checkpoint_seconds": 1e9}
    return replace(job, config=job.config.model_copy(update=watching | {"seed": seed, "seeds": 1}), recorded=None)
