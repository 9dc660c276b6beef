"""Picks the examination that suits a job."""

from collections.abc import Callable

from fgdqn.config.job import Job
from fgdqn.core.errors import Refusal
from fgdqn.diagnosis import from_log, with_model, without_model
from fgdqn.diagnosis.budget import OutOfTime
from fgdqn.diagnosis.findings import Findings
from fgdqn.diagnosis.lab import Lab, TrialFailed
from fgdqn.problems.broken import BrokenEnvironment
from fgdqn.results.settings import Seed


def examine(job: Job, seeds: list[Seed], lab: Lab, poor: bool = False) -> Findings:
    """`poor` is the verdict that `train` gave."""
    if job.problem.log:
        return _unless_hindered(lambda: from_log.examine(job, seeds, lab.deadline))
    if job.observed.mdp:
        return _unless_hindered(lambda: with_model.examine(job, seeds, poor, lab))
    return _unless_hindered(lambda: without_model.examine(job, seeds, lab))


def closely(findings: Findings) -> Findings:
    closer_look = findings.closer_look
    return _unless_hindered(lambda: closer_look() or findings) if closer_look else findings


def _unless_hindered(examination: Callable[[], Findings]) -> Findings:
    try:
        return examination()
    except (Refusal, TrialFailed, BrokenEnvironment) as obstacle:  # such as a checkpoint that is gone
        return Findings("unknown", {"obstacle": str(obstacle)})
    except OutOfTime:
        return Findings("unknown", {"out_of_time": True})
