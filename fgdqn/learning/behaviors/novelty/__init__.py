"""Greedy, but for a share epsilon of the steps, in which it heads for what it has tried least. Q sees no bonus."""

import math
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from flax import struct
from jax import Array

from fgdqn.core.bits import choose, uniform
from fgdqn.core.greedy import greedy_distribution, is_allowed
from fgdqn.learning.behaviors.behavior import Behavior, Step, View
from fgdqn.learning.behaviors.epsilon_greedy import EpsilonGreedy
from fgdqn.learning.behaviors.novelty.cells import Cells
from fgdqn.learning.behaviors.novelty.graph import Graph, only_if
from fgdqn.problems.parts import Parts
from fgdqn.problems.problem import Problem

LONGEST_TRIP = 1024  # steps. Up to there, a trip has k steps or more with probability 1 / k
MEAN_TRIP = sum(1 / k for k in range(1, LONGEST_TRIP + 1))
NEW_EPISODE = -1
# A paid ending counts as this much of a try. All values rest on it, and after one poor sample Q would avoid it.
PAID_ENDING = 1 / 16


class Knowledge(NamedTuple):
    cells: Cells | None  # None where each state is a cell
    graph: Graph


class Novelty(Behavior):
    """It explores in trips of all lengths. Where counts say nothing, it is the behaviour `undirected`.

    Its state in an episode is that behaviour's, and the number of steps that the trip still has to go.
    """

    undirected: EpsilonGreedy
    entries: int = struct.field(pytree_node=False)
    states: int | None = struct.field(pytree_node=False)
    parts: Parts = struct.field(pytree_node=False)

    @classmethod
    def of(cls, undirected: EpsilonGreedy, problem: Problem) -> Self:
        """The problem is the one that the environment shows, before any memory."""
        return cls(undirected, math.prod(problem.shape), problem.states, problem.parts)

    def init(self) -> Knowledge:
        return Knowledge(
            None if self.states else Cells.unmeasured(self.entries), Graph.empty(self.parts.count, self.states)
        )

    def learn(self, knowledge: Knowledge, step: Step) -> Knowledge:
        cells, graph = knowledge

        def count(graph: Graph) -> Graph:
            key, next_key = self._key(cells, step.observation), self._key(cells, step.next_observation)
            taken = self.parts.one_hot(step.action) * jnp.where(step.terminated & (step.reward > 0), PAID_ENDING, 1)
            return graph.counted(key, taken, step.allowed, next_key, step.terminated).planned(graph.steps)

        if cells is None:
            return Knowledge(None, count(graph))
        graph = only_if(cells.are_measured, count, graph)
        seen = self._numbers(step.observation), self._numbers(step.next_observation)
        return Knowledge(only_if(~cells.are_measured, lambda cells: cells.measured(*seen), cells), graph)

    def metrics(self, knowledge: Knowledge) -> dict[str, Array]:
        return {"cells": knowledge.graph.forgotten + knowledge.graph.size}

    def begin(self, key: Array) -> tuple[Any, Array]:
        return self.undirected.begin(key), jnp.int32(NEW_EPISODE)

    def act(self, carry: tuple[Any, Array], view: View) -> tuple[Array, tuple[Any, Array]]:
        graph, (own, left) = view.knowledge.graph, carry
        action, own = self.undirected.act(own, view)
        cells_recur = (graph.size > 1) & (2 * graph.size < graph.steps)
        action, left = only_if(cells_recur, lambda _: self._directed(left, view), (jnp.int32(action), left))
        return action, (own, left)

    def distribution(self, q: Array, observations: Array, step: Array) -> Array:
        """In the long run, a trip takes every action about equally often."""
        return self.undirected.distribution(q, observations, step)

    def _directed(self, left: Array, view: View) -> tuple[Array, Array]:
        (cells, graph), bits = view.knowledge, view.shared_bits
        epsilon, draw = self.undirected.epsilon_at(view.step), 1 - uniform(bits[3])
        # Trips fill a share epsilon of the time, and an episode begins at a random moment of that process.
        chance = jnp.where(left == NEW_EPISODE, epsilon, epsilon / (epsilon + (1 - epsilon) * MEAN_TRIP))
        length = jnp.where(left == NEW_EPISODE, LONGEST_TRIP**draw, jnp.minimum(1 / draw, LONGEST_TRIP))
        left = jnp.where(left > 0, left, (uniform(bits[1]) < chance) * length.astype(jnp.int32))
        novelty = view.network.actions.arranged(graph.novelty(self._key(cells, view.shown))[None])[0]
        novelty = jnp.where(is_allowed(view.q), novelty, -1)
        action = choose(view.bits[0], greedy_distribution(jnp.where(left > 0, novelty, view.q)[None])[0])
        return action, jnp.maximum(left - 1, 0)

    def _key(self, cells: Cells | None, observation: Array) -> Array:
        numbers = self._numbers(observation)
        return numbers[0].astype(jnp.uint32) if cells is None else cells.key(numbers)

    def _numbers(self, observation: Array) -> Array:
        """Without any mask behind them."""
        return observation.ravel()[: self.entries]
