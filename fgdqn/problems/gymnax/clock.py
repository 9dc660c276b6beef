"""Whether an environment's time limit is the game's own end, found by trial.

gymnax calls every limit a truncation. But where the observation or the reward shows that time is up, no episode goes
on from such a step, and a value bootstrapped from it rests on nothing (Pardo et al. 2018, Time Limits in
Reinforcement Learning).
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.problems.gymnax.dynamics import GymnaxDynamics, State, Step
from fgdqn.problems.recurrence import may_recur, pays_rarely

EPISODES = 16  # played side by side
MOST_STEPS = 10_000  # beyond these, a clock is taken to keep its pace
KEPT_STEPS = 128  # of all episodes together
TICK_TOLERANCE = 0.01  # for the rounding of a clock that adds up floats
TOLERANCE = 1e-4  # within which two observations or rewards are the same


@cache
def read_time_limit(dynamics: GymnaxDynamics, actions: int, limit: int) -> GymnaxDynamics:
    """The dynamics, told what its limit means, and what random play has shown."""
    trial = _Trial(dynamics, actions)
    steps = min(limit, MOST_STEPS)
    first, second, last = trial.play(steps, limit)
    ticks = jax.tree.map(partial(_tick, steps), first, second, last)

    limit_ends_game = False
    for states, time in ((first, 0), (last, steps)):  # a final payment may be zero in a first state
        limit_ends_game |= trial.shows_limit(_wind(states, ticks, -time), ticks, limit)
    done_includes_limit = bool(trial.step_to(limit, first, ticks).done.all())
    dynamics = replace(dynamics, may_recur=may_recur(trial.steps), pays_rarely=pays_rarely(trial.rewards))
    return replace(dynamics, limit_ends_game=limit_ends_game, done_includes_limit=done_includes_limit)


class _Trial:
    """A batch of episodes with random actions, the same in every process."""

    def __init__(self, dynamics: GymnaxDynamics, actions: int) -> None:
        self.dynamics, self.actions = dynamics, actions
        self.rng = np.random.default_rng(0)
        self.step = jax.jit(jax.vmap(self._step))
        self.fixed_draws = self.draw()
        self.steps: list[tuple[np.ndarray, np.ndarray]] = []  # the first observations, each with its successor
        self.rewards: list[float] = []

    def _step(self, state: State, action: jax.Array, bits: jax.Array) -> Step:
        action = self.dynamics.among_allowed(state, action)
        return self.dynamics.raw_step(state, action, bits, self.dynamics.params)._replace(info={})

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """An action and random bits for each episode."""
        bits = self.rng.integers(2**32, size=(EPISODES, self.dynamics.random_draws), dtype=np.uint32)
        return self.rng.integers(self.actions, size=EPISODES, dtype=np.int32), bits

    def play(self, steps: int, limit: int) -> tuple[State, State, State]:
        """The first, the second and the last states. Play goes on past a termination, since only clocks matter."""
        _, bits = self.draw()
        first = second = states = jax.jit(jax.vmap(self.dynamics.reset))(bits)
        running = np.ones(EPISODES, bool)
        for time in range(1, steps + 1):
            step = self.step(states, *self.draw())
            if len(self.steps) < KEPT_STEPS:
                self.steps += zip(np.asarray(states[1])[running], np.asarray(step.state[1])[running], strict=True)
            self.rewards += np.asarray(step.reward)[running].tolist()
            running &= ~np.asarray(step.done)
            if step.truncated is not None and np.any(np.asarray(step.truncated)[running] != (time == limit)):
                raise Refusal(
                    f"{self.dynamics.env_id} does not truncate its episodes after max_steps_in_episode={limit} steps. "
                    "Count state.time up by one from 0, and return any other end from step_env."
                )
            states = step.state
            if time == 1:
                second = states
        return first, second, states

    def step_to(self, time: int, states: State, ticks: Any) -> Step:
        """One step from states at time 0, with their clocks set so that it ends at `time`. All else stays the same."""
        return self.step(_wind(states, ticks, time - 1), *self.fixed_draws)

    def shows_limit(self, states: State, ticks: Any, limit: int) -> bool:
        """Whether the last step can look or pay as no step in the first half of an episode would.

        A cycle, such as the day of the week, does not: limit mod period is less than half of the limit.
        """

        def seen_at(time: int) -> np.ndarray:
            step = self.step_to(time, states, ticks)
            observations = np.asarray(step.state[1]).reshape(EPISODES, -1)
            return np.column_stack([observations, step.reward])

        at_limit, seen_earlier = seen_at(limit), np.zeros(EPISODES, bool)
        for time in range(min(limit // 2, MOST_STEPS) + 1):
            seen_earlier |= np.isclose(seen_at(time), at_limit, TOLERANCE, TOLERANCE, equal_nan=True).all(axis=1)
            if seen_earlier.all():
                return False
        return True


def _tick(steps: int, first: Any, second: Any, last: Any) -> np.ndarray:
    """What each step adds to the clocks in one array of the state, and 0 for its other entries.

    A clock is any number that moves at one steady pace in every episode, such as `time` or a count of days left.
    """
    if not jnp.issubdtype(first.dtype, jnp.number):
        return np.zeros(())
    first, second, last = (np.asarray(each, float) for each in (first, second, last))
    with np.errstate(invalid="ignore"):  # a state may hold infinities
        first_ticks, mean_ticks = second - first, (last - first) / steps
    tick = mean_ticks[0]
    steady = np.isclose([first_ticks, mean_ticks], tick, rtol=TICK_TOLERANCE, atol=0).all(axis=(0, 1))
    return np.where(steady & np.isfinite(tick), tick, 0)


def _wind(states: State, ticks: Any, steps: int) -> State:
    """The states with their clocks moved on by so many steps."""

    def wind(values: Any, tick: np.ndarray) -> Any:
        return (np.asarray(values) + steps * tick).astype(values.dtype) if tick.any() else values

    return jax.tree.map(wind, states, ticks)
