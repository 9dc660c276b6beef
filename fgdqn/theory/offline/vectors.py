"""Estimates of value from a log of vectors.

No state repeats, so an estimate must generalise, and errs by more than its noise. So there are two, which err in
different ways, and the interval covers both of theirs: one averages within cells, and one fits a smooth function.
"""

from dataclasses import replace

import numpy as np

from fgdqn.problems.log import TransitionLog
from fgdqn.theory.offline.chain import Estimate, Policy, SampledChain, quantile, typical_value, value_bounds
from fgdqn.theory.offline.features import RandomFeatures, in_blocks

MOST_ROWS, MOST_STARTS = 30_000, 10_000  # that an estimate reads
FEWEST_ROWS = 20
ROWS_IN_CELL, MOST_CELLS, COARSER = 8, 800, 6
FAR = 1.5  # times the distance from its cell's centre that hardly any row exceeds
NEAR = 0.5  # standard deviations, within which no state is far
WIDEST_FIT = 1.5  # times the interval by cells
ROWS_FOR_WAVE, MOST_WAVES, FITS = 20, 128, 3
RIDGE = 0.01


class VectorEstimator:
    def __init__(self, log: TransitionLog, held_out: np.ndarray, gamma: float) -> None:
        self._log, self._held_out, self._gamma, self._bounds = log, log[held_out], gamma, value_bounds(log, gamma)
        self._starts = log.starts[_some(len(log.starts), MOST_STARTS)]
        self.logged = self._of_behavior()

    def estimate(self, policy: Policy) -> Estimate:
        return self._of_rows(self._held_out[policy(self._held_out.state) == self._held_out.action])

    def _of_rows(self, rows: TransitionLog) -> Estimate:
        """The value of acting as these rows do."""
        if len(rows) < FEWEST_ROWS:
            return Estimate(typical_value(self._log, self._gamma), *self._bounds, unsupported=1).within(self._bounds)
        rows, (worst, best) = rows[_some(len(rows), MOST_ROWS)], self._bounds
        cells = min(len(rows) // ROWS_IN_CELL, MOST_CELLS)
        fine, coarse = (self._by_cells(rows, count) for count in (cells, max(cells // COARSER, 1)))
        blur = abs(fine.value - coarse.value)
        low, high = fine.low - blur, fine.high + blur
        # Away from the behaviour a fit can be all but singular. Its own interval then shows that, and it has no say.
        fits = [self._by_fit(rows, seed) for seed in range(FITS)]
        fits = [fit for fit in fits if fit.high - fit.low <= WIDEST_FIT * (high - low) and worst <= fit.value <= best]
        value = (fine.value + np.median([fit.value for fit in fits])) / 2 if fits else fine.value
        low, high = min([low, *(fit.low for fit in fits)]), max([high, *(fit.high for fit in fits)])
        return Estimate(np.clip(value, worst, best), low, high, fine.unsupported).within(self._bounds)

    def _of_behavior(self) -> Estimate:
        """Where whole episodes show it, their mean return. What may follow a stop widens the interval."""
        log, gamma, (worst, best) = self._log, self._gamma, self._bounds
        step = np.arange(len(log)) - np.repeat(log.first_rows, log.lengths)
        returns = np.add.reduceat(gamma**step * log.reward, log.first_rows)
        rest = np.mean(gamma**log.lengths * ~log.terminated[log.first_rows + log.lengths - 1])
        margin = quantile(len(returns) - 1) * returns.std(ddof=1) / len(returns) ** 0.5 if len(returns) > 1 else np.inf
        mean, has_gaps = returns.mean(), np.count_nonzero(~log.goes_on) > len(returns)
        if has_gaps or rest * (best - worst) > 2 * margin or len(returns) < FEWEST_ROWS:
            estimate = self._of_rows(log)
            if has_gaps:
                return estimate
            low = max(estimate.low, mean - margin + rest * worst)
            high = min(estimate.high, mean + margin + rest * best)
            return Estimate(np.clip(estimate.value, low, high), low, high).within(self._bounds)
        value = mean + rest * typical_value(log, gamma)
        return Estimate(value, mean - margin + rest * worst, mean + margin + rest * best).within(self._bounds)

    def _by_cells(self, rows: TransitionLog, cells: int) -> Estimate:
        """Each state goes to the nearest of some rows. One that is far from all of them is unknown."""
        center, scale = self._log.units
        centers = (rows.state[_some(len(rows), cells)] - center) / scale
        squares = (centers**2).sum(1)

        def nearest(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            scaled = (states - center) / scale
            cell = np.concatenate([(squares - 2 * part @ centers.T).argmin(1) for part in in_blocks(scaled)])
            return cell, np.linalg.norm(scaled - centers[cell], axis=1)

        cell, distance = nearest(rows.state)
        reach = max(FAR * np.quantile(distance, 0.99), NEAR)
        places = map(nearest, (rows.next_state, self._starts))
        successors, starts = (np.where(distance > reach, cells, cell) for cell, distance in places)
        chain = SampledChain(replace(rows, state=cell, next_state=successors, states=cells + 1), self._gamma)
        value = chain.values(typical_value(self._log, self._gamma))[starts].mean()
        interval = chain.interval(starts, chain.values(self._bounds.worst), chain.values(self._bounds.best), noise=0)
        return Estimate(value, *interval, chain.visits(starts)[chain.unknown].sum())

    def _by_fit(self, rows: TransitionLog, seed: int) -> Estimate:
        """LSTD (Bradtke and Barto 1996), with the sandwich formula for its variance."""
        features = RandomFeatures(self._log, min(len(rows) // ROWS_FOR_WAVE, MOST_WAVES), seed)
        now, first = features(rows.state), features(self._starts)
        change = now - self._gamma * ~rows.terminated[:, None] * features(rows.next_state)
        ridge = RIDGE * np.diag(np.arange(now.shape[1]) > 0)  # but for the constant
        inverse = np.linalg.pinv(now.T @ change + ridge)
        weights = inverse @ (now.T @ rows.reward)
        influence = (now @ (first.mean(0) @ inverse)) * (rows.reward - change @ weights)
        values, freedom = first @ weights, max(len(rows) - len(weights), 1)
        variance = (influence**2).sum() * len(rows) / freedom + values.var() / max(len(values) - 1, 1)
        margin = quantile(freedom) * np.sqrt(variance)
        return Estimate(values.mean(), values.mean() - margin, values.mean() + margin)


def _some(count: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
