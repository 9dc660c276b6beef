"""Stepping a Gymnasium environment, and finding a moment of it again without pickling it."""

import json
from collections import deque
from copy import deepcopy
from dataclasses import dataclass, field
from struct import pack
from typing import Any
from zlib import crc32

import numpy as np

from fgdqn.problems.gym import spaces
from fgdqn.problems.gym.making import make

RESET = -1  # a move that is not an action
SHORTEST_STRETCH = 200  # moves; a replay of fewer could match by luck
LONGEST_STRETCH = 100_000


@dataclass
class _Stretch:
    """Whole episodes, with all that is needed to play them again."""

    generator: str | None  # its state before the first reset; None where that reset is the seeded one
    checksum: int
    moves: list[int] = field(default_factory=list)


class GymEnvironment:
    """A HostEnvironment. It keeps its latest moves, and a checksum of every observation and reward."""

    def __init__(self, env_id: str, kwargs: dict[str, Any], seed: int) -> None:
        self._env = make(env_id, kwargs)
        self._encode = spaces.encoder(self._env.observation_space)
        self._actions = spaces.actions(self._env.action_space)
        self._mutable_actions = not isinstance(self._actions[0], int)
        self._begin(int(seed), _Stretch(None, 0))

    def _begin(self, seed: int, stretch: _Stretch) -> None:
        self._seed, self._checksum, self._stretches = seed, stretch.checksum, deque([stretch], maxlen=2)

    def _generator(self) -> str:
        """As text, because not every format holds the state's 128-bit integers."""
        return json.dumps(self._env.np_random.bit_generator.state, default=np.ndarray.tolist)

    def reset(self) -> np.ndarray:
        if len(self._stretches[-1].moves) >= SHORTEST_STRETCH:
            self._stretches.append(_Stretch(self._generator(), self._checksum))
        stretch = self._stretches[-1]
        first = stretch.generator is None and not stretch.moves
        observation, _ = self._env.reset(seed=self._seed if first else None)
        return self._record(RESET, observation, 0.0)

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool]:
        chosen = deepcopy(self._actions[action]) if self._mutable_actions else self._actions[action]
        observation, paid, terminated, truncated, _ = self._env.step(chosen)
        reward = float(paid.item() if isinstance(paid, np.ndarray) else paid)
        return self._record(int(action), observation, reward), reward, bool(terminated), bool(truncated)

    def _record(self, move: int, observation: Any, reward: float) -> np.ndarray:
        encoded = self._encode(observation)
        self._checksum = crc32(encoded.data, crc32(pack("d", reward), self._checksum))
        if len(moves := self._stretches[-1].moves) < LONGEST_STRETCH:
            moves.append(move)
        return encoded

    def position(self) -> dict[str, Any]:
        whole = [stretch for stretch in self._stretches if len(stretch.moves) < LONGEST_STRETCH]
        position: dict[str, Any] = {"seed": self._seed, "checksum": self._checksum}
        if whole and whole[-1] is self._stretches[-1]:
            position["since"] = {"generator": whole[0].generator, "checksum": whole[0].checksum}
            position["moves"] = [move for stretch in whole for move in stretch.moves]
        return position

    def restore(self, position: dict[str, Any]) -> bool:
        if "moves" in position and self._replay(position):
            return True
        # A new seed, or the run would meet its first episodes again.
        seed = np.random.SeedSequence([position["seed"], position["checksum"]]).generate_state(1)[0]
        self._begin(int(seed), _Stretch(None, 0))
        return False

    def _replay(self, position: dict[str, Any]) -> bool:
        stretch = _Stretch(**position["since"])
        self._begin(position["seed"], stretch)
        if stretch.generator is not None:
            self._env.reset(seed=self._seed)  # whatever else the environment derives from its seed
            self._env.np_random.bit_generator.state = json.loads(stretch.generator)
        ended = False
        for move in position["moves"]:
            if move == RESET:
                self.reset()
            elif ended:  # the replay has gone astray, and the environment need not allow another step
                return False
            ended = move != RESET and any(self.step(move)[2:])
        return bool(self._checksum == position["checksum"])

    def close(self) -> None:
        self._env.close()
