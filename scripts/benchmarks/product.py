"""fgdqn alone: features, interfaces and commands, on small and large inputs."""

import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np
from benchmarks.processor import share_of_peak, table
from benchmarks.timing import NO_EVALUATION, call, command, spread, train

FEATURES = [  # overrides, and about a second's steps
    ("env=cartpole_v1", 6000),
    ("env=gym env.id=Pendulum-v1", 4000),
    ("env=gym env.id=BipedalWalker-v3", 2000),
    ("env=cartpole_v1 memory=history", 6000),
    ("env=gym env.id=BipedalWalker-v3 memory=history", 2000),
    ("env=cartpole_v1 memory=recurrent", 2048),
    ("env=forest network=table horizon=20", 200_000),
    ("env=forest network=table env.states=500 horizon=50", 20_000),
    ("env=forest network=table behavior=novelty", 100_000),
    ("env=cartpole_v1 behavior=novelty", 6000),
]


def features(_options: Namespace) -> str:
    rows = []
    for work, steps in FEATURES:
        line, short = (f"{work} {NO_EVALUATION} warmup=0 steps={count}" for count in (steps, steps // 4))
        call(short)
        call(line)  # some defaults compile a program for each length
        seconds = call(line).seconds
        step_us = 1e6 * (seconds - call(short).seconds) / (steps - steps // 4)
        commands = train(line).seconds, train(f"-m {line} seed=0,1").seconds
        cost = spread([step_us]), share_of_peak(line, 1, step_us)
        rows.append((f"`{work}`", f"{steps:,}", *cost, *(f"{each:.1f}" for each in (seconds, *commands))))
    interfaces = "Seconds from Python", "As a command", "As a sweep of two seeds"
    return table(("Overrides", "Steps", "µs a step", "Share of the peak", *interfaces), rows)


def commands(_options: Namespace) -> str:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_sparse_mdp(folder / "10000_states.csv", 10_000)
        command("train agent=fg env=forest hydra.run.dir=one_job", folder)
        command("evaluate one_job", folder)  # compiles
        for line in (
            "--help",
            "train --help",
            "train agent=fg env=forest",
            "solve env=forest",
            "solve env=mdp env.path=10000_states.csv",
            "report one_job",
            "evaluate one_job",
        ):
            seconds, megabytes = command(line, folder)
            rows.append((f"`{line}`", f"{seconds:.2g}", f"{megabytes:.0f}"))
    return table(("`fgdqn ...`", "Seconds", "Peak MB"), rows)


def _write_sparse_mdp(path: Path, states: int) -> None:
    """Two actions, each with five random successors."""
    rng, pairs = np.random.default_rng(0), np.repeat(np.arange(2 * states), 5)
    columns = [
        pairs // 2,
        pairs % 2,
        rng.integers(states, size=len(pairs)),
        0.2 + 0 * pairs,
        rng.normal(size=len(pairs)),
    ]
    names = "state,action,next_state,probability,reward"
    np.savetxt(path, np.column_stack(columns), "%g", ",", header=names, comments="")
