"""Diagnoses every job below a folder: first the likely cause of each, and then the trials."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from fgdqn.config.job import Job, JobMaker
from fgdqn.core.errors import Refusal
from fgdqn.diagnosis.budget import Deadline
from fgdqn.diagnosis.examine import closely, examine
from fgdqn.diagnosis.findings import Findings
from fgdqn.diagnosis.inquiry import conclude
from fgdqn.diagnosis.lab import Lab, seeds_of, tidied
from fgdqn.diagnosis.picture import draw
from fgdqn.diagnosis.result import Diagnosis, Suspicion
from fgdqn.diagnosis.variants import Variants
from fgdqn.diagnosis.wording import first_line
from fgdqn.execution.open_job import VERSION
from fgdqn.results.settings import Results, Seed
from fgdqn.results.verdict import is_poor
from fgdqn.store.folder import write_json
from fgdqn.store.jobs import stored_job
from fgdqn.store.load import StoredJob, find_jobs, load_job, read_summary
from fgdqn.system import runtime

FILE, PICTURE = "diagnosis.json", "diagnosis.png"
FINISHING, FOR_A_PICTURE = 2.0, 0.25  # seconds that are kept back: for a compilation under way, and for each job


@dataclass(frozen=True)
class Subject:
    root: Path  # that the user named
    job: Job
    stored: StoredJob

    @property
    def seeds(self) -> list[Seed]:
        """Those that have ended or, until one has, those that have begun."""
        begun = [seed for seed in seeds_of(self.stored) if seed.run.steps]
        return [seed for seed in begun if seed.run.status != "interrupted"] or begun

    @property
    def interrupted(self) -> bool:
        return all(seed.run.status == "interrupted" for seed in self.seeds)

    @property
    def digest(self) -> str:
        """It changes when the run goes on, and with the version."""
        return hashlib.sha256(VERSION.encode() + (self.job.folder / "summary.json").read_bytes()).hexdigest()[:16]

    def earlier_answer(self) -> Diagnosis | None:
        """A whole diagnosis of the run as it is now."""
        with suppress(OSError, ValueError, TypeError):
            found = TypeAdapter(Diagnosis).validate_python(
                json.loads((self.job.folder / FILE).read_bytes()) | {"folder": self.job.folder}
            )
            if found.complete and found.evidence.get("digest") == self.digest and "obstacle" not in found.evidence:
                return found
        return None


def diagnose_folders(
    roots: list[Path],
    seconds: float | None = None,
    tell: Callable[[str], None] = lambda message: None,
    began: float | None = None,
) -> Iterator[Suspicion | Diagnosis | Refusal]:
    """Yields why a folder cannot be read, then what is likely of each job, and then each diagnosis as it is written.

    It stops about `seconds` after the time `began`. `tell` gets the progress.
    """
    start = time.monotonic() if began is None else began
    if seconds is not None and not seconds > 0:
        raise Refusal(f"A diagnosis cannot take {seconds} seconds. Give a number above 0.")
    runtime.devices()  # reading a checkpoint would start JAX with settings that slow the trials several times
    subjects, unread = _open_jobs(roots)
    yield from unread
    if seconds is not None:  # a hard stop could only spoil a whole answer, and a sweep would never get past it
        answers = [subject.earlier_answer() for subject in subjects]
        yield from filter(None, answers)
        subjects = [subject for subject, answer in zip(subjects, answers, strict=True) if not answer]
    deadline = Deadline(start + (seconds or math.inf) - FINISHING - FOR_A_PICTURE * len(subjects))

    def tell_of(number: int, message: str) -> None:
        place = f"job {number} of {len(subjects)}, " * (len(subjects) > 1)
        tell(f"{time.monotonic() - start:3.0f} s: {place}{message}")

    shared, finished, examined = dict[str, Job](), set[Lab](), []
    labs = [Lab(each.job, deadline, partial(tell_of, number), shared) for number, each in enumerate(subjects, 1)]
    with tidied(labs, finished):
        for subject, lab in zip(subjects, labs, strict=True):
            examined.append(findings := _first_look(subject, lab))
            findings.evidence["likely"] = findings.likely[0] if findings.likely else findings.cause
            if findings.suspects or findings.unlikely:
                yield Suspicion(subject.job.folder, first_line(findings))
        for subject, lab, findings in zip(subjects, labs, examined, strict=True):
            variants = Variants(subject.job, subject.root)
            diagnosis = conclude(variants, subject.seeds, _for_trials(subject, closely(findings)), lab)
            diagnosis.evidence["digest"] = subject.digest
            write_json(diagnosis.folder / FILE, diagnosis.as_dict())
            draw(diagnosis, subject.seeds, diagnosis.folder / PICTURE)
            finished |= {lab} if diagnosis.complete else set()
            yield diagnosis


def _open_jobs(roots: list[Path]) -> tuple[list[Subject], list[Refusal]]:
    maker, subjects, unread = JobMaker(), [], []
    jobs = [(root, folder) for root in roots for folder in find_jobs(root)]
    for root, folder in jobs:
        try:
            job = stored_job(maker, root, folder, read_summary(folder))
            subjects.append(Subject(root, job, load_job(folder, episode_bytes=1_000_000)))
        except Refusal as refusal:
            unread.append(refusal)
    if not subjects:
        raise unread[0] if unread else Refusal(f"{roots[0]} holds no run. Name a folder that fgdqn train wrote.")
    return subjects, unread


def _first_look(subject: Subject, lab: Lab) -> Findings:
    if not subject.seeds:
        return Findings("unknown", {"obstacle": subject.stored.summary.error or "No seed has been trained yet."})
    return examine(subject.job, subject.seeds, lab, is_poor(Results([subject.stored]).settings[0]))


def _for_trials(subject: Subject, findings: Findings) -> Findings:
    """An interrupted run gets none, since they would show what finishing it shows."""
    if not findings.scale and findings.cause == "unknown":
        return findings
    findings.evidence["seeds"] = len(subject.seeds)
    if not subject.interrupted:
        return findings
    findings.evidence["interrupted_at"] = max(seed.run.steps for seed in subject.seeds)
    cause = findings.cause if findings.proven else "unknown"
    return replace(findings, suspects=[], unlikely=[], seems_sound=False, cause=cause)
