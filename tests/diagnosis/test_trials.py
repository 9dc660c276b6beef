"""What `diagnose` concludes from trials, with a lab that trains nothing."""

import numpy as np
import pytest
from scipy.stats import ttest_ind

from fgdqn.config.compose import Composer
from fgdqn.diagnosis.findings import Findings
from fgdqn.diagnosis.fixes import Candidate, Fixes
from fgdqn.diagnosis.inquiry import Inquiry
from fgdqn.diagnosis.scale import CURES, HELPS, Scale
from fgdqn.diagnosis.search import Search
from fgdqn.diagnosis.variants import Variants


class NoLab:
    """A seed's result is its number."""

    def __init__(self, affordable=True):
        self.affordable, self.trained = affordable, set()

    def affords(self, *_):
        return self.affordable

    def train(self, wanted, _):
        self.trained |= set(wanted)
        return wanted

    def tell(self, _):
        pass

    def allow_more_next_time(self):
        pass


@pytest.fixture(scope="module")
def variants():
    (job,) = Composer(["env=cartpole_v1"]).plan().jobs
    return Variants(job, job.folder)


@pytest.mark.parametrize(
    ("claim", "gain", "affordable", "cause"),
    [
        ({"cause": "data", "refutable": True}, 0.0, True, "unknown"),
        ({"cause": "data", "refutable": True}, 0.4, True, "data"),  # too little for a fix, but no contradiction
        ({"cause": "data", "refutable": True}, 0.0, False, "data"),
        ({"cause": "unknown", "proven": False, "seems_sound": True}, 0.0, True, "none"),
        ({"cause": "unknown", "proven": False, "seems_sound": True}, 0.0, False, "unknown"),
        ({"cause": "unknown", "proven": False}, 0.0, True, "unknown"),
    ],
)
def test_trials_can_contradict_a_cause_or_clear_a_suspect_but_only_if_they_are_made(
    variants, monkeypatch, claim, gain, affordable, cause
):
    monkeypatch.setattr(Fixes, "likeliest", lambda _: [Candidate(("steps=70",), "data")])
    monkeypatch.setattr(Fixes, "others", lambda _: [])
    monkeypatch.setattr(Inquiry, "_second_look", lambda *_: [])
    scale = Scale("value", lambda job, _: gain * (job.config.steps == 70), lambda *_: False, best=lambda _: 1)
    findings = Findings(evidence={}, suspects=["data"], scale=scale, scores={0: 0.0}, **claim)
    assert Inquiry(variants, [], findings, NoLab(affordable)).fields()["cause"] == cause


def test_a_fix_must_help_fresh_seeds_without_diverging(variants):
    lucky, sound, wild = (Candidate((f"steps={steps}",), "data") for steps in (1, 2, 3))

    def score(job, seed):
        return {1: float(seed < 2), 2: 0.7, 3: 1}.get(job.config.steps, 0)

    def found(*candidates):
        scale = Scale("value", score, lambda job, _: job.config.steps == 3, best=lambda _: 1)
        return Search(variants, scale, NoLab(), {0: 0.0, 1: 0.0}, {0: 0.0, 1: 0.0}).find(candidates)

    assert found(lucky, wild) is None
    assert found(lucky, sound).candidate == sound


@pytest.mark.parametrize(("own", "plain_runs"), [({0: 0.0}, 1), ({0: 0.0, 1: 0.1, 2: 0.0}, 0)])
def test_the_runs_own_seeds_are_the_baseline(variants, own, plain_runs):
    scale, lab = Scale("value", lambda job, _: job.config.gamma == 0.5, lambda *_: False, best=lambda _: 1), NoLab()
    found = Search(variants, scale, lab, own, {0: 0.0}).find([Candidate(("gamma=0.5",), "discount")])
    assert own.items() <= found.before.items() and found.after.keys().isdisjoint(own)
    assert [job is variants.job for job, _ in lab.trained].count(True) == plain_runs
    assert len(lab.trained) == 3 + plain_runs


def test_a_gain_is_real_where_scipys_t_test_says_so():
    random, scale, verdicts = np.random.default_rng(0), Scale("value", None, None), set()
    for _ in range(100):
        before, after = (random.normal(mean, size=random.integers(2, 6)) for mean in (0, 1.5))
        expected = ttest_ind(after, before, alternative="greater").pvalue < 0.05
        assert scale.is_real(dict(enumerate(before)), dict(enumerate(after))) == expected
        verdicts.add(expected)
    assert verdicts == {False, True}


@pytest.mark.parametrize(("before", "after", "helps"), [(10, 30, False), (10, 200, True), (150, 250, False)])
def test_far_below_a_goal_only_a_large_gain_helps_and_none_cures(before, after, helps):
    progress = Scale("return", None, None, random=10, goal=1000).progress({0: before}, {1: after})
    assert (progress >= HELPS) == helps and progress < CURES
