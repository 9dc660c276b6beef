"""Finds where the run's own rule comes to rest, when its batches come straight from a model.

The step size and the batch size are not the run's, so that neither haste nor noise has a say.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fgdqn.core.schema import OptimizerConfig
from fgdqn.core.transition import Batch, Outcome, Transition
from fgdqn.diagnosis.budget import Deadline
from fgdqn.diagnosis.finite.models import Model
from fgdqn.diagnosis.finite.objective import occupancy
from fgdqn.diagnosis.finite.paths import Paths, SideBySide, outcomes_of, rollout_batch
from fgdqn.diagnosis.stored import LONG_EPISODE, StoredSeed, values_of
from fgdqn.experience.buffer import Buffer
from fgdqn.experience.counts import Counter, Counts
from fgdqn.learning.agent import Agent, Learned
from fgdqn.learning.optimizers import Optimizer
from fgdqn.system.runtime import REPEATABLE

BATCH = 256
ROUNDS, UPDATES = 20, 100  # the behaviour follows the weights after each round of so many updates
OWN_STEPS = 3  # the updates in a round, for a rule that sets its own steps
SAMPLES = 100_000  # of each pair, that replay's counts stand for
EVEN_SHARE = 0.2  # of the draws, where the run learns from a buffer
WEIGHTS_AT_ONCE, FEWEST_PATHS = 2**18, 32  # each sequence has a gradient of its own, so a large network gets fewer
LAST_RESORT = 1e-9  # the chance of a known action, where the behaviour takes only unknown ones

Steps = tuple[np.ndarray, np.ndarray]  # for each update, outcomes of the model and whether a path is cut off there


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
    deadline: Deadline,
) -> np.ndarray:
    """The weights at which the rule ends, from `theta` with Adam's `step`, on the `known` pairs."""
    mdp, observations = model
    config, needs, generator = seed.job.config, seed.agent.rule.needs, np.random.default_rng(0)
    updates = UPDATES if needs.optimizer or needs.sequences else OWN_STEPS
    agent = replace(seed.agent, optimizer=_adam(step, ROUNDS * updates))
    draw: Callable[[Array], Steps | None]
    if needs.sequences:
        count = int(np.clip(WEIGHTS_AT_ONCE // len(theta), FEWEST_PATHS, BATCH))
        agent = replace(agent, rule=SideBySide(agent.rule, count))
        draw = _path_steps(seed, model, known, visits, (updates, count), generator)
    elif needs.rollouts and not config.behavior.picks_states:
        shape = updates, needs.rollouts.steps, max(BATCH // needs.rollouts.steps, 2)
        draw = _path_steps(seed, model, known, visits, shape, generator)
    else:
        draw = partial(_single_steps, seed, model, known, visits, updates, generator)
    agent = jax.device_put(agent)
    state, action = np.divmod(mdp.pair, mdp.actions)
    columns = observations[state], action, mdp.reward, observations[mdp.successor], mdp.terminated
    outcomes = jax.device_put(_Outcomes._make(columns))
    times = np.round(SAMPLES * mdp.probability * known.ravel()[mdp.pair]).astype(np.int32)
    learned, buffer = _start(agent, seed.learned, theta.astype(np.float32), outcomes, times)

    for first in range(0, ROUNDS * updates, updates):
        deadline.check()
        if (steps := draw(learned.theta)) is None:
            break
        drawn, cut = steps
        again = outcomes_of(mdp, mdp.pair[drawn], generator)
        bits = generator.integers(2**32, size=(updates, drawn[0].size * needs.random_draws), dtype=np.uint32)
        draws = first + np.arange(updates), drawn, cut, again, bits
        learned = _learn(agent, learned, buffer, outcomes, draws, config.steps)
    return np.asarray(learned.theta)


def _single_steps(
    seed: StoredSeed,
    model: Model,
    known: np.ndarray,
    visits: np.ndarray,
    updates: int,
    generator: np.random.Generator,
    theta: Array,
) -> Steps | None:
    config, mdp = seed.job.config, model.mdp
    if config.behavior.picks_states:
        often = known.astype(float)
    elif config.replay.sampling in ("uniform", "prioritized") or seed.problem.log:
        often = known * ((1 - EVEN_SHARE) * visits / visits.sum() + EVEN_SHARE / known.sum())
    else:
        often = known * occupancy(mdp, _behaviour(seed, model, theta), seed.problem.time_limit or LONG_EPISODE)
    weights = np.cumsum(often.ravel()[mdp.pair] * mdp.probability)
    if not weights[-1] > 0:  # the values are no longer numbers
        return None
    # Evenly spaced draws give each outcome its share of a batch, to within one.
    drawn = np.searchsorted(weights, weights[-1] * (np.arange(BATCH) + generator.random((updates, 1))) / BATCH)
    return drawn, np.full(drawn.shape, config.behavior.picks_states)


def _path_steps(
    seed: StoredSeed,
    model: Model,
    known: np.ndarray,
    visits: np.ndarray,
    shape: tuple[int, ...],
    generator: np.random.Generator,
) -> Callable[[Array], Steps | None]:
    """`shape` is (updates, paths) for sequences, and (updates, steps, paths) where each update has its own rollout."""
    mdp, length = model.mdp, shape[-2]
    start, limit = mdp.start * known.any(1), seed.problem.time_limit or LONG_EPISODE
    paths = Paths(mdp, math.prod(shape) // length, start if start.any() else visits.sum(1), limit, generator)

    def draw(theta: Array) -> Steps:
        chances = visits if seed.problem.log else _behaviour(seed, model, theta)
        played = paths.play(known * (chances + LAST_RESORT), length)
        drawn, cut = (np.moveaxis(each.reshape(length, *shape[:-2], -1), 0, -2) for each in played)
        return drawn, cut

    return draw


def _adam(step: float, updates: int) -> Optimizer:
    given = {"name": "adam", "lr": step, "beta2": 0.99, "schedule": "cosine", "horizon": updates, "noise": 0}
    return Optimizer.of(OptimizerConfig.model_validate(given | {"radius": None}))


def _behaviour(seed: StoredSeed, model: Model, theta: Array) -> np.ndarray:
    """The chance of each action, under the behaviour as it was when the run ended."""
    q = values_of(seed.q, theta, model.observations)
    chances = _chances(seed.agent, q, model.observations, seed.job.config.steps)
    return np.nan_to_num(np.asarray(chances, float))


@jax.jit
def _chances(agent: Agent, q: Array, observations: Array, step: Array) -> Array:
    return agent.actor.behavior.distribution(q, observations, step)


@jax.jit
def _start(agent: Agent, stored: Learned, theta: Array, outcomes: _Outcomes, times: Array) -> tuple[Learned, Buffer]:
    """The run's learner with these weights, and a replay whose counts are the model's probabilities."""
    counter, zero = agent.replay.counter, jnp.int32(0)
    buffer = Buffer(jnp.zeros(0), _counted(counter, outcomes, times) if counter else None, None)
    learned = stored._replace(theta=theta, moments=agent.optimizer.init(theta), updates=zero)
    return agent.with_new_rule_state(learned, buffer, jnp.zeros(2, jnp.uint32)), buffer


def _counted(counter: Counter, outcomes: _Outcomes, times: Array) -> Counts:
    def add(counts: Counts, given: tuple[_Outcomes, Array]) -> tuple[Counts, None]:
        (observation, action, *outcome), often = given
        return counter.add(counts, Transition(observation, action, Outcome(*outcome), jnp.bool_(False)), often), None

    return lax.scan(add, counter.init(), (outcomes, times))[0]


@partial(jax.jit, compiler_options=REPEATABLE)
def _learn(
    agent: Agent, learned: Learned, buffer: Buffer, outcomes: _Outcomes, draws: tuple[Array, ...], last_step: Array
) -> Learned:
    def batch_of(rows: Array, cut: Array, learned: Learned) -> Batch:
        if agent.rule.needs.rollouts:
            rows, cut = jnp.atleast_2d(rows, cut)  # single steps are rollouts of one
        observation, action, reward, next_observation, terminated = (column[rows] for column in outcomes)
        if agent.rule.needs.rollouts:
            outcome, explored = Outcome(reward, next_observation, terminated), jnp.zeros_like(cut)
            steps = Transition(observation, action, outcome, cut, explored=explored)
            return rollout_batch(agent, learned, steps, jax.random.key(learned.updates))
        discount, ones = jnp.where(terminated, 0, agent.gamma), jnp.ones(len(rows))
        return Batch(observation, action, reward, discount, next_observation, terminated | cut, ones, steps=ones)

    def update(learned: Learned, draw: tuple[Array, ...]) -> tuple[Learned, None]:
        number, drawn, cut, again, bits = draw
        second = batch_of(again, cut, learned) if agent.rule.needs.second_successor else None
        batch = batch_of(drawn, cut, learned)._replace(second=second)
        # The behaviour stays at the run's last step, while the step size follows these updates.
        step: Any = agent.optimizer.lr * agent.optimizer.decay(number)
        now = replace(agent, optimizer=replace(agent.optimizer, schedule="constant", lr=step))
        context = now.context(learned, buffer, last_step, {"rule": bits, "noise": bits})
        return now.update_once(learned, batch, context)[0], None

    return lax.scan(update, learned, draws)[0]
