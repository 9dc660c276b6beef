import math

import numpy as np
import pytest
from scipy import stats

from fgdqn.results.statistics import (
    _student,
    interquartile_mean,
    mean_band,
    mean_interval,
    paired_difference,
    positive_band,
    share,
)
from fgdqn.results.tables import cell_parts

# A distribution, its mean, and the least coverage accepted from ten seeds.
DISTRIBUTIONS = {
    "normal": (lambda random, size: random.normal(3, 2, size), 3, 0.935),
    "uniform": (lambda random, size: random.random(size), 0.5, 0.935),
    "counts": (lambda random, size: random.poisson(0.5, size).astype(float), 0.5, 0.935),
    "exponential": (lambda random, size: random.exponential(size=size), 1, 0.915),
}


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_the_mean_of_ten_seeds_is_covered_about_95_times_in_100(distribution):
    draw, truth, least = DISTRIBUTIONS[distribution]
    _, low, high = mean_band(draw(np.random.default_rng(0), (10, 20_000)))
    assert least <= np.mean((low <= truth) & (truth <= high)) <= 0.975


@pytest.mark.parametrize(
    ("distribution", "seeds"), [("normal", 3), ("normal", 10), ("counts", 10), ("exponential", 10)]
)
def test_a_paired_difference_is_covered_about_95_times_in_100(distribution, seeds):
    random, draw = np.random.default_rng(1), DISTRIBUTIONS[distribution][0]
    covered = []
    for _ in range(1500):
        luck = random.normal(0, 100, seeds)  # shared by the pair, so it must cancel
        result = paired_difference(luck + draw(random, seeds) + 1, luck + draw(random, seeds))
        covered.append(result.low <= 1 <= result.high)
        assert not result.high - result.low > 50
    assert 0.925 <= np.mean(covered) <= 0.975


def test_a_share_of_ten_seeds_is_covered_about_95_times_in_100():
    truths = np.linspace(0.005, 0.995, 199)
    coverage = sum(
        stats.binom.pmf(count, 10, truths) * ((share(count, 10).low <= truths) & (truths <= share(count, 10).high))
        for count in range(11)
    )
    assert 0.945 <= coverage.mean() <= 0.965


@pytest.mark.parametrize(("count", "seeds"), [(0, 10), (3, 10), (10, 10), (1, 2), (990, 1000)])
def test_shares_agree_with_scipy(count, seeds):
    result = share(count, seeds)
    assert (result.low, result.high) == pytest.approx(stats.binomtest(count, seeds).proportion_ci(method="wilson"))


@pytest.mark.parametrize("freedom", [1, 1.3, 2, 19, 10_000])
def test_students_quantile_agrees_with_scipy(freedom):
    assert _student(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-8)


def test_a_symmetric_sample_gets_students_interval():
    values = [1, 2, 4, 6, 7]
    result = mean_interval(values)
    assert (result.low, result.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_an_interval_stays_within_what_the_quantity_can_be():
    assert mean_interval([0] * 9 + [1]).low < 0 == mean_interval([0] * 9 + [1], least=0).low


@pytest.mark.parametrize("values", [[0.1], [0.1] * 10, [0.1, 0.1 + 1e-15]])
def test_one_seed_or_seeds_that_agree_give_no_interval(values):
    for result in mean_interval(values), paired_difference(values, np.zeros(len(values))):
        assert result.value == pytest.approx(0.1)
        assert math.isnan(result.low) and math.isnan(result.high)
    assert math.isnan(share(1, 1).low)


def test_rounding_error_is_not_a_difference():
    assert paired_difference([1000 + 1e-10, 2000 + 2e-10], [1000, 2000]).value == 0


def test_a_large_shared_part_hides_no_difference():
    assert paired_difference([1e10 + 1, 1e10 + 3], [1e10, 1e10]).value == 2


@pytest.mark.parametrize(("problems", "seeds"), [(2, 1), (3, 1), (2, 3), (3, 10), (4, 5)])
def test_the_interquartile_mean_is_scipys_trimmed_mean(problems, seeds):
    scores = np.random.default_rng(2).exponential(size=(problems, seeds))
    assert interquartile_mean(list(scores)).value == pytest.approx(stats.trim_mean(scores.ravel(), 0.25))


def test_a_problem_with_more_seeds_weighs_no_more():
    few, many = np.array([0.0, 0.3]), np.array([0.2, 0.5, 0.6, 0.7, 0.9, 1.0])
    assert interquartile_mean([few, many]).value == pytest.approx(stats.trim_mean([*few, *few, *few, *many], 0.25))


def test_differences_between_problems_do_not_widen_the_interval():
    noise = np.random.default_rng(3).normal(0, 0.01, (4, 10))
    result = interquartile_mean([level + each for level, each in enumerate(noise)])
    assert 1.48 < result.low < result.high < 1.52


@pytest.mark.parametrize("seeds", [3, 10])
def test_the_interquartile_mean_is_covered_about_95_times_in_100(seeds):
    random = np.random.default_rng(4)

    def draw(size):
        return [random.normal(0.6, 0.2, size), 1 - random.exponential(0.2, size), random.random(size)]

    truth = stats.trim_mean(np.concatenate(draw(100_000)), 0.25)
    results = [interquartile_mean(draw(seeds)) for _ in range(400)]
    assert 0.915 <= np.mean([result.low <= truth <= result.high for result in results]) <= 0.98


def test_a_band_for_a_logarithmic_axis_stays_above_zero_and_covers_the_mean():
    values = np.random.default_rng(5).exponential(size=(10, 20_000))
    _, low, high = positive_band(values)
    assert mean_band(values)[1].min() < 0 and (low > values.mean(axis=0) / 10).all()
    assert 0.9 <= np.mean((low <= 1) & (high >= 1)) <= 0.975


def test_an_interquartile_mean_counts_all_runs_as_agreeing_only_where_they_do():
    ones = np.ones(10)
    assert cell_parts(interquartile_mean([ones, ones])) == ("1", "(all 20)")
    assert cell_parts(interquartile_mean([ones, 0 * ones])) == ("0.5", "")
