"""What a run at gamma=1 solves, and what it notes."""

import pytest

from fgdqn.config.compose import Composer
from fgdqn.config.job import JobMaker
from fgdqn.metrics.exact import GroundTruth
from fgdqn.metrics.meter import ENDLESS_TOTAL
from fgdqn.theory.undiscounted import total as totals


@pytest.mark.parametrize(
    ("env", "terminates"),
    [("Doorway-v0", False), ("Corridor-v0 +env.kwargs.max_episode_steps=3", True)],
    ids=["truncates itself", "terminates at its time limit"],
)
def test_a_total_is_called_endless_only_if_nothing_has_terminated(train, env, terminates):
    line = f"env=gym env.id=probes:{env} gamma=1 agent=dqn network=mlp network.hidden=[] steps=30 batch_size=2"
    assert (ENDLESS_TOTAL in train(line)["runs"][0]["notes"]) != terminates


def test_a_total_is_solved_once_for_the_check_and_the_metrics(tmp_path, monkeypatch):
    solved, solve_total = [], totals.solve_total
    monkeypatch.setattr(totals, "solve_total", lambda mdp: solved.append(mdp) or solve_total(mdp))
    (tmp_path / "ends.csv").write_text("state,action,next_state,probability,reward\na,go,end,1,3\nend,go,end,1,0\n")
    (job,) = Composer(["env=mdp", f"env.path={tmp_path / 'ends.csv'}", "gamma=1"]).compose().jobs
    GroundTruth(JobMaker().make(job.values, job.folder).problem_for(0).mdp, 1.0)
    assert len(solved) == 1
