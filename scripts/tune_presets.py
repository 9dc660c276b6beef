"""Find `preset=tuned` for each built-in problem and main agent, and write it to conf/tuned/.

    python scripts/tune_presets.py [ENV ...]

Every agent gets the same search on the same seeds. The studies stay in outputs/presets/, so this can be resumed.
"""

import json
import sys
from pathlib import Path

from omegaconf import OmegaConf

from fgdqn.cli.main import main
from fgdqn.config.compose import CONF

AGENTS = ("fg", "residual", "dqn", "double_dqn")
BUDGET = ("--trials", "16", "--trial-seeds", "2")
# The overrides that all agents share on a problem. They become part of the preset.
PROBLEMS: dict[str, tuple[str, ...]] = {
    "forest": (),
    "forest_partial": (),
    "cartpole": (),
    "cartpole_v1": ("steps=10000",),
    "acrobot": ("steps=50000",),
    "mountain_car": ("steps=30000",),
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
    if status := main(["tune", *BUDGET, "--out", str(study), *arguments]):
        sys.exit(status)
    found = json.loads((study / "best.json").read_text())["overrides"]
    text = OmegaConf.to_yaml(OmegaConf.from_dotlist([*PROBLEMS[env], *found]))
    (CONF / "tuned" / f"{env}_{agent}.yaml").write_text(f"# @package _global_\n{text}")


if __name__ == "__main__":
    for env in sys.argv[1:] or PROBLEMS:
        for agent in (*AGENTS, "double_sampling", "gauss_newton") if env.startswith("forest") else AGENTS:
            tune(env, agent)
