"""Atari games with the standard preprocessing, which ale-py's vector environment carries out."""

import warnings
from collections import deque
from typing import Any
from zlib import crc32

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from fgdqn.problems.problem import Statistics

Options = dict[str, Any]  # of ale-py's vector environment

STANDARD = {"frameskip": 4, "maxpool": True, "img_height": 84, "img_width": 84, "stack_num": 4, "noop_max": 30}
SCREEN = {"maxpool": False, "img_height": 210, "img_width": 160, "stack_num": 1, "grayscale": False}
PASSED_ON = ("game", "repeat_action_probability", "full_action_space", "max_num_frames_per_episode")
SERVED = (*PASSED_ON, "frameskip", "obs_type", "render_mode")
STRETCH = 4000  # steps after which a game is seeded anew, at its next end. That takes as long as 250 steps
PATIENCE = 500  # steps with no reward and no new picture, after which a game counts as stuck


def preprocessed(env: gymnasium.Env, given: dict[str, Any]) -> gymnasium.Env:
    """In place of an Atari game that shows its screen. Any other environment stays as it is."""
    kind, spec = type(env.unwrapped), env.spec
    if (
        (kind.__module__, kind.__name__) != ("ale_py.env", "AtariEnv")
        or spec is None
        or spec.kwargs.get("obs_type") == "ram"
    ):
        return env
    if lacking := [key for key, value in spec.kwargs.items() if key not in SERVED and value is not None]:
        warnings.warn(f"ale-py's preprocessing has no {lacking[0]}, so {spec.id} gives raw frames.", stacklevel=2)
        return env
    options = STANDARD | {key: value for key in PASSED_ON if (value := spec.kwargs.get(key)) is not None}
    if isinstance(given.get("frameskip"), int):
        options |= {"frameskip": given["frameskip"], "maxpool": given["frameskip"] > 1}
    if spec.max_episode_steps:
        options["max_num_frames_per_episode"] = spec.max_episode_steps * options["frameskip"]
    env.close()
    return AtariGame(options, env.render_mode)


def _games(options: Options, count: int) -> Any:
    from ale_py.vector_env import AtariVectorEnv

    return AtariVectorEnv(num_envs=count, autoreset_mode=AutoresetMode.SAME_STEP, reward_clipping=False, **options)


def _step(games: Any, actions: Any) -> tuple[np.ndarray, ...]:
    """The real next observations, rewards and both flags, and then what each game shows after its own reset."""
    shown, rewards, terminated, truncated, info = games.step(np.asarray(actions, np.int32).reshape(-1))
    ended = terminated | truncated
    successors = shown
    if ended.any():
        successors = shown.copy()
        successors[ended] = info["final_obs"][ended]
    return successors, rewards.astype(float), terminated, truncated, shown


class AtariGame(gymnasium.Env):
    """One game, with the observations that training has. To be filmed, a twin plays along in colour.

    A stuck game is truncated, since a greedy policy that never serves would only wait for the time limit.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(self, options: Options, render_mode: str | None = None) -> None:
        self.options, self.render_mode = options, render_mode
        self._game = _games(options, 1)
        self._twin = _games(options | SCREEN, 1) if render_mode else None
        self._screen: Any = None
        self._pictures: set[int] = set()  # the checksums of those since the last reward
        self._idle = 0
        self.observation_space, self.action_space = self._game.single_observation_space, self._game.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        is_first = self._np_random is None
        super().reset(seed=seed)
        self._pictures.clear()
        own_seed = int(self.np_random.integers(2**31)) if is_first or seed is not None else None
        if self._twin:
            self._screen = self._twin.reset(seed=own_seed)[0][0, 0]
        return self._game.reset(seed=own_seed)[0][0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._twin:
            self._screen = _step(self._twin, action)[0][0, 0]
        observation, reward, terminated, truncated, _ = (field[0] for field in _step(self._game, action))
        if reward:
            self._pictures.clear()
        picture = crc32(observation[-1])
        self._idle = self._idle + 1 if picture in self._pictures else 0
        self._pictures.add(picture)
        return observation, float(reward), bool(terminated), bool(truncated) or self._idle >= PATIENCE, {}

    def render(self) -> Any:
        return self._screen


class AtariVector:
    """A HostVector. ale-py cannot save its games, so it keeps the actions since each was last seeded."""

    allowed = None

    def __init__(self, options: Options, seed: int, count: int) -> None:
        self._games, self._seed, self._axis = _games(options, count), seed, (count,) if count > 1 else ()
        self._round = 0
        self._seeded_at = np.zeros(count, int)
        self._due = np.ones(count, bool)  # to be seeded by the next reset
        self._actions: deque[bytes] = deque()  # of each round since the earliest seeding
        self._shown: Any = None
        self.raw_reward: Any = 0.0

    @property
    def observation(self) -> np.ndarray:
        return self._shaped(self._shown)

    def reset(self) -> np.ndarray:
        if self._due.any():
            self._seed_games(self._due)
            self._seeded_at[self._due] = self._round
            while len(self._actions) > self._round - self._seeded_at.min():
                self._actions.popleft()
        return self.observation

    def step(self, action: Any) -> tuple[np.ndarray, Any, Any, Any]:
        successors, rewards, terminated, truncated, self._shown = _step(self._games, action)
        self._round += 1
        self._actions.append(np.asarray(action, np.uint8).tobytes())
        self._due = (terminated | truncated) & (self._round - self._seeded_at >= STRETCH)
        self.raw_reward = self._shaped(rewards)
        return self._shaped(successors), self.raw_reward, self._shaped(terminated), self._shaped(truncated)

    def _seed_games(self, chosen: np.ndarray) -> None:
        seeds = np.random.default_rng([self._seed, self._round]).integers(2**31, size=len(chosen))
        self._shown = self._games.reset(seed=seeds[chosen], options={"reset_mask": chosen})[0]

    def _shaped(self, array: np.ndarray) -> Any:
        return array if self._axis else array[0]

    def statistics(self) -> Statistics:
        return {}

    def position(self) -> dict[str, Any]:
        return {
            "round": self._round,
            "seeded_at": self._seeded_at.tolist(),
            "actions": b"".join(self._actions).hex(),
            "checksum": crc32(self._shown),
        }

    def restore(self, position: dict[str, Any]) -> bool:
        seeded_at = np.array(position["seeded_at"])
        actions = np.frombuffer(bytes.fromhex(position["actions"]), np.uint8).reshape(-1, len(seeded_at))
        self._round = int(seeded_at.min())
        self.reset()  # those that were seeded later play anything until then
        for action in actions:
            self.step(action)
            self._due = seeded_at == self._round
            self.reset()
        self._due = np.ones_like(self._due)
        return bool(crc32(self._shown) == position["checksum"])

    def close(self) -> None:
        self._games.close()
