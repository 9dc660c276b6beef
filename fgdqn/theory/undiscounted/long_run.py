"""The Markov chain of a policy with no discount, which may be periodic and have several recurrent classes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.problems.mdp import FiniteMDP
from fgdqn.theory.chain import Chain, DiscountedMDP, scale_rows, under
from fgdqn.theory.solution import ending
from fgdqn.theory.undiscounted.graphs import recurrent_classes

LONGEST = 1e12  # steps. float64 can hardly tell a longer wait from an endless one
SETTLING_STEPS = 200  # in which a chain that is not thin shows where it spends its time


class TooSlow(Refusal):
    def __init__(self) -> None:
        super().__init__(
            "This problem cannot be solved exactly without a discount: it turns on events that take more than "
            f"{LONGEST:g} steps to happen. Use criterion=discounted with a gamma below 1, such as 0.999999."
        )


class UndiscountedMDP(DiscountedMDP):
    def __init__(self, mdp: FiniteMDP, durations: np.ndarray | None = None) -> None:
        """`durations` is the time that a step from each state takes: 1, unless it is given."""
        super().__init__(mdp, 1.0)
        self.durations = np.ones(mdp.states) if durations is None else durations
        self._ending = ending(mdp)

    @cached_property
    def live(self) -> np.ndarray:
        """As a mask."""
        return np.isin(np.arange(self.mdp.states), self.mdp.live)

    def ends(self, policy: np.ndarray) -> np.ndarray:
        """The states in which the policy may end the episode."""
        return under(policy, self._ending) > 0

    def recurrent(self, policy: np.ndarray) -> np.ndarray:
        return recurrent_classes(self.steps(policy), self.ends(policy)) >= 0

    def cut_short(self, steps: Any) -> Chain:
        """The chain that stops after LONGEST steps, on average."""
        return Chain(self, (1 - 1 / LONGEST) * steps)


class LongRunChain:
    """Each recurrent class has an anchor. Sums up to an anchor are finite, and returns to it give the class's means."""

    def __init__(self, model: UndiscountedMDP, steps: Any, ends: np.ndarray) -> None:
        self._durations, self._classes = model.durations, recurrent_classes(steps, ends)
        self._recurrent = self._classes >= 0
        self._anchors = self._most_visited(model, steps)
        self._one_fate = len(self._anchors) == 1 and not ends.any()
        self._from_anchors = steps[self._anchors]
        self._moving = np.ones(len(ends))
        self._moving[self._anchors] = 0
        try:
            self._chain = Chain(model, scale_rows(steps, self._moving))
            waits = self._until_anchor(self._durations)
        except (np.linalg.LinAlgError, RuntimeError, Refusal):  # singular, as far as float64 can tell
            raise TooSlow from None
        if np.abs(waits).max() > LONGEST:
            raise TooSlow
        self._return_times = self._durations[self._anchors] + self._from_anchors @ waits

    def solve(self, rewards: np.ndarray, following: np.ndarray | None = None, sign: int = -1) -> np.ndarray:
        """An x with x = rewards + P x, where the rewards have mean 0 in each recurrent class.

        That leaves a constant free in each class. It makes x's mean that of `following`, or else x is 0 at the anchor.
        """
        x = self._until_anchor(rewards)
        if following is None or not len(self._anchors):
            return x
        return x + self._spread(self._class_means(following + sign * self._durations * x))

    def solve_nested(self, rewards: Sequence[np.ndarray], sign: int = -1) -> np.ndarray:
        """The x with x[k] = rewards[k] - x[k - 1] + P x[k]. With `sign` 1 nothing cancels, which bounds errors."""
        terms = [np.zeros(len(self._durations))]
        for own, following in zip(rewards, [*rewards[1:], None], strict=True):
            terms.append(self.solve(own + sign * self._durations * terms[-1], following, sign))
        return np.array(terms[1:])

    def _until_anchor(self, rewards: np.ndarray) -> np.ndarray:
        rewards = rewards * self._moving
        return self._chain.accumulate(rewards) if rewards.any() else rewards

    def _class_means(self, rewards: np.ndarray) -> np.ndarray:
        sums = self._until_anchor(rewards * self._recurrent)
        return (rewards[self._anchors] + self._from_anchors @ sums) / self._return_times

    def _spread(self, by_class: np.ndarray) -> np.ndarray:
        """Each state's expectation of the number of the class that it ends up in."""
        if self._one_fate:
            return np.full(len(self._classes), by_class[0])
        at_anchors = np.zeros(len(self._classes))
        at_anchors[self._anchors] = by_class
        return np.where(self._recurrent, by_class[self._classes], self._chain.accumulate(at_anchors))

    def _most_visited(self, model: UndiscountedMDP, steps: Any) -> np.ndarray:
        """A state of each class. Returns to a rare one, such as a full queue, would take too long."""
        members = np.flatnonzero(self._recurrent)
        visits = self._recurrent.astype(float)
        if len(members) > self._classes.max() + 1:
            backwards = scale_rows(steps, visits).T
            if model.dense or model.thin:
                visits = model.cut_short(backwards if model.dense else backwards.tocsr()).estimate(visits, 0)
            else:
                for _ in range(SETTLING_STEPS):
                    visits = (visits + backwards @ visits) / 2
        ranked = members[np.argsort(-visits[members], kind="stable")]
        return ranked[np.unique(self._classes[ranked], return_index=True)[1]]
