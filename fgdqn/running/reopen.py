"""Finds what is left to do in a folder of results."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fgdqn.config.job import Job, JobMaker
from fgdqn.config.stored import stored_job
from fgdqn.errors import Refusal
from fgdqn.results.folder import locked
from fgdqn.results.load import FORMAT, find_jobs, read_summary
from fgdqn.running import checkpoints
from fgdqn.running.open_job import has_ended
from fgdqn.running.sweep import check_resources, create_job


@dataclass
class Remainder:
    folders: list[Path]  # of all jobs, done or not
    jobs: list[Job] = field(default_factory=list)
    steps: int = 0
    faults: dict[Path, Exception] = field(default_factory=dict)  # jobs that cannot go on, left as they are


@contextmanager
def reopened(root: Path, changes: Sequence[str] = ()) -> Iterator[Remainder]:
    """Hold `root`, and apply the overrides in `changes` to every job below it. A refusal changes nothing."""
    planned = {folder: job for manifest in root.rglob("sweep.json") for folder, job in _planned_jobs(manifest)}
    folders = list(dict.fromkeys([*planned, *find_jobs(root)]))
    if not folders:
        raise Refusal(f"{root} holds no run or sweep. Name a folder that fgdqn train wrote.")
    with locked(root):
        left, maker, runs = Remainder(folders), JobMaker(), {}
        for folder in folders:
            try:
                begun = (folder / "summary.json").exists() or folder not in planned
                stored = read_summary(folder) if begun else planned[folder]
                if begun and not changes and all(run["status"] != "interrupted" for run in stored["runs"]):
                    continue
                job = stored_job(maker, root, folder, stored)
                records = checkpoints.read_records(job)
            except Refusal as fault:
                if len(folders) == 1:
                    raise
                left.faults[folder] = fault
                continue
            left.jobs.append(stored_job(maker, root, folder, stored, changes) if changes else job)
            runs[folder] = {seed: record["run"] for seed, record in records.items()}
        if left.jobs:
            check_resources(left.jobs)
        for job in left.jobs:
            _reopen(job, runs[job.folder], bool(changes))
            done = [
                job.config.steps if has_ended(run, job.config.steps) else run["steps"]
                for run in runs[job.folder].values()
            ]
            left.steps += job.config.steps * job.config.seeds - sum(done)
        yield left


def _reopen(job: Job, runs: dict[int, dict[str, Any]], changed: bool) -> None:
    """Write the new config down first, so that a kill cannot lose an extension."""
    if changed or not (job.folder / "summary.json").exists():
        job.folder.mkdir(parents=True, exist_ok=True)
        with locked(job.folder):
            create_job(job, runs)


def _planned_jobs(manifest: Path) -> list[tuple[Path, dict[str, Any]]]:
    try:
        content = json.loads(manifest.read_bytes())
        written_as, jobs = content["format"], [(manifest.parent / job["folder"], job) for job in content["jobs"]]
        if not all(folder.resolve().is_relative_to(manifest.parent.resolve()) for folder, _ in jobs):
            raise ValueError
        newer = written_as > FORMAT
    except (KeyError, TypeError, ValueError):
        raise Refusal(
            f"{manifest} is damaged. Restore it, or delete it to resume the jobs that have folders."
        ) from None
    if newer:
        raise Refusal(f"{manifest} is in format {written_as}, and this version reads format {FORMAT}. Upgrade fgdqn.")
    return jobs
