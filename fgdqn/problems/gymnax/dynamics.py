"""A gymnax environment, with any wrappers around it, as the compiled loop's Dynamics."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Space
from jax import Array

from fgdqn.core.errors import Refusal
from fgdqn.problems.gym.action_space import Decoder, parts_of
from fgdqn.problems.gymnax.masks import GymnaxMask
from fgdqn.problems.gymnax.restarts import without_restarts, wrapped
from fgdqn.problems.parts import Parts

State = tuple[Any, Array]  # gymnax's state, and the observation that came with it, which may be random


class Step(NamedTuple):
    """One step as the environment reports it."""

    state: State
    reward: Array
    done: Array
    truncated: Array | None  # None where gymnax has no `time` to read
    info: dict[str, Any]


@jax.tree_util.register_static
@dataclass(frozen=True)
class GymnaxDynamics:
    """Equal settings compare equal, and so share their compiled programs."""

    env_id: str
    settings: str
    env_class: type  # a notebook may define another class under the same id
    shape: tuple[int, ...]
    env: Any = field(compare=False, repr=False)
    params: Any = field(compare=False, repr=False)
    action_space: Space = field(compare=False)
    parts: Parts
    overridden: tuple[str, ...] = ()  # those of `step` and `reset` that are the user's own, and are run
    mask: GymnaxMask | None = None
    limit_ends_game: bool = False
    done_includes_limit: bool = False  # gymnax's older style
    may_recur: bool = False  # as in a Problem
    pays_rarely: bool = False  # likewise
    random_draws: ClassVar[int] = 2

    @classmethod
    def of(
        cls,
        env_id: str,
        kwargs: dict[str, Any],
        shape: tuple[int, ...],
        env: Any,
        params: Any,
        overrides: bool,
        actions: Space,
    ) -> Self:
        stepped = without_restarts(env, overrides)
        settings = repr(sorted(kwargs.items()))
        return cls(env_id, settings, type(env), shape, stepped, params, actions, parts_of(actions), stepped.overridden)

    def __getstate__(self) -> dict[str, Any]:
        """For another process. A wrapper goes as its class and attributes, since unpickling one would never end."""
        layers, inner = [], self.env
        while "_env" in vars(inner):
            layers.append((type(inner), vars(inner) | {"_env": None}))
            inner = inner._env
        return vars(self) | {"env": (layers, inner)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        layers, env = state["env"]
        for kind, attributes in reversed(layers):
            env = wrapped(kind, attributes, env)
        vars(self).update(state, env=env)

    def reset(self, bits: Array) -> State:
        observation, state = self.env.reset(_key(bits), self.params)
        return self._pack(state, observation)

    def step(self, state: State, action: Array, bits: Array) -> tuple[State, Array, Array]:
        step = self.raw_step(state, action, bits, self.params)
        terminated = step.done
        if self.limit_ends_game and step.truncated is not None:
            terminated |= step.truncated
        if self.done_includes_limit and not self.limit_ends_game:
            # The step is a termination only if it would also be one under a later limit.
            later = replace(self.params, max_steps_in_episode=2 * self.params.max_steps_in_episode)
            terminated &= self.raw_step(state, action, bits, later).done
        if self.mask is None:
            return step.state, step.reward, terminated
        # Compiled code cannot raise, but the loop stops at a reward that is not finite.
        had_a_choice = self.parts.has_a_choice(self.mask.allowed(self.env, state[0], self.params))
        return step.state, jnp.where(had_a_choice, step.reward, -jnp.inf), terminated

    def observe(self, state: State) -> Array:
        """With any mask behind the numbers, as replay stores it."""
        if self.mask is None:
            return state[1]
        return jnp.concatenate([state[1].ravel(), self.allowed(state)], dtype=jnp.float32)

    def allowed(self, state: State) -> Array:
        """Replay's mask must allow an action even at an episode's end, so an empty one allows all."""
        assert self.mask
        allowed = self.mask.allowed(self.env, state[0], self.params)
        return self.parts.from_side_by_side(allowed | ~self.parts.has_a_choice(allowed))

    def among_allowed(self, state: State, action: Array) -> Array:
        """The allowed action that a random one stands for, in a trial."""
        if self.parts.factored:
            scores = jax.random.uniform(jax.random.key(action), (self.parts.count,), minval=1, maxval=2)
            return self.parts.best(scores * self.allowed(state) if self.mask else scores)
        if self.mask is None:
            return action
        ranks = self.allowed(state).cumsum()
        return jnp.argmax(ranks > action % ranks[-1]).astype(jnp.int32)

    def raw_step(self, state: State, action: Array, bits: Array, params: Any) -> Step:
        action = Decoder(self.action_space, self.parts).traced(jnp.asarray(action))
        observation, after, reward, done, *_, info = self.env.step(_key(bits), state[0], action, params)
        if jnp.issubdtype(jnp.result_type(done), jnp.floating):
            raise Refusal(f"{self.env_id} gives `done` as a {jnp.result_type(done)} number. Make it a bool.")
        reward, done = jnp.asarray(reward, jnp.float32).reshape(()), jnp.asarray(done, bool).reshape(())
        return Step(self._pack(after, observation), reward, done, info.get("at_time_limit"), info)

    def check(self) -> Step:
        """Traces a reset and a step, so that a broken environment shows itself early. Gives the step's shapes."""
        bits, action = np.zeros(self.random_draws, np.uint32), jnp.zeros(self.parts.shape, jnp.int32)
        return jax.eval_shape(lambda bits: self.raw_step(self.reset(bits), action, bits, self.params), bits)

    def _pack(self, state: Any, observation: Array) -> State:
        """With no weak types, which would change from one step to the next."""
        given, declared = jnp.squeeze(observation).shape, self.env.observation_space(self.params).shape
        if given != tuple(length for length in declared if length != 1):
            raise Refusal(
                f"{self.env_id} gave an observation of shape {jnp.shape(observation)}, but its observation_space has "
                f"shape {declared}. Make the two agree."
            )
        if not self.shape:  # a fraction is no state, and the cast must not hide that
            observation = jnp.where(observation % 1 == 0, observation, -1)
        state = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)
        return state, jnp.asarray(observation, jnp.float32 if self.shape else jnp.int32).reshape(self.shape)


def _key(bits: Array) -> Array:
    return jax.random.wrap_key_data(bits, impl="threefry2x32")
