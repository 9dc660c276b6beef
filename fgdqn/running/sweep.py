"""Runs the seeds of all jobs from one queue, on a thread for each core or device.

Threads share compiled programs, and XLA computes without the interpreter's lock.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any

import jax

from fgdqn.config.job import Job, Plan
from fgdqn.errors import Refusal
from fgdqn.results.folder import check_unused, locked, write_hydra_files, write_json
from fgdqn.results.load import FORMAT
from fgdqn.running import memory, runtime
from fgdqn.running.open_job import OpenJob, write_summary

Failures = dict[Path, Exception]


@contextmanager
def created(plan: Plan) -> Iterator[None]:
    """Check that the plan can run, write down all of its jobs so that it can be resumed, and hold its folder."""
    for folder in {plan.folder, *(job.folder for job in plan.jobs)}:
        check_unused(folder)
    if not plan.launcher:  # a cluster's nodes check their own memory
        check_resources(plan.jobs)
    plan.folder.mkdir(parents=True, exist_ok=True)
    with locked(plan.folder):
        check_unused(plan.folder)
        if [job.folder for job in plan.jobs] != [plan.folder]:
            jobs = [
                {
                    "folder": str(job.folder.relative_to(plan.folder)),
                    "overrides": job.arguments,
                    "config": job.config.as_dict(),
                }
                for job in plan.jobs
            ]
            write_json(plan.folder / "sweep.json", {"format": FORMAT, "jobs": jobs})
        for job in plan.jobs:
            create_job(job, {})
        yield


def create_job(job: Job, runs: dict[int, dict[str, Any]]) -> None:
    job.folder.mkdir(parents=True, exist_ok=True)
    write_summary(job, runs)
    write_hydra_files(job.folder, job.config.as_dict(), job.arguments)


def check_resources(jobs: list[Job]) -> int:
    """How many seeds to train at once."""
    if any(job.config.tensorboard for job in jobs) and not find_spec("tensorboardX"):
        raise Refusal(
            "tensorboard=true needs the tensorboard extra: pip install '.[tensorboard]' in the fgdqn checkout."
        )
    devices = runtime.devices()
    return min(memory.seeds_at_once(jobs), max(runtime.cores(), len(devices)))


def run_jobs(jobs: list[Job], stop: Event, on_progress: Callable[[int], None] = lambda steps: None) -> Failures:
    """Finish the jobs, whose folders exist. Once `stop` is set, or on KeyboardInterrupt, running seeds save and end.

    `on_progress` gets the number of steps taken so far, ten times a second.
    """
    workers, devices = check_resources(jobs), runtime.devices()
    opened = [OpenJob(job) for job in jobs]
    queue: SimpleQueue[tuple[OpenJob, int]] = SimpleQueue()
    for each in opened:
        for seed in each.job.config.all_seeds:
            queue.put((each, seed))
    taken = [0] * min(workers, queue.qsize())

    def work(worker: int, device: Any) -> None:
        def on_steps(steps: int) -> None:
            taken[worker] += steps

        with jax.enable_x64(False):
            while True:
                try:
                    each, seed = queue.get_nowait()
                except Empty:
                    return
                each.train(seed, device, stop, on_steps)

    with ThreadPoolExecutor(len(taken)) as pool:
        running = [pool.submit(work, worker, devices[worker % len(devices)]) for worker in range(len(taken))]
        try:
            while wait(running, timeout=0.1).not_done:
                on_progress(sum(taken))
        except BaseException:
            stop.set()
            raise
    for worker in running:
        worker.result()
    on_progress(sum(taken))
    return {each.job.folder: each.error for each in opened if each.error}
