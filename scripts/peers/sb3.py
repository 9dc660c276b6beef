"""Stable-Baselines3's DQN, one seed on one core."""

import argparse
from collections.abc import Callable

import torch
import work
from stable_baselines3 import DQN

NAMES = {"cartpole": "CartPole-v0", "acrobot": "Acrobot-v1"}


def prepare(asked: argparse.Namespace) -> Callable[[], object]:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    model = DQN(
        "MlpPolicy",
        NAMES[asked.task],
        policy_kwargs={"net_arch": asked.hidden},
        learning_rate=work.STEP_SIZE,
        buffer_size=work.CAPACITY,
        batch_size=asked.batch,
        target_update_interval=work.TARGET_PERIOD,
        exploration_initial_eps=work.EPSILON,
        exploration_final_eps=work.EPSILON,
        learning_starts=0,
        train_freq=1,
        seed=0,
    )
    model.learn(200)
    return lambda: model.learn(asked.steps, reset_num_timesteps=False)


if __name__ == "__main__":
    work.measure(prepare)
