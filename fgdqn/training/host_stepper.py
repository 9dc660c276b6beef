"""Moves one seed forward where the environment steps in Python. The agent is the compiled loop's."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fgdqn.core.schema import Config
from fgdqn.core.streams import by_stream, draw, draw_steps, host_seed
from fgdqn.core.transition import Outcome, Transition
from fgdqn.learning.agent import Agent
from fgdqn.learning.behaviors.actor import RANDOM_DRAWS
from fgdqn.metrics.returns import Episodes
from fgdqn.problems.broken import BadValue
from fgdqn.problems.gym.images import are_bytes
from fgdqn.problems.gym.vector import host_vector
from fgdqn.problems.problem import Problem, Statistics
from fgdqn.system.runtime import OPTIONS, QUICK
from fgdqn.training import exchange, loop
from fgdqn.training.sources import Source
from fgdqn.training.state import SeedState
from fgdqn.training.steppers import Stepper


class _Progress(NamedTuple):
    state: SeedState
    n: Array  # the first step of the vector step whose actions have been chosen
    shown: Array  # what they were chosen on
    drawn: Array  # the random bits of a block of vector steps
    used: Array  # of its rows


def _draws(agent: Agent) -> dict[str, int]:
    return {"exploration": agent.envs.count * RANDOM_DRAWS, **agent.random_draws}


def _draw_block(agent: Agent, seed: Array, first: Array) -> Array:
    """A row for each vector step: the bits for its updates, and those for choosing the actions that follow it."""
    draws = _draws(agent)
    drawn = draw_steps(seed, first + jnp.arange(loop.block_length(draws) + 1), draws)
    return jnp.hstack([drawn[1:, : draws["exploration"]], drawn[:-1, draws["exploration"] :]])


def _take_in(agent: Agent, state: SeedState, shown: Array) -> tuple[SeedState, Array]:
    """The observations as the agent takes them, from their numbers and any masks behind them."""
    learned, shape, axis = state.agent.learned, agent.observer.shape, agent.envs.axis
    if shape:
        return state, shown.reshape(*axis, *shape).astype(jnp.float32)
    shown = shown.reshape(*axis, -1)
    index = shown[..., 0].astype(jnp.int32)
    actions, masks = agent.q.actions.knowing(learned.allowed), shown[..., 1:] > 0
    actions = agent.envs.in_turn(lambda actions, shown: actions.noting(*shown), actions, (index, masks))
    return state._replace(agent=state.agent._replace(learned=learned._replace(allowed=actions.learned))), index


def _choose(agent: Agent, state: SeedState, shown: Array, n: Array, fresh: Array, bits: Array) -> SeedState:
    state, observation = _take_in(agent, state, shown)
    choice = agent.act(state.agent.learned, state.source, observation, fresh, n, agent.envs.shared_out(bits))
    return state._replace(source=choice)


@partial(jax.jit, donate_argnames="state", static_argnames="interrupted", compiler_options=QUICK)
def _begin(agent: Agent, seed: Array, state: SeedState, shown: Array, n: Array, interrupted: bool) -> SeedState:
    """New episodes from step n on, though earlier ones may have been `interrupted`."""
    if interrupted:
        state = state._replace(agent=state.agent._replace(buffer=agent.replay.cut_off(state.agent.buffer, n - 1)))
    bits = draw(seed, n // agent.envs.count, exploration=_draws(agent)["exploration"])
    return _choose(agent, state, shown, n, jnp.ones(agent.envs.axis, bool), bits["exploration"])


def _turn(agent: Agent, seed: Array, now: _Progress, message: dict[str, Array]) -> tuple[_Progress, Array]:
    """Learn from a vector step, then choose the next actions."""
    (state, n, before, drawn, used), (after, following) = now, message["shown"]
    is_used_up = jnp.int32(used == len(drawn))  # as a loop, since a condition would copy the bits at each step
    drawn = lax.fori_loop(0, is_used_up, lambda *_: _draw_block(agent, seed, n // agent.envs.count), drawn)
    used = used * (1 - is_used_up)
    bits, terminated, truncated = by_stream(drawn[used], _draws(agent)), message["terminated"], message["truncated"]

    state, observation = _take_in(agent, state, before)
    state, successor = _take_in(agent, state, after)
    outcome, explored = Outcome(message["reward"], successor, terminated > 0), jnp.zeros(agent.envs.axis, bool)
    transition = Transition(observation, state.source["action"], outcome, truncated > terminated, explored=explored)
    state = loop.absorb(agent, state, agent.envs.each(agent.experienced)(transition, state.source), n, bits)

    n += agent.envs.count
    state = _choose(agent, state, following, n, terminated + truncated > 0, bits["exploration"])
    return _Progress(state, n, following, drawn, used + 1), state.source["action"]


@partial(jax.jit, donate_argnames="now", static_argnames="layout", compiler_options=OPTIONS)
def _turns(agent: Agent, seed: Array, now: _Progress, link: exchange.Link, layout: np.dtype) -> tuple[_Progress, Array]:
    return exchange.take_turns(partial(_turn, agent, seed), now, link, layout)


_snapshot = jax.jit(loop.snapshot, compiler_options=QUICK)


class HostStepper(Stepper):
    """With parallel environments, its observations, actions and returns have an entry for each."""

    def __init__(self, config: Config, problem: Problem, agent: Agent, source: Source | None, seed: Array) -> None:
        super().__init__(config, problem, agent, source, seed)
        self.environment = host_vector(problem, host_seed(int(seed), "problem"), config.envs)
        self.observation: np.ndarray | None = None
        self.total: Any = 0.0
        self._reached: _Progress | None = None  # by the last chunk. Building it anew takes half a millisecond
        self._as_bytes = agent.replay.frames is not None and problem.gives_bytes

    def advance(self, first: int, stop: int) -> tuple[loop.Snapshot, Episodes]:
        if self.observation is None:
            self.observation, self.total = self._reset(first), 0.0
            self.state = _begin(self.agent, self.seed, self.state, self.observation, first, interrupted=first > 0)
        episodes: Episodes = []
        if first < stop:
            shown = self.observation.astype(np.uint8 if self._as_bytes else np.float32)
            number, flag = (np.float32, self.agent.envs.axis), (np.uint32, self.agent.envs.axis)
            both = shown.dtype.type, (2, *shown.shape)  # the successor, and what follows once episodes have restarted
            message = exchange.blank_message(reward=number, terminated=flag, truncated=flag, shown=both)
            action, program = np.asarray(self.state.source["action"]), partial(_turns, self.agent, self.seed)
            host = self._play(range(first, stop, self.config.envs), action.tolist(), message, episodes)
            now = (self._reached or self._progress(first, shown))._replace(state=self.state)
            self._reached = exchange.run(program, now, host, message, action.shape)
            self.state = self._reached.state
        return _snapshot(self.agent, self.state, stop), episodes

    def _progress(self, n: int, shown: np.ndarray) -> _Progress:
        """Before any bits have been drawn."""
        draws = _draws(self.agent)
        drawn = np.zeros((loop.block_length(draws), sum(count + count % 2 for count in draws.values())), np.uint32)
        return _Progress(
            self.state, *jax.device_put((np.int32(n), shown, drawn, np.int32(len(drawn))), self.seed.device)
        )

    def _play(self, steps: range, action: Any, message: np.ndarray, episodes: Episodes) -> exchange.Host:
        """Plays the vector steps that begin with these steps, and adds the episodes that end."""
        count, clips = steps.step, self.config.env.clip_rewards
        rewards, terminations, truncations, shown = (
            message[name] for name in ("reward", "terminated", "truncated", "shown")
        )
        for n in steps:
            try:
                successor, reward, terminated, truncated = self.environment.step(action)
                shown[...] = self.observation = self._shown(successor)
            except BadValue as bad:
                moment = f"at step {n + 1}" if count == 1 else f"in one of the steps {n + 1} to {n + count}"
                raise bad.blame(self.problem.name, f"{moment} of training") from None
            rewards[...] = np.clip(reward, -1, 1) if clips else reward
            terminations[...], truncations[...], ended = terminated, truncated, terminated | truncated
            self.total = self.total + self.environment.raw_reward
            if ended if count == 1 else ended.any():
                returns = [(0, self.total)] if count == 1 else zip(ended.nonzero()[0], self.total[ended], strict=True)
                episodes += [(n + 1 + int(index), float(total)) for index, total in returns]
                shown[1] = self.observation = self._reset(n + count)
                self.total = self.total - ended * self.total
            action = yield

    def _reset(self, steps: int) -> np.ndarray:
        try:
            return self._shown(self.environment.reset())
        except BadValue as bad:
            raise bad.blame(self.problem.name, f"in the reset after step {steps} of training") from None

    def _shown(self, observation: np.ndarray) -> np.ndarray:
        """The latest observation with its mask behind it. Replay's must allow an action even at an episode's end."""
        if (allowed := self.environment.allowed) is not None:
            if self.agent.replay.shape:
                allowed = allowed | ~allowed.any(-1, keepdims=True)
            observation = np.concatenate([observation.reshape(*allowed.shape[:-1], -1), allowed], -1, dtype=np.float32)
        if self._as_bytes and not are_bytes(observation):
            raise BadValue("observation", observation, "is not made of bytes, as its observation_space says")
        return observation.astype(np.uint8, copy=False) if self._as_bytes else observation

    def _revalue(self, factor: float) -> None:
        """The next vector step's actions have been chosen already."""
        super()._revalue(factor)
        self.state = self.state._replace(source=self.state.source | {"value": self.state.source["value"] * factor})

    def statistics(self) -> Statistics:
        return self.environment.statistics()

    def position(self) -> dict[str, Any]:
        return {"environment": self.environment.position(), "total": np.asarray(self.total).tolist()}

    def restore(self, position: Any) -> bool:
        if restored := self.environment.restore(position["environment"]):
            self.observation, self.total = self._shown(self.environment.observation), position["total"]
        return restored

    def close(self) -> None:
        self.environment.close()
