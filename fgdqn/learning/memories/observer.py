"""Runs a memory: turns what an environment shows into what the rest of the agent observes."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.flatten_util import ravel_pytree

from fgdqn.core.indexing import rows
from fgdqn.core.normalization import InputNormalization
from fgdqn.core.pytree import Pytree
from fgdqn.core.schema import Config
from fgdqn.learning.memories.memory import Memory
from fgdqn.networks.q_function import QFunction
from fgdqn.problems.parts import Parts
from fgdqn.problems.problem import Problem

NO_ACTION = -1  # as the last action, it says that an episode begins


class Observer(Pytree):
    """This one is memory=none: it has no state, and passes each observation on. Each method serves one environment."""

    shape: tuple[int, ...] = struct.field(pytree_node=False)  # of the environment's observation, with any mask
    states: int | None = struct.field(pytree_node=False)  # how many of those there are, where finite
    masks: Any  # a model's, as (states, actions), if this observer puts them behind what it gives
    parts: Parts = struct.field(pytree_node=False)  # of an action

    @classmethod
    def without_memory(cls, problem: Problem) -> "Observer":
        return Observer(problem.stored_shape, problem.states, None, problem.parts)

    def observed(self, problem: Problem) -> Problem:
        """The problem as the agent sees it, which the network, replay, the defaults and the metrics follow."""
        return problem

    @property
    def actions(self) -> int:
        return self.parts.count

    @property
    def has_memory(self) -> bool:
        return type(self) is not Observer

    @property
    def state_size(self) -> int:
        return 0

    def blank(self) -> Any:
        """A state of the right type, for before an episode's first observation."""
        return None

    def observe(self, state: Any, last_action: Array, observation: Array) -> tuple[Any, Array]:
        """The state once it has taken in this observation, and what `read` then gives."""
        return state, observation

    def read(self, state: Any, observation: Array) -> Array:
        """What the agent observes, from a state that has taken in this observation."""
        return observation

    def advanced(self, state: Any, observed: Array, q: QFunction, theta: Array) -> Any:
        """The state once the network has read what `observe` gave."""
        return state

    def q_function(self, config: Config, problem: Problem, usual: Callable[[Problem], QFunction]) -> QFunction:
        """For the observed problem."""
        return usual(problem)

    def normalization(self, usual: InputNormalization, statistics: dict[str, Array]) -> InputNormalization:
        """Of what it gives, from the statistics of each entry."""
        return usual


class MemoryObserver(Observer):
    """Its state is the memory's as one vector. It gives the memory's vector, with any mask behind it."""

    entries: int = struct.field(pytree_node=False)  # the numbers of an observation, without its mask
    memory: Memory
    coordinates: Any  # (states, numbers), where a finite observation has a shorter code than its one-hot vector

    @classmethod
    def of(cls, memory: Memory, problem: Problem) -> Self:
        entries, masks = math.prod(problem.shape), problem.simulator.mask if problem.simulator else None
        shape = (entries + problem.actions * problem.shows_masks,)
        return cls(shape, problem.states, masks, problem.parts, entries, memory, problem.coordinates)

    def observed(self, problem: Problem) -> Problem:
        """A problem of vectors. The model is left out, since it cannot score a policy that is no table of states."""
        vector = jax.eval_shape(lambda: self.memory.read(self._begun(), self.example))
        inputs: dict[str, Any] = {
            "shape": vector.shape,
            "states": None,
            "coordinates": None,
            "planes": None,
            "center": 0.0,
            "scale": 1.0,
        }
        return replace(problem, **inputs, mdp=None, model_is_given=False, deterministic=False)

    @property
    def example(self) -> Array:
        """Of an observation as the memory gets it."""
        return self._encoded(jnp.zeros(self.entries))

    @property
    def state_size(self) -> int:
        return sum(leaf.size for leaf in jax.tree.leaves(jax.eval_shape(self._begun)))

    def blank(self) -> Array:
        return jnp.zeros(self.state_size)

    def observe(self, state: Array, last_action: Array, observation: Array) -> tuple[Array, Array]:
        given, action = self._encoded(observation), self.parts.one_hot(last_action).astype(jnp.float32)
        begun, unravel = ravel_pytree(self.memory.begin(given, self.actions))
        updated, _ = ravel_pytree(self.memory.update(unravel(state), action, given))
        state = jnp.where(jnp.all(last_action == NO_ACTION), begun, updated)
        return state, self.read(state, observation)

    def read(self, state: Array, observation: Array) -> Array:
        given, unravel = self._encoded(observation), ravel_pytree(self._begun())[1]
        mask = observation.ravel()[self.entries :] if self.masks is None else _row(self.masks, observation)
        return jnp.concatenate([self.memory.read(unravel(state), given), mask], dtype=jnp.float32)

    def normalization(self, usual: InputNormalization, statistics: dict[str, Array]) -> InputNormalization:
        if (sizes := self.memory.sizes(self._begun())) is None:
            return usual
        sizes = jnp.pad(sizes, (0, len(usual.scale) - len(sizes)), constant_values=1)  # for a log's masks
        return usual._replace(scale=usual.scale / sizes)

    def _begun(self) -> Any:
        return self.memory.begin(self.example, self.actions)

    def _encoded(self, observation: Array) -> Array:
        numbers = observation.ravel()[: self.entries]
        if self.coordinates is not None:
            return _row(self.coordinates, numbers)
        return _one_hot(numbers, self.states) if self.states else numbers


def _row(table: Array, index: Array) -> Array:
    return rows(jnp.asarray(table, jnp.float32), index.reshape(1).clip(0).astype(jnp.int32))[0]


def _one_hot(index: Array, count: int) -> Array:
    """Unlike jax.nn.one_hot, it also takes an index that is held as a float."""
    return (index == jnp.arange(count)).astype(jnp.float32)
