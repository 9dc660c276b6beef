"""Runs jobs in a terminal: progress, Ctrl-C, failures and the exit status."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from fgdqn.cli.advice import resume_advice
from fgdqn.cli.display import preload, show_results
from fgdqn.config.job import Job
from fgdqn.execution.faults import explain
from fgdqn.execution.launcher import Launcher
from fgdqn.execution.open_job import TRACEBACK
from fgdqn.execution.signals import stop_on_signals
from fgdqn.execution.sweep import Failures, run_jobs
from fgdqn.results.labels import printable

LINE_SECONDS = 5  # between progress lines in a log, at first; later a tenth of the time so far


def run_watched(
    folder: Path,
    jobs: list[Job],
    steps: int | None = None,
    launcher: dict[str, Any] | None = None,
    again: Sequence[str] = (),
) -> Failures:
    """`folder` and `again` are what `fgdqn resume` would take, and `steps` how many are left if not all."""
    if not jobs:
        return {}
    seeds = sum(job.config.seeds for job in jobs)
    total = steps or sum(job.config.steps * job.config.seeds for job in jobs)
    loader, advice = Thread(target=preload), resume_advice(folder, again)
    with stop_on_signals(advice) as stop:
        print(f"Training {seeds:,} seed{'s' * (seeds != 1)} in {printable(folder)}", file=sys.stderr)
        run = _submit(Launcher.of(launcher, folder), folder, jobs) if launcher else partial(run_jobs, jobs)
        with _progress(total, "Waiting" if launcher else "Compiling") as display:

            def on_progress(taken: int) -> None:
                if taken and loader.ident is None:  # compiling is over, so the interpreter has time to spare
                    loader.start()
                display(taken)

            failures = run(stop, on_progress)
    if loader.ident:
        loader.join()
    if stop.is_set():
        list_failures(failures)
        raise KeyboardInterrupt(advice)
    return failures


def _submit(launcher: Launcher, folder: Path, jobs: list[Job]) -> Callable[..., Failures]:
    from fgdqn.execution.cluster import Array

    array = Array(launcher, folder, jobs)
    tasks, place = len(array.tasks), f"to Slurm as job {array.id}" if array.slurm else "to local processes"
    print(f"Sent {tasks:,} task{'s' * (tasks != 1)} {place}. Ctrl-C saves and cancels.", file=sys.stderr)
    return array.wait


@contextmanager
def explained(folder: Path, again: Sequence[str]) -> Iterator[None]:
    """For a fault of the system outside any job, such as a disk that fills while the folders are made."""
    try:
        yield
    except OSError as error:
        raise OSError(f"{printable(explain(error))} {resume_advice(folder, again)}".strip()) from error


def show(folder: Path, job_folders: list[Path], failures: Failures) -> int:
    """The results, then the failures. Gives the exit status."""
    try:
        show_results(job_folders, folder / "curves.png")
    finally:
        list_failures(failures)
    return 1 if failures else 0


def list_failures(failures: Failures) -> None:
    for folder, error in failures.items():
        print(f"Failed: {printable(folder)}: {printable(explain(error))}", file=sys.stderr)
        if (folder / TRACEBACK).exists():
            print(f"  The traceback is in {printable(folder / TRACEBACK)}", file=sys.stderr)


@contextmanager
def _progress(total: int, at_first: str) -> Iterator[Callable[[int], None]]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _Lines(total)
        return
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), "left"
    with Progress(*columns, console=console, transient=True, auto_refresh=False) as bar:
        task = bar.add_task(at_first, total=total)
        yield lambda taken: bar.update(task, completed=taken, description="Training" if taken else None, refresh=True)


class _Lines:
    """Progress for a pipe or a log file."""

    def __init__(self, total: int) -> None:
        self.total, self.taken = total, 0
        self.began = self.shown = time.perf_counter()

    def __call__(self, taken: int) -> None:
        now = time.perf_counter()
        pause = max(LINE_SECONDS, (now - self.began) / 10)
        if not taken:
            self.began = self.shown = now
        elif taken > self.taken and (taken == self.total or now - self.shown >= pause):
            left = timedelta(seconds=round((now - self.began) * (self.total - taken) / taken))
            print(
                f"{taken / self.total:4.0%} of {self.total:,} step{'s' * (self.total != 1)}, {left} left",
                file=sys.stderr,
            )
            self.shown, self.taken = now, taken
