"""The overrides that make common changes to a job, whatever keys its user has typed."""

from collections.abc import Collection

from fgdqn.config.agents import built_in_agent
from fgdqn.config.overrides import literal
from fgdqn.diagnosis.result import Overrides
from fgdqn.diagnosis.variants import Variants, key_of


class Changes:
    def __init__(self, variants: Variants, gamma: float | None = None) -> None:
        """`gamma` is one that is known to have a better optimum."""
        self.variants, self.job, self.config, self.gamma = variants, variants.job, variants.job.config, gamma
        self.own_rule = not self.config.agent.rule.startswith("fgdqn.")  # its author would swap it last
        self.typed = list(dict.fromkeys(map(key_of, variants.base or ())))

    def undo(self, keys: Collection[str]) -> Overrides:
        """Puts those of these keys that the run set back to their defaults. A group stands for all of its keys."""
        return self.variants.undo([key for key in self.typed if key in keys or key.partition(".")[0] in keys])

    def choose(self, group: str, option: str) -> Overrides:
        """Keys that were set for the group's earlier option would be refused, or would undo the choice."""
        return (f"{group}={option}", *self.removed(f"{group}."))

    def agent(self, name: str) -> Overrides:
        """A key that the agent's own file sets cannot just be removed."""
        own = {} if name == "auto" else {f"agent.{key}": value for key, value in built_in_agent(name).items()}
        kept = [f"{key}={literal(own[key])}" for key in self.typed if key in own and key != "agent.name"]
        return (*(word for word in self.choose("agent", name) if key_of(word) not in own), *kept)

    def removed(self, prefix: str) -> Overrides:
        return tuple(f"~{key}" for key in self.typed if key.startswith(prefix))

    def step_size(self, factor: float) -> Overrides:
        optimizer = self.config.optimizer
        # A step size that is given would otherwise be taken in the problem's own units.
        units = [f"optimizer.relative={literal(optimizer.relative)}"] * bool(optimizer.relative)
        units += ["scaling.values=true"] * (self.config.scaling.values and self.config.network.name == "table")
        return (f"optimizer.lr={factor * optimizer.lr:.2g}", *units)

    def longer(self, times: int) -> Overrides:
        return (f"steps={times * self.config.steps}",)
