"""Measures the units of inputs and values on the stored transitions, so that a problem's own units do not matter.

The host does that now and then between chunks of steps, in float64. Rules then see the problem in the new units.
"""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from fgdqn.core.schema import Config
from fgdqn.core.transition import Batch
from fgdqn.core.units import InputUnits, ValueUnits

Statistics = dict[str, Any]  # checkpoints hold them under these keys

GAP, GROWTH = 1000, 16  # measurements come every GAP steps, or after a further 1 / GROWTH of the steps so far
HASTE = 8  # times as often, while there is nothing to learn
ROWS = 4096  # that replay keeps for them, where it would otherwise keep none
WIDEST_INPUT = 10  # the range of a scaled input is at most this, so that a rare one is no huge number
LARGE_PENALTY = 100  # times the usual deviation of rewards: a penalty counts for no more in the measurements
PROHIBITIVE_PENALTY = 3000  # beyond this, penalties of one size only forbid something, and do not count at all
ONE_SIZE = 0.05  # their standard deviation over their mean
SPREAD = 0.35  # the scale of values, as a share of the spread of a discounted sum of independent rewards
OFFSET_STEP = 0.01  # the share of the mean TD error that one update removes through the offset
RECURRING = 3  # penalties beyond the error limit that show a risk, and no accident
RARE, MOST_LIMITS = 0.1, 30  # below this share of the steps they raise the limit in proportion, up to so many times
VALUE_STATISTICS = ("offset", "correction", "value_scale", "terminations", "penalty_share", "prohibitive")
UNDISCOUNTED = 0.99  # without a discount, values are taken to be as large as with this one
OUTLIER = 10  # times the scale of values. Leaving out smaller TD errors would bias the offset where they are skewed
NEAR, FAR = 4, 8  # a coarse unit is 1 if the first size is within this factor of 1, and stays until outgrown by that
VALUE_ROOM = 10  # coarse units that the mean of Q may take up


class Measured(NamedTuple):
    """What a measurement is taken on."""

    observations: np.ndarray  # those since the last one, as far as replay still holds them
    rewards: np.ndarray  # all that it holds
    terminated: np.ndarray
    steps: int


@struct.dataclass
class Scaling:
    inputs: bool = struct.field(pytree_node=False)
    values: bool = struct.field(pytree_node=False)
    limit: float | None = None  # scaling.error_limit
    average: bool = struct.field(pytree_node=False, default=False)  # the criterion
    coarse: bool = struct.field(pytree_node=False, default=False)  # values have a unit that seldom changes, no offset

    @classmethod
    def of(cls, config: Config) -> Self:
        scaling, average = config.scaling, config.criterion == "average"
        return cls(scaling.inputs, scaling.values is True, scaling.error_limit, average, scaling.values == "coarse")

    @property
    def rows(self) -> int:
        return ROWS if self.inputs or self.values or self.coarse else 0

    def is_ready(self, statistics: Statistics) -> Array | bool:
        """Whether the rewards have shown anything to learn."""
        return statistics["value_scale"] > 0 if self.values else True

    def init(self, shape: tuple[int, ...]) -> Statistics:
        statistics = {"step": jnp.int32(0)} if self.rows else {}  # of the last measurement
        if self.inputs:
            statistics |= {name: jnp.zeros(shape) for name in ("mean", "spread", "low", "high")}
            statistics["input_scale"] = jnp.full(shape, jnp.inf, jnp.float32)
        if self.values:
            statistics |= {name: jnp.float32(0) for name in VALUE_STATISTICS}
        if self.coarse:
            statistics |= {"unit": jnp.float32(1), "rewarded": jnp.float32(0)}
        return statistics

    def next_measurement(self, statistics: Statistics, until: int) -> int | None:
        """Its step, or None once the units stay. The first few come at the powers of two."""
        last, ready = int(statistics["step"]), bool(statistics.get("rewarded", self.is_ready(statistics)))
        gap = max(GAP, last // GROWTH)
        following = last + min(max(last, 1), gap if ready else gap // HASTE)
        return None if ready and following > max(until, 1) else following

    def input_units(self, statistics: Statistics) -> InputUnits | None:
        return InputUnits(statistics["mean"], statistics["input_scale"]) if self.inputs else None

    def value_units(self, statistics: Statistics) -> ValueUnits | None:
        if self.coarse:
            return ValueUnits(jnp.zeros_like(statistics["unit"]), statistics["unit"])
        if not self.values:
            return None
        limit = self.error_limit(statistics)
        # A network that chased a prohibitive penalty all the way down would learn nothing else.
        floor = None if limit is None else jnp.where(statistics["prohibitive"], -limit, -jnp.inf)
        return ValueUnits(statistics["offset"] + statistics["correction"], statistics["value_scale"], floor)

    def error_limit(self, statistics: Statistics) -> Array | float | None:
        """A rare penalty that is cut off must still outweigh what its action gains on all other occasions."""
        if self.limit is None or not self.values:
            return self.limit
        share = statistics["penalty_share"]
        return self.limit * jnp.where(share > 0, jnp.clip(jnp.divide(RARE, share), 1, MOST_LIMITS), 1)

    def corrected(self, statistics: Statistics, td_error: Array, batch: Batch, pace: Array) -> Statistics:
        """Where nothing terminates, a constant in Q changes the TD errors so little that gradients hardly move it.

        So the offset gets a step of its own. Errors far beyond the scale of values have no say in it.
        """
        if not self.values:
            return statistics
        usual = batch.weight * (jnp.abs(td_error) < OUTLIER)
        mean_error = (usual * td_error).sum() / jnp.maximum(batch.weight.sum(), 1e-30)
        lost = jnp.mean(1 - batch.discount)  # without a discount, no constant changes the errors
        step = OFFSET_STEP * pace * statistics["value_scale"] * mean_error / lost
        step = jnp.where((statistics["terminations"] > 0) | (lost == 0), 0, step)
        return statistics | {"correction": statistics["correction"] + step}

    def measured(self, statistics: Statistics, data: Measured, gamma: float) -> dict[str, np.ndarray]:
        earlier = {name: np.asarray(value, float) for name, value in statistics.items()}
        found = dict(earlier)
        if self.inputs:
            found |= _measure_inputs(earlier, data)
        # A longer horizon alone shall not change a coarse unit.
        gamma = UNDISCOUNTED if gamma == 1 or (self.coarse and gamma > UNDISCOUNTED) else float(np.float32(gamma))
        lost = np.where(data.terminated | self.average, 1, 1 - gamma)  # what a target loses of a constant in Q
        if self.coarse:
            found |= _measure_unit(earlier, data, lost, gamma)
        if self.values:
            found |= _measure_values(earlier, data, lost, gamma, float(self.limit or np.inf))
        return {name: np.asarray(value, np.float32) for name, value in found.items()} | {
            "step": np.array(data.steps, np.int32)
        }


def _measure_inputs(earlier: dict[str, np.ndarray], data: Measured) -> dict[str, np.ndarray]:
    x, share = data.observations, 1 - earlier["step"] / data.steps  # of the new observations among all
    shift = x.mean(0, dtype=float) - earlier["mean"]
    variance = (1 - share) * (earlier["spread"] ** 2 + share * shift**2) + share * x.var(0, dtype=float)
    low, high = x.min(0).astype(float), x.max(0).astype(float)
    if earlier["step"]:
        low, high = np.minimum(low, earlier["low"]), np.maximum(high, earlier["high"])
    spread = np.sqrt(variance)
    scale = np.where(high > low, np.maximum(spread, (high - low) / WIDEST_INPUT), np.inf)
    return {"mean": earlier["mean"] + share * shift, "spread": spread, "low": low, "high": high, "input_scale": scale}


def _measure_values(
    earlier: dict[str, np.ndarray], data: Measured, lost: np.ndarray, gamma: float, limit: float
) -> dict[str, Any]:
    rewards, terminated = data.rewards.astype(float), data.terminated
    median, usual = _median_and_deviation(rewards, bool(terminated.any()))
    counted = _counted(rewards, median, usual)
    offset, scale = _offset_and_scale(counted, lost, gamma)
    huge = rewards < median - PROHIBITIVE_PENALTY * usual
    prohibitive = huge.any() and rewards[huge].std() <= ONE_SIZE * (median - rewards[huge].mean())
    if prohibitive and (without := _offset_and_scale(counted[~huge], lost[~huge], gamma))[1]:
        offset, scale = without  # unless the penalties are all there is to learn
    if earlier["value_scale"]:  # what replay has forgotten still counts
        share = len(rewards) / data.steps
        offset = share * offset + (1 - share) * earlier["offset"]
        scale = np.sqrt(share * scale**2 + (1 - share) * earlier["value_scale"] ** 2)
    penalties = np.count_nonzero(rewards - lost * offset < -limit * scale) if scale else 0
    return {
        "offset": offset,
        "value_scale": scale,
        "terminations": earlier["terminations"] or terminated.any(),
        "prohibitive": prohibitive,
        "penalty_share": penalties / len(rewards) if penalties >= RECURRING else 0,
    }


def _measure_unit(earlier: dict[str, np.ndarray], data: Measured, lost: np.ndarray, gamma: float) -> dict[str, Any]:
    """A new unit multiplies all that Q has learned, so once it rests on enough steps it changes only where it must."""
    rewards = data.rewards.astype(float)
    median, usual = _median_and_deviation(rewards, bool(data.terminated.any()))
    offset, scale = _offset_and_scale(_counted(rewards, median, usual), lost, gamma)
    size = max(usual, scale, abs(offset) / VALUE_ROOM)
    if not size:
        return {}
    if earlier["rewarded"] and 2 * earlier["step"] >= ROWS:
        return {"unit": size} if size > FAR * earlier["unit"] else {}
    return {"unit": 1 if 1 / NEAR <= size <= NEAR else size, "rewarded": True}


def _counted(rewards: np.ndarray, median: float, usual: float) -> np.ndarray:
    return np.maximum(rewards, median - LARGE_PENALTY * usual)


def _offset_and_scale(rewards: np.ndarray, lost: np.ndarray, gamma: float) -> tuple[float, float]:
    """The offset is the constant Q whose mean TD error is 0, and the scale follows from the errors that it leaves."""
    offset = rewards.sum() / lost.sum()
    spread = np.sqrt(np.mean((rewards - lost * offset) ** 2))
    return offset, SPREAD * spread / np.sqrt(1 - gamma) if spread > 1e-9 * abs(rewards.mean()) else 0.0


def _median_and_deviation(rewards: np.ndarray, terminating: bool) -> tuple[float, float]:
    """The usual deviation is the lower quartile of those that are not 0, so penalties may be most of them."""
    median = float(np.quantile(rewards, 0.5, method="higher"))
    deviations = np.abs(rewards[rewards != median] - median)
    if terminating and median and 2 * len(deviations) < len(rewards):  # a step cost: the others are judged by its size
        return median, abs(median)
    return median, float(np.quantile(deviations, 0.25)) if len(deviations) else 0.0
