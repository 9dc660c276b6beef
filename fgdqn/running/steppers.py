"""Two ways to move one seed forward, behind one interface. The agent is the same code in both."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fgdqn.config.schema import Config
from fgdqn.learning import behaviors
from fgdqn.learning.agent import Agent
from fgdqn.problems.problem import Problem
from fgdqn.running import loop
from fgdqn.running.evaluation import play
from fgdqn.running.sources import Source
from fgdqn.running.streams import draw, host_seed
from fgdqn.runtime import OPTIONS

Episodes = list[tuple[int, float]]  # the step at which each ended, and its return


class Stepper:
    """Holds the seed's state, which each step consumes and replaces."""

    def __init__(self, config: Config, problem: Problem, agent: Agent, source: Source | None, seed: Array) -> None:
        self.config, self.problem, self.agent, self.source, self.seed = config, problem, agent, source, seed
        self.state = loop.start(agent, source, seed, pairs=problem.mdp.pairs if problem.mdp else 0)

    @property
    def theta(self) -> Array:
        return self.state.learner.estimate.online.theta

    def advance(self, first: int, stop: int) -> tuple[loop.Snapshot, Episodes]:
        assert self.source
        span = np.array([first, stop], np.int32)
        self.state, snapshot, returns = loop.advance(
            self.agent, self.source, self.seed, self.state, span, episodic=self.problem.episodic
        )
        if returns is None:
            return snapshot, []
        totals = np.asarray(returns)[: stop - first]
        ends = np.flatnonzero(~np.isnan(totals))
        return snapshot, list(zip((first + 1 + ends).tolist(), totals[ends].tolist(), strict=True))

    def evaluate(self) -> float:
        dynamics, config = self.source.dynamics if self.source else None, self.config
        return play(
            self.problem, dynamics, self.agent.q, self.theta, int(self.seed), config.eval_steps, config.eval_episodes
        )

    def position(self) -> dict[str, Any] | None:
        """What a checkpoint needs beside the state."""
        return None

    def restore(self, position: Any) -> bool:
        """Whether the interrupted episode goes on."""
        return True

    def close(self) -> None:
        pass


def _choose(agent: Agent, seed: Array, state: loop.State, observation: Array, n: Array, fresh: Array) -> loop.State:
    last = state.source._replace(repeats=jnp.where(fresh, 0, state.source.repeats))
    bits = draw(seed, n, exploration=behaviors.RANDOM_WORDS)["exploration"]
    observation = observation.reshape(agent.replay.shape).astype(jnp.float32 if agent.replay.shape else jnp.int32)
    return state._replace(source=agent.act(state.learner, last, observation, n, bits))


@partial(jax.jit, donate_argnames="state", compiler_options=OPTIONS)
def _turn(agent: Agent, seed: Array, state: loop.State, message: Array) -> loop.State:
    """Learn from step n, then choose the next action. One array in, since each argument costs microseconds."""
    n, fresh = message[:2]
    row, observation = jnp.split(message[2:].view(jnp.float32), [sum(agent.replay.widths)])
    state = loop.absorb(agent, state, agent.replay.unpack(row), n, draw(seed, n, **agent.random_words, exploration=1))
    return _choose(agent, seed, state, observation, n + 1, fresh > 0)


_begin = jax.jit(_choose, donate_argnames="state")
_snapshot = jax.jit(loop.snapshot)


class HostStepper(Stepper):
    """The environment steps in Python, between two calls of the compiled agent."""

    def __init__(self, config: Config, problem: Problem, agent: Agent, source: Source | None, seed: Array) -> None:
        super().__init__(config, problem, agent, source, seed)
        assert problem.host
        self.environment = problem.host(host_seed(int(seed), "problem"))
        self.observation: np.ndarray | None = None
        self.total = 0.0

    def advance(self, first: int, stop: int) -> tuple[loop.Snapshot, Episodes]:
        if self.observation is None:
            self.observation, self.total = self.environment.reset(), 0.0
            self.state = _begin(self.agent, self.seed, self.state, self.observation, first, True)
        episodes, size = [], self.agent.replay.widths[0]
        for n in range(first, stop):
            action = self.state.source.action.item()
            successor, reward, terminated, truncated = self.environment.step(action)
            message = np.empty(3 * size + 5, np.float32)
            message[:2].view(np.int32)[:] = n, terminated or truncated
            message[2 : 2 + size] = self.observation.ravel()
            message[2 + size : 4 + size] = action, reward
            message[4 + size : 4 + 2 * size] = successor.ravel()
            message[4 + 2 * size] = terminated
            self.observation, self.total = successor, self.total + reward
            if terminated or truncated:
                episodes.append((n + 1, self.total))
                self.observation, self.total = self.environment.reset(), 0.0
            message[-size:] = self.observation.ravel()
            self.state = _turn(self.agent, self.seed, self.state, message.view(np.int32))
        return _snapshot(self.agent, self.state, stop), episodes

    def position(self) -> dict[str, Any]:
        observation = np.asarray(self.observation).tolist()
        return {"environment": self.environment.position(), "observation": observation, "total": self.total}

    def restore(self, position: Any) -> bool:
        if restored := self.environment.restore(position["environment"]):
            self.observation, self.total = np.array(position["observation"], np.float32), position["total"]
        return restored

    def close(self) -> None:
        self.environment.close()
