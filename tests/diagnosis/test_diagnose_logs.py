"""`fgdqn diagnose` on logs of one decision, whose values can be read off the rows."""

import json

import numpy as np
import pytest

import fgdqn
from fgdqn.diagnosis.fixes import Candidate, Fixes

AMPLE = 1e6  # seconds, so that the machine's load has no say


def diagnosed(folder, actions, rewards, *overrides):
    rows = [f"start,{action},{reward},end,true" for action, reward in zip(actions, rewards, strict=True)]
    (file := folder / "log.csv").write_text("\n".join(["state,action,reward,next_state,terminated", *rows]))
    run = fgdqn.train("env=log", f"env.path={file}", *overrides, folder=folder / "run")
    found = fgdqn.diagnose(run, seconds=AMPLE, progress=False)
    assert json.loads((folder / "run/diagnosis.json").read_text())["cause"] == found.cause
    assert (folder / "run/diagnosis.png").read_bytes().startswith(b"\x89PNG")
    return found


def test_a_policy_that_the_log_shows_to_be_better_needs_nothing(tmp_path):
    found = diagnosed(tmp_path, "ab" * 100, [0, 1] * 100)
    assert (found.cause, found.mend) == ("none", None)
    values = {name: estimate["value"] for name, estimate in found.evidence["estimates"].items()}
    assert values == pytest.approx({"run": 1, "exact": 1, "logged": 0.5})


@pytest.mark.parametrize(("others", "cause"), [(1, "exploration"), (50, "data")])
def test_a_log_that_cannot_decide_asks_for_other_records(tmp_path, others, cause):
    found = diagnosed(tmp_path, "a" * (101 - others) + "b" * others, np.random.default_rng(1).normal(size=101))
    assert (found.cause, found.mend, found.trials) == (cause, None, [])
    assert found.evidence["other_actions"] == pytest.approx(others / 100)
    assert "It would help to record" in found.explanation[-1]


def test_a_learner_that_misses_the_logs_solution_is_mended(tmp_path, monkeypatch):
    """Taking the rows in their order, it meets only an action that is above the average, and not the best."""
    monkeypatch.setattr(Fixes, "likeliest", lambda *_: [Candidate(("steps=320",), "optimization")])
    actions, rewards = np.repeat(list("abc"), 100), np.repeat([1, 2, -6], 100)
    found = diagnosed(tmp_path, actions, rewards, "agent=q_learning", "steps=20", "replay=none")
    assert (found.cause, found.mend, found.metric) == ("optimization", ["steps=320"], "value_estimate")
    assert (found.before, found.after) == pytest.approx((1, 2))


def test_a_rule_that_rests_short_of_the_logs_solution_is_biased(tmp_path, monkeypatch):
    """Going on is worth 0.5 * 3 greedily, but half of that to SARSA under even play, and quitting pays 1."""
    monkeypatch.setattr(Fixes, "likeliest", lambda *_: [])
    episodes = ["s,quit,1,end,true", "s,on,0,m,false\nm,on,3,end,true", "s,on,0,m,false\nm,quit,0,end,true"]
    (file := tmp_path / "log.csv").write_text("\n".join(["state,action,reward,next_state,terminated", *episodes * 100]))
    words = "agent=sarsa", "behavior.epsilon=1", "gamma=0.5", "steps=2000"
    run = fgdqn.train("env=log", f"env.path={file}", *words, folder=tmp_path / "run")
    found = fgdqn.diagnose(run, seconds=AMPLE, progress=False)
    assert found.cause == "bias"
    assert found.evidence["losses"] == pytest.approx({"run": 0.5, "network": 0, "rule": 0.5}, abs=1e-6)
