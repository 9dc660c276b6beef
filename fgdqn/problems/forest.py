"""The forest management problem of the FG-DQN paper, section 5.1."""

import numpy as np

from fgdqn.problems.mdp import FiniteMDP

WAIT, CUT = 0, 1


def forest(states: int, p: float, partial: bool = False) -> FiniteMDP:
    """Cutting pays the age and resets it. Waiting adds a year, unless fire (probability p) strikes.

    Fire resets the age or, if `partial`, leaves one that is uniform on 0 .. age.
    """
    ages = np.arange(states)
    burning, left = np.tril_indices(states) if partial else (ages, 0)
    outcomes = [
        np.broadcast_arrays(ages, CUT, 0, 1.0, ages),
        np.broadcast_arrays(ages, WAIT, np.minimum(ages + 1, states - 1), 1 - p, 0),
        np.broadcast_arrays(burning, WAIT, left, p / (burning + 1) if partial else p, 0),
    ]
    columns = map(np.concatenate, zip(*outcomes, strict=True))
    return FiniteMDP.from_outcomes((states, 2), *columns, action_names=("wait", "cut"))
