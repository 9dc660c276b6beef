"""Jobs that can share work: a compilation, or all of their training."""

import shutil
from collections import defaultdict

from fgdqn.config.job import Job
from fgdqn.results.labels import flatten


def sharing_a_program(jobs: list[Job]) -> list[list[Job]]:
    """Groups of jobs that differ only in real numbers and seeds."""
    groups = defaultdict(list)
    for job in jobs:
        choices = flatten(job.config.as_dict())
        groups[frozenset(item for item in choices.items() if not isinstance(item[1], float))].append(job)
    return list(groups.values())


def twins(jobs: list[Job]) -> dict[Job, Job]:
    """Each job that has not begun and repeats an earlier one, as where a swept key has no effect, with that one."""
    firsts: dict[object, Job] = {}
    found = {job: firsts.setdefault((job.problem, job.config.model_dump_json()), job) for job in jobs}
    return {
        job: first
        for job, first in found.items()
        if job is not first and not job.config.tensorboard and not (job.folder / "seeds").exists()
    }


def copy_seeds(original: Job, twin: Job) -> None:
    """All or none. The twin then finds its seeds finished, and only writes its summary."""
    unfinished = twin.folder / "seeds.part"
    shutil.copytree(original.folder / "seeds", unfinished, dirs_exist_ok=True)
    unfinished.rename(twin.folder / "seeds")
