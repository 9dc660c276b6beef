import pytest
from synthetic_runs import forest_run, run_with_gap, run_without_model, write_job

from fgdqn.results.metrics import estimate
from fgdqn.results.questions import ending
from fgdqn.results.settings import load_results
from fgdqn.results.verdict import is_poor, judge


@pytest.fixture
def setting(tmp_path_factory):
    def load(runs, overrides=(), **rest):
        return load_results([write_job(tmp_path_factory.mktemp("runs") / "job", runs, overrides, **rest)]).settings[0]

    return load


@pytest.mark.parametrize(
    ("gaps", "poor", "words"),
    [
        ([0, 0], False, "is optimal in all 2 seeds"),
        ([0.002], False, "earns 0.1 less than the optimum, which is 0.2% of what random play loses: near optimal"),
        ([0.3], True, "30% of what random play loses: short of optimal"),
        ([2], True, "no better than random play"),
        ([0] * 9 + [1], True, "range from 0% to 100%"),
        ([0, None], True, "may never finish in 1 of 2 seeds"),
    ],
)
def test_with_a_model_the_gap_decides(setting, gaps, poor, words):
    found = setting([run_with_gap(seed, gap) for seed, gap in enumerate(gaps)])
    assert is_poor(found) == poor and words in judge(found).text


def test_a_large_loss_is_poor_even_where_random_play_is_ruinous(setting):
    run = run_with_gap(0, 0.0001)
    run["metrics"]["relative_regret"] = 0.2
    found = setting([run])
    assert is_poor(found) and "20% of the largest optimal value" in judge(found).text
    assert ending(found.seeds[0]) == "trapped"


def test_a_small_loss_is_not_called_trapped(setting):
    seeds = setting([run_with_gap(seed, gap) for seed, gap in enumerate([0, 0.002, 1, None])]).seeds
    assert list(map(ending, seeds)) == ["optimal", "near optimal", "trapped", "trapped"]


def test_a_diverged_seed_is_poor_and_an_unfinished_one_is_not_judged(setting):
    diverged = setting([run_with_gap(0, 0), run_with_gap(1, 0, "diverged")])
    assert judge(diverged) == ("1 of 2 seeds diverged. Of the others, the greedy policy is optimal.", True)
    assert judge(setting([run_with_gap(0, 1, "interrupted")])) == ("", False)


def test_the_average_criterion_is_judged_for_each_step(setting):
    exact = setting([run_without_model(0, gap=0.5, gain=2, gain_regret=0.25)])
    assert is_poor(exact) and "0.25 less for each step" in judge(exact).text
    played = setting([run_without_model(0, mean_reward=-2, random_mean_reward=-3)])
    assert not is_poor(played) and "earns -2 a step, and random play -3" in judge(played).text


@pytest.mark.parametrize(
    ("earned", "goal", "poor", "words"),
    [
        (9, None, True, "no better than random"),
        (11, None, True, "not clearly better"),  # two means of 8 episodes differ by 2 * sqrt(2 / 8) = 1 by chance
        (12.5, None, False, "the optimum is not known"),
        (60, 110, True, "50.0% of the way"),
        (108, 110, False, "98.0% of the way"),
        (120, 110, False, "reaches the goal"),
    ],
)
def test_without_a_model_random_play_and_the_goal_decide(setting, earned, goal, poor, words):
    episodes = [{"seed": 0, "episode": n, "step": n, "return": 10 + 2 * (-1) ** n} for n in range(1, 41)]
    runs = [run_without_model(0, eval_return=earned, random_return=10)]
    found = setting(runs, ["eval_episodes=8"], episodes=episodes, problem={"solved_return": goal})
    assert is_poor(found) == poor and words in judge(found).text


@pytest.mark.parametrize(
    ("logged", "poor", "words"), [(1, False, "better"), (3, False, "cannot tell"), (5, True, "worse")]
)
def test_a_log_is_judged_by_its_own_interval(setting, logged, poor, words):
    values = {"value_estimate": 3, "value_low": 2, "value_high": 4, "logged_value": logged}
    found = setting([run_without_model(seed, **values) for seed in range(3)])
    assert (estimate(found, "value_estimate").low, estimate(found, "value_estimate").high) == (2, 4)
    assert is_poor(found) == poor and words in judge(found).text


def test_a_gap_that_only_optimal_seeds_have_is_not_averaged(setting):
    found = setting([forest_run(0, gap=0), forest_run(1, gap=None, hamming=1, start_regret=8)])
    assert estimate(found, "gap") == "unknown in 1 of 2"
    assert judge(found).text == "The greedy policy earns 4 less than the optimum on average."


def test_older_runs_say_what_they_know(setting):
    older = setting([forest_run(0, hamming=1, start_regret=3)])
    assert judge(older) == ("The greedy policy earns 3 less than the optimum.", False)
    assert ending(older.seeds[0]) == "trapped"
    assert judge(setting([run_without_model(0, eval_return=5)])) == ("", False)
