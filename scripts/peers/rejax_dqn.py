"""rejax's DQN on CartPole, vmapped over seeds as its documentation advises. Its network is always 64-64."""

import argparse
from collections.abc import Callable

import jax
import work
from rejax import DQN


def prepare(asked: argparse.Namespace) -> Callable[[], object]:
    algorithm = DQN.create(
        env="CartPole-v1",
        agent_kwargs={"activation": "relu"},
        total_timesteps=asked.steps,
        eval_freq=asked.steps,
        learning_rate=work.STEP_SIZE,
        buffer_size=work.CAPACITY,
        batch_size=asked.batch,
        target_update_freq=work.TARGET_PERIOD,
        eps_start=work.EPSILON,
        eps_end=work.EPSILON,
        fill_buffer=0,
        num_envs=1,
        ddqn=False,
    ).replace(eval_callback=lambda *_: ())
    keys = jax.random.split(jax.random.PRNGKey(0), asked.seeds)
    train = jax.jit(jax.vmap(algorithm.train)).lower(keys).compile()
    return lambda: jax.block_until_ready(train(keys))


if __name__ == "__main__":
    work.measure(prepare)
