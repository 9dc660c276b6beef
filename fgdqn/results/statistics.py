"""95% intervals over seeds. A whole run is one observation.

- A mean, and a curve's band at each step, get Student's t, lengthened on the side of the longer tail by a
  Cornish-Fisher term. On a logarithmic axis the lower end is found for the mean's logarithm, so that it stays above
  zero.
- A share of seeds gets Wilson's interval.
- A paired difference gets a percentile bootstrap with 2,000 resamples, stretched by sqrt(n / (n - 1)) t / z.
- An interquartile mean gets the same bootstrap of whole runs within each problem, with Satterthwaite's degrees of
  freedom. The score's 0 and 1 are taken as known.
- A mean over episodes is treated like one over seeds, and widened for rare returns. The errors of several seeds, and of
  the two sides of a lead, add in squares.
- `value_estimate` gets the mean of the seeds' own intervals, since they share their log.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

Z = 1.959963984540054  # the normal distribution's 97.5% point
RESAMPLES = 2000
ROUNDING = 1e-11  # relative to their own size; exact metrics closer than this are equal


@dataclass(frozen=True)
class Estimate:
    """A value from `seeds` runs. `low` and `high` are NaN where the runs give no interval."""

    value: float
    low: float
    high: float
    seeds: int
    pair: tuple[float, ...] = field(default=(), kw_only=True, compare=False)  # the values, if there are just two
    is_best: bool = field(default=False, kw_only=True, compare=False)  # clearly, in its column of a table

    @property
    def margins(self) -> tuple[float, float]:
        """How far the interval reaches below and above the value. Both are 0 where there is none."""
        return (0.0, 0.0) if math.isnan(self.low) else (self.value - self.low, self.high - self.value)

    @property
    def width(self) -> float:
        return sum(self.margins)

    @property
    def clear(self) -> bool:
        """Of a difference: whether it is further from zero than chance explains."""
        below, above = self.margins
        return self.value > below or self.value < -above


@dataclass(frozen=True)
class Share(Estimate):
    count: int


def mean_band(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean, low and high over the first axis: Student's t interval, lengthened on the side of the longer tail.

    Errors and regrets are skewed, and there the plain interval covers too little. The extra length is the
    first Cornish-Fisher term of the t statistic. Seeds that all agree say nothing of the spread: no interval.
    """
    n, mean = len(values), values.mean(axis=0)
    if n < 2:
        return mean, mean * np.nan, mean * np.nan
    t = _student(n - 1)
    spread = np.where(np.ptp(values, axis=0) > ROUNDING * abs(mean), values.std(axis=0), np.nan)
    skewness = (((values - mean) / spread) ** 3).mean(axis=0)
    extra = skewness * (2 * t**2 + 1) / (6 * math.sqrt(n))
    error = spread / math.sqrt(n - 1)
    return mean, mean - error * (t - np.minimum(extra, 0)), mean + error * (t + np.maximum(extra, 0))


def positive_band(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `mean_band`, for values that cannot be negative. The lower end is found for the mean's logarithm.

    That is the delta method. It keeps the band above zero, where a logarithmic axis has its bottom infinitely far down.
    """
    mean, low, high = mean_band(values)
    return mean, mean * np.exp(low / np.where(mean > 0, mean, np.nan) - 1), high


def mean_interval(values: ArrayLike, least: float = -math.inf, most: float = math.inf) -> Estimate:
    """The mean of the finite values, of a quantity known to lie between `least` and `most`."""
    values = _finite(values)
    if not len(values):
        return Estimate(math.nan, math.nan, math.nan, 0)
    mean, low, high = mean_band(values)
    low, high = np.maximum(low, least), np.minimum(high, most)
    return Estimate(float(mean), float(low), float(high), len(values), pair=_pair(values))


def interval_allowing_for(values: ArrayLike, rare: Sequence[float]) -> Estimate:
    """The mean of episodes, with an interval that holds even if the next one were to give one of the `rare` values.

    A sample's own spread knows nothing of an outcome that it has missed.
    """
    plain = replace(mean_interval(values), pair=())
    below, above = plain.margins
    for each in rare:
        with_it = mean_interval(np.append(values, each))
        if each < plain.value:
            below = max(below, plain.value - with_it.low)
        else:
            above = max(above, with_it.high - plain.value)
    return replace(plain, low=plain.value - below, high=plain.value + above) if below + above else plain


def mean_of(independent: Sequence[Estimate]) -> Estimate:
    """Their errors add in squares, on each side."""
    n, value = len(independent), float(np.mean([each.value for each in independent]))
    below, above = np.linalg.norm([each.margins for each in independent], axis=0) / n
    low, high = (value - below, value + above) if below + above else (math.nan, math.nan)
    return Estimate(value, float(low), float(high), sum(each.seeds for each in independent))


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Of two independent estimates. Their errors add in squares, on each side."""
    (first_below, first_above), (second_below, second_above) = first.margins, second.margins
    value = first.value - second.value
    low, high = value - math.hypot(first_below, second_above), value + math.hypot(first_above, second_below)
    return Estimate(value, low, high, min(first.seeds, second.seeds))


def share(count: int, seeds: int) -> Share:
    """A share of seeds with Wilson's interval."""
    if seeds < 2:
        return Share(count if seeds else math.nan, math.nan, math.nan, seeds, count)
    centre = (count + Z**2 / 2) / (seeds + Z**2)
    half = Z * math.sqrt(count * (seeds - count) / seeds + Z**2 / 4) / (seeds + Z**2)
    return Share(count / seeds, centre - half if count else 0.0, centre + half if count < seeds else 1.0, seeds, count)


def paired_difference(first: ArrayLike, second: ArrayLike) -> Estimate:
    """The mean of first - second, seed by seed, with a bootstrap interval."""
    equal = np.isclose(first, second, rtol=ROUNDING, atol=0)
    differences = np.sort(_finite(np.where(equal, 0, np.subtract(first, second))))
    n = len(differences)
    if n < 2 or np.ptp(differences) <= ROUNDING * abs(differences[0]):
        return mean_interval(differences)
    generator = np.random.default_rng(0)
    batch = max(1, min(RESAMPLES, 2**20 // n))
    means = [differences[generator.integers(n, size=(batch, n))].mean(axis=1) for _ in range(0, RESAMPLES, batch)]
    mean = float(differences.mean())
    return Estimate(mean, *_stretched(mean, np.concatenate(means), n, n - 1), n, pair=_pair(differences))


def interquartile_mean(strata: Sequence[np.ndarray], most: float = math.inf) -> Estimate:
    """The mean of the middle half of all scores, with a bootstrap interval that resamples within each stratum.

    A stratum is one problem's runs (Agarwal et al. 2021). Each weighs the same, however many runs it has.
    The interval is stretched as a paired difference's is, with Satterthwaite's degrees of freedom.
    """
    strata = [np.sort(scores) for scores in strata]
    weights = np.concatenate([np.full(len(scores), 1 / len(scores) / len(strata)) for scores in strata])
    value, n = _middle_half(np.concatenate(strata), weights), min(map(len, strata))
    if n < 2 or all(np.ptp(scores) <= ROUNDING for scores in strata):
        all_agree = n > 1 and np.ptp(np.concatenate(strata)) <= ROUNDING  # only then may a table say "all 20"
        return Estimate(float(value), math.nan, math.nan, len(weights) if all_agree else 1)
    generator = np.random.default_rng(0)
    batch = max(1, min(RESAMPLES, 2**20 // len(weights)))
    resampled = [
        _middle_half(np.hstack([generator.choice(scores, (batch, len(scores))) for scores in strata]), weights)
        for _ in range(0, RESAMPLES, batch)
    ]
    low, high = _stretched(float(value), np.concatenate(resampled), n, _freedom(strata))
    return Estimate(float(value), low, min(high, most), n)


def _middle_half(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean along the last axis, without the lowest and the highest quarter of the weight."""
    cut = (len(weights) // 4) / len(weights)  # whole runs, where all weigh the same
    order = scores.argsort(axis=-1)
    kept = np.diff(weights[order].cumsum(axis=-1).clip(cut, 1 - cut), prepend=cut, axis=-1)
    return (kept * np.take_along_axis(scores, order, axis=-1)).sum(axis=-1) / kept.sum(axis=-1)


def _freedom(strata: Sequence[np.ndarray]) -> float:
    """Those of one stratum if it holds all the variance, and at most those of all."""
    runs = np.array([len(scores) for scores in strata])
    variances = np.array([scores.var(ddof=1) for scores in strata]) / runs
    return float(variances.sum() ** 2 / (variances**2 / (runs - 1)).sum())


def _stretched(value: float, resampled: np.ndarray, n: int, freedom: float) -> tuple[float, float]:
    """The percentile interval of a bootstrap, lengthened.

    With few seeds it is too short, for the two reasons that Student's t fixes: it divides by n for n - 1,
    and takes the spread as known. So it is stretched by the same factor.
    """
    stretch = math.sqrt(n / (n - 1)) * _student(freedom) / Z
    low, high = value + stretch * (np.quantile(resampled, [0.025, 0.975]) - value)
    return float(low), float(high)


def _pair(values: np.ndarray) -> tuple[float, ...]:
    """Two values give an interval 13 times as long as their distance, so tables show the values in its place."""
    return tuple(sorted(values.tolist())) if len(values) == 2 else ()


def _finite(values: ArrayLike) -> np.ndarray:
    values = np.asarray(values, dtype=float)
    return values[np.isfinite(values)]


@lru_cache(maxsize=64)
def _student(freedom: float) -> float:
    """The 97.5% point of Student's t. Importing SciPy's would add a thirtieth to a short run.

    With t = sqrt(freedom) tan(a), the density of a is scale * cos(a) ** (freedom - 1). Newton's method finds a.
    """
    scale = math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.sqrt(math.pi)
    (nodes, weights), angle = np.polynomial.legendre.leggauss(24), 0.0
    for _ in range(12):
        mass = scale * angle / 2 * weights @ np.cos(angle / 2 * (nodes + 1)) ** (freedom - 1)
        angle += (0.475 - mass) / (scale * math.cos(angle) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(angle)
