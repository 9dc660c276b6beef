"""The sequel by Pagare, Borkar and Avrachenkov (2023), on the average-reward criterion.

Its abstract reports a better rate of convergence than DQN's. The settings here are ours.
"""

import numpy as np

from fgdqn.claims.experiment import Claim, Experiment
from fgdqn.claims.measures import Measure, each
from fgdqn.claims.rules import Better, Mean, Side

NEAR = 0.01  # of the optimal gain

MEAN_LOSS = Measure("gain lost, averaged over training", each(lambda seed: np.mean(seed.curve("gain_regret")[1])))
FINAL_LOSS = Measure(
    "share of the optimal gain lost at the end",
    each(lambda seed: seed.final("gain_regret") / (seed.final("gain") + seed.final("gain_regret"))),
)


def _on(env: str, words: str) -> tuple[tuple[Side, ...], tuple[Claim, ...]]:
    fg, dqn = (Side(f"{name} on {words}", {"env": env, "agent": a}) for name, a in (("FG-DQN", "fg"), ("DQN", "dqn")))
    learns = f"FG-DQN ends within {NEAR:.0%} of the optimal gain on {words}"
    return (fg, dqn), (
        Claim(f"{env}_learns", learns, "-", Mean(fg, FINAL_LOSS, "below", NEAR)),
        Claim(f"{env}_faster", f"FG-DQN converges faster than DQN on {words}", "yes", Better(fg, dqn, MEAN_LOSS)),
    )


QUEUE_SIDES, QUEUE_CLAIMS = _on("access_control", "the queue")
FOREST_SIDES, FOREST_CLAIMS = _on("forest", "the forest")

EXPERIMENTS = (
    Experiment(
        "average_reward",
        "The long-run average: access control and the forest",
        QUEUE_SIDES + FOREST_SIDES,
        QUEUE_CLAIMS + FOREST_CLAIMS,
        ("gain_regret", "bellman_error"),
        arms=("default", "tuned"),
    ),
)
