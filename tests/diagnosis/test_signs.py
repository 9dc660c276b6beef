"""The first line of a diagnosis, on a problem whose observations never recur."""

import gymnasium
import numpy as np
import pytest

import fgdqn
from fgdqn.diagnosis.folder import diagnose_folders

HEALTHY = "agent=dqn agent.target_period=10 network.hidden=[16] batch_size=4 steps=1000 eval_episodes=2"


class Drift(gymnasium.Env):
    """A point is pushed left or right for 20 steps, and pays the more the nearer it is to 0."""

    observation_space, action_space = gymnasium.spaces.Box(-9, 9, (1,)), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.uniform(-1, 1), 0
        return np.float32([self.place]), {}

    def step(self, action):
        self.place, self.steps = self.place + 0.2 * (action - self.np_random.random()), self.steps + 1
        return np.float32([self.place]), -abs(self.place), False, self.steps == 20, {}


@pytest.mark.parametrize(
    ("plant", "cause", "figure"),
    [
        ("optimizer.lr=1e-6", "optimization", "451 updates"),  # at every second step from the 100th
        ("agent.target_period=1000", "optimization", "made only 451"),
        ("gamma=0.5", "discount", "within 1 step, and an episode lasts 20"),
        ("network.hidden=[2]", "capacity", "a layer of 2 units"),
        ("behavior=fixed behavior.probabilities=[1,0]", "exploration", "taken 0.0%"),
    ],
)
def test_the_likely_cause_is_read_from_what_the_run_left(tmp_path, monkeypatch, plant, cause, figure):
    fgdqn.train(*HEALTHY.split(), *plant.split(), env=Drift, folder=tmp_path)
    monkeypatch.delattr("fgdqn.diagnosis.lab.run_jobs")  # so that any training would fail
    first = next(diagnose_folders([tmp_path]))
    assert first.text.startswith(f"Likely cause: {cause}.") and figure in first.text
