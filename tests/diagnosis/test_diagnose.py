"""`fgdqn diagnose`, on failures whose cause and size can be worked out by hand."""

import json
import shlex
import shutil
import sys
from dataclasses import replace

import gymnasium
import jax
import numpy as np
import pytest
from places import TESTS

import fgdqn
from fgdqn.cli.main import main
from fgdqn.config.compose import Composer
from fgdqn.config.job import JobMaker
from fgdqn.diagnosis import budget
from fgdqn.diagnosis.findings import Findings
from fgdqn.diagnosis.finite import models, split
from fgdqn.diagnosis.fixes import Candidate, Fixes
from fgdqn.diagnosis.markov import past_matters
from fgdqn.diagnosis.states import numbered
from fgdqn.diagnosis.stored import Experience
from fgdqn.diagnosis.variants import Variants, learning_keys
from fgdqn.execution.sweep import run_jobs
from fgdqn.learning.rules import Needs, Rule, Update
from fgdqn.store.jobs import stored_job
from fgdqn.store.load import read_summary

AMPLE = 1e6  # seconds, so that the machine's load has no say
OLD_RUNS = TESTS / "format-1"
# At the start, quitting pays 1. Going on three times pays 10, and quitting on the way pays nothing.
DETOUR = {
    "P": [[[0, 0, 0, 1]] * 4, [[0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, 1]]],
    "R": [[1, 0], [0, 0], [0, 10], [0, 0]],
    "start": 0,
    "terminal": [3],
    "action_names": ["quit", "on"],
}


class Detour(gymnasium.Env):
    """The same, without a model."""

    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        reward, self.state = DETOUR["R"][self.state][action], self.state + 1 if action else 3
        return self.state, reward, self.state == 3, False, {}


class StartsAnywhere(Detour):
    def reset(self, *, seed=None, options=None):
        gymnasium.Env.reset(self, seed=seed)
        self.state = int(self.np_random.choice(3, p=[0.9, 0.05, 0.05]))
        return self.state, {}


def short_detour():
    return gymnasium.wrappers.TimeLimit(StartsAnywhere(), 2)


@pytest.fixture
def detour(tmp_path):
    (file := tmp_path / "detour.json").write_text(json.dumps(DETOUR))
    return (
        f"env=mdp env.path={file} env.time_limit=5 agent=q_learning optimizer=sgd behavior=fixed steps=400 batch_size=4"
    )


@pytest.fixture
def causes_only(monkeypatch):
    """Each fix would cost a compilation."""
    monkeypatch.setattr(Fixes, "likeliest", lambda _: iter(()))
    monkeypatch.setattr(Fixes, "others", lambda _: iter(()))


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def job_in(folder):
    return stored_job(JobMaker(), folder, folder, read_summary(folder))


def test_a_short_gamma_is_named_and_fixed_by_a_command_that_runs(train, detour, tmp_path, capsys):
    folder = train(f"{detour} gamma=0.2")["folder"]
    untouched = files_in(folder)
    assert main(["diagnose", str(folder), "--seconds", str(AMPLE)]) == 0

    now = files_in(folder)
    found = json.loads(now.pop("diagnosis.json"))
    assert now.pop("diagnosis.png").startswith(b"\x89PNG")
    assert now == untouched
    assert (found["cause"], found["mend"]) == ("discount", ["gamma=0.9"])
    assert found["evidence"]["losses"] == pytest.approx({"run": 9, "gamma": 9})
    assert (found["before"], found["after"]) == pytest.approx((1, 10))
    assert {seed["seed"] for seed in found["fresh_seeds"]}.isdisjoint(found["trials"][0]["seeds"])

    printed = capsys.readouterr()
    assert printed.out.startswith("Likely cause: discount.")
    assert "trying gamma=0.9" in printed.err and found["command"] in printed.out
    mended = fgdqn.train(*shlex.split(found["command"])[2:], folder=tmp_path / "mended")
    assert mended.jobs[0].summary.runs[0].metrics["eval_return"] == 10


def test_each_job_of_a_sweep_gets_its_own_cause(detour, tmp_path, causes_only):
    sweep = tmp_path / "sweep"
    varied = "behavior.probabilities=[0.5,0.5],[1,0]", "optimizer.lr=0.5,1e-9"
    fgdqn.train("-m", *detour.split(), "gamma=0.9", *varied, folder=sweep)
    healthy, slow, shunning, _ = fgdqn.diagnose(sweep, seconds=AMPLE, progress=False)

    assert (healthy.cause, healthy.mend) == ("none", None)
    lost = 10 * 0.9**2 - 1
    assert slow.cause == "optimization"
    assert slow.evidence["losses"] == pytest.approx({"run": lost, "tried": 0, "data": 0, "network": 0, "rule": 0})
    assert shunning.cause == "exploration"
    assert shunning.evidence["losses"] == pytest.approx({"run": lost, "tried": lost, "data": lost})
    assert shunning.evidence["mistake"] == {"state": 0, "taken": "quit", "best": "on", "tries": 0}
    assert json.loads((sweep / "2" / "diagnosis.json").read_text())["cause"] == "exploration"


class MonteCarlo(Rule):
    """Learns what the behaviour earns, through a trace that only the end of an episode may cut."""

    needs = Needs(sequences=True)

    def init(self, theta, key, context):
        return 0 * theta

    def update(self, theta, trace, batch, context):
        value, gradient = jax.value_and_grad(lambda theta: context.q(theta, batch.observation)[0, batch.action[0]])(
            theta
        )
        trace = context.gamma * trace + gradient
        return Update(value * gradient - batch.reward * trace, batch.reward - value, trace * ~batch.ended)


@pytest.mark.parametrize(
    ("words", "rule"),
    [("agent=sarsa batch_size=4", None), ("agent=pqn agent.lambda=1 steps=3200", None), ("", MonteCarlo)],
    ids=["steps", "rollouts", "sequences"],
)
def test_a_rule_that_values_its_exploration_is_biased(detour, tmp_path, causes_only, words, rule):
    """Under even play, going on is worth 10 * 0.5**2 * 0.5**2, below the 1 of quitting. Greedily it is worth 2.5."""
    problem = detour.replace("agent=q_learning", "").replace("batch_size=4", "")
    words = f"{problem} gamma=0.5 optimizer.lr=0.1 {words}"
    run = fgdqn.train(*words.split(), rule=rule, folder=tmp_path / "run")
    found = fgdqn.diagnose(run, seconds=AMPLE, progress=False)
    assert found.cause == "bias"
    assert found.evidence["losses"] == pytest.approx({"run": 1.5, "tried": 0, "data": 0, "network": 0, "rule": 1.5})


def pictured_detour():
    pictures = np.eye(4, dtype=np.float32)[:, :, None, None] * np.ones((4, 1), np.float32)
    return gymnasium.wrappers.TransformObservation(
        Detour(), pictures.__getitem__, gymnasium.spaces.Box(0, 1, (4, 4, 1))
    )


def test_the_bias_of_rollouts_is_found_on_images_too(tmp_path, causes_only):
    words = "agent=pqn agent.lambda=1 behavior=fixed gamma=0.5 steps=3200 network=mlp network.hidden=[16]"
    run = fgdqn.train(*words.split(), "optimizer.lr=0.01", env=pictured_detour, folder=tmp_path)
    assert run.jobs[0].summary.config["replay"]["frames"]
    assert fgdqn.diagnose(run, progress=False).cause == "bias"


def test_a_biased_gradient_is_suspected_even_where_it_keeps_the_true_policy():
    (job,) = Composer(["env=forest_partial", "replay=uniform"]).plan().jobs
    mends = Fixes(
        Variants(job, job.folder), Findings("optimization", {}, split.suspects("optimization", job))
    ).likeliest()
    assert next(mends) == Candidate(("replay=conditional",), "bias")
    assert next(mends).shows == "optimization"


def test_without_a_model_the_transitions_make_one(tmp_path, causes_only):
    overrides = "agent=q_learning", "optimizer=sgd", "behavior=fixed", "steps=400", "batch_size=4", "gamma=0.2"
    found = fgdqn.diagnose(fgdqn.train(*overrides, env=Detour, folder=tmp_path), seconds=AMPLE, progress=False)
    assert (found.cause, found.evidence["model"]) == ("discount", "estimated")
    assert found.evidence["losses"] == pytest.approx({"run": 9, "gamma": 9})


@pytest.mark.parametrize("hidden", [False, True])
def test_a_time_limit_that_changes_the_best_policy_is_named(tmp_path, causes_only, hidden):
    """Going on pays 10 at its third step, and an episode has two. It may begin anywhere, so the learner meets that."""
    (file := tmp_path / "detour.json").write_text(json.dumps(DETOUR | {"start": [0.9, 0.05, 0.05, 0]}))
    problem = [] if hidden else ["env=mdp", f"env.path={file}", "env.time_limit=2"]
    words = "agent=q_learning optimizer=sgd optimizer.lr=0.5 behavior=fixed steps=400 batch_size=4 gamma=0.9"
    run = fgdqn.train(*problem, *words.split(), env=short_detour if hidden else None, folder=tmp_path / "run")
    found = fgdqn.diagnose(run, seconds=AMPLE, progress=False)
    assert (found.cause, found.evidence["better_gamma"]) == ("discount", 0)
    assert found.evidence["losses"] == pytest.approx({"run": 0.9, "gamma": 0.9}, abs=0.05)
    assert "cut off after 2 steps" in found.explanation[-1]
    assert "With horizon=2 " in found.explanation[-1]


class Dial(gymnasium.Env):
    """Its observations never recur. Action 0 pays 1."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(1, "float32"), {}

    def step(self, action):
        return self.reset()[0], 1.0 - action, True, False, {}


def test_beating_random_play_is_no_evidence_for_none(tmp_path, causes_only):
    run = fgdqn.train(
        "agent=dqn", "network.hidden=[4]", "batch_size=4", "steps=300", "optimizer.lr=0.03", env=Dial, folder=tmp_path
    )
    found = fgdqn.diagnose(run, seconds=AMPLE, progress=False)
    assert found.evidence["result"] > found.evidence["random_play"] + 0.3
    assert found.cause == "unknown"


def test_two_causes_get_one_command(train, detour):
    """Quitting stays best if gamma is short, and also if the behaviour never goes on."""
    run = train(f"{detour} gamma=0.2 behavior.probabilities=[1,0]")
    found = fgdqn.diagnose(run["folder"], progress=False)
    assert found.causes == ["discount", "exploration"]
    assert (found.before, found.after) == pytest.approx((1, 10))
    assert fgdqn.configure(*shlex.split(found.command)[2:]).gamma == 0.9


def test_a_second_call_carries_on_and_ends_as_one_call_would(train, detour, monkeypatch):
    folder = train(f"{detour} gamma=0.2")["folder"]
    whole = fgdqn.diagnose(folder, progress=False)
    trained = []

    def counted(jobs, *more):
        trained.extend(job.folder.name for job in jobs)
        return run_jobs(jobs, *more)

    monkeypatch.setattr("fgdqn.diagnosis.lab.run_jobs", counted)
    with monkeypatch.context() as patch:
        patch.setattr(budget.Deadline, "has_passed", property(lambda _: False))
        patch.setattr(budget.Deadline, "check", lambda _: _stop_if(trained))
        stopped = fgdqn.diagnose(folder, progress=False)
    assert (stopped.complete, stopped.left, stopped.mend) == (False, [["gamma=0.9"]], None)
    assert "gamma=0.9" in stopped.explanation[-1]
    assert len(fgdqn.load(folder).jobs) == 1  # the trials that it keeps are no runs

    assert fgdqn.diagnose(folder, progress=False) == whole
    assert len(trained) == len(set(trained))
    assert not (folder / ".diagnosis").exists()
    assert fgdqn.diagnose(folder, seconds=1e-3, progress=False) == whole  # a hard stop does not spoil it


def _stop_if(condition):
    if condition:
        raise budget.OutOfTime


def test_each_call_that_runs_out_of_work_allows_the_next_more(train, detour, monkeypatch):
    monkeypatch.setattr("fgdqn.diagnosis.lab.allowance", lambda _: 1.5 * budget.COMPILATION)  # a fix needs two
    folder = train(f"{detour} gamma=0.2")["folder"]
    first, second = (fgdqn.diagnose(folder, progress=False) for _ in range(2))
    assert (first.complete, first.trials, first.left[0]) == (False, [], ["gamma=0.9"])
    assert (second.complete, second.mend) == (True, ["gamma=0.9"])


def test_values_that_grow_are_divergence_though_every_policy_is_optimal(train, causes_only):
    run = train("env=baird agent=q_learning steps=600")  # too short for the run itself to be stopped
    assert run["runs"][0]["status"] == "finished"
    found = fgdqn.diagnose(run["folder"], seconds=AMPLE, progress=False)
    assert (found.cause, found.evidence["first_q"], found.evidence["largest_possible_q"]) == ("divergence", 12, 0)


def test_what_cannot_be_examined_is_unknown_or_refused(train, detour, tmp_path):
    folder = train(f"{detour} gamma=0.9 optimizer.lr=1e-9")["folder"]
    late = fgdqn.diagnose(folder, seconds=1e-3, progress=False)
    assert (late.cause, late.complete) == ("unknown", False)
    shutil.rmtree(folder / "seeds")
    bare = fgdqn.diagnose(folder, seconds=AMPLE, progress=False)
    assert bare.cause == "unknown" and "checkpoint" in bare.explanation[-1]
    with pytest.raises(fgdqn.Refusal, match="holds no run"):
        fgdqn.diagnose(tmp_path / "nothing")


@pytest.mark.parametrize(
    ("losses", "cause"),
    [
        ({"tried": 0, "data": 9, "network": 0, "rule": 0}, "data"),
        ({"tried": 9, "data": 0, "network": 0, "rule": 0}, "optimization"),  # a few tries were enough
        ({"tried": 0, "data": 9, "network": 0, "rule": 9}, "bias"),
        ({"tried": 9, "data": 9, "network": 9, "rule": 9}, "capacity"),
        ({"tried": 0, "data": 0, "network": 2, "rule": 9}, "capacity"),
        ({"gamma": 4, "tried": 5, "data": 5, "network": 0, "rule": 4}, "optimization"),
    ],
)
def test_a_cause_must_cost_most_of_the_loss_by_itself(losses, cause):
    assert split.cause_of({"run": 10} | losses, poor=1) == cause


def test_vectors_that_recur_become_the_states_of_a_model():
    here, there = [0.5, 1.0], [2.0, 1.0]
    steps = [(here, 0, 1.0, there, False), (here, 0, 3.0, there, False), (here, 0, -4.0, here, True)] * 4
    experience = Experience(*map(np.array, zip(*steps, strict=True)), begins=np.ones(12, bool))
    observations, (counted,) = numbered([experience], None)
    state = observations.tolist().index(here)
    mdp = models.empirical(counted, np.ones((2, 2), bool), models.starts(counted, 2))

    assert mdp.start[state] == 1
    assert mdp.dense()[state, 0, 1 - state] == pytest.approx(2 / 3)
    assert mdp.mean_reward[state] == pytest.approx([0, -4], abs=1e-4)  # an untried action pays the least
    assert numbered([experience._replace(observation=np.arange(24.0).reshape(12, 2))], None) is None


@pytest.mark.parametrize("remembers", [False, True])
def test_a_cue_that_the_observation_has_lost_is_noticed(remembers):
    """An episode shows a cue, walks to state 14, and pays there for one of two actions: the cue's, or one by luck."""
    random, steps = np.random.default_rng(0), []
    for _ in range(150):
        path = [cue := random.integers(2), *range(2, 16)]
        for t, action in enumerate(random.integers(2, size=14)):
            reward = t == 13 and action == (cue if remembers else random.integers(2))
            steps.append((path[t], action, float(reward), path[t + 1], t == 13, t == 0))
    experience = Experience(*map(np.array, zip(*steps, strict=True)))
    assert past_matters(experience) == remembers


@pytest.mark.parametrize("name", ["q_learning", "gauss_newton"])
def test_a_fix_of_an_old_run_changes_only_what_it_names(name):
    """Since 0.2.0, the same overrides have come to mean other settings."""
    job = job_in(OLD_RUNS / name)
    fix = Variants(job, OLD_RUNS).fix(("gamma=0.5",))
    assert learning_keys(fgdqn.configure(*job.arguments, *fix)) == learning_keys(job.config) | {"gamma": 0.5}


def test_a_run_of_pqn_on_images_from_before_it_had_a_unit_can_be_repeated(tmp_path):
    words = ("env=gym", "env.id=image_probes:Frames-v0", "+env.kwargs.shape=[4,4]", "agent=pqn")
    (job,) = Composer([*words, "scaling.values=false"]).plan().jobs
    base = Variants(replace(job, arguments=words), tmp_path).base
    assert learning_keys(fgdqn.configure(*base)) == learning_keys(job.config)


def test_a_fix_names_an_agent_that_takes_the_runs_keys(tmp_path):
    """On this table agent=auto is gauss_newton, which has no use for a step size."""
    words = ("env=gym", "env.id=FrozenLake-v1", "optimizer.lr=0.1")
    (job,) = Composer([*words, "agent=dqn"]).plan().jobs
    assert Variants(job, tmp_path).with_agent_named(("agent=auto",)) == ("agent=residual",)
    (job,) = Composer([*words, "agent=residual"]).plan().jobs
    assert Variants(replace(job, arguments=words), tmp_path).base == (*words, "agent=residual")


def test_a_trial_of_finer_actions_has_them(tmp_path):
    (job,) = Composer(["env=gym", "env.id=Pendulum-v1", "actions.bins=2"]).plan().jobs
    assert Variants(job, tmp_path).job_with(("actions.bins=5",)).problem.parts.sizes == (5,)


def test_a_users_rule_can_be_swapped_by_overrides_that_follow_it(tmp_path):
    from fgdqn.api.given import with_objects
    from fgdqn.config.compose import Composer
    from fgdqn.learning.rules import Weights

    def halved(td, share):
        return Weights(share * td.mean)

    job = Composer(with_objects(["env=baird", "+agent.share=0.5"], rule=halved)).plan().jobs[0]
    variants = Variants(job, tmp_path)
    first = next(
        each
        for each in Fixes(variants, Findings("divergence", {}, ["divergence"])).likeliest()
        if "agent=fg" in each.change
    )
    for words in ([*job.arguments, *variants.fix(first.change)], shlex.split(variants.command(first.change))[2:]):
        assert fgdqn.configure(*words).agent.rule == "fgdqn.learning.rules.full_gradient"


def test_a_folders_overrides_import_no_code(tmp_path, monkeypatch):
    folder = shutil.copytree(OLD_RUNS / "sarsa", tmp_path / "run")
    (folder / "planted_rule.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(folder)
    summary = json.loads((folder / "summary.json").read_text())
    summary["overrides"] += ["agent._target_=planted_rule.rule", "hydra.searchpath=[pkg://planted_rule]"]
    (folder / "summary.json").write_text(json.dumps(summary))
    assert Variants(job_in(folder), folder).base is not None
    assert "planted_rule" not in sys.modules
