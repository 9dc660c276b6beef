"""Failures planted in third-party environments, for scripts/score_real_diagnosis.py.

Each task's healthy line sets some harmless keys, so that a typed key does not give the cause away.
"""

from typing import NamedTuple

import gymnasium as gym
import memory_tasks  # noqa: F401  (it registers the environments without velocities)


class Task(NamedTuple):
    healthy: str  # overrides that learn
    plants: list[tuple[str, str]]  # the causes, joined by +, and the overrides that bring them about


def gym_task(name: str, steps: int, more: str = "") -> str:
    return f"env=gym env.id={name} steps={steps} {more}"


def gymnax_task(name: str, steps: int, more: str = "") -> str:
    return f"env=gymnax env.id={name} steps={steps} {more}"


def positions_only() -> gym.Env:
    env = gym.make("InvertedPendulum-v5")
    return gym.wrappers.TransformObservation(env, lambda state: state[:2], gym.spaces.Box(-9, 9, (2,), float))


gym.register("NoVelocityInvertedPendulum-v5", positions_only)

SMALL = "network.hidden=[64,64]"
OVERSHOOT = "agent=q_learning optimizer=sgd optimizer.lr=1 recipe=false"
SOFT = "agent=dqn agent.bootstrap=softmax agent.temperature=1000"
UNCUT = "replay.n_step=20 replay.cut=false behavior.epsilon=1.0"
GRID, POP = "minigrid:MiniGrid", "popgym:popgym"

DEVELOPMENT = {
    "CartPole": Task(
        gym_task("CartPole-v1", 20_000, "gamma=0.98 behavior.epsilon=0.1"),
        [
            ("memory", "env.id=real_failures:NoVelocityCartPole-v1"),
            ("discount", "gamma=0.3"),
            ("optimization", "optimizer.lr=1e-6"),
            ("optimization", "agent=dqn agent.target_period=100000"),
            ("capacity", "network.hidden=[2]"),
            ("divergence", OVERSHOOT),
            ("data", "steps=2000"),
            ("memory+optimization", "env.id=real_failures:NoVelocityCartPole-v1 update_every=2000"),
        ],
    ),
    "Pendulum": Task(
        gym_task("Pendulum-v1", 12_000, f"{SMALL} optimizer.lr=3e-3"),
        [
            ("discount", "gamma=0.5"),
            ("capacity", "network.hidden=[]"),
            ("bias", SOFT),
            ("bias", UNCUT),
            ("data", "replay.capacity=100"),
            ("divergence", "optimizer.lr=3"),
        ],
    ),
    "MountainCar": Task(
        gym_task("MountainCar-v0", 30_000, SMALL),
        [("exploration", "behavior.repeat=1 behavior.epsilon=1.0"), ("optimization", "update_every=1000")],
    ),
    "DoorKey": Task(
        gym_task(f"{GRID}-DoorKey-5x5-v0", 20_000, SMALL),
        [("exploration", "behavior=epsilon_greedy behavior.repeat=16")],
    ),
    "RepeatPrevious": Task(
        gym_task(f"{POP}-RepeatPreviousEasy-v0", 20_000, "memory=history"), [("memory", "memory=none")]
    ),
    "Catch": Task(
        gymnax_task("Catch-bsuite", 10_000, "agent=dqn gamma=0.95"),
        [("optimization", "optimizer.lr=1e-7"), ("exploration", "behavior=fixed behavior.probabilities=[0,1,0]")],
    ),
}

REPORT = {
    "Acrobot": Task(
        gym_task("Acrobot-v1", 20_000, f"{SMALL} batch_size=32"),
        [
            ("discount", "gamma=0.4"),
            ("optimization", "optimizer.lr=2e-7"),
            ("divergence", "agent=dqn optimizer=sgd optimizer.lr=3 recipe=false"),
            ("capacity", "network.hidden=[1]"),
            ("discount+optimization", "gamma=0.5 warmup=19900"),
        ],
    ),
    "InvertedPendulum": Task(
        gym_task("InvertedPendulum-v5", 15_000, "gamma=0.98 optimizer.lr=1e-3"),
        [
            ("memory", "env.id=real_failures:NoVelocityInvertedPendulum-v5"),
            ("data", "steps=1500"),
            ("capacity", "network.hidden=[]"),
            ("optimization", "agent=double_dqn agent.target_period=50000"),
            ("bias", UNCUT),
        ],
    ),
    "MountainCarContinuous": Task(
        gym_task("MountainCarContinuous-v0", 25_000, SMALL),
        [("exploration", "behavior.repeat=1"), ("discount", "gamma=0.6")],
    ),
    "Reacher": Task(
        gym_task("Reacher-v5", 12_000, f"{SMALL} gamma=0.95"),
        [
            ("divergence", OVERSHOOT),
            ("optimization", "optimizer.lr=1e-6"),
            ("bias", SOFT),
            ("data", "replay.capacity=64"),
        ],
    ),
    "DistShift": Task(
        gym_task(f"{GRID}-DistShift1-v0", 15_000, SMALL),
        [("exploration", "behavior=softmax behavior.temperature=1e-6"), ("optimization", "update_every=3000")],
    ),
    "RepeatFirst": Task(
        gym_task(f"{POP}-RepeatFirstEasy-v0", 15_000, f"memory=history {SMALL}"), [("memory", "memory=none")]
    ),
    "Breakout": Task(
        gymnax_task("Breakout-MinAtar", 200_000, "gamma=0.98"),
        [("optimization", "optimizer.lr=1e-7"), ("discount", "gamma=0.1")],
    ),
}
HALVES = {"development": DEVELOPMENT, "report": REPORT}
