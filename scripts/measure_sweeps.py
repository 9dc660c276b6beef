"""Measures what docs/sweeps.md states: the cost of a job in a long sweep, and peak memory against its estimate.

python scripts/measure_sweeps.py [jobs] [length] [estimate]
"""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from fgdqn.config.compose import Composer
from fgdqn.running.memory import needs

SHORT = "-m agent=fg,dqn env=forest network.hidden=[16] steps=200"
BASE = "agent=dqn env=cartpole steps=1000 eval_episodes=1 eval_every=1000"
LARGE = [
    "replay.capacity=2e7",
    "replay.capacity=2e7 replay=prioritized",
    "network.hidden=[4000,4000] steps=3",
    "network.hidden=[1000,16] batch_size=50000 replay.capacity=50000 steps=3",
]


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak: float  # megabytes


def cost(line: str, folder: str) -> Cost:
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "fgdqn", *line.split()], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"fgdqn {line} failed")
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def jobs(folder: str) -> None:
    for _ in range(2):  # the first fills the compilation cache
        few = cost(f"train {SHORT} seed=0,1", folder)
    many = cost(f"train {SHORT} seed=range(500) hydra.sweep.dir=many", folder)
    wall, cpu = (1000 * (more - less) / 996 for more, less in zip(many[:2], few[:2], strict=True))
    print(f"Each of 1,000 jobs, with its training: {wall:.0f} ms wall, {cpu:.0f} ms CPU. Peak {many.peak:.0f} MB")
    for command in ("report", "resume"):
        print("{} on them: {:.1f} s wall, {:.1f} s CPU".format(command, *cost(f"{command} many", folder)))


def length(folder: str) -> None:
    for problem in ("env=forest", "env=cartpole"):
        peaks = [cost(f"train {problem} steps={steps}", folder).peak for steps in (100, 50_000, 500_000)]
        print(f"{problem}: peak {peaks[1]:.0f} MB after 50,000 steps, {peaks[2]:.0f} MB after 500,000")


def estimate(folder: str) -> None:
    base = min(cost(f"train {BASE}", folder).peak for _ in range(2))
    print(f"A small run: peak {base:.0f} MB. Beyond that, in MB:")
    for number, line in enumerate(LARGE):
        (job,) = Composer(f"{BASE} {line}".split()).plan().jobs
        trained = cost(f"train {BASE} {line} hydra.run.dir={number}", folder).peak - base
        resumed = cost(f"resume {number} steps={job.config.steps + 1}", folder).peak - base
        print(f"{line}: estimate {sum(needs(job).values()) / 1e6:.0f}, train {trained:.0f}, resume {resumed:.0f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (jobs, length, estimate)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](scratch)
