"""Stepping a Gymnasium environment, and restoring it on resume by playing its latest actions again."""

import json
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from struct import pack
from typing import Any
from zlib import crc32

import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.problems.broken import BadValue
from fgdqn.problems.gym import spaces, statistics
from fgdqn.problems.gym.action_space import Decoder, parts_of
from fgdqn.problems.gym.attributes import as_text
from fgdqn.problems.gym.checks import as_flag, as_reward
from fgdqn.problems.gym.generators import isolated
from fgdqn.problems.gym.mask_search import Found, refuse_late_mask
from fgdqn.problems.gym.masks import MaskReader
from fgdqn.problems.gym.raw_rewards import tap_inside
from fgdqn.problems.gym.remapping import with_own_masks
from fgdqn.problems.parts import Parts
from fgdqn.problems.problem import Statistics

RESET = -1  # a move that is not an action
SHORTEST_STRETCH = 200  # moves; a replay of fewer could match by luck
LONGEST_STRETCH = 100_000


@dataclass
class _Stretch:
    """Whole episodes, with all that is needed to play them again."""

    generator: str | None  # its state before the first reset; None where that reset is the seeded one
    checksum: int
    global_generators: dict[str, str] = field(default_factory=dict)  # the states of those in use, at the same moment
    statistics: Statistics = field(default_factory=dict)  # likewise
    moves: list[int | list[int]] = field(default_factory=list)


class GymEnvironment:
    """A HostEnvironment. It keeps its latest moves, and a checksum of every observation and reward."""

    def __init__(
        self,
        env_id: str,
        kwargs: dict[str, Any],
        seed: int,
        rescaler: str | None = None,
        masks: Found | None = None,  # None ignores them
        numbered: bool = True,
        parts: Parts | None = None,
    ) -> None:
        self._resources = ExitStack()
        self._env, self._globals = self._resources.enter_context(isolated(env_id, kwargs))
        self._tap = tap_inside(self._env, rescaler) if rescaler else None
        self._masks, self._read_mask = masks, None
        if masks and masks.source:
            self._env = with_own_masks(self._env, masks.source)
            self._read_mask = MaskReader(self._env, masks.source)
        self.raw_reward = 0.0
        self.observation = np.zeros(0)
        self._encode = spaces.encoder(self._env.observation_space, numbered)
        self.allowed: np.ndarray | None = None
        self._parts = parts or parts_of(self._env.action_space)
        self._decode = Decoder(self._env.action_space, self._parts)
        self._begin(int(seed), _Stretch(None, 0))

    def _begin(self, seed: int, stretch: _Stretch) -> None:
        self._seed, self._checksum, self._stretches = seed, stretch.checksum, deque([stretch], maxlen=2)
        self._globals.seed(seed)

    def _generator(self) -> str:
        """The state of `np_random` as text, because many JSON readers would round its 128-bit integers."""
        return as_text(self._env.np_random.bit_generator.state)

    def reset(self) -> np.ndarray:
        if len(self._stretches[-1].moves) >= SHORTEST_STRETCH:
            self._stretches.append(_Stretch(self._generator(), self._checksum, self._globals.used(), self.statistics()))
        stretch = self._stretches[-1]
        first = stretch.generator is None and not stretch.moves
        observation, info = self._globals.call(self._env.reset, seed=self._seed if first else None)
        self.allowed = self._mask(observation, info, ended=False)
        return self._record(RESET, observation, 0.0)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool]:
        if self.allowed is not None and not self.allowed[self._parts.one_hot(np.asarray(action))].all():
            raise Refusal(
                f"The observation {self.observation} came with two different action masks, which the trial had not "
                "seen. Add whatever decides the mask to the observation."
            )
        observation, reward, terminated, truncated, info = self._globals.call(self._env.step, self._decode(action))
        self.raw_reward = reward = as_reward(reward)
        if self._tap:
            self.raw_reward, self._tap.total = self._tap.total, 0.0
        encoded = self._record(list(map(int, action)) if self._parts.factored else int(action), observation, reward)
        if terminated is not False or truncated is not False:
            terminated, truncated = as_flag("terminated", terminated), as_flag("truncated", truncated)
        if not terminated:
            self.allowed = self._mask(observation, info, ended=truncated)
        elif self.allowed is not None:
            self.allowed = np.zeros_like(self.allowed)
        return encoded, reward, terminated, truncated

    def _mask(self, observation: Any, info: Any, ended: bool) -> np.ndarray | None:
        if self._read_mask is None:
            if self._masks and not ended and (info or self._masks.watched):
                refuse_late_mask(self._env, self._masks.watched, observation, info)
            return None
        allowed = self._read_mask(observation, info)
        if allowed is None:
            return np.ones(self._parts.count, bool)
        allowed = self._parts.allowed(allowed)
        if not ended and not allowed.any():
            raise BadValue("action mask", allowed, "allows no action, though the episode goes on")
        return allowed

    def _record(self, move: int | list[int], observation: Any, reward: float) -> np.ndarray:
        self.observation = encoded = self._encode(observation)
        self._checksum = crc32(pack("d", reward) + encoded.tobytes(), self._checksum)
        if len(moves := self._stretches[-1].moves) < LONGEST_STRETCH:
            moves.append(move)
        return encoded

    def statistics(self) -> Statistics:
        return statistics.read(self._env)

    def freeze(self, trained: Statistics, /) -> None:
        if trained:
            self._env = self._globals.call(statistics.Frozen, self._env, trained)
            self._globals.seed(self._seed)

    def position(self) -> dict[str, Any]:
        whole = [stretch for stretch in self._stretches if len(stretch.moves) < LONGEST_STRETCH]
        position: dict[str, Any] = {"seed": self._seed, "checksum": self._checksum}
        if whole and whole[-1] is self._stretches[-1]:
            position["since"] = {name: value for name, value in vars(whole[0]).items() if name != "moves"}
            position["moves"] = [move for stretch in whole for move in stretch.moves]
        if found := self.statistics():
            position["statistics"] = found
        return json.loads(as_text(position))

    def restore(self, position: dict[str, Any]) -> bool:
        with suppress(Refusal):  # training met no such error here, so the replay differs from it
            if "moves" in position and self._replay(position):
                return True
        # A new seed, or the run would meet its first episodes again.
        seed = np.random.SeedSequence([position["seed"], position["checksum"]]).generate_state(1)[0]
        stretch = _Stretch(None, 0, statistics=position.get("statistics", {}))
        self._go_to_start(int(seed), stretch)
        return False

    def _go_to_start(self, seed: int, stretch: _Stretch) -> None:
        self._begin(seed, stretch)
        if stretch.generator is not None or stretch.statistics:
            self._globals.call(self._env.reset, seed=seed)  # whatever else the environment derives from its seed
            self._globals.seed(seed)
            self._globals.restore(stretch.global_generators)
            statistics.write(self._env, stretch.statistics)
        if stretch.generator is not None:
            self._env.np_random.bit_generator.state = json.loads(stretch.generator)

    def _replay(self, position: dict[str, Any]) -> bool:
        self._go_to_start(position["seed"], _Stretch(**position["since"]))
        ended = False
        for move in position["moves"]:
            if move == RESET:
                self.reset()
            elif ended:  # the replay differs from training, and an ended episode must not be stepped
                return False
            ended = move != RESET and any(self.step(move)[2:])
        return bool(self._checksum == position["checksum"])

    def close(self) -> None:
        self._resources.close()
