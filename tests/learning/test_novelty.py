"""Exploration by counts: the cells, the plan, whole runs, and where it is the default."""

import itertools
import math
from types import SimpleNamespace

import gymnasium
import jax
import numpy as np
import pytest
from sparse_tasks import combination_lock
from sweeping import differences, interrupted

import fgdqn
from fgdqn.learning.behaviors import Step
from fgdqn.learning.behaviors.novelty import Novelty
from fgdqn.learning.behaviors.novelty.cells import MEASURED_STEPS, Cells
from fgdqn.learning.behaviors.novelty.graph import DISCOUNT, Graph
from fgdqn.problems.problem import Problem
from fgdqn.problems.recurrence import may_recur
from fgdqn.results.exploration import first_reward

PLACES, ACTIONS = 20, 3


@jax.jit
def keys_of(observations):
    steps = observations[:-1], observations[1:]
    cells, _ = jax.lax.scan(lambda cells, step: (cells.measured(*step), None), Cells.unmeasured(2 * PLACES), steps)
    return jax.vmap(cells.key)(observations)


@pytest.mark.parametrize("noise", ["normal", "uniform", "bits", "on every entry"])
def test_a_cell_is_a_place_whatever_the_noise_and_the_units(noise):
    rng, places = np.random.default_rng(0), np.arange(MEASURED_STEPS + 1) % PLACES
    shape = len(places), PLACES
    extra = {"uniform": rng.random(shape), "bits": rng.integers(2, size=shape)}.get(noise, rng.normal(size=shape))
    one_hot = np.eye(PLACES)[places] + (noise == "on every entry") * rng.normal(0, 0.01, shape)
    stretch, shift = 10 ** rng.uniform(-3, 3, 2 * PLACES), rng.uniform(-10, 10, 2 * PLACES)
    keys = np.asarray(keys_of(np.float32(stretch * (np.hstack([one_hot, extra]) + shift))))
    assert len(set(zip(keys, places, strict=True))) == len(set(keys)) <= PLACES + 3  # a normal draw can be an outlier


def test_a_real_valued_position_falls_into_bins_of_eight_steps():
    observations = np.zeros((MEASURED_STEPS + 1, 2 * PLACES), np.float32)
    observations[:, 0] = np.random.default_rng(0).uniform(0.5, 1.5, len(observations)).cumsum()
    assert len(set(np.asarray(keys_of(observations)))) == pytest.approx(MEASURED_STEPS / 8, abs=2)


@jax.jit
def planned(graph, steps, keys):
    graph, _ = jax.lax.scan(lambda graph, step: (graph.counted(*step), None), graph, steps)
    graph = jax.lax.fori_loop(0, 1000, lambda turn, graph: graph.planned(turn), graph)
    return graph, jax.vmap(graph.novelty)(keys)


def test_the_plan_is_value_iteration_on_the_counted_successors():
    """A random walk to the right, whose last action is forbidden in even places. Far places are rarely tried."""
    rng, count = np.random.default_rng(0), 400
    x = np.minimum(rng.geometric(0.3, count) - 1, PLACES - 2)
    allowed = np.arange(ACTIONS) < ACTIONS - 1 + np.arange(PLACES)[:, None] % 2
    u, ended = rng.integers(allowed[x].sum(1)), rng.random(count) < 0.1
    y = np.maximum(x + rng.integers(-1, 2, count), 0)
    tries, moves = np.zeros((PLACES, ACTIONS)), np.zeros((PLACES, ACTIONS, PLACES))
    np.add.at(tries, (x, u), 1)
    np.add.at(moves, (x, u, y), ~ended)
    allowed[tries.sum(1) == 0] = True  # no mask has been seen there
    expected = np.zeros_like(tries)
    for _ in range(2000):
        expected = allowed * np.maximum(1 / (1 + tries) ** 2, DISCOUNT * moves @ expected.max(1) / tries.clip(1))

    steps = np.uint32(x), np.eye(ACTIONS, dtype=bool)[u], allowed[x], np.uint32(y), ended
    _, novelty = planned(Graph.empty(ACTIONS, PLACES), steps, np.arange(PLACES, dtype=np.uint32))
    np.testing.assert_allclose(np.max(novelty, 1), expected.max(1), rtol=1e-4)
    np.testing.assert_array_equal(np.argmax(novelty, 1), expected.argmax(1))

    steps = np.arange(count, dtype=np.uint32), *steps[1:3], np.arange(count, dtype=np.uint32), ended
    full, _ = planned(Graph.empty(ACTIONS, PLACES), steps, np.arange(PLACES, dtype=np.uint32))
    assert full.size <= PLACES + 2 and full.size + full.forgotten == count


def test_trips_come_back_to_an_ending_that_paid():
    """One state, in which every action ends the episode. Only action 1 pays, though it was tried the most."""
    behavior = Novelty(None, entries=1, states=1, parts=Problem("choice", ACTIONS).parts)
    knowledge, learn = behavior.init(), jax.jit(behavior.learn)
    for action in (0, 1, 1, 1, 2):
        x, allowed = np.int32(0), np.ones(ACTIONS, bool)
        knowledge = learn(knowledge, Step(x, allowed, action, (action == 1) - 0.5, x, np.True_))
    assert knowledge.graph.novelty(np.uint32(0)).argmax() == 1


def test_it_opens_a_lock_leaves_q_exact_and_resumes_exactly(tmp_path):
    combination_lock(tmp_path / "lock.npz", states=20)
    words = f"env=mdp env.path={tmp_path / 'lock.npz'} behavior=novelty steps=10000 log_every=500".split()
    (final,) = fgdqn.train(*words, folder=tmp_path / "whole").final().to_dict("records")
    assert final["cells"] == 20 and final["gap"] == 0 and final["value_error"] < 1e-3
    fgdqn.resume(interrupted(tmp_path / "cut", *words, chunks=3))
    assert differences(tmp_path / "whole", tmp_path / "cut") == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("env.id=Blackjack-v1", "novelty"),
        ("env.id=Blackjack-v1 behavior.epsilon=0.3", "epsilon_greedy"),
        ("env.id=Blackjack-v1 agent=sarsa", "epsilon_greedy"),
        ("env.id=Blackjack-v1 recipe=false", "epsilon_greedy"),
        ("env.id=FrozenLake-v1", "epsilon_greedy"),
        ("env.id=MountainCar-v0", "epsilon_greedy"),
    ],
)
def test_it_is_the_default_where_observations_come_again(line, expected):
    assert fgdqn.configure("env=gym", *line.split()).behavior.name == expected


def test_only_a_drifting_real_number_rules_out_recurrence():
    rng = np.random.default_rng(0)
    counter, noise, drift = np.float32(np.arange(51) / 7), rng.normal(size=(51, 30)), rng.random(51).cumsum()
    for entries, expected in (([counter, noise], True), ([counter, noise, drift], False)):
        rows = np.column_stack(entries)
        assert may_recur(list(itertools.pairwise(rows))) is expected


@pytest.mark.parametrize(
    ("returns", "step"),
    [([0, 0, 0.9], 30), ([-0.003, -0.001, 0.99], 30), ([-200, -200, -180], 30), ([0, 0, 0], math.inf), ([5, 5], 10)],
)
def test_the_first_reward(returns, step):
    episodes = {"return": np.array(returns), "step": 10 * np.arange(1, len(returns) + 1)}
    assert first_reward(SimpleNamespace(episodes=episodes)) == step


class Corridor(gymnasium.Env):
    """A one-hot place, which any action moves on. Each lap of `lap` steps pays once."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1, (PLACES,)), gymnasium.spaces.Discrete(ACTIONS)

    def __init__(self, lap):
        self.lap = lap

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = -1
        return self.step(0)[0], {}

    def step(self, action):
        self.time += 1
        return np.eye(PLACES, dtype=np.float32)[self.time % PLACES], float(self.time % self.lap == 0), False, False, {}


gymnasium.register("PayingCorridor-v0", Corridor, max_episode_steps=200)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("+env.kwargs.lap=100", (10, 5e-4)),
        ("+env.kwargs.lap=5", (3, 2e-3)),
        ("+env.kwargs.lap=100 memory=history", (3, 2e-3)),
    ],
)
def test_rare_rewards_get_long_returns_and_small_steps(line, expected):
    config = fgdqn.configure("env=gym", "env.id=PayingCorridor-v0", *line.split())
    assert (config.replay.n_step, config.optimizer.lr) == expected
