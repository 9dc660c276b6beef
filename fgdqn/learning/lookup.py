"""From the `agent` section of a config to its rule, which may be the user's own."""

import inspect
import pkgutil
from functools import cache
from typing import Any

from pydantic import create_model

from fgdqn.core.errors import Refusal
from fgdqn.core.importing import search_working_directory
from fgdqn.core.schema import Config, Section
from fgdqn.core.validate import validate
from fgdqn.learning.rule import Conditions, Rule
from fgdqn.learning.td_rule import TDRule
from fgdqn.problems.problem import Problem


def rule_class(target: str) -> type[Rule]:
    if not target.startswith("fgdqn."):
        search_working_directory()
    try:
        found = pkgutil.resolve_name(target)
        inspect.signature(found)
    except Exception as error:  # a user's module can raise anything
        raise Refusal(
            f"agent._target_={target} cannot be loaded: {error}. "
            "Name a function or a Rule as module.name, with the module in the working directory."
        ) from error
    if not isinstance(found, type):
        return TDRule.around(found)
    if not issubclass(found, Rule):
        raise Refusal(f"agent._target_={target} is a class, so it must derive from fgdqn.learning.rules.Rule.")
    return found


def conditions_of(config: Config, problem: Problem) -> Conditions:
    replay, network = config.replay, config.network.name
    mean_head = replay.learned_mean == "head" and network != "table"
    return Conditions(replay.mean, problem.deterministic, problem.countable, network, config.gamma, mean_head)


def checked_values(config: Config) -> dict[str, Any]:
    """A value for each key of the rule."""
    given = config.agent.model_extra or {}
    keys = rule_class(config.agent.rule).keys(given)
    return dict(validate(_model(tuple(keys.items())), given, "agent."))


def make_rule(config: Config, problem: Problem) -> Rule:
    return rule_class(config.agent.rule).of(checked_values(config), conditions_of(config, problem))


@cache
def _model(keys: tuple[tuple[str, Any], ...]) -> type[Section]:
    return create_model("Keys", __base__=Section, **dict(keys))
