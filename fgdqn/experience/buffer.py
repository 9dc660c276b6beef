"""The replay buffer: which row a step goes to, and which rows a batch comes from."""

import math
from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array, lax

from fgdqn.core.bits import below
from fgdqn.core.images import is_image
from fgdqn.core.indexing import rows
from fgdqn.core.normalization import ValueNormalization
from fgdqn.core.parallel_envs import ParallelEnvs
from fgdqn.core.pytree import Pytree
from fgdqn.core.schema import Config
from fgdqn.core.transition import Batch, Outcome, Transition, td_target
from fgdqn.criteria.targets import Target
from fgdqn.experience.counts import Counter, Counts, Matches
from fgdqn.experience.frames import Frames, FrameStore
from fgdqn.experience.pooled_steps import counter_for
from fgdqn.experience.priorities import Priorities, depth
from fgdqn.experience.rare_rewards import RareRewards, StoredRewards
from fgdqn.experience.row_format import TERMINATED, TRUNCATED, RowFormat
from fgdqn.problems.problem import Problem

PRIORITY_FLOOR = 0.01  # added to each error, so that every row can be drawn
ROUNDING = 1e-5  # of an observation, relative to its largest entry
RECENT = 10  # the newest 1 / RECENT of the stored transitions count as recent
MEASURED_NUMBERS = 2**24  # of images, that the host is given at once


class Buffer(NamedTuple):
    rows: Array
    counts: Counts | None
    priorities: Priorities | None
    frames: FrameStore | None = None


class Replay(Pytree):
    """Step n goes to row n % length. A spare vector step of rows lets evicted transitions be read after the write;
    reading them before would make XLA copy the whole buffer."""

    sampling: str = struct.field(pytree_node=False)
    capacity: int = struct.field(pytree_node=False)
    forgets: bool = struct.field(pytree_node=False)
    batch_size: int = struct.field(pytree_node=False)
    shape: tuple[int, ...] = struct.field(pytree_node=False)
    bare_shape: tuple[int, ...] = struct.field(pytree_node=False)  # of an observation without its mask
    n_step: int = struct.field(pytree_node=False)
    cut: bool = struct.field(pytree_node=False)  # n-step returns stop before an exploratory action
    target: Target = struct.field(pytree_node=False)
    recent_draws: int = struct.field(pytree_node=False)  # of a batch
    format: RowFormat
    envs: ParallelEnvs
    frames: Frames | None
    counter: Counter | None
    gamma: float
    alpha: float
    beta: float
    rare_rewards: RareRewards | None  # as last fitted

    @classmethod
    def of(
        cls, config: Config, problem: Problem, target: Target, counted: bool, twice: bool, valued: bool, least_rows: int
    ) -> Self:
        """`least_rows` are kept even where no capacity is set."""
        replay, envs = config.replay, ParallelEnvs(config.envs)
        capacity = replay.capacity or max(config.batch_size + config.envs - 1, least_rows)
        framed = replay.frames and not twice
        frames = Frames.of(problem, envs, capacity, keeps_all=replay.sampling == "latest") if framed else None
        return cls(
            sampling="latest" if replay.sampling == "stationary" else replay.sampling,  # the simulator draws those
            capacity=capacity,
            forgets=replay.capacity is not None,
            batch_size=config.batch_size,
            shape=problem.stored_shape,
            bare_shape=problem.shape,
            format=RowFormat(
                (frames.stack,) if frames else problem.stored_shape, 1 + twice, valued, problem.parts.shape
            ),
            envs=envs,
            frames=frames,
            counter=counter_for(problem) if counted else None,
            n_step=replay.n_step,
            cut=replay.cut and replay.n_step > 1,
            target=target,
            recent_draws=round(replay.recent * config.batch_size),
            gamma=config.gamma,
            alpha=replay.alpha,
            beta=replay.beta,
            rare_rewards=None,
        )

    @property
    def length(self) -> int:
        """Whole vector steps, so that each is written in one piece."""
        return (math.ceil(self.capacity / self.envs.count) + 1) * self.envs.count

    @property
    def random_draws(self) -> int:
        return self.batch_size * {"latest": 0, "uniform": 1, "prioritized": depth(self.length)}[self.sampling]

    def evaluations(self, transitions: int) -> int:
        """How many observations' values an update on this many transitions needs."""
        return transitions * (2 + (self.counter.width if self.counter else 0))

    def init(self) -> Buffer:
        return Buffer(
            jnp.zeros((self.length, sum(self.format.widths))),
            self.counter.init() if self.counter else None,
            Priorities.empty(self.length) if self.sampling == "prioritized" else None,
            self.frames.init() if self.frames else None,
        )

    def add(self, buffer: Buffer, transition: Transition, n: Array) -> Buffer:
        """The vector step that begins with step n."""
        counts, priorities, steps = buffer.counts, buffer.priorities, self.envs.steps(n)
        frames = buffer.frames
        if self.frames and frames:
            frames, transition = self.frames.add(frames, transition, n)
        packed = self.envs.as_batch(self.envs.each(self.format.pack)(transition))
        stored = lax.dynamic_update_slice_in_dim(buffer.rows, packed, self._row(n, 0), 0, allow_negative_indices=False)
        if counts:
            counts = self.envs.in_turn(partial(self._count, stored), counts, (transition, steps))
        if priorities:
            changed = jnp.hstack([self._row(steps, 0), self._row(steps, self.capacity)])
            priorities = priorities.set(changed, jnp.stack([priorities.highest, 0]).repeat(self.envs.count))
        return Buffer(stored, counts, priorities, frames)

    def cut_off(self, buffer: Buffer, n: Array) -> Buffer:
        """Ends the episodes that were running at step n, as a time limit would."""
        flags = self.latest(n, self.envs.count), self.format.flags_column
        given = buffer.rows[flags].astype(jnp.int32)
        marked = jnp.where(given & TERMINATED > 0, given, given | TRUNCATED)
        return buffer._replace(rows=buffer.rows.at[flags].set(marked.astype(jnp.float32)))

    def revalued(self, buffer: Buffer, factor: float) -> Buffer:
        """With each value that was acted on multiplied by this."""
        return buffer._replace(rows=buffer.rows.at[:, self.format.value_column].multiply(factor))

    def _count(self, stored: Array, counts: Counts, given: tuple[Transition, Array]) -> Counts:
        assert self.counter
        transition, n = given
        if self.forgets:
            evicted = self.transitions(stored, self._row(n, self.capacity))
            counts = self.counter.add(counts, evicted, jnp.where(n < self.capacity, 0, -1))
        return self.counter.add(counts, transition, 1)

    def sample(self, buffer: Buffer, n: Array, bits: Array) -> tuple[Batch, Array]:
        """A batch from the transitions up to and including step n, and their rows."""
        size, weight = self._size(buffer, n), jnp.ones(self.batch_size)
        if buffer.priorities:
            indices, probability = buffer.priorities.draw(bits.reshape(-1, self.batch_size))
            weight = (size * probability) ** -self.beta
        elif self.sampling == "uniform":
            indices = self._row(n, below(bits, self._reach(size)))
        else:
            indices = self.latest(n, self.batch_size)
        whole = indices
        if buffer.priorities and self.frames:  # a row without its frames counts for nothing, and so loses its priority
            is_lost = self._row(n, indices) >= size
            whole, weight = jnp.where(is_lost, self._row(n, 0), indices), jnp.where(is_lost, 0, weight)
        batch = self._extended(self._batch(self.as_learned(buffer.rows, whole), weight), buffer.rows, whole, n)
        first, last = self._observed(buffer, batch.observation), self._observed(buffer, batch.next_observation)
        return batch._replace(observation=first, next_observation=last), indices

    def _size(self, buffer: Buffer, n: Array) -> Array:
        """How many transitions it holds after step n."""
        first = self.frames.oldest_step(buffer.frames) if self.frames and buffer.frames else 0
        return jnp.minimum(n + 1 - first, self.capacity)

    def _observed(self, buffer: Buffer, field: Array) -> Array:
        """The observations that a field of some rows stands for."""
        return self.frames.images(buffer.frames, field).astype(jnp.float32) if self.frames and buffer.frames else field

    def transitions(self, stored: Array, indices: Array) -> Transition:
        """Of these rows. Images stay the places of their frames."""
        return self.format.unpack(rows(stored, indices))

    def as_learned(self, stored: Array, indices: Array) -> Transition:
        """The same, with the rewards and the ends that a rule is to learn from."""
        packed = rows(stored, indices)
        steps = self.target.with_ends(self.format.unpack(packed))
        if self.rare_rewards is None:
            return steps
        learned = partial(self.rare_rewards.learned, packed[:, : self._entries], steps.action)
        second = steps.second and steps.second._replace(reward=learned(steps.second.reward))
        return steps._replace(outcome=steps.outcome._replace(reward=learned(steps.outcome.reward)), second=second)

    @property
    def _entries(self) -> int:
        """How many of a row's first numbers tell its observation. None do for an image, however it is stored."""
        return 0 if self.frames or is_image(self.bare_shape) else math.prod(self.bare_shape)

    def read(self, buffer: Buffer, indices: Array) -> Transition:
        step = self.transitions(buffer.rows, indices)
        outcome = step.outcome._replace(next_observation=self._observed(buffer, step.outcome.next_observation))
        return step._replace(observation=self._observed(buffer, step.observation), outcome=outcome)

    def newest(self, buffer: Buffer, steps: int, count: int) -> np.ndarray:
        """For the host: up to `count` of the last observations."""
        size, stored = self.format.observation_size, np.asarray(buffer.rows)
        places = np.arange(max(0, steps - self.capacity), steps) % self.length
        if self.frames and buffer.frames:
            count = min(count, steps - int(self.frames.oldest_step(buffer.frames)))
        stride = math.ceil(count * math.prod(self.shape) / MEASURED_NUMBERS) if is_image(self.bare_shape) else 1
        observations = stored[places[-count::stride], :size]
        if self.frames and buffer.frames:
            observations = self.frames.on_host(buffer.frames, observations)
        return observations[:, : math.prod(self.bare_shape)].reshape(-1, *self.bare_shape)

    def stored_rewards(self, buffer: Buffer, steps: int) -> StoredRewards:
        """For the host, in the order of the rows. Those of a vector step that has just been evicted are still there."""
        stored = np.asarray(buffer.rows)[:steps]
        return StoredRewards(
            entries=stored[:, : self._entries],
            actions=stored[:, self.format.action_columns].astype(int),
            rewards=stored[:, self.format.reward_column],
            terminated=stored[:, self.format.flags_column].astype(int) & TERMINATED > 0,
        )

    def matches(self, buffer: Buffer, normalization: ValueNormalization | None, gain: Array | None) -> Matches | None:
        return self.counter.matches(buffer.counts, normalization, gain) if self.counter and buffer.counts else None

    def latest(self, n: Array, count: int) -> Array:
        """The rows of the last transitions, oldest first. While there are too few, the first one repeats."""
        ages, oldest = jnp.arange(count)[::-1], jnp.clip(n, 0, self.capacity - 1)
        return self._row(n, jnp.minimum(ages, oldest))

    def reprioritize(
        self, priorities: Priorities | None, indices: Array, errors: Array, weight: Array
    ) -> Priorities | None:
        """Reading the draws' weights also has the tree written after it is read, so that it need not be copied."""
        new = jnp.where(weight > 0, (jnp.abs(errors) + PRIORITY_FLOOR) ** self.alpha, 0)
        return priorities and priorities.set(indices, new)

    def _reach(self, size: Array) -> Array:
        """Among how many of the newest transitions each draw of a batch chooses."""
        if not self.recent_draws:
            return size
        return jnp.where(jnp.arange(self.batch_size) < self.recent_draws, jnp.maximum(size // RECENT, 1), size)

    def _batch(self, transitions: Transition, weight: Array) -> Batch:
        def with_outcome(outcome: Outcome) -> Batch:
            reward, next_observation, terminated = outcome
            discount, ended = jnp.where(terminated, 0, self.gamma), terminated | transitions.truncated
            observation, action, steps = transitions.observation, transitions.action, jnp.ones_like(reward)
            return Batch(observation, action, reward, discount, next_observation, ended, weight, steps=steps)

        second = with_outcome(transitions.second) if transitions.second else None
        return with_outcome(transitions.outcome)._replace(second=second)

    def _extended(self, batch: Batch, stored: Array, indices: Array, n: Array) -> Batch:
        """For n-step returns, each outcome runs on for as long as the next stored transition begins where it ends."""
        if self.n_step == 1:
            return batch
        ages = self._row(n, indices) - self.envs.count * jnp.arange(self.n_step)[:, None]
        places = self._row(n, jnp.maximum(ages, 0))
        steps = jax.vmap(partial(self.as_learned, stored))(places)
        path = jax.vmap(self._batch, (0, None))(steps, batch.weight)
        earlier, later = jax.tree.map(lambda field: field[:-1], path), jax.tree.map(lambda field: field[1:], path)
        joins = jax.vmap(_goes_on, (0, 0, None))(earlier, later, 0 if self.frames else ROUNDING) & (ages[1:] >= 0)
        if self.cut:
            joins &= ~jnp.asarray(steps.explored)[1:]
        for k in range(1, self.n_step):
            whole = joins[k - 1] & (batch.steps == k)
            indices = jnp.where(whole, places[k], indices)
            batch = batch._replace(
                reward=jnp.where(whole, td_target(batch.reward, batch.discount, path.reward[k]), batch.reward),
                discount=jnp.where(whole, batch.discount * path.discount[k], batch.discount),
                steps=batch.steps + whole,
            )
        last = self._batch(self.as_learned(stored, indices), batch.weight)
        return batch._replace(next_observation=last.next_observation, ended=last.ended)

    def _row(self, n: Array, age: Array | int) -> Array:
        row = lax.rem(n, self.length) - age
        return jnp.where(row < 0, row + self.length, row)


def _goes_on(batch: Batch, later: Batch, rounding: float) -> Array:
    """XLA may compute an observation once for each row that holds it, and round the two differently."""
    ends, begins = (x.reshape(len(x), -1) for x in (batch.next_observation, later.observation))
    tolerance = jnp.where(batch.ended, 0, rounding * jnp.abs(ends).max(1))
    return (jnp.abs(begins - ends).max(1) <= tolerance) & (batch.discount > 0)
