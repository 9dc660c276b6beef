"""Estimates a seed's memory before anything starts."""

import math
from pathlib import Path

import psutil

from fgdqn.config.job import Job
from fgdqn.errors import Refusal
from fgdqn.learning.agent import Agent
from fgdqn.learning.networks import IMAGE_SIDE

FLOAT = 4
MOST_ENTRIES = 2**31 - 1  # of one array, since indices are int32
CGROUPS = Path("/sys/fs/cgroup")


def available() -> int:
    """Bytes that this process can still take, under `ulimit -v` and a container's or Slurm's limit too."""
    process, limits = psutil.Process(), [psutil.virtual_memory().available]
    if psutil.LINUX:
        if (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            limits.append(address_space - process.memory_info().vms)
        own = Path(Path("/proc/self/cgroup").read_text().splitlines()[-1].split(":", 2)[2].lstrip("/"))
        caps = [
            file.read_text().strip() for up in (own, *own.parents) if (file := CGROUPS / up / "memory.max").exists()
        ]
        limits += [int(cap) - process.memory_info().rss for cap in caps if cap.isdigit()]
    return max(0, min(limits))


def needs(job: Job) -> dict[str, int]:
    """Bytes for one seed, by the keys that set them."""
    config, problem = job.config, job.problem
    agent = Agent.of(config, problem)
    replay, network = agent.replay, config.network
    rows = (replay.capacity + 1) * (sum(replay.widths) + 2 * (replay.sampling == "prioritized"))
    successors = replay.counter.width if replay.counter else 0
    inputs = max(problem.states or 0, 0 if agent.q.tabulated else config.batch_size * (2 + successors))
    units = math.prod(problem.shape) + problem.actions + sum(network.hidden) + IMAGE_SIDE**2 * sum(network.channels)
    activations = max(inputs, config.eval_episodes) * units * (problem.actions if network.action_input else 1)
    entries = {
        "replay.capacity": (rows + 2 * (replay.counter.size if replay.counter else 0), 2.5),  # resuming holds two
        "network.hidden": (agent.q.size * (1 + agent.learns_mean), 10),  # moments, target, gradient and their copies
        "batch_size or network.hidden": (activations + config.batch_size * successors * 3, 4),
    }
    for keys, (count, _) in entries.items():
        if count > MOST_ENTRIES:
            raise Refusal(f"One seed needs an array of {count:,} numbers, above {MOST_ENTRIES:,}. Lower {keys}.")
    return {keys: int(FLOAT * count * copies) for keys, (count, copies) in entries.items()}


def seeds_at_once(jobs: list[Job]) -> int:
    """How many seeds fit together. Refuses if one alone does not."""
    free = available()
    largest = max((needs(job) for job in jobs), key=lambda parts: sum(parts.values()))
    if (total := sum(largest.values())) > free:
        keys = max(largest, key=lambda keys: largest[keys])
        raise Refusal(f"One seed needs about {total / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free. Lower {keys}.")
    return free // total
