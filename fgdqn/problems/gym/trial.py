"""A few random steps before anything is written, which find an environment's errors, masks and frame stack."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.problems.broken import BadValue
from fgdqn.problems.gym.generators import isolated
from fgdqn.problems.gym.grids import grid_facts
from fgdqn.problems.gym.host import GymEnvironment
from fgdqn.problems.gym.images import image_facts
from fgdqn.problems.gym.making import explain
from fgdqn.problems.gym.mask_search import Found, MaskSettings, find_masks
from fgdqn.problems.gym.masks import MaskSource
from fgdqn.problems.gym.raw_rewards import find_rescaler
from fgdqn.problems.gym.usable import unusable_parts
from fgdqn.problems.parts import Parts
from fgdqn.problems.recurrence import may_recur, pays_rarely

TRIAL_STEPS = 50
MASK_STEPS = 1000  # in which two masks for one state would show, and most codes of a grid


class Host(NamedTuple):
    make: Callable[[int], GymEnvironment]  # from a seed
    masks: MaskSource | None
    numbered: bool  # False if one observation comes with several masks, since it is then not the whole state
    facts: dict[str, Any]  # the fields of a Problem that the trial has shown


class _Played(NamedTuple):
    checksum: int  # of all that the environment returned
    masks: set[tuple[int | None, bytes]]  # each with its state, where states are finite
    steps: list[tuple[np.ndarray, np.ndarray]]  # each observation with its successor
    rewards: list[float]

    @property
    def observations(self) -> np.ndarray:
        return np.stack([after for _, after in self.steps])


def tried_host(env_id: str, kwargs: dict[str, Any], parts: Parts, settings: MaskSettings | None) -> Host:
    with _refusing_errors(env_id), isolated(env_id, kwargs) as (env, generators):
        masks = generators.call(find_masks, env, env_id, settings) if settings and parts.discrete_sizes else None
        source = masks.source if masks else None
        play = partial(_play, env_id, kwargs, parts, masks)
        first, second = play(TRIAL_STEPS), play(TRIAL_STEPS)
        by_state = play(MASK_STEPS).masks if any(state is not None for state, _ in first.masks) else set()
        facts = image_facts(env.observation_space, first.steps)
        facts |= grid_facts(env.observation_space, first.observations, lambda: play(MASK_STEPS).observations)
        facts |= {"may_recur": may_recur(first.steps), "pays_rarely": pays_rarely(first.rewards)}
        left_out = unusable_parts(env.observation_space).values()
        rescaler = generators.call(find_rescaler, env, generators, source)
    for part in left_out:
        warnings.warn(
            f"The agent does not see {part}, which cannot be turned into numbers. "
            "If the task depends on it, encode it with a wrapper in env.wrappers.",
            stacklevel=3,
        )
    if first.checksum != second.checksum:
        warnings.warn(
            f"{env_id} gave two different runs from one seed, so results will not repeat. "
            "Call super().reset(seed=seed) in its reset, and draw every random number from self.np_random.",
            stacklevel=3,
        )
    numbered = len(by_state) == len(dict(by_state))
    make = partial(GymEnvironment, env_id, kwargs, rescaler=rescaler, masks=masks, numbered=numbered)
    return Host(make, source, numbered, facts)


def _play(env_id: str, kwargs: dict[str, Any], parts: Parts, masks: Found | None, steps: int) -> _Played:
    with closing(GymEnvironment(env_id, kwargs, seed=0, masks=masks)) as env:
        step, shown, pairs, rewards = 0, set(), [], []
        try:
            observation = env.reset()
            for draw in np.random.default_rng(0).integers(parts.count, size=steps):
                step += 1
                if env.allowed is not None:
                    shown.add((None if observation.ndim else int(observation), env.allowed.tobytes()))
                before = observation
                observation, reward, terminated, truncated = env.step(parts.drawn(draw, env.allowed))
                pairs.append((before, observation))
                rewards.append(reward)
                if terminated or truncated:
                    observation = env.reset()
        except BadValue as bad:
            raise bad.blame(env_id, f"at step {step} of a trial") from None
        return _Played(env.position()["checksum"], shown, pairs, rewards)


@contextmanager
def _refusing_errors(env_id: str) -> Iterator[None]:
    try:
        yield
    except BadValue as bad:
        raise bad.blame(env_id, "in a trial") from None
    except Refusal:
        raise
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        raise Refusal(f"{env_id} needs a package that is not installed: {explain(error)} Install it.") from error
    except Exception as error:
        raise Refusal(
            f"{env_id} failed in a trial of its first steps: {explain(error)} reset(seed=, options=) must return "
            "(observation, info), and step (observation, reward, terminated, truncated, info), with observations "
            "from its observation_space."
        ) from error
