"""Runs jobs in a terminal: progress, Ctrl-C, failures and the exit status."""

import shlex
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from threading import Event, Thread

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from fgdqn.cli.display import preload, show_results
from fgdqn.config.job import Job
from fgdqn.errors import Refusal
from fgdqn.results.labels import printable
from fgdqn.running.open_job import explain
from fgdqn.running.sweep import Failures, run_jobs

LINE_SECONDS = 5  # between progress lines in a log, at first; later a tenth of the time so far


def run_watched(folder: Path, jobs: list[Job], steps: int | None = None) -> Failures:
    """`folder` is what `fgdqn resume` would take, and `steps` how many are left if not all."""
    if not jobs:
        return {}
    seeds = sum(job.config.seeds for job in jobs)
    total = steps or sum(job.config.steps * job.config.seeds for job in jobs)
    loader = Thread(target=preload, args=[seeds > 1])
    with stop_on_signals() as stop:
        print(f"Training {seeds:,} seed{'s' * (seeds != 1)} in {printable(folder)}", file=sys.stderr)
        with _progress(total) as display:

            def on_progress(taken: int) -> None:
                if taken and loader.ident is None:  # compiling is over, so the interpreter has time to spare
                    loader.start()
                display(taken)

            failures = run_jobs(jobs, stop, on_progress)
    if loader.ident:
        loader.join()
    if stop.is_set():
        list_failures(failures)
        raise KeyboardInterrupt(f"Go on with: fgdqn resume {shlex.quote(str(folder))}")
    return failures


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
        if not isinstance(error, Refusal | OSError):
            (folder / "error.txt").write_text("".join(traceback.format_exception(error)), encoding="utf-8")
            print(f"  The traceback is in {printable(folder / 'error.txt')}", file=sys.stderr)


@contextmanager
def stop_on_signals() -> Iterator[Event]:
    """The first Ctrl-C or SIGTERM sets the event, and a second one ends the process at once."""
    stop = Event()

    def handle(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    earlier = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[int], None]]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _Lines(total)
        return
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), "left"
    with Progress(*columns, console=console, transient=True, auto_refresh=False) as bar:
        task = bar.add_task("Compiling", total=total)
        yield lambda taken: bar.update(task, completed=taken, description="Training" if taken else None, refresh=True)


class _Lines:
    """Progress for a pipe or a log file."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.began = self.shown = time.perf_counter()

    def __call__(self, taken: int) -> None:
        now = time.perf_counter()
        if not taken:
            self.began = self.shown = now
        elif taken == self.total or now - self.shown >= max(LINE_SECONDS, (now - self.began) / 10):
            left = timedelta(seconds=round((now - self.began) * (self.total - taken) / taken))
            print(f"{taken / self.total:4.0%} of {self.total:,} steps, {left} left", file=sys.stderr)
            self.shown = now
