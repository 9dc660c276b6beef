"""What a command line asks for, before any job is checked. Checking imports JAX, and this module does not."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.utils import env_override

from fgdqn.core.errors import Refusal

if TYPE_CHECKING:
    from fgdqn.config.job import Job, JobMaker, Plan


@dataclass(frozen=True)
class ComposedJob:
    values: dict[str, Any]
    folder: Path
    arguments: tuple[str, ...]  # what repeats this job alone
    variables: dict[str, str]  # of the environment, from hydra.job.env_set


@dataclass(frozen=True)
class Composition:
    folder: Path
    jobs: list[ComposedJob]
    launcher: dict[str, Any]
    typed_keys: set[str]

    @property
    def seeds(self) -> int:
        """The number of seeds in all jobs. An invalid number counts as 0 here, and is refused later."""
        counts = (job.values.get("seeds") for job in self.jobs)
        return sum(int(count) for count in counts if isinstance(count, int | float) and 0 < count < 2**31)

    def plan(self, maker: JobMaker | None = None) -> Plan:
        """Check every job, and make its problem."""
        from fgdqn.config.job import JobMaker, Plan

        maker = maker or JobMaker()
        with env_override(self.jobs[0].variables):
            jobs = [maker.make(job.values, job.folder, job.arguments) for job in self.jobs]
        for key in sorted(self.typed_keys):
            if all(_why_unused(key, job) for job in jobs):  # in a sweep it is enough that one job uses it
                raise Refusal(_why_unused(key, jobs[0]))
        return Plan(self.folder, [repeatable(job) for job in jobs], self.launcher)

    def refuse_variables(self) -> None:
        """For commands that train. A run's folder must not set variables on resume: some, like PYTHONPATH, run code."""
        if variables := self.jobs[0].variables:
            settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
            raise Refusal(
                "hydra.job.env_set cannot serve training, since resume and evaluate would run without it. "
                f"Use +env.kwargs.KEY=VALUE, or set it for all commands: export {settings}"
            )


def _why_unused(key: str, job: Job) -> str | None:
    """`env.kwargs.size` has no effect where `env.kwargs` has none."""
    outer = ".".join(key.split(".")[:2])
    return job.unused.get(key) or job.unused.get(outer)


def repeatable(job: Job) -> Job:
    """The job without the arguments that only other jobs of its sweep use, since alone it would refuse them."""
    used = (word for word in job.arguments if not _why_unused(word.lstrip("+~").partition("=")[0], job))
    return replace(job, arguments=tuple(used))
