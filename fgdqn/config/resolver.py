"""Works out each key of one job when it is first asked for, and keeps the reason for each value that it chose."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal

from fgdqn.config.agents import built_in_agent
from fgdqn.config.memory import checked_observed_problem
from fgdqn.core.errors import Refusal
from fgdqn.core.images import is_image
from fgdqn.core.schema import AUTO, KEYS, SECTIONS, TARGET, Draft
from fgdqn.core.schema.agent import DraftAgent
from fgdqn.core.schema.section import Replaceable
from fgdqn.core.validate import validate
from fgdqn.criteria import Criterion, criterion_of
from fgdqn.problems.problem import Problem
from fgdqn.system import process

if TYPE_CHECKING:
    from fgdqn.config.needs import ResolvedRule
    from fgdqn.learning.rule import Needs

Purpose = Literal["training", "analysis", "solving"]
Choice = tuple[Any, str]  # a value and the reason for it
Chooser = Callable[["Resolver"], Choice | None]

DEFAULTS: dict[str, Chooser] = {}
REQUIREMENTS: dict[str, Chooser] = {}
TAKE_PAIRS = ("batch_size", "update_every", "optimizer.delay")


def default(key: str) -> Callable[[Chooser], Chooser]:
    """Marks the function that gives the key its value where it is `auto`."""
    return lambda function: DEFAULTS.setdefault(key, function)


def required(key: str) -> Callable[[Chooser], Chooser]:
    """Marks a function that overrules the key's written value. It returns None where the key is free."""
    return lambda function: REQUIREMENTS.setdefault(key, function)


class Resolver:
    def __init__(self, values: dict[str, Any], described: Problem, purpose: Purpose) -> None:
        """`values` are as Hydra composed them, and `described` is the problem as `env` alone gives it."""
        self.described, self.purpose = described, purpose
        self.reasons: dict[str, str] = {}
        self._values: dict[str, Any] = {}
        self.written = _checked(_with_suggestions(values))
        if self.written.get("agent.name") == AUTO:
            self.written = dict(leaves({"agent": built_in_agent(self["agent.name"])})) | self.written

    def __getitem__(self, key: str) -> Any:
        if key not in self._values:
            written = self.written[key] if key in self.written else KEYS[key].default
            if choice := self._choice(key, written):
                self._values[key], self.reasons[key] = choice
            else:
                self._values[key] = written
        return self._values[key]

    def _choice(self, key: str, written: Any) -> Choice | None:
        if key in REQUIREMENTS and (choice := REQUIREMENTS[key](self)):
            return choice
        if key in TAKE_PAIRS and written == "pairs":
            if not self.posed.simulator:
                raise Refusal(f"{key}=pairs needs a finite model, which {self.posed.name} lacks. Give a number.")
            return len(self.posed.simulator.live_pairs), "the allowed pairs of the reachable states"
        return DEFAULTS[key](self) if key in DEFAULTS and written == AUTO else None

    def is_given(self, key: str) -> bool:
        """Whether the user or a file gave a value to a key that is otherwise `auto`."""
        return self.written.get(key, AUTO) != AUTO

    def written_names(self, group: str) -> list[str]:
        return [key.removeprefix(f"{group}.") for key in self.written if key.startswith(f"{group}.")]

    def label_of_own(self, group: str) -> Choice | None:
        """The name of a part that the user's class replaces, unless the user has given it one."""
        target, part = self[f"{group}.{TARGET}"], SECTIONS[group]
        assert issubclass(part, Replaceable)
        if target is not None and self.written.get(f"{group}.name", AUTO) in (AUTO, *part.BUILT_IN):
            return target, "your class has no other name"
        return None

    @property
    def criterion(self) -> Criterion:
        return criterion_of(self["criterion"], self["gamma"], self["horizon"])

    @cached_property
    def stated(self) -> Problem:
        """The problem with its actions numbered, before the criterion poses it."""
        return _with_actions(self.described, self["actions.bins"], self["actions.factored"])

    @cached_property
    def posed(self) -> Problem:
        """The problem as the criterion poses it. Solving spares that, since a posed model can be far larger."""
        return self.stated if self.purpose == "solving" else self.criterion.pose(self.stated)

    @cached_property
    def problem(self) -> Problem:
        """The posed problem as the agent sees it, through its memory."""
        return checked_observed_problem(self)

    @cached_property
    def kind(self) -> str:
        """The built-in network whose defaults suit this job's."""
        if self[f"network.{TARGET}"] is not None:
            return "conv" if is_image(self.problem.shape) else "mlp"
        return self["network.name"]

    @property
    def network_recipe(self) -> bool:
        """Whether the untuned recipe for neural networks applies."""
        return self["recipe"] and self.kind in ("mlp", "conv")

    @property
    def parts_recipe(self) -> bool:
        """Whether that recipe applies to a factored Q."""
        return self.network_recipe and self.problem.parts.factored

    @property
    def sparse_recipe(self) -> bool:
        """Whether that recipe applies where a greedy policy can go in circles, and no reward tells it so."""
        problem = self.problem
        if not (problem.may_recur and problem.pays_rarely) or problem.states or problem.preprocessed or problem.log:
            return False
        return self.network_recipe and self.buffered and not self.parts_recipe and self["memory.name"] == "none"

    @property
    def recurrent(self) -> bool:
        return self.written.get("memory.name") == "recurrent"

    @property
    def pqn(self) -> bool:
        return self["agent.recipe"] == "pqn"

    @property
    def pqn_on_images(self) -> bool:
        """Whether the settings apply that PQN's authors published for MinAtar."""
        return self.pqn and self.kind == "conv"

    @property
    def compiled_images(self) -> bool:
        """As in MinAtar, whose steps are cheap."""
        return self.kind == "conv" and self.problem.dynamics is not None

    @property
    def buffered(self) -> bool:
        return self["replay.sampling"] in ("uniform", "prioritized")

    @cached_property
    def agent(self) -> dict[str, Any]:
        """The `agent` section, before the rule has resolved its own keys."""
        names = [name for name in self.written_names("agent") if name not in DraftAgent.model_fields]
        return {name: self[f"agent.{name}"] for name in names}

    @cached_property
    def rule(self) -> ResolvedRule | None:
        """None for solving, which then never imports JAX."""
        if self.purpose == "solving":
            return None
        with process.importing():
            from fgdqn.config.needs import resolve_rule

        return resolve_rule(self)

    @property
    def needs(self) -> Needs | None:
        return self.rule.needs if self.rule else None


_with_actions = lru_cache(maxsize=1)(Problem.with_actions)  # so that the jobs of a sweep share their problem


def leaves(values: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each value by its dotted key, down to the keys of a section."""
    for key, value in values.items():
        if key in SECTIONS and isinstance(value, dict):
            yield from ((f"{key}.{name}", inner) for name, inner in value.items())
        else:
            yield key, value


def _with_suggestions(values: dict[str, Any]) -> dict[str, Any]:
    """A problem's suggestions fill what is still open in a built-in network."""
    network, suggested = values.get("network"), values.get("suggested_network")
    if not (isinstance(network, dict) and isinstance(suggested, dict)) or network.get(TARGET) is not None:
        return values
    still_open = {name: value for name, value in suggested.items() if network.get(name, AUTO) == AUTO}
    return values | {"network": network | still_open}


def _checked(values: dict[str, Any]) -> dict[str, Any]:
    """By dotted key. The given values are checked before any default is derived from them."""
    words = {
        key: value
        for key, value in leaves(values)
        if (key in DEFAULTS and value == AUTO) or (key in TAKE_PAIRS and value == "pairs")
    }
    given = {key: value for key, value in values.items() if key not in words}
    for group in SECTIONS:
        if isinstance(section := given.get(group), dict):
            given[group] = {name: value for name, value in section.items() if f"{group}.{name}" not in words}
    return dict(leaves(validate(Draft, given).model_dump(by_alias=True, exclude_unset=True))) | words
