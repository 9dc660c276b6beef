"""The example of docs/own-rule.md, exactly as the page has it."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from driving import PROBLEMS, compare, reference_q
from reference import Learner

import fgdqn
from fgdqn.cli.main import main

PAGE = (Path(__file__).parents[1] / "docs" / "own-rule.md").read_text()


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    for name, text in re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("my_rules", None)


def test_the_command_trains_the_rule_beside_a_built_in_one():
    (command,) = re.findall(r"```sh\nfgdqn (.*)\n```", PAGE)
    assert main(shlex.split(command)) == 0
    errors = fgdqn.load("outputs").final().groupby("agent")["value_error"].mean()
    assert errors["huber"] < 0.5 and errors["huber"] != errors["fg"]


def test_the_rule_moves_the_parameters_as_the_page_says():
    class Huber(Learner):
        def mean_errors(self, batch, buffer):
            return np.clip(super().mean_errors(batch, buffer), -0.4, 0.4)

    problem, line = PROBLEMS["small"], "--config-dir=my_conf agent=huber agent.limit=0.4 network=linear"
    compare(line, problem, reference_q(problem, "linear"), kind=Huber, eta=1, mean="conditional")


@pytest.mark.parametrize(("result", "mend"), [("td.mean", "Weights"), ("Weights(td.mean)", "through_target=false")])
def test_a_rule_that_does_not_fit_is_refused_before_anything_is_written(capsys, result, mend):
    rules = Path("my_rules.py")
    rules.write_text(re.sub("return .*", f"return {result}", rules.read_text()))
    assert main(["train", "--config-dir", "my_conf", "agent=huber"]) == 2
    assert mend in capsys.readouterr().err and not Path("outputs").exists()
