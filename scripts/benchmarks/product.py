"""fgdqn alone: every part, interface and command, on small and large inputs."""

import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np
from benchmarks.timing import call, command, header, row, slope, spread, train

PARTS = [  # overrides, and about a second's steps
    *((f"env=forest agent={agent}", 60_000) for agent in ("fg", "dqn", "double_dqn", "q_learning", "sarsa")),
    *((f"env=forest agent={agent}", 60_000) for agent in ("residual", "double_sampling")),
    ("env=forest agent=gauss_newton update_every=200", 200_000),
    *((f"env=forest replay={replay}", 60_000) for replay in ("uniform", "none", "pooled", "prioritized")),
    ("env=forest network=table", 400_000),
    ("env=three_outcomes", 4_000_000),
    ("env=three_outcomes replay=stationary", 4_000_000),
    ("env=random_mdp env.instance=0 env.states=300 network=table", 400_000),
    ("env=forest env.states=10000 network=table", 200_000),
    ("env=gym env.id=Taxi-v4", 100_000),
    ("env=forest criterion=average", 60_000),
    ("env=access_control agent=fg", 100_000),
    ("env=acrobot", 15_000),
    ("env=acrobot envs=16", 16_000),
    ("env=acrobot agent=pqn envs=16", 32_000),
    ("env=mountain_car replay.n_step=3", 15_000),
    ("env=gym env.id=CartPole-v1 eval_episodes=1", 6_000),
    ("env=gym env.id=CartPole-v1 eval_episodes=1 env.deterministic=false", 6_000),
    ("env=gym env.id=CartPole-v1 eval_episodes=1 envs=16", 16_000),
    ("env=gym env.id=Blackjack-v1 eval_episodes=1 agent=fg", 8_000),
    ("env=gym env.id=Blackjack-v1 eval_episodes=1 agent=fg network=mlp", 6_000),
]
INTERFACES = [  # overrides, seeds and steps
    ("env=forest", 1, 300_000),
    ("env=forest", 10, 60_000),
    ("env=forest", 100, 8_000),
    ("env=cartpole network.hidden=[256,256]", 10, 1_500),
    ("env=gym env.id=Acrobot-v1 eval_episodes=1 eval_every=1e9", 10, 12_000),
    ("env=gymnax env.id=Freeway-MinAtar agent=pqn eval_every=1e9 eval_episodes=1", 2, 204_800),
]
GROWTH = [
    *((f"env=cartpole replay={replay} replay.capacity={capacity}", 40_000)
      for replay in ("conditional", "prioritized") for capacity in (1000, 100_000, 1_000_000)),
    *((f"env=forest network=table replay.capacity={capacity}", steps)
      for capacity in (1000, 1_000_000) for steps in (300_000, 3_000_000)),
    *((f"env=forest network=table replay=prioritized replay.capacity={capacity}", 1_200_000)
      for capacity in (1000, 1_000_000)),
    ("env=cartpole replay=conditional replay.capacity=100000", 400_000),
]  # fmt: skip


def _step_costs(title: str, cases: list[tuple[str, int]], repeats: int) -> None:
    header(title, "Overrides", "Steps", "µs a step and seed")
    for line, steps in cases:
        call(f"{line} steps={steps // 10}")  # compiles
        costs = [slope(call, f"{line} seeds=2", 2, steps).step_us for _ in range(repeats)]
        row(f"`{line}`", f"{steps:,}", spread(costs))


def parts(options: Namespace) -> None:
    _step_costs("Agents, replay and problems: Python API, two seeds", PARTS, options.repeats)


def growth(options: Namespace) -> None:
    _step_costs("Larger buffers and longer runs: Python API, two seeds", GROWTH, options.repeats)


def interfaces(options: Namespace) -> None:
    header("Interfaces", "Overrides", "Seeds", "Interface", "µs a step and seed", "Fixed seconds", "Peak MB")
    for work, seeds, steps in INTERFACES:
        ways = {
            "`seeds=N`": (train, f"{work} seeds={seeds}"),
            "`-m 'seed=range(N)'`": (train, f"-m {work} 'seed=range({seeds})'"),
            "Python": (call, f"{work} seeds={seeds}"),
        }
        for name, (run, line) in ways.items():
            run(f"{line} steps={steps // 10}")
            costs, fixed, megabytes = zip(
                *(slope(run, line, seeds, steps) for _ in range(options.repeats)), strict=True
            )
            peak = f"{max(megabytes):.0f}" if run is train else ""
            row(f"`{work}`", seeds, name, spread(costs), spread(fixed), peak)


def commands(options: Namespace) -> None:
    header("Whole commands, with a warm cache", "`fgdqn ...`", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_sparse_mdp(folder / "10000_states.csv", 10_000)
        command(
            "train env=gym env.id=FrozenLake-v1 steps=1000000 agent=q_learning behavior=fixed hydra.run.dir=lake",
            folder,
        )
        command("transitions lake --out million_rows.csv", folder)
        command("train env=baird agent=dqn hydra.run.dir=baird", folder)
        command(
            "train -m agent=fg,dqn gamma=0.8,0.95 env.p=0.05,0.01 'seed=range(10)' steps=1000 hydra.sweep.dir=80_jobs",
            folder,
        )
        command("train steps=1000 hydra.run.dir=one_job", folder)
        for line in (
            "--help",
            "train --help",
            "train gamma=1",
            "train agent=fg env=forest",
            "train agent=fg env=forest seeds=10",
            "train -m agent=fg env=forest 'seed=range(10)'",
            "train agent=dqn env=three_outcomes seeds=1000",
            "train env=mdp env.path=10000_states.csv",
            "train env=log env.path=million_rows.csv",
            "solve env=forest",
            "solve env=access_control",
            "solve env=mdp env.path=10000_states.csv criterion=average",
            "solve env=mdp env.path=10000_states.csv",
            "analyze agent=dqn env=three_outcomes",
            "diagnose baird",
            "report one_job",
            "report 80_jobs",
            "evaluate one_job",
            "resume 80_jobs",
            "resume 80_jobs steps={more}",
        ):
            status = 2 if line == "train gamma=1" else 0
            costs = [command(line.format(more=1001 + k), folder, status) for k in range(options.repeats + 1)][1:]
            seconds, megabytes = zip(*costs, strict=True)
            row(f"`{line.format(more='N+1')}`", spread(seconds), f"{max(megabytes):.0f}")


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
