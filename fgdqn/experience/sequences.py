"""Replay that gives sequences: stretches of one environment's steps, which are split wherever an episode ends."""

import jax.numpy as jnp
from flax import struct
from jax import Array

from fgdqn.core.bits import below
from fgdqn.core.transition import Batch
from fgdqn.experience.buffer import Buffer, Replay


class Sequences(Replay):
    """A batch holds the first step of every stretch, then the second, and so on.

    Each observation's first entry is its link: the row of the batch that it goes on from, counted from 1, or else 0.
    """

    steps: int = struct.field(pytree_node=False)  # of a stretch

    def sample(self, buffer: Buffer, n: Array, bits: Array) -> tuple[Batch, Array]:
        size, stretches = self._size(buffer, n), self.batch_size // self.steps
        before_end = jnp.arange(self.steps)[::-1, None] * self.envs.count
        ends = below(bits, jnp.maximum(self._reach(size) - before_end[0], 1))[:: self.steps]
        ages = (ends + before_end).ravel()
        is_stored, indices = ages < size, self._row(n, jnp.minimum(ages, size - 1))
        singles, batch = self._returns(buffer.rows, indices, is_stored.astype(jnp.float32), n)
        numbers = jnp.arange(1, self.batch_size + 1)

        links = jnp.pad(numbers * (is_stored & ~singles.ended), (stretches, 0))[: self.batch_size]
        last = numbers + (batch.steps - 1) * stretches  # the row with which an n-step return ends
        observation = batch.observation.at[:, 0].set(links)
        next_observation = batch.next_observation.at[:, 0].set(last * (last <= self.batch_size))
        return batch._replace(observation=observation, next_observation=next_observation), indices
