"""Whether observations can come again, and whether rewards are rare, as a few steps of random play show."""

from collections.abc import Sequence

import numpy as np

CORRELATED = 0.6  # with its last value: in 50 steps, four standard errors of noise
RARELY = 0.03  # of the steps: one in a trial of 50


def may_recur(steps: Sequence[tuple[np.ndarray, np.ndarray]]) -> bool:
    """False if some entry drifts by steps of ever new sizes, as a position does. A counter or noise does not."""
    before, after = (np.array(side, float).reshape(len(steps), -1) for side in zip(*steps, strict=True))
    changes = after - before
    sizes = 1 + np.count_nonzero(np.diff(np.sort(np.abs(changes), axis=0), axis=0), axis=0)
    drifts = np.mean(changes**2, axis=0) < 2 * (1 - CORRELATED) * before.var(0)
    return not (drifts & (2 * sizes > len(steps))).any()


def pays_rarely(rewards: Sequence[float]) -> bool:
    """Whether nearly all rewards are 0. Then only the discount makes a wasted step worse than a useful one."""
    return bool(np.count_nonzero(rewards) < RARELY * len(rewards))
