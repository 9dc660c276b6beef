"""Reading logs: every way to write the same transitions gives the same log."""

import json

import numpy as np
import pandas
import pytest

from fgdqn.core.errors import Refusal
from fgdqn.core.schema import EnvConfig
from fgdqn.problems.catalog import describe

HEADER = "episode,state,action,reward,next_state,terminated\n"
ROWS = ["1,new,run,1.5,worn,false", "1,worn,fix,-2,new,false", "2,new,run,1,worn,false", "2,worn,run,-9,dead,true"]
EXPECTED = [
    (0, "new", "run", 1.5, "worn", False),
    (0, "worn", "fix", -2, "new", False),
    (1, "new", "run", 1, "worn", False),
    (1, "worn", "run", -9, "dead", True),
]
CLEAN = HEADER + "\n".join(ROWS)


def read(path, text=None, **keys):
    if text is not None:
        path = path / "log.csv"
        path.write_text(text, encoding="utf-8")
    return describe(EnvConfig(name="log", path=str(path), **keys)).log


def listed(log):
    states, actions = log.state_names or range(log.states), log.action_names or range(log.actions)
    columns = log.episode, log.state, log.action, log.reward, log.next_state, log.terminated
    return [(e, states[x], actions[u], r, states[y], t) for e, x, u, r, y, t in zip(*columns, strict=True)]


def without(text, column):
    return "\n".join(",".join(np.delete(line.split(","), column)) for line in text.splitlines())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffExport of May\n\n" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n") + "\r\n;;;;;\r\n",
        CLEAN.replace("next_state", "Next State").replace("episode", "Episode ID").replace("true", "YES"),
        HEADER + "\n".join(ROWS[row] for row in (2, 0, 3, 1)),
        "step," + HEADER + "\n".join(f"{row % 2},{ROWS[row]}" for row in (3, 1, 0, 2)),
        "state,action,cost,next_state,terminated,truncated\n"
        "new,run,-1.5,worn,0,0\nworn,fix,2,new,0,1\nnew,run,-1,worn,0,0\nworn,run,9,dead,1,0",
        "episode,state,action,reward,terminated\n"
        "1,new,run,1.5,0\n1,worn,fix,-2,0\n1,new,,,\n2,new,run,1,0\n2,worn,run,-9,0\n2,dead,,,1",
    ],
)
def test_spellings(tmp_path, text):
    assert listed(read(tmp_path, text)) == EXPECTED


def test_a_stray_spelling_is_no_new_action(tmp_path):
    with pytest.warns(UserWarning, match="'Run.' is read as 'run'"):
        assert listed(read(tmp_path, CLEAN.replace("worn,run", "worn,Run."))) == EXPECTED


def test_mapped_columns_and_named_ends(tmp_path):
    text = without(CLEAN, 5).replace("episode,state,action,reward,next_state", "unit,Before,do,gain,After")
    columns = {"episode": "unit", "state": "before", "action": "do", "reward": "gain", "next_state": "after"}
    assert listed(read(tmp_path, text, columns=columns, terminal="dead")) == EXPECTED


def test_an_episode_that_stops_has_not_terminated(tmp_path):
    log = read(tmp_path, without(CLEAN, 5))
    assert not log.terminated.any() and [log.state_names[state] for state in log.unseen_states] == ["dead"]
    # Without next_state, the row at which it stops only shows where the one before it led.
    assert listed(read(tmp_path, without(CLEAN, 4))) == [EXPECTED[0], EXPECTED[2], (1, "worn", "run", -9, "worn", True)]


def test_without_episodes_a_jump_or_a_termination_begins_one(tmp_path):
    text = "state,action,reward,next_state,terminated\n0,0,0,1,0\n1,0,0,2,0\n0,0,0,1,1\n1,0,0,2,0"
    assert read(tmp_path, text).episode.tolist() == [0, 0, 1, 2]
    assert read(tmp_path, without(text, 4)).episode.tolist() == [0, 0, 1, 1]


def test_vectors_in_csv_and_parquet(tmp_path):
    state, after = [[0.5, 1], [0.25, 2]], [[0.25, 2], [0, 3]]
    text = "state_x,state_v,action,reward,next_state_v,next_state_x\n0.5,1,0,1,2,0.25\n0.25,2,1,1,3,0"
    logs = [read(tmp_path, text)]
    pandas.read_csv(tmp_path / "log.csv").to_parquet(tmp_path / "flat.parquet")
    lists = pandas.DataFrame({"state": state, "action": [0, 1], "reward": 1, "next_state": after})
    lists.to_parquet(tmp_path / "lists.parquet")
    for log in (*logs, read(tmp_path / "flat.parquet"), read(tmp_path / "lists.parquet")):
        assert (log.state.tolist(), log.next_state.tolist(), log.episode.tolist()) == (state, after, [0, 0])


def test_parquet_with_names(tmp_path):
    read(tmp_path, CLEAN)
    frame = pandas.read_csv(tmp_path / "log.csv", dtype={"action": "category"})
    frame.to_parquet(tmp_path / "log.parquet")
    assert listed(read(tmp_path / "log.parquet")) == EXPECTED
    frame.assign(reward=[1, 2, None, 4]).to_parquet(tmp_path / "log.parquet")
    with pytest.raises(Refusal, match="row 3: reward is empty"):
        read(tmp_path / "log.parquet")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + CLEAN.replace("-2", "much"), "line 5: reward is 'much'"),
        (CLEAN.replace("-2", ""), "line 3: reward is empty"),
        (CLEAN.replace("-2", "inf"), "line 3: reward is 'inf'"),
        (CLEAN.replace("fix", ""), "line 3: action is empty"),
        (CLEAN.replace("2,new", "2,"), "line 4: state is empty"),
        (CLEAN.replace("1.5,worn", "1.5,"), "line 2: next_state is empty"),
        (CLEAN.replace("true", "maybe"), "line 5: terminated is 'maybe'"),
        (CLEAN + "\n2,new,run,1,worn,false", "line 6: this row's episode has ended"),
        (CLEAN.replace("terminated", "done"), "add env.columns.terminated=done"),
        (CLEAN.replace("action", "choice"), "line 1 lacks action"),
        ("state_x,action,reward\n1,0,1\nnan,0,1", "line 3: the entry 'x' of state"),
        ("state_x,action,reward,next_state_y\n1,0,1,2", "Give both the same"),
        ("episode,state,action,reward\n1,a,go,0\n1,b,go,1", "env.terminal=last"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(Refusal, match=message):
        read(tmp_path, text)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_minari_without_making_its_environment(tmp_path, monkeypatch):
    import minari
    from gymnasium.spaces import Discrete
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    steps = {"actions": [1, 0], "rewards": [1.0, 2.0], "observations": [0, 1, 2]}
    episodes = [
        EpisodeBuffer(**steps, terminations=[False, end], truncations=[False, not end]) for end in (True, False)
    ]
    minari.create_dataset_from_buffers("walk-v0", episodes, observation_space=Discrete(3), action_space=Discrete(2))
    expected = [(0, 0, 1, 1, 1, False), (0, 1, 0, 2, 2, True), (1, 0, 1, 1, 1, False), (1, 1, 0, 2, 2, False)]
    assert listed(read(tmp_path / "walk-v0")) == expected

    file = tmp_path / "walk-v0" / "data" / "metadata.json"
    metadata = json.loads(file.read_text())
    del metadata["action_space"]  # Minari would now make the environment that the file names
    file.write_text(json.dumps(metadata))
    with pytest.raises(Refusal, match="does not state the spaces"):
        read(tmp_path / "walk-v0")
