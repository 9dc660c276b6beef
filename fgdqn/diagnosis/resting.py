"""Finds where the run's own rule comes to rest, when its batches come straight from a model.

The step size and the batch size are not the run's, so that neither haste nor noise has a say.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fgdqn.core.runtime import REPEATABLE
from fgdqn.core.schema import OptimizerConfig
from fgdqn.core.transition import Batch, Outcome, Transition
from fgdqn.diagnosis.budget import Budget
from fgdqn.diagnosis.fitting import values_of
from fgdqn.diagnosis.models import Model
from fgdqn.diagnosis.stored import StoredSeed
from fgdqn.diagnosis.yardstick import LONG_EPISODE, occupancy
from fgdqn.learning.agent import Agent, Learned
from fgdqn.learning.optimizers import Optimizer
from fgdqn.replay.buffer import Buffer
from fgdqn.replay.counts import Counter, Counts

BATCH = 256
ROUNDS, UPDATES = 20, 100  # the behaviour follows the weights after each round of so many updates
OWN_STEPS = 3  # the updates in a round, for a rule that sets its own steps
SAMPLES = 100_000  # of each pair, that replay's counts stand for
EVEN_SHARE = 0.2  # of the draws, where the run learns from a buffer


class _Outcomes(NamedTuple):
    """The model's, in the order of their pairs."""

    observation: Array
    action: Array
    reward: Array
    next_observation: Array
    terminated: Array


def rest(
    seed: StoredSeed,
    model: Model,
    known: np.ndarray,
    visits: np.ndarray,
    theta: np.ndarray,
    step: float,
    budget: Budget,
) -> np.ndarray:
    """The weights at which the rule ends, from `theta` with Adam's `step`, on the `known` pairs."""
    mdp, observations = model
    config, needs = seed.job.config, seed.agent.rule.needs
    updates = UPDATES if needs.optimizer else OWN_STEPS
    agent = jax.device_put(replace(seed.agent, optimizer=_adam(step, ROUNDS * updates)))
    state, action = np.divmod(mdp.pair, mdp.actions)
    columns = observations[state], action, mdp.reward, observations[mdp.successor], mdp.terminated
    outcomes = jax.device_put(_Outcomes._make(columns))
    times = np.round(SAMPLES * mdp.probability * known.ravel()[mdp.pair]).astype(np.int32)
    learned, buffer = _start(agent, seed.learned, theta.astype(np.float32), outcomes, times)

    generator, cumulative = np.random.default_rng(0), np.append(0, mdp.probability.cumsum())
    for first in range(0, ROUNDS * updates, updates):
        budget.require()
        if config.behavior.picks_states:
            often = known.astype(float)
        elif config.replay.sampling in ("uniform", "prioritized"):
            often = known * ((1 - EVEN_SHARE) * visits / visits.sum() + EVEN_SHARE / known.sum())
        else:
            often = known * _behaviour_visits(seed, model, learned.theta)
        weights = np.cumsum(often.ravel()[mdp.pair] * mdp.probability)
        if not weights[-1] > 0:  # the values are no longer numbers
            break
        # Evenly spaced draws give each outcome its share of a batch, to within one.
        drawn = np.searchsorted(weights, weights[-1] * (np.arange(BATCH) + generator.random((updates, 1))) / BATCH)
        pairs = mdp.pair[drawn]
        again = np.searchsorted(cumulative, pairs + generator.random(drawn.shape), "right") - 1
        again = again.clip(mdp.offsets[pairs], mdp.offsets[pairs + 1] - 1)
        bits = generator.integers(2**32, size=(updates, BATCH * needs.random_draws), dtype=np.uint32)
        learned = _learn(
            agent, learned, buffer, outcomes, (first + np.arange(updates), drawn, again, bits), config.steps
        )
    return np.asarray(learned.theta)


def _adam(step: float, updates: int) -> Optimizer:
    given = {"name": "adam", "lr": step, "beta2": 0.99, "schedule": "cosine", "horizon": updates, "noise": 0}
    return Optimizer.of(OptimizerConfig.model_validate(given | {"radius": None}))


def _behaviour_visits(seed: StoredSeed, model: Model, theta: Array) -> np.ndarray:
    """Of the behaviour as it was when the run ended."""
    q = values_of(seed.q, theta, model.observations)
    chances = _chances(seed.agent, q, model.observations, seed.job.config.steps)
    return occupancy(model.mdp, np.nan_to_num(np.asarray(chances, float)), seed.problem.time_limit or LONG_EPISODE)


@jax.jit
def _chances(agent: Agent, q: Array, observations: Array, step: Array) -> Array:
    return agent.behavior.distribution(q, observations, step)


@jax.jit
def _start(agent: Agent, stored: Learned, theta: Array, outcomes: _Outcomes, times: Array) -> tuple[Learned, Buffer]:
    """The run's learner with these weights, and a replay whose counts are the model's probabilities."""
    counter, zero = agent.replay.counter, jnp.int32(0)
    buffer = Buffer(jnp.zeros(0), _counted(counter, outcomes, times) if counter else None, None)
    learned = stored._replace(theta=theta, moments=agent.optimizer.init(theta), updates=zero)
    no_bits = dict.fromkeys(agent.random_draws, jnp.zeros(0, jnp.uint32))
    state = agent.rule.init(theta, jnp.zeros(2, jnp.uint32), agent.context(learned, buffer, zero, no_bits))
    return learned._replace(rule=jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)), buffer


def _counted(counter: Counter, outcomes: _Outcomes, times: Array) -> Counts:
    def add(counts: Counts, given: tuple[_Outcomes, Array]) -> tuple[Counts, None]:
        (observation, action, *outcome), often = given
        return counter.add(counts, Transition(observation, action, Outcome(*outcome), jnp.bool_(False)), often), None

    return lax.scan(add, counter.init(), (outcomes, times))[0]


@partial(jax.jit, compiler_options=REPEATABLE)
def _learn(
    agent: Agent, learned: Learned, buffer: Buffer, outcomes: _Outcomes, draws: tuple[Array, ...], last_step: Array
) -> Learned:
    def batch_of(rows: Array) -> Batch:
        observation, action, reward, next_observation, terminated = (column[rows] for column in outcomes)
        discount = jnp.where(terminated, 0, agent.gamma)
        return Batch(observation, action, reward, discount, next_observation, terminated, jnp.ones(BATCH))

    def update(learned: Learned, draw: tuple[Array, ...]) -> tuple[Learned, None]:
        number, drawn, again, bits = draw
        batch = batch_of(drawn)._replace(second=batch_of(again) if agent.rule.needs.second_successor else None)
        # The behaviour stays at the run's last step, while the step size follows these updates.
        step: Any = agent.optimizer.lr * agent.optimizer.decay(number)
        now = replace(agent, optimizer=replace(agent.optimizer, schedule="constant", lr=step))
        context = now.context(learned, buffer, last_step, {"rule": bits, "noise": bits})
        return now.update_once(learned, batch, context)[0], None

    return lax.scan(update, learned, draws)[0]
