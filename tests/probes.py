"""Gymnasium environments whose Q is known. Use them as env.id=probes:NAME-v0."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Treadmill(gymnasium.Env):
    """One state that pays 1 for ever. Only a time limit ends it, so Q = 1 / (1 - gamma)."""

    observation_space, action_space, blank = spaces.Discrete(1), spaces.Discrete(2), 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.blank, {}

    def step(self, action):
        return self.blank, 1.0, False, False, {}


class Corridor(gymnasium.Env):
    """Three steps, then a termination in a state that looks like the first. Action 1 pays 1, action 0 nothing."""

    observation_space, action_space = spaces.Box(0, 2, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.place += 1
        return np.float32([self.place % 3]), float(action), self.place == 3, False, {}


class Doorway(gymnasium.Env):
    """Two states that lead to themselves, paying 0 and 1. Each step is truncated, and either state may begin."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        return self.side, {}

    def step(self, action):
        return self.side, float(self.side), False, True, {}


class Screen(Treadmill):
    """The same, seen as a blank image."""

    observation_space, blank = spaces.Box(0, 1, (6, 5, 2)), np.zeros((6, 5, 2), np.float32)


class JitteredForest(gymnasium.Env):
    """The forest of the paper's figure 3, seen through noise so that no two observations match.

    Each step is truncated and each episode begins at any age, so uniform actions draw all pairs evenly.
    """

    observation_space, action_space = spaces.Box(-0.5, 9.5, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = int(self.np_random.integers(10))
        return self._observe(), {}

    def step(self, action):
        reward = float(action * self.age)
        if action == 1:
            self.age = 0
        elif self.np_random.random() < 0.2:
            self.age = int(self.np_random.integers(self.age + 1))
        else:
            self.age = min(self.age + 1, 9)
        return self._observe(), reward, False, True, {}

    def _observe(self):
        return np.float32([self.age + self.np_random.uniform(-0.1, 0.1)])


gymnasium.register("Treadmill-v0", Treadmill, max_episode_steps=5)
for probe in (Corridor, Doorway, Screen, JitteredForest):
    gymnasium.register(f"{probe.__name__}-v0", probe)
