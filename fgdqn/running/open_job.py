"""A job while its seeds train: it gathers their checkpoints into the files that users read."""

import errno
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.metadata import version
from threading import Event, Lock
from typing import Any

from fgdqn.config.job import Job
from fgdqn.config.means import is_biased
from fgdqn.errors import Refusal
from fgdqn.results.folder import join_logs, locked, write_json
from fgdqn.results.load import FORMAT
from fgdqn.running import checkpoints
from fgdqn.running.checkpoints import Record
from fgdqn.running.meter import metric_names
from fgdqn.running.seed import SeedRun, Setup, log_names

VERSION = version("fgdqn")
TRACEBACK = "error.txt"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def write_summary(job: Job, runs: dict[int, dict[str, Any]], error: str | None = None) -> None:
    """`runs` holds the seeds that have begun."""
    config, problem = job.config, job.problem

    def entry(seed: int) -> dict[str, Any]:
        run = runs.get(seed, {"seed": seed, "status": "interrupted", "steps": 0, "metrics": {}})
        return run if has_ended(run, config.steps) else run | {"status": "interrupted"}

    names = {name: getattr(problem.mdp, name, None) for name in ("state_names", "action_names")}
    summary = {
        "format": FORMAT,
        "version": VERSION,
        "config": config.as_dict(),
        "overrides": job.arguments,
        "command": job.command,
        "biased": is_biased(config, problem),
        "error": error,
        "problem": {"name": problem.name, "episodic": problem.episodic, "solved_return": problem.solved_return} | names,
        "runs": [entry(seed) for seed in config.all_seeds],
    }
    write_json(job.folder / "summary.json", summary)


def has_ended(run: dict[str, Any], steps: int) -> bool:
    return run["status"] == "diverged" or run["steps"] >= steps


def steps_left(job: Job, runs: list[dict[str, Any]]) -> int:
    steps = job.config.steps
    return steps * job.config.seeds - sum(steps if has_ended(run, steps) else run["steps"] for run in runs)


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in DISK_FULL:
        return f"The disk is full ({error.strerror}). Free some space, then resume: all that was saved is whole."
    plain = isinstance(error, Refusal) or type(error) is OSError
    return str(error) if plain else f"{type(error).__name__}: {error}".partition("\n")[0]


class OpenJob:
    """Opened by its first seed and closed by its last, so that a long sweep holds few locks and little memory."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.error: Exception | None = None
        self._mutex, self._held = Lock(), ExitStack()
        self._waiting = job.config.seeds
        self._records: dict[int, Record] | None = None
        self._setups: dict[Any, Setup] = {}
        self._next_publication = time.perf_counter()

    def train(self, seed: int, device: Any, stop: Event, on_steps: Callable[[int], None]) -> None:
        """Never raises: a failure is kept in `error`, and the other seeds go on."""
        try:
            if not stop.is_set() and (records := self._open()) is not None:
                self._train(seed, records, device, stop, on_steps)
        except Exception as error:
            self._fail(error)
        except SystemExit as leaving:  # from a user's environment
            self._fail(RuntimeError(f"The job called exit({leaving.code!r}).").with_traceback(leaving.__traceback__))
        with self._mutex:
            self._waiting -= 1
            if not self._waiting:
                self._close()

    def _fail(self, error: Exception) -> None:
        cause: BaseException | None = error
        while cause:  # their frames would keep the seed's whole state alive until the sweep ends
            traceback.clear_frames(cause.__traceback__)
            cause = cause.__context__
        self.error = self.error or error

    def _train(
        self, seed: int, records: dict[int, Record], device: Any, stop: Event, on_steps: Callable[[int], None]
    ) -> None:
        steps, earlier = self.job.config.steps, records.get(seed)
        if earlier and has_ended(earlier["run"], steps):
            return
        for record in SeedRun(self.job, self._setup(seed, device), seed).train(earlier, stop, on_steps):
            with self._mutex:
                records[seed] = record
                if self._waiting > 1 or record["run"]["status"] == "interrupted":  # else closing is about to
                    self._publish_if_due(records)

    def _open(self) -> dict[int, Record] | None:
        """None if the folder is busy or damaged. It is then left exactly as it is."""
        job = self.job
        with self._mutex:
            if self._records is None and self.error is None:
                try:
                    self._held.enter_context(locked(job.folder))
                    (job.folder / "seeds").mkdir(exist_ok=True)
                    self._records = checkpoints.read_records(job)
                except Exception as error:
                    self.error = error
            return self._records

    def _setup(self, seed: int, device: Any) -> Setup:
        problem = self.job.problem_for(seed)
        if problem is not self.job.problem:
            return Setup.of(self.job, problem, device)
        with self._mutex:
            if device not in self._setups:
                self._setups[device] = Setup.of(self.job, problem, device)
            return self._setups[device]

    def _publish_if_due(self, records: dict[int, Record]) -> None:
        """Rewriting all seeds' results may take a fiftieth of the time at most."""
        if (started := time.perf_counter()) >= self._next_publication:
            self._publish(records)
            self._next_publication = started + 50 * (time.perf_counter() - started)

    def _publish(self, records: dict[int, Record]) -> None:
        job, records = self.job, dict(sorted(records.items()))
        headers = {
            "metrics": ["seed", "step", *metric_names(job.config, job.problem)],
            "episodes": ["seed", "episode", "step", "return"],
        }
        for log in log_names(job.problem):
            join_logs(job.folder, log, headers[log], {seed: record["logs"][log] for seed, record in records.items()})
        # Last, so that a summary that says finished vouches for the other files.
        write_summary(
            job, {seed: record["run"] for seed, record in records.items()}, explain(self.error) if self.error else None
        )

    def _close(self) -> None:
        with self._held:
            if self._records is not None:
                try:
                    self._publish(self._records)
                except Exception as error:
                    self._fail(error)
                with suppress(OSError):  # the error itself is still listed
                    self._leave_traceback()
        self._records, self._setups = None, {}

    def _leave_traceback(self) -> None:
        path, error = self.job.folder / TRACEBACK, self.error
        if error is None or isinstance(error, Refusal) or (isinstance(error, OSError) and error.errno in DISK_FULL):
            path.unlink(missing_ok=True)
        else:
            path.write_text("".join(traceback.format_exception(error)), encoding="utf-8", errors="backslashreplace")
