"""Finite models to reason with: the true one, or the one that some transitions make."""

from typing import NamedTuple

import numpy as np

from fgdqn.diagnosis.stored import Experience
from fgdqn.problems.countdown import Countdown
from fgdqn.problems.horizon import STATED_MODELS, unrolled_model
from fgdqn.problems.mdp import FiniteMDP
from fgdqn.problems.problem import Problem

DOUBT = 1e-6  # of the largest reward: an untried action loses a tie with a tried one


class Model(NamedTuple):
    mdp: FiniteMDP
    observations: np.ndarray  # for each state, as a network takes it


def visits(experience: Experience, shape: tuple[int, ...]) -> np.ndarray:
    """As (states, actions)."""
    pairs = np.ravel_multi_index((experience.observation, experience.action), shape)
    return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)


def empirical(experience: Experience, allowed: np.ndarray, start: np.ndarray, must_end: bool = False) -> FiniteMDP:
    """The model in which each outcome is as likely as it was frequent. Its rewards are means by successor."""
    shape = (*allowed.shape, len(allowed), 2)
    fields = experience.observation, experience.action, experience.next_observation, experience.terminated
    keys, index, counts = np.unique(np.ravel_multi_index(fields, shape), return_inverse=True, return_counts=True)
    state, action, successor, terminated = np.unravel_index(keys, shape)
    reward = np.bincount(index, experience.reward) / counts
    return _completed([state, action, successor, counts, reward, terminated > 0], allowed, start, must_end)


def counted(experience: Experience, mdp: FiniteMDP) -> tuple[np.ndarray, FiniteMDP]:
    """The visits, and the empirical model with this one's masks and start."""
    return visits(experience, mdp.allowed.shape), empirical(experience, mdp.allowed, mdp.start)


def counted_for_all_steps(experience: Experience, mdp: FiniteMDP) -> tuple[np.ndarray, FiniteMDP]:
    """The same for a learner with a horizon, for which a transition before the last step serves every step."""
    stated = STATED_MODELS[mdp]
    horizon, early = mdp.states // stated.states, experience.select(experience.observation < mdp.states - stated.states)
    bare = {name: getattr(early, name) % stated.states for name in ("observation", "next_observation")}
    times, model = counted(early._replace(**bare), stated)
    countdown = Countdown.of(Problem.from_mdp("empirical", model), horizon)
    return np.tile(times, (horizon, 1)), unrolled_model(model, countdown)


def starts(experience: Experience, states: int) -> np.ndarray:
    """How often an episode began in each state. Where none began, every visit counts."""
    begun = experience.observation[experience.begins]
    return np.bincount(begun if len(begun) else experience.observation, minlength=states)


def restricted(mdp: FiniteMDP, known: np.ndarray) -> FiniteMDP:
    """The model as far as the pairs in `known`, which is (states, actions), reveal it."""
    kept = known.ravel()[mdp.pair]
    outcomes = [*np.divmod(mdp.pair, mdp.actions), mdp.successor, mdp.probability, mdp.reward, mdp.terminated]
    return _completed([column[kept] for column in outcomes], mdp.allowed, mdp.start, must_end=False)


def _completed(outcomes: list[np.ndarray], allowed: np.ndarray, start: np.ndarray, must_end: bool) -> FiniteMDP:
    """An allowed pair with no outcome stays put and pays the least, so that no plan relies on it.

    If episodes `must_end` to have a value, it ends them instead, at the price of that reward for each state.
    """
    state, action, _, _, reward, _ = outcomes
    untried = allowed.copy()
    untried[state, action] = False
    x, u = np.nonzero(untried)
    least = reward.min(initial=0) - DOUBT * np.abs(reward).max(initial=0)
    idle = np.broadcast_arrays(x, u, x, 1, least * len(allowed) if must_end else least, must_end)
    columns = [np.concatenate(pair) for pair in zip(outcomes, idle, strict=True)]
    return FiniteMDP.from_outcomes((len(allowed), allowed.shape[1]), *columns, start=start)
