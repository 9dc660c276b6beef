"""Plants failures, and scores `fgdqn diagnose` on them, with the model and with the model hidden.

    python scripts/score_diagnosis.py 2 --out outputs/planted      # goes on where an earlier call stopped

Policies are valued here by backward induction in NumPy, apart from the package. All runs share one process and its
compilations.
"""

import argparse
import json
import os
import shutil
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import jax
import numpy as np
from flax import struct
from pages import table
from planted_failures import LINEAR, SETS, Arrays, Hidden, Plant

import fgdqn
from fgdqn.core.bits import uniform
from fgdqn.diagnosis.result import Diagnosis
from fgdqn.execution import machine
from fgdqn.problems.gym import gym_problem
from fgdqn.problems.problem import Problem
from fgdqn.system import process, runtime

FAILED, HEALTHY = 0.1, 0.01  # of what random play loses
ATTEMPTS = 3  # seeds on which a plant may take
FURTHER_SEEDS = range(5000, 5003)
GAMMA = 0.99  # of the plants that diverge
NO_LAYERS = "network=mlp network.hidden=[] network.layer_norm=false network.dueling=false network.normalize=false"


def expected_return(world: Arrays, chances: np.ndarray | None) -> float:
    """Of the policy with these chances as (actions, states), or of the best one. With a horizon, the steps' states
    follow one another."""
    values = np.zeros(world.states)
    for step in reversed(range(world.time_limit)):
        q = (world.P * (world.R + values)).sum(2)
        if chances is None:
            values = q.max(0)
        else:
            first = step * world.states % chances.shape[1]
            values = (chances[:, first : first + world.states] * q).sum(0)
    return float(world.start @ values)


@struct.dataclass
class Compiled:
    """`Hidden` for the compiled loop, which is ten times as fast. Its tables are no model that fgdqn can read."""

    cumulative: jax.Array
    rewards: jax.Array
    start: jax.Array
    inputs: jax.Array | None
    random_draws: ClassVar[int] = 1

    def reset(self, bits: jax.Array) -> jax.Array:
        return self.draw(self.start.cumsum(), bits)

    def step(self, state: jax.Array, action: jax.Array, bits: jax.Array) -> tuple[jax.Array, ...]:
        successor = self.draw(self.cumulative[action, state], bits)
        return successor, self.rewards[action, state, successor], successor == len(self.start) - 1

    def observe(self, state: jax.Array) -> jax.Array:
        return state if self.inputs is None else self.inputs[state]

    @staticmethod
    def draw(cumulative: jax.Array, bits: jax.Array) -> jax.Array:
        return (cumulative <= 0.999999 * uniform(bits[0])).sum()


def compiled_problem(env_id: str, kwargs: dict[str, Any], *more: Any) -> Problem:
    env = Hidden(kwargs["path"], kwargs["one_hot"])
    dynamics = Compiled(env.cumulative, env.rewards, env.start, env.inputs)
    return replace(gym_problem(env_id, kwargs, *more), dynamics=lambda: jax.device_put(dynamics))


class Case:
    def __init__(self, plant: Plant, world: Arrays, hidden: bool, folder: Path) -> None:
        self.plant, self.world, self.hidden, self.folder = plant, world, hidden, folder
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        np.savez(file := folder.absolute() / "problem.npz", **world.as_file())
        self.best, self.random = expected_return(world, None), expected_return(world, np.full(world.P.shape[:2], 1 / 3))
        problem = f"env=mdp env.path={file} env.time_limit={world.time_limit} behavior=epsilon_greedy"
        overrides = plant.overrides
        if hidden:
            one_hot = "network=mlp" in overrides
            self.env = Hidden(str(file), one_hot)
            given = f"path:'{file}',one_hot:{one_hot},max_episode_steps:{world.time_limit}"
            problem, overrides = (
                f"env=gym env.id=Hidden-v0 +env.kwargs={{{given}}} behavior=epsilon_greedy",
                overrides.replace(LINEAR, NO_LAYERS),
            )
        self.overrides = f"{problem} {overrides}".split()

    def gaps(self, name: str, *more: str) -> list[float]:
        """Trains, and gives what each seed loses as a share of what random play loses. Diverging counts as 1."""
        results = fgdqn.train(*self.overrides, *more, folder=self.folder / name)
        found = []
        for run in results.jobs[0].summary.runs:
            if run.status == "diverged":
                found.append(1.0)
                continue
            policy = run.policy or fgdqn.load_policy(results, run.seed)(self.env.inputs)
            earned = expected_return(self.world, np.eye(3)[policy].T)
            found.append((self.best - earned) / (self.best - self.random))
        return found

    def has_taken(self, gap: float, folder: Path) -> bool:
        if self.plant.cause == "divergence":
            size = fgdqn.load(folder).jobs[0].summary.runs[0].metrics["q_max"]
            return size is None or size > 10 * np.abs(self.world.R).max() / (1 - GAMMA)
        return gap <= HEALTHY if self.plant.cause == "none" else gap >= FAILED

    def score(self, first_seed: int) -> dict[str, Any]:
        for seed in range(first_seed, first_seed + ATTEMPTS):
            (gap,) = self.gaps(f"seed-{seed}", f"seed={seed}")
            if self.has_taken(gap, self.folder / f"seed-{seed}"):
                break
        else:
            return {"took": False}
        began = time.process_time()
        found = fgdqn.diagnose(self.folder / f"seed-{seed}", progress=False)
        assert isinstance(found, Diagnosis)
        row = {
            "took": True,
            "gap": gap,
            "said": "+".join(found.causes),
            "mend": found.mend,
            "seconds": time.process_time() - began,
        }
        if found.mend:
            further = f"seed={FURTHER_SEEDS[0]}", f"seeds={len(FURTHER_SEEDS)}", "log_every=1000", "eval_every=1000000"
            row["before"] = np.mean(self.gaps("before", *further))
            row["after"] = np.mean(self.gaps("after", *found.mend, *further))
        return row


def summary(rows: list[dict[str, Any]]) -> str:
    columns = []
    for hidden in (False, True):
        took = [row for row in rows if row["hidden"] == hidden and row["took"]]
        failures, healthy = ([row for row in took if (row["cause"] == "none") == well] for well in (False, True))
        mended = [row for row in failures if row["mend"]]
        counts = {
            "Failures with the right cause": [row["said"] == row["cause"] for row in failures],
            "With `unknown`": [row["said"] == "unknown" for row in failures],
            "With a wrong cause, or `none`": [row["said"] not in (row["cause"], "unknown") for row in failures],
            "With a fix": [bool(row["mend"]) for row in failures],
            "Fixes that close half of the gap on further seeds": [
                row["before"] > 0 and row["after"] <= row["before"] / 2 for row in mended
            ],
            "Healthy runs that are not called `none`": [row["said"] != "none" for row in healthy],
        }
        columns.append([f"{sum(flags)} of {len(flags)}" for flags in counts.values()])
    return table(["", "With the model", "Model hidden"], zip(counts, *columns, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=int, choices=SETS)
    parser.add_argument("--out", type=Path, default=Path("outputs/planted"))
    parser.add_argument("--only", default="", help="the plants with this text in their label")
    parser.add_argument("--in-python", action="store_true", help="step the hidden problems through Gymnasium")
    args = parser.parse_args()
    machine.cores = lambda: 1  # so that CPU seconds are what a user would wait
    os.environ.setdefault("PJRT_NPROC", "1")
    process.own()
    runtime.devices()
    warnings.simplefilter("ignore")
    gymnasium.register("Hidden-v0", Hidden)
    if not args.in_python:
        fgdqn.problems.gym.gym_problem = compiled_problem

    plants, states, first_seed = SETS[args.set]
    rows = []
    for number, plant in enumerate(plants):
        for hidden in (False, True):
            label = f"{number} {plant.cause}: {plant.name}, {'hidden' if hidden else 'model'}"
            folder = args.out / f"{args.set}-{number}-{'hidden' if hidden else 'model'}"
            if not (file := folder / "score.json").exists() and args.only in label:
                world = plant.problem(np.random.default_rng([args.set, number]), states)
                row = Case(plant, world, hidden, folder).score(first_seed + ATTEMPTS * number)
                file.write_text(json.dumps(row | {"cause": plant.cause, "hidden": hidden}))
                print(label, json.dumps(row), flush=True)
            if file.exists():
                rows.append(json.loads(file.read_text()))
    print(summary(rows))


if __name__ == "__main__":
    main()
