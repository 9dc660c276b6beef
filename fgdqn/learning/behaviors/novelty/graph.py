"""Counts where each action has led from each cell, and plans the way to the actions that were tried least.

    U(x, u) = max(1 / (1 + n(x, u))^2, DISCOUNT * the mean of V(y) over the counted successors),  V(x) = max_u U(x, u)

A termination has the value 0. No reward enters, so nothing here has a unit.
"""

from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import jax.numpy as jnp
from jax import Array, lax

from fgdqn.core.indexing import fold, put, rows
from fgdqn.system.runtime import SMALL_LOOP_BYTES

DISCOUNT = 0.98
SUCCESSORS = 4  # that are kept for each pair. A further one takes the place of the rarest
MOST_CELLS, MOST_PAIRS = 2**14, 2**17
PLANNED_PAIRS = 512  # in one sweep
FEWEST_KEYS = SMALL_LOOP_BYTES // 4  # XLA makes one kernel of a loop that reads less, and then fails on its barriers
UNKNOWN = -1

Tree = TypeVar("Tree")


class Graph(NamedTuple):
    """Cells are numbered as they are found. When there is no room for more, the graph begins again."""

    size: Array  # cells
    steps: Array  # that it has counted
    forgotten: Array  # the cells that it had before it began again
    keys: Array  # (room,), or FEWEST_KEYS
    counts: Array  # (room, 1 + 2 * SUCCESSORS, actions): the tries, the successors, and how often each followed
    values: Array  # (room,)

    @classmethod
    def empty(cls, actions: int, states: int | None) -> Self:
        room = min(states + 2 if states else MOST_CELLS, MOST_CELLS, max(MOST_PAIRS // actions, 2))
        return cls._blank(room, actions, jnp.int32(0))

    @classmethod
    def _blank(cls, room: int, actions: int, forgotten: Array) -> Self:
        counts, zero = jnp.zeros((room, 1 + 2 * SUCCESSORS, actions)), jnp.int32(0)
        return cls(zero, zero, forgotten, jnp.zeros(max(room, FEWEST_KEYS), jnp.uint32), counts, jnp.ones(room))

    def novelty(self, key: Array) -> Array:
        """U of each action. In a new cell, all are alike."""
        cell = self._find(key)
        known = jnp.maximum(cell, 0)
        return jnp.where(cell == UNKNOWN, 1, self._backup(rows(self.counts, known)[None], known[None])[0])

    def counted(self, key: Array, taken: Array, allowed: Array, next_key: Array, terminated: Array) -> "Graph":
        """With one more step. For each action, `taken` holds the tries that it counts as, and `allowed` a flag."""
        room = len(self.values)
        graph = only_if(self.size + 2 > room, lambda old: self._blank(room, len(taken), old.forgotten + old.size), self)
        graph, cell = graph._with(key)
        graph, successor = graph._with(jnp.where(terminated, key, next_key))
        tries, successors, times = _parts(rows(graph.counts, cell))
        slot = jnp.where((successors == successor) & (times > 0), -1, times).argmin(0)
        changed = (jnp.arange(SUCCESSORS)[:, None] == slot) & (taken > 0) & ~terminated
        tries = jnp.where(allowed, jnp.abs(tries) + taken, -jnp.abs(tries))  # the sign marks a forbidden action
        row = jnp.vstack([tries, jnp.where(changed, successor, successors), times + changed])
        counts = put(graph.counts, cell, lax.optimization_barrier(row))  # without barriers, XLA copies whole arrays
        return graph._replace(steps=graph.steps + 1, counts=counts)._swept(cell, 1)

    def planned(self, turn: Array) -> "Graph":
        """A step of value iteration on a block of cells. The blocks take turns, the newest first."""
        block = min(max(PLANNED_PAIRS // self.counts.shape[-1], 1), len(self.values))
        blocks = jnp.maximum(-(-self.size // block), 1)
        return self._swept(jnp.minimum((blocks - 1 - turn % blocks) * block, len(self.values) - block), block)

    def _swept(self, first: Array, count: int) -> "Graph":
        counts = lax.dynamic_slice_in_dim(self.counts, first, count, allow_negative_indices=False)
        values = lax.optimization_barrier(fold(jnp.maximum, self._backup(counts, first + jnp.arange(count)).T))
        return self._replace(values=lax.dynamic_update_slice_in_dim(self.values, values, first, 0))

    def _backup(self, counts: Array, cells: Array) -> Array:
        """U as (cells, actions). Staying in the cell is solved for, or a stale V would favour standing still."""
        tries, successors, times = _parts(counts.swapaxes(0, 1))
        stays = successors == cells[:, None]
        onward = fold(jnp.add, jnp.where(stays, 0, times * rows(self.values, successors.astype(jnp.int32))))
        planned = DISCOUNT * onward / (jnp.maximum(tries, 1) - DISCOUNT * fold(jnp.add, stays * times))
        return jnp.where(jnp.signbit(tries), 0, jnp.maximum(1 / (1 + tries) ** 2, planned))

    def _find(self, key: Array) -> Array:
        cells = jnp.arange(len(self.keys))
        return jnp.where((self.keys == key) & (cells < self.size), cells, UNKNOWN).max()

    def _with(self, key: Array) -> tuple["Graph", Array]:
        """The graph that has this cell, and its number."""
        found = self._find(key)
        cell = jnp.where(found == UNKNOWN, self.size, found)
        return self._replace(size=jnp.maximum(self.size, cell + 1), keys=put(self.keys, cell, key)), cell


def _parts(counts: Array) -> tuple[Array, Array, Array]:
    return counts[0], counts[1 : 1 + SUCCESSORS], counts[1 + SUCCESSORS :]


def only_if(condition: Array, change: Callable[[Tree], Tree], value: Tree) -> Tree:
    """change(value) if the condition holds, else value. Unlike lax.cond, a loop changes large arrays in place."""
    return lax.fori_loop(0, condition.astype(jnp.int32), lambda _, value: change(value), value)
