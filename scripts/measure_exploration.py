"""Measure the default on problems with distant rewards, and print the rows of docs/explanation/exploration.md.

Runs stay in outputs/leaderboard/, so this goes on where it stopped.
"""

import argparse
import tempfile

import numpy as np
import sparse_tasks
from leaderboard import FINAL_SCORE, OUT, run, score, shown

import fgdqn
from fgdqn.policies.policy import Policy
from fgdqn.results.exploration import first_reward
from fgdqn.results.metrics import estimate

FIRST_SEED = 4005  # a failure among the five before it led to a change in novelty
GRID = "env=gym env.id=minigrid:MiniGrid"
TASKS = {
    "DoorKey-5x5": f"{GRID}-DoorKey-5x5-v0 steps=50000",
    "LavaGapS5": f"{GRID}-LavaGapS5-v0 steps=50000",
    "KeyCorridorS3R1": f"{GRID}-KeyCorridorS3R1-v0 steps=100000",
    "DoorKey-8x8": f"{GRID}-DoorKey-8x8-v0 steps=500000",
    "MultiRoom-N4-S5": f"{GRID}-MultiRoom-N4-S5-v0 steps=1000000",
    # These played no part in choosing anything.
    "DistShift1": f"{GRID}-DistShift1-v0 steps=30000",
    "MultiRoom-N2-S4": f"{GRID}-MultiRoom-N2-S4-v0 steps=30000",
    "FourRooms": "env=gymnax env.id=FourRooms-misc steps=30000",
}
FILES = {"RiverSwim": sparse_tasks.river_swim, "Lock": sparse_tasks.combination_lock}


def played(name: str, overrides: str, seeds: int) -> list[object]:
    setting = run(f"{TASKS[name]} {overrides} {FINAL_SCORE}", seeds, FIRST_SEED)
    each = [f"{seed.final('eval_return'):.3f}" for seed in setting.seeds]
    return [score(setting), " ".join(each), f"first reward {np.median([first_reward(s) for s in setting.seeds]):,.0f}"]


def solved(name: str, overrides: str, seeds: int) -> list[object]:
    OUT.mkdir(parents=True, exist_ok=True)
    FILES[name](file := OUT / f"{name}.npz")
    setting = run(f"env=mdp env.path={file} {overrides}", seeds, FIRST_SEED)
    return [shown(estimate(setting, "gap")), f"worst {setting.finals('gap').max():.2g}"]


def strays(policy: Policy, episodes: int = 20) -> bool:
    """Whether the greedy policy ever leaves the way to the treasure by its own choice."""
    env = policy.make_env()
    for _ in range(episodes):
        observation, state, ended = env.reset()[0], policy.begin(), False
        while not ended:
            action, state = policy.step(observation, state)
            observation, _, ended, _, _ = env.step(action)
    return sparse_tasks.BAD_EPISODES[-1][-1] > 0


def deep_sea(name: str, overrides: str, seeds: int) -> list[object]:
    """bsuite's rule: the share of bad episodes so far falls below 0.9, or in the wind below 0.8 after 100 episodes."""
    _, size, *kinds = name.split("-")
    kwargs = ",".join([f"size:{size}", *(f"{kind}:true" for kind in kinds)])
    allowed = 10_000 if int(size) > 40 and not kinds else 2000  # bsuite allows 10,000 episodes; fewer save time
    line = f"env=gym env.id=sparse_tasks:DeepSea-v1 +env.kwargs={{{kwargs}}} steps={allowed * int(size)}"
    cells: list[object] = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        sparse_tasks.BAD_EPISODES.clear()
        with tempfile.TemporaryDirectory() as folder:
            results = fgdqn.train(*f"{line} {overrides} eval_every=1e9 seed={seed}".split(), folder=folder)
            bad = np.array(max(sparse_tasks.BAD_EPISODES, key=len))  # the training environment's
            greedy = "not optimal" if strays(fgdqn.load_policy(results)) else "optimal"
        episodes = np.arange(1, len(bad) + 1)
        passed = (bad < 0.8 * episodes) & (episodes >= 100) if "windy" in kinds else bad < 0.9 * episodes
        cells.append(f"{f'episode {episodes[passed][0]:,}' if passed.any() else 'not solved'}, {greedy}")
    return cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", help=f"of {', '.join(TASKS | FILES)}, DeepSea-SIZE[-windy][-noise]")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--overrides", default="", help="such as behavior=epsilon_greedy")
    options = parser.parse_args()
    for task in options.tasks:
        measure = played if task in TASKS else solved if task in FILES else deep_sea
        print(task, options.overrides, *measure(task, options.overrides, options.seeds), sep=" | ", flush=True)
