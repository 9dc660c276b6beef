"""The access-control queue of Sutton and Barto's "Reinforcement Learning", example 10.2."""

import numpy as np
from scipy.special import binom

from fgdqn.problems.mdp import FiniteMDP

REJECT, ACCEPT = 0, 1
PRIORITIES = np.array([1, 2, 4, 8])


def access_control(servers: int, p: float) -> FiniteMDP:
    """A state is the number of free servers and the priority of the next customer. All servers begin free.

    Accepting takes a server and pays the priority. After the choice, each busy server frees with probability p.
    """
    kinds = len(PRIORITIES)
    busy, freed = np.tril_indices(servers + 1)  # after the choice
    chance = binom(busy, freed) * p**freed * (1 - p) ** (busy - freed)
    action, kind, next_kind, case = np.indices((2, kinds, kinds, len(busy))).reshape(4, -1)
    left, free_next = servers - busy[case], servers - busy[case] + freed[case]
    free = left + (action == ACCEPT)  # never 0 when accepting, so that pair is forbidden
    outcomes = (
        free * kinds + kind,
        action,
        free_next * kinds + next_kind,
        chance[case] / kinds,
        PRIORITIES[kind] * (action == ACCEPT),
    )
    names = tuple(f"{count} free, priority {priority}" for count in range(servers + 1) for priority in PRIORITIES)
    return FiniteMDP.from_outcomes(
        (len(names), 2),
        *(column[free <= servers] for column in outcomes),
        start=np.arange(len(names)) >= servers * kinds,
        state_names=names,
        action_names=("reject", "accept"),
    )
