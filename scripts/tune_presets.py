"""Find `preset=tuned` for each built-in problem and main agent, and write it to conf/tuned.yaml.

    python scripts/tune_presets.py [ENV ...] [AGENT ...]

Every agent gets the same search on the same seeds. The studies stay in outputs/presets/, so this can be resumed.
"""

import json
import sys
from pathlib import Path

import yaml
from filelock import FileLock

from fgdqn.cli.main import main
from fgdqn.config.compose import CONF

AGENTS = ("fg", "residual", "dqn")
FOREST_AGENTS = ("double_sampling", "gauss_newton")
TUNED, HEADER = CONF / "tuned.yaml", "# preset=tuned, by problem and agent. scripts/tune_presets.py writes this file.\n"
BUDGET = 16, 2  # trials, and seeds in each
BUDGETS = {"acrobot": (26, 2), "cartpole_v1": (8, 6), "mountain_car": (6, 3)}
# Where failures are rare, a wide search picks settings that are quick but now and then fail. These narrow it.
STEADY = ("network.layer_norm=true", "updates=1", "behavior.epsilon=0.05")
# The overrides that all agents share on a problem. They become part of the preset.
PROBLEMS: dict[str, tuple[str, ...]] = {
    "forest": (),
    "forest_partial": (),
    "cartpole": (),
    "cartpole_v1": ("steps=10000", *STEADY, "behavior.decay=0.05", "replay.n_step=1"),
    "acrobot": ("steps=50000",),
    "mountain_car": ("steps=30000", *STEADY, "behavior.decay=0.2", "replay.n_step=3"),
    "three_outcomes": (),
    "worst_policy": (),
    "random_mdp": (),
    "baird": (),
}
FOR_SEARCH_ONLY = {
    "forest": ("gamma=0.95", "env.p=0.01"),  # the harder of the paper's two
    "cartpole": (
        "steps=30000",
        "behavior.epsilon=0.1",
        "behavior.decay=0",
        "replay.n_step=1",
        "updates=1",
    ),  # its method
}


def tune(env: str, agent: str) -> None:
    study = Path("outputs/presets") / f"{env}_{agent}"
    arguments = [f"env={env}", f"agent={agent}", "seeds=2", *PROBLEMS[env], *FOR_SEARCH_ONLY.get(env, ())]
    trials, seeds = BUDGETS.get(env, BUDGET)
    budget = ["--trials", str(trials), "--trial-seeds", str(seeds)]
    if status := main(["tune", *budget, "--out", str(study), *arguments]):
        sys.exit(status)
    found = [*PROBLEMS[env], *json.loads((study / "best.json").read_text())["overrides"]]
    with FileLock(study.parent / ".lock"):  # several of these scripts may run at once
        presets = yaml.safe_load(TUNED.read_text()) or {}
        pairs = (override.split("=") for override in found)
        presets.setdefault(env, {})[agent] = {key: json.loads(value) for key, value in pairs}
        TUNED.write_text(HEADER + yaml.safe_dump(presets, default_flow_style=None, width=110))


if __name__ == "__main__":
    envs = [word for word in sys.argv[1:] if word in PROBLEMS] or PROBLEMS
    agents = [word for word in sys.argv[1:] if word not in PROBLEMS] or AGENTS + FOREST_AGENTS
    for env in envs:
        for agent in agents:
            if agent in AGENTS or env.startswith("forest"):
                tune(env, agent)
