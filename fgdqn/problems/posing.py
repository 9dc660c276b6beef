"""A problem as its criterion poses it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.problems.catalog import MOST_OUTCOMES
from fgdqn.problems.mdp import FiniteMDP
from fgdqn.problems.problem import Dynamics, HostEnvironment, Problem

_posed: WeakKeyDictionary[Problem, dict[bool, Problem | None]] = WeakKeyDictionary()  # None where it stays as it is


def is_total(criterion: object, gamma: object) -> bool:
    """Whether rewards are added up with no discount. The average criterion has a gamma of 1 too."""
    return gamma == 1 and criterion != "average"


def posed(problem: Problem, criterion: object, gamma: object) -> Problem:
    """For a long-run average, a termination leads to a new start. For a total, an absorbing state is an end."""
    average = criterion == "average"
    if problem.log or not (average or is_total(criterion, gamma)):
        return problem
    known = _posed.setdefault(problem, {})
    if average not in known:
        known[average] = _restarting(problem) if average else _ending(problem)
    return known[average] or problem


def _ending(problem: Problem) -> Problem | None:
    mdp = problem.mdp and problem.mdp.with_absorbing_ends()
    if mdp is None or mdp is problem.mdp:
        return None
    return problem.with_model(mdp) if problem.simulator else replace(problem, mdp=mdp)


def _restarting(problem: Problem) -> Problem | None:
    if mdp := problem.simulator:
        return problem.with_model(_restarting_model(mdp)) if mdp.endings.any() else None
    return replace(
        problem,
        deterministic=False,  # the start may be random
        solved_return=None,
        mdp=problem.mdp and _restarting_model(problem.mdp),
        dynamics=partial(_restarting_dynamics, problem.dynamics) if problem.dynamics else None,
        host=partial(RestartingHost, problem.host) if problem.host else None,
        vector=None,
    )


def _restarting_model(mdp: FiniteMDP) -> FiniteMDP:
    """Each outcome that terminates becomes one for each start."""
    starts, ends = np.flatnonzero(mdp.start), mdp.endings
    copies = np.where(ends, len(starts), 1)
    if (outcomes := int(copies.sum())) > MOST_OUTCOMES:
        raise Refusal(
            f"With a new start after each termination this model has {outcomes:,} entries, above the limit of "
            f"{MOST_OUTCOMES:,}. Give it fewer start states, or use criterion=discounted gamma=1."
        )
    source = np.repeat(np.arange(len(copies)), copies)
    restarts, successor, probability = ends[source], mdp.successor[source], mdp.probability[source]
    successor[restarts] = np.tile(starts, ends.sum())
    probability[restarts] *= mdp.start[successor[restarts]]
    return replace(
        mdp,
        pair=mdp.pair[source],
        successor=successor,
        probability=probability,
        reward=mdp.reward[source],
        terminated=mdp.terminated[source] & ~restarts,
    )


def _restarting_dynamics(make: Callable[[], Dynamics]) -> Dynamics:
    from fgdqn.problems.restarting import Restarting  # imports JAX

    return Restarting(make())


class RestartingHost:
    """A HostEnvironment that resets where the one inside terminates."""

    def __init__(self, make: Callable[[int], HostEnvironment], seed: int) -> None:
        self._inner = make(seed)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool]:
        observation, reward, terminated, truncated = self._inner.step(action)
        if terminated:
            return self._inner.reset(), reward, False, False
        return observation, reward, False, truncated
