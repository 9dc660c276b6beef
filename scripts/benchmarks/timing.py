"""Times whole commands, Python calls and other trainers."""

import gc
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

import fgdqn
from fgdqn.results.settings import Results

PEERS = Path(__file__).parents[1] / "peers"
NO_EVALUATION = "eval_every=1e9 eval_episodes=1 eval_steps=1"
# As it was at first:
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def command(line: str, folder: Path | None = None, status: int = 0, **variables: str) -> Cost:
    """Of `fgdqn LINE`, run in `folder` or an empty one. Memory is the sum over its processes."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as output:
        # A child's peak memory starts at its parent's, so a small process stands between.
        timer = [sys.executable, "-S", str(Path(__file__).with_name("stopwatch.py"))]
        words = [*timer, sys.executable, "-m", "fgdqn", *shlex.split(line)]
        with psutil.Popen(
            words, cwd=folder or empty, env=ENVIRONMENT | variables, stdout=output, stderr=output
        ) as timed:
            further = _further_megabytes(timed)
        output.seek(0)
        *printed, last = output.readlines()
        if timed.returncode != status:
            raise RuntimeError(f"fgdqn {line}\n{''.join(printed)}")
    seconds, megabytes = json.loads(last)
    return Cost(seconds, megabytes + further)


def _further_megabytes(timed: psutil.Popen) -> float:
    """Waits for the end. The stopwatch sees only the largest process, so the command's children are sampled."""
    peak = 0
    while timed.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(child.memory_info().rss for child in timed.children(recursive=True)[1:]))
        time.sleep(0.25)
    return peak / 1e6


def call(line: str) -> Cost:
    """Of `fgdqn.train` in this process, whose memory is not its own."""
    with tempfile.TemporaryDirectory() as folder:
        gc.collect()  # or a full collection, a fifth of a second, lands in some call by chance
        started = time.perf_counter()
        results = fgdqn.train(*shlex.split(line), folder=folder)
        seconds = time.perf_counter() - started
    _require_all_steps(results, line)
    return Cost(seconds, 0)


def train(line: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        cost = command(f"train {line}", Path(folder))
        _require_all_steps(fgdqn.load(folder), line)
    return cost


def _require_all_steps(results: Results, line: str) -> None:
    if any(setting.having("diverged") for setting in results.settings):
        raise RuntimeError(f"A seed diverged, so it did less work than was asked: {line}")


class Slope(NamedTuple):
    step_us: float
    start_up: float
    megabytes: float


def slope(run: Callable[[str], Cost], line: str, seeds: int, steps: int) -> Slope:
    """Wall time for each step and seed, between runs of `steps` and a tenth of that."""
    short, long = (run(f"{line} steps={count}") for count in (steps // 10, steps))
    each = (long.seconds - short.seconds) / (steps - steps // 10)
    return Slope(1e6 * each / seeds, long.seconds - each * steps, long.megabytes)


def peer(program: Sequence[str], seeds: int) -> float:
    """Microseconds for each step and seed."""
    return side_by_side([[*program, "--seeds", str(seeds)]])


def on_each_core(program: Sequence[str]) -> float:
    """Microseconds for each step of a trainer of single seeds, with a copy pinned to every core."""
    return side_by_side([["taskset", "-c", str(core), *program] for core in sorted(os.sched_getaffinity(0))])


def side_by_side(programs: Sequence[Sequence[str]]) -> float:
    processes = [
        subprocess.Popen(words, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        for words in programs
    ]
    outputs = [process.communicate() for process in processes]
    if any(process.returncode for process in processes):
        raise RuntimeError(f"{shlex.join(programs[0])}\n{outputs[0][1]}")
    return median(json.loads(out.splitlines()[-1])["step_us"] for out, _ in outputs) / len(programs)


def spread(values: Sequence[float]) -> str:
    """The median, with the lowest and highest."""
    middle, low, high = (
        f"{value:.3g}" if value < 1000 else f"{value:,.0f}" for value in (median(values), min(values), max(values))
    )
    return middle if len(values) == 1 else f"{middle} ({low} to {high})"
