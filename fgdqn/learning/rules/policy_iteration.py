"""The rule for a log that is solved exactly, on the host, and so takes no steps."""

from fgdqn.learning.rule import Needs, Rule


class PolicyIteration(Rule):
    @property
    def needs(self) -> Needs:
        return Needs(finite_log=True, means=("plain", "conditional"), optimizer=False, any_units=True)
