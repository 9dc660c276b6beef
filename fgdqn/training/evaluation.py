"""Plays the greedy policy, on a random stream and an environment of its own."""

import math
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fgdqn.core.greedy import greedy_action, masked
from fgdqn.core.streams import draw, host_seed
from fgdqn.learning.greedy_policy import GreedyPolicy
from fgdqn.metrics.returns import USUAL_CAP, Evaluation
from fgdqn.problems.broken import BadValue
from fgdqn.problems.problem import LONGEST_EPISODE, Dynamics, HostEnvironment, Problem, Statistics
from fgdqn.problems.restarting import Restarting
from fgdqn.system.runtime import OPTIONS, REPEATABLE
from fgdqn.training import bad_values, exchange, seed_batch

EPISODES_PER_CUT = 20  # under the automatic cap, a host stops when one in so many of its episodes has been cut off
KNOWN_BYTES, ENTRY_BYTES = 2**24, 128  # for the observations whose actions a host keeps, and Python's own for each

_Episode = tuple[float, int, bool, bool]  # what it earned, in how many steps, and terminated and truncated
_Steps = Generator[tuple[int, int], Any, None]  # it gives the episode and the step, from 0, and is sent the action


@partial(jax.jit, static_argnames="layout", compiler_options=OPTIONS)
def _greedy_turns(policy: GreedyPolicy, state: Array, link: exchange.Link, layout: np.dtype) -> tuple[Array, Array]:
    """For one episode at a time on the host."""

    def turn(state: Array, message: dict[str, Array]) -> tuple[Array, Array]:
        state = jnp.where(message["first"], policy.begin(1), state)
        values, memories = policy.values(state, message["observation"][None])
        if "allowed" in message:
            values = masked(values, policy.q.actions.arranged(message["allowed"][None] > 0, False))
        actions = greedy_action(values)
        return policy.next_states(actions, memories), actions[0]

    return exchange.take_turns(turn, state, link, layout)


@dataclass(frozen=True)
class Evaluator:
    problem: Problem
    dynamics: Dynamics | None
    policy: GreedyPolicy
    statistics: Statistics  # as training had them
    seed: int
    name: str = "evaluation"  # for errors
    at_random: bool = False  # play every allowed action alike, in place of the greedy one

    def evaluate(self, episodes: int, cap: int, patient: bool = True) -> Evaluation:
        """Only waiting tells a long episode from one that never ends, so the automatic cap is rationed.

        Episodes get USUAL_CAP steps first. A `patient` evaluation then tries again with the whole cap.
        """
        if self.problem.time_limit or cap != LONGEST_EPISODE:
            return self._play(episodes, cap, most_cut_off=episodes)
        usual = self._play(episodes, USUAL_CAP, most_cut_off=math.ceil(episodes / EPISODES_PER_CUT))
        if usual.cut_off and patient:
            longer = self._play(episodes, cap, most_cut_off=1)
            if not longer.cut_off:
                return longer
        return usual

    def _play(self, episodes: int, cap: int, most_cut_off: int) -> Evaluation:
        if self.dynamics is not None:
            return self._play_compiled(episodes, cap)
        assert self.problem.host
        played: list[_Episode] = []
        with closing(self.problem.host(host_seed(self.seed, "evaluation"))) as environment:
            environment.freeze(self.statistics)
            steps = self._steps(environment, played, episodes, cap, most_cut_off)
            (self._act_at_random if self.at_random else self._act_greedily)(environment, steps)
        returns, lengths, terminated, truncated = map(np.array, zip(*played, strict=True))
        return Evaluation(returns, lengths, int(np.sum(~(terminated | truncated))), cap, int(terminated.sum()))

    def _steps(
        self, environment: HostEnvironment, played: list[_Episode], episodes: int, cap: int, most_cut_off: int
    ) -> _Steps:
        """Adds each episode to `played`."""
        cut_off = 0
        while len(played) < episodes and cut_off < most_cut_off:
            step, earned, terminated, truncated = 0, 0.0, False, False
            try:
                environment.reset()
                while step < cap and not (terminated or truncated):
                    action = yield len(played), step
                    step += 1
                    _, _, terminated, truncated = environment.step(action)
                    earned += environment.raw_reward
            except BadValue as bad:
                raise self._blame(bad, len(played) + 1, step) from None
            played.append((earned, step, terminated, truncated))
            cut_off += not (terminated or truncated)

    def _act_at_random(self, environment: HostEnvironment, steps: _Steps) -> None:
        with suppress(StopIteration):
            episode, step = next(steps)
            while True:
                if not step:
                    generator = np.random.default_rng([self.seed, episode + 1])
                action = self.problem.parts.best(generator.random(self.problem.actions), environment.allowed)
                episode, step = steps.send(action.tolist())

    def _act_greedily(self, environment: HostEnvironment, steps: _Steps) -> None:
        _, step = next(steps)
        shown, policy = environment.observation, self.policy.unmasked()
        mask = {} if environment.allowed is None else {"allowed": (np.uint32, environment.allowed.shape)}
        message = exchange.blank_message(first=(np.uint32, ()), **mask, observation=(shown.dtype.type, shown.shape))

        room = 0 if policy.observer.has_memory else KNOWN_BYTES // (message.nbytes + ENTRY_BYTES)

        def host(step: int) -> exchange.Host:
            """Without a memory, an observation that comes again needs no second pass through the network."""
            first, observation = message["first"], message["observation"]
            known: dict[bytes, Any] = {}
            with suppress(StopIteration):
                while True:
                    first[...], observation[...] = not step, environment.observation
                    if mask:
                        message["allowed"] = environment.allowed
                    if (action := known.get(seen := message.tobytes())) is None:
                        action = yield
                        if len(known) < room:
                            known[seen] = action
                    _, step = steps.send(action)

        state = jax.device_put(policy.begin(1), policy.theta.device)
        exchange.run(partial(_greedy_turns, policy), state, host(step), message, self.problem.parts.shape)

    def _play_compiled(self, episodes: int, cap: int) -> Evaluation:
        # A long-run average takes no time limit, which would leave only the first steps in it.
        limit = math.inf if isinstance(self.dynamics, Restarting) else self.problem.time_limit or math.inf
        seed = np.uint32(self.seed)
        shared = {"cap": np.int32(min(cap, limit)), "at_random": np.bool_(self.at_random), "episodes": episodes}
        played = seed_batch.call(_side_by_side, self.dynamics, self.policy, seed, **shared)
        last = jax.device_get(played)
        if found := bad_values.first(last.bad, self.problem.states):
            index, bad = found
            raise self._blame(bad, index + 1, int(last.steps))
        running = int(last.running.sum())
        cut_off = running if cap < limit else 0  # reaching the time limit is an episode's own end
        return Evaluation(np.array(last.totals, float), np.array(last.lengths), cut_off, cap, episodes - running)

    def _blame(self, bad: BadValue, episode: int, step: int) -> Exception:
        return bad.blame(self.problem.name, f"at step {step} of episode {episode} of the {self.name}")


class _Progress(NamedTuple):
    steps: Array
    worlds: Any
    states: Any  # the policy's
    running: Array
    totals: Array
    lengths: Array
    bad: Array  # at the latest step


@partial(jax.jit, static_argnames="episodes", compiler_options=REPEATABLE)
def _side_by_side(
    dynamics: Dynamics, policy: GreedyPolicy, seed: Array, cap: int, at_random: bool, episodes: int
) -> _Progress:
    q, policy, observe = policy.q, policy.for_many_steps(), jax.vmap(dynamics.observe)

    def bits(t: Array | int) -> Array:
        return draw(seed, t, evaluation=episodes * dynamics.random_draws)["evaluation"].reshape(episodes, -1)

    def random_actions(t: Array, values: Array) -> Array:
        return q.actions.random(draw(seed, t, random_play=episodes)["random_play"], values)

    def goes_on(now: _Progress) -> Array:
        return (now.steps < cap) & now.running.any() & ~now.bad.any()

    def step(now: _Progress) -> _Progress:
        observations = observe(now.worlds)
        values, memories = policy.values(now.states, observations)
        actions = lax.cond(at_random, partial(random_actions, now.steps), q.actions.greedy, values)
        worlds, rewards, terminated = jax.vmap(dynamics.step)(now.worlds, actions, bits(now.steps))
        bad = jax.vmap(partial(bad_values.find, states=policy.observer.states))(observations, rewards, observe(worlds))
        totals = now.totals + jnp.where(now.running, rewards, 0)
        bad = jnp.where(now.running[:, None], bad, 0)
        states, running = policy.next_states(actions, memories), now.running & ~terminated
        return _Progress(now.steps + 1, worlds, states, running, totals, now.lengths + now.running, bad)

    worlds, no_bad = jax.vmap(dynamics.reset)(bits(-1)), jnp.zeros((episodes, bad_values.WIDTH))
    states, nothing = policy.begin(episodes), jnp.zeros(episodes)
    first = _Progress(jnp.int32(0), worlds, states, jnp.ones(episodes, bool), nothing, nothing.astype(int), no_bad)
    return lax.while_loop(goes_on, step, first)._replace(worlds=None, states=None)
