"""A courier on a grid of streets fetches a parcel from the depot, and takes it to the customer."""

import gymnasium
import numpy as np

SIZE, DEPOT, CUSTOMER = 7, (0, 6), (6, 0)
MOVES = (-1, 0), (1, 0), (0, -1), (0, 1)
FARE, FUEL = 30, 1


class Courier(gymnasium.Env):
    observation_space = gymnasium.spaces.MultiDiscrete([SIZE, SIZE, 2])  # row, column, and whether it has the parcel
    action_space = gymnasium.spaces.Discrete(len(MOVES))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.loaded = self.np_random.integers(SIZE, size=2), False
        return np.append(self.place, 0), {}

    def step(self, action):
        self.place = (self.place + MOVES[action]).clip(0, SIZE - 1)
        self.loaded |= tuple(self.place) == DEPOT
        delivered = self.loaded and tuple(self.place) == CUSTOMER
        return np.append(self.place, self.loaded), FARE * delivered - FUEL, delivered, False, {}


gymnasium.register("Courier-v0", Courier, max_episode_steps=100)
