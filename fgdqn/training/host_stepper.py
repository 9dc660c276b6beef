"""Moves one seed forward where the environment steps in Python. The agent is the compiled loop's."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fgdqn.core.runtime import OPTIONS
from fgdqn.core.schema import Config
from fgdqn.core.streams import by_stream, draw, draw_steps, host_seed
from fgdqn.core.transition import Outcome, Transition
from fgdqn.learning import behaviors
from fgdqn.learning.agent import Agent
from fgdqn.metrics.returns import Episodes
from fgdqn.networks.masking import noted
from fgdqn.problems.broken import BadValue
from fgdqn.problems.problem import Problem, Statistics
from fgdqn.training import loop
from fgdqn.training.packing import Packed, Packing
from fgdqn.training.sources import Source
from fgdqn.training.state import SeedState
from fgdqn.training.steppers import Stepper

BLOCK = 64  # steps whose random bits are drawn at once. Drawing them in each turn would double its cost


def _draws(agent: Agent) -> dict[str, int]:
    return {"exploration": behaviors.RANDOM_DRAWS, **agent.random_draws}


@jax.jit
def _draw_block(agent: Agent, seed: Array, first: Array) -> Array:
    """A row for each step n, as `_turn` needs it: its own bits, but the exploration bits of step n + 1."""
    drawn = draw_steps(seed, first + jnp.arange(BLOCK + 1), _draws(agent))
    return jnp.hstack([drawn[1:, : behaviors.RANDOM_DRAWS], drawn[:-1, behaviors.RANDOM_DRAWS :]])


def _take_in(agent: Agent, state: SeedState, shown: Array) -> tuple[SeedState, Array]:
    """The observation as replay holds it, from its numbers and any mask behind them."""
    learned, shape = state.agent.learned, agent.replay.shape
    if shape:
        return state, shown.reshape(shape)
    index = shown[0].astype(jnp.int32)
    if learned.allowed is not None:
        learned = learned._replace(allowed=noted(learned.allowed, index, shown[1:] > 0))
    return state._replace(agent=state.agent._replace(learned=learned)), index


def _choose(agent: Agent, state: SeedState, shown: Array, n: Array, fresh: Array, bits: Array) -> SeedState:
    last = state.source | {"repeats": jnp.where(fresh, 0, state.source["repeats"])}
    state, observation = _take_in(agent, state, shown)
    return state._replace(source=agent.act(state.agent, last, observation, n, bits))


@partial(jax.jit, donate_argnames="state")
def _begin(agent: Agent, seed: Array, state: SeedState, shown: Array, n: Array) -> SeedState:
    bits = draw(seed, n, exploration=behaviors.RANDOM_DRAWS)
    return _choose(agent, state, shown, n, jnp.bool_(True), bits["exploration"])


def _turn(agent: Agent, state: SeedState, message: Array) -> SeedState:
    """Learn from step n, then choose the next action. One array holds all that `HostStepper._step` has to say."""
    drawn = message[-sum(count + count % 2 for count in _draws(agent).values()) :]
    (n, action, terminated, truncated), bits = message[:4].astype(jnp.int32), by_stream(drawn, _draws(agent))
    numbers = message[4 : -len(drawn)].view(jnp.float32)
    reward, (before, after, following) = numbers[0], numbers[1:].reshape(3, -1)
    state, observation = _take_in(agent, state, before)
    state, successor = _take_in(agent, state, after)
    outcome, explored = Outcome(reward, successor, terminated > 0), state.source.get("explored", False)
    transition = Transition(observation, action, outcome, truncated > terminated, explored=explored)
    state = loop.absorb(agent, state, transition, n, bits)
    return _choose(agent, state, following, n + 1, terminated + truncated > 0, bits["exploration"])


@cache
def _packed_turn(of_agent: Packing, of_state: Packing) -> Callable[[Packed, Packed, np.ndarray], tuple[Packed, Array]]:
    """`_turn` as it is called at every step. It also gives the next action."""

    def turn(agent: Packed, state: Packed, message: Array) -> tuple[Packed, Array]:
        after = _turn(of_agent.unpack(agent), of_state.unpack(state), message)
        return of_state.pack(after), after.source["action"]

    return jax.jit(turn, donate_argnames="state", compiler_options=OPTIONS)


_snapshot = jax.jit(loop.snapshot)


class HostStepper(Stepper):
    def __init__(self, config: Config, problem: Problem, agent: Agent, source: Source | None, seed: Array) -> None:
        super().__init__(config, problem, agent, source, seed)
        assert problem.host
        self.environment = problem.host(host_seed(int(seed), "problem"))
        self.observation: np.ndarray | None = None
        self.total = 0.0
        of_agent, self._of_state = Packing.of(agent), Packing.of(self.state)
        self._turn = partial(_packed_turn(of_agent, self._of_state), of_agent.pack(agent))

    def advance(self, first: int, stop: int) -> tuple[loop.Snapshot, Episodes]:
        if self.observation is None:
            self.observation, self.total = self._reset(first), 0.0
            self.state = _begin(self.agent, self.seed, self.state, self.observation.ravel(), first)
        episodes: Episodes = []
        state, action = self._of_state.pack(self.state), self.state.source["action"]
        for base in range(first, stop, BLOCK):
            drawn = np.asarray(_draw_block(self.agent, self.seed, base))
            for n, bits in zip(range(base, stop), drawn, strict=False):
                message = self._step(n, self.observation, np.asarray(action).item(), bits, episodes)
                state, action = self._turn(state, message)
        self.state = self._of_state.unpack(state)
        return _snapshot(self.agent, self.state, stop), episodes

    def _step(self, n: int, observation: np.ndarray, action: int, bits: np.ndarray, episodes: Episodes) -> np.ndarray:
        """Steps the environment, and gives the message for `_turn`."""
        try:
            successor, reward, terminated, truncated = self.environment.step(action)
        except BadValue as bad:
            raise bad.blame(self.problem.name, f"at step {n + 1} of training") from None
        self.observation = successor = self._shown(successor)
        self.total += self.environment.raw_reward
        if terminated or truncated:
            episodes.append((n + 1, self.total))
            self.observation, self.total = self._reset(n + 1), 0.0
        numbers = np.concatenate([(reward,), observation, successor, self.observation], axis=None, dtype=np.float32)
        return np.concatenate([np.array([n, action, terminated, truncated], np.uint32), numbers.view(np.uint32), bits])

    def _reset(self, steps: int) -> np.ndarray:
        try:
            return self._shown(self.environment.reset())
        except BadValue as bad:
            raise bad.blame(self.problem.name, f"in the reset after step {steps} of training") from None

    def _shown(self, observation: np.ndarray) -> np.ndarray:
        """The latest observation with its mask behind it. Replay's must allow an action even at an episode's end."""
        allowed = self.environment.allowed
        if allowed is None:
            return observation
        if self.problem.shape and not allowed.any():
            allowed = ~allowed
        return np.concatenate([observation, allowed], axis=None, dtype=np.float32)

    def statistics(self) -> Statistics:
        return self.environment.statistics()

    def position(self) -> dict[str, Any]:
        observation = np.asarray(self.observation).tolist()
        return {"environment": self.environment.position(), "observation": observation, "total": self.total}

    def restore(self, position: Any) -> bool:
        if restored := self.environment.restore(position["environment"]):
            self.observation, self.total = np.array(position["observation"], np.float32), position["total"]
        return restored

    def close(self) -> None:
        self.environment.close()
