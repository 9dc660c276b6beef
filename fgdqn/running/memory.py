"""Estimates a seed's memory before anything starts."""

import math
from pathlib import Path
from typing import Any

import psutil

from fgdqn.config.job import Job
from fgdqn.errors import Refusal
from fgdqn.learning.agent import Agent
from fgdqn.learning.networks import IMAGE_SIDE

FLOAT = 4
MOST_ENTRIES = 2**31 - 1  # of one array, since indices are int32
CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # by controller, in cgroups v2 and v1


def available() -> int:
    """Bytes that this process can still take, under `ulimit -v` and a container's or Slurm's limit too."""
    process, limits = psutil.Process(), [psutil.virtual_memory().available]
    if psutil.LINUX:
        if (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            limits.append(address_space - process.memory_info().vms)
        limits += [cap - process.memory_info().rss for cap in _cgroup_limits()]
    return max(0, min(limits))


def _cgroup_limits() -> list[int]:
    caps = []
    for line in MEMBERSHIP.read_text().splitlines():
        _, controller, group = line.split(":", 2)
        if controller in LIMIT_FILES:
            own = Path(group.lstrip("/"))
            files = [CGROUPS / controller / up / LIMIT_FILES[controller] for up in (own, *own.parents)]
            caps += [file.read_text().strip() for file in files if file.exists()]
    return [int(cap) for cap in caps if cap.isdigit()]


def available_on(device: Any) -> int | None:
    """Bytes of an accelerator's own memory. None for a CPU."""
    stats = device.memory_stats() or {}
    return stats["bytes_limit"] - stats["bytes_in_use"] if stats.get("bytes_limit") else None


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


def seeds_at_once(jobs: list[Job], free: float) -> int:
    """How many seeds fit together into `free` bytes. Refuses if one alone does not."""
    largest = max((needs(job) for job in jobs), key=lambda parts: sum(parts.values()), default={"": 1})
    if (total := sum(largest.values())) > free:
        keys = max(largest, key=lambda keys: largest[keys])
        raise Refusal(f"One seed needs about {total / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free. Lower {keys}.")
    return int(min(free / total, MOST_ENTRIES))
