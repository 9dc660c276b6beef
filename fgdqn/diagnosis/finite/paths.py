"""Whole paths through a model, for the rules that single steps do not serve."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fgdqn.core.greedy import greedy_value
from fgdqn.core.parallel_envs import ParallelEnvs
from fgdqn.core.transition import Batch, Transition
from fgdqn.experience.rollouts import minibatch
from fgdqn.learning.agent import Agent, Learned
from fgdqn.learning.rule import Context, Needs, Rule, Update, static
from fgdqn.problems.mdp import FiniteMDP


def outcomes_of(mdp: FiniteMDP, pairs: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """One of the model's outcomes for each pair, drawn by its probability."""
    drawn = np.searchsorted(mdp.probability.cumsum(), pairs + generator.random(pairs.shape), "right")
    return drawn.clip(mdp.offsets[pairs], mdp.offsets[pairs + 1] - 1)


class Paths:
    """Episodes of at most `limit` steps, side by side. They begin in proportion to `start`."""

    def __init__(
        self, mdp: FiniteMDP, count: int, start: np.ndarray, limit: int, generator: np.random.Generator
    ) -> None:
        self._mdp, self._limit, self._generator = mdp, limit, generator
        self._starts = lambda: generator.choice(mdp.states, count, p=start / start.sum())
        self._state, self._age = self._starts(), generator.integers(limit, size=count)  # so that they end in turn

    def play(self, chances: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """The next outcomes and whether each is cut off, as (steps, count). A state with no chances cuts a path."""
        mdp, sums, played = self._mdp, chances.cumsum(1), []
        for _ in range(steps):
            own = sums[self._state]
            action = (own > own[:, -1:] * self._generator.random((len(own), 1))).argmax(1)
            drawn = outcomes_of(mdp, self._state * mdp.actions + action, self._generator)
            successor, terminated = mdp.successor[drawn], mdp.terminated[drawn]
            ended = terminated | (self._age + 1 >= self._limit) | (sums[successor, -1] == 0)
            self._state, self._age = np.where(ended, self._starts(), successor), np.where(ended, 0, self._age + 1)
            played.append((drawn, ended & ~terminated))
        outcomes, cut = map(np.array, zip(*played, strict=True))
        return outcomes, cut


class SideBySide(Rule):
    """A rule for one sequence, on a batch with a step of several. Each has its own state, and all share theta."""

    rule: Rule
    count: int = static()

    @property
    def needs(self) -> Needs:
        return self.rule.needs

    def init(self, theta: Array, key: Array, context: Context) -> Any:
        return jax.vmap(lambda: self.rule.init(theta, key, context), axis_size=self.count)()

    def update(self, theta: Array, state: Any, batch: Batch, context: Context) -> Update:
        def of_one(state: Any, single: Batch, bits: Array) -> Update:
            return self.rule.update(theta, state, single, context._replace(bits=bits))

        singles = jax.tree.map(lambda field: field[:, None], batch)
        each = jax.vmap(of_one)(state, singles, context.bits.reshape(self.count, self.needs.random_draws))
        metrics, step_size = jax.tree.map(jnp.mean, (dict(each.metrics), each.step_size))
        return Update(each.gradient.mean(0), each.td_error.ravel(), each.state, metrics, step_size=step_size)


def rollout_batch(agent: Agent, learned: Learned, steps: Transition, key: Array) -> Batch:
    """A rollout, given as (steps, paths), as one batch with the lambda-returns of the present weights."""
    rollouts = agent.rule.needs.rollouts
    assert rollouts
    size, (q, theta) = steps.action.size, agent.result(learned)

    def value_of(observations: Array) -> Array:
        return greedy_value(q(theta, observations))

    rows = jax.tree.map(lambda field: field.reshape(size, *field.shape[2:]), steps)
    whole_rows = replace(agent.replay.format, shape=agent.replay.shape)  # which hold images, not their places
    at_once = replace(
        agent.replay, envs=ParallelEnvs(size), capacity=size, format=whole_rows, frames=None, counter=None
    )
    buffer = at_once.add(at_once.init(), rows._replace(value=value_of(rows.observation)), jnp.int32(0))
    replay, whole = (
        replace(at_once, envs=ParallelEnvs(steps.action.shape[1])),
        replace(rollouts, passes=1, minibatches=1),
    )
    returns = whole.shuffled(replay, buffer, jnp.int32(size - 1), value_of, key)
    return minibatch(replay, buffer, jax.tree.map(jnp.ravel, returns))
