"""Estimates of value from a log with finite states."""

import numpy as np

from fgdqn.problems.log import TransitionLog
from fgdqn.theory.offline.chain import (
    Estimate,
    Policy,
    SampledChain,
    squared_deviations,
    targets,
    typical_value,
    value_bounds,
)

FEWEST_BORROWED = 5  # training rows that bound a step of which none is held out
CHOSEN_ERRORS = 3  # standard errors by which they may be off, each time in the same direction, since they chose it


class FiniteEstimator:
    def __init__(self, log: TransitionLog, held_out: np.ndarray, gamma: float) -> None:
        self._log, self._held_out, self._gamma, self._bounds = log, held_out, gamma, value_bounds(log, gamma)
        behavior = SampledChain(log, gamma)  # nothing was chosen, so all rows count
        self._logged_values = values = behavior.values(typical_value(log, gamma))
        squares, freedom = squared_deviations(log.pair, targets(log, gamma, values), log.counts.size)
        self._noise = squares.sum() / freedom.sum() if freedom.any() else np.ptp(self._bounds) ** 2 / 4
        lowest, highest = map(behavior.values, self._bounds)
        interval = behavior.interval(log.starts, lowest, highest, self._noise)
        self.logged = Estimate(values[log.starts].mean(), *interval).within(self._bounds)

    def estimate(self, policy: Policy) -> Estimate:
        """Where no held-out row takes the policy's action, the value assumes that the behaviour takes over.

        The interval there allows whatever the training rows do not rule out, even as the luckiest of many.
        """
        log, starts, (worst, best) = self._log, self._log.starts, self._bounds
        followed = policy(np.arange(len(log.counts)))[log.state] == log.action
        fresh = SampledChain(log[followed & self._held_out], self._gamma)
        borrowed = fresh.unknown & (np.bincount(log.state[followed], minlength=fresh.states) >= FEWEST_BORROWED)
        wider = SampledChain(log[followed & (self._held_out | borrowed[log.state])], self._gamma)
        doubt = CHOSEN_ERRORS * borrowed * wider.errors(wider.values(self._logged_values), self._noise)
        lowest, highest = wider.values(worst, -doubt), wider.values(best, doubt)
        value = fresh.values(self._logged_values.clip(lowest, highest))[starts].mean()
        unsupported = fresh.visits(starts)[fresh.unknown].sum()
        return Estimate(value, *wider.interval(starts, lowest, highest, self._noise), unsupported).within(self._bounds)
