"""A finite MDP, stored sparsely as a list of outcomes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fgdqn.core.double_double import DoubleDouble


def of_forbidden_pairs(pair: np.ndarray, probability: np.ndarray, reward: np.ndarray) -> np.ndarray:
    """Marks every outcome of a pair that may pay -inf."""
    return np.isin(pair, pair[np.isneginf(reward) & (probability != 0)])


@dataclass(frozen=True, eq=False)
class FiniteMDP:
    """Outcome i: from `pair[i]` = state * actions + action, go to `successor[i]` with `probability[i]`.

    Outcomes are sorted by pair, each pair has at least one, and a successor may repeat with another reward.
    Nothing follows an outcome that is `terminated`. A forbidden pair has one idle outcome, which means nothing.
    """

    states: int
    actions: int
    pair: np.ndarray
    successor: np.ndarray
    probability: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    start: np.ndarray  # (states,) probabilities
    features: np.ndarray | None = None  # (states, actions, d), for linear learners
    state_names: tuple[str, ...] | None = None
    action_names: tuple[str, ...] | None = None
    stated_gamma: float | None = None  # by its file; the config's gamma is the one in use
    mask: np.ndarray | None = None  # (states, actions): the allowed pairs, unless all are
    start_is_default: bool = False  # none was given, so it is uniform on the states that are not terminal

    @classmethod
    def from_outcomes(
        cls,
        shape: tuple[int, int],
        state: ArrayLike,
        action: ArrayLike,
        successor: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike = False,
        *,
        start: ArrayLike | None = None,
        terminal: ArrayLike | None = None,
        **labels: Any,
    ) -> Self:
        """Build from unordered outcomes, which the caller has checked. `shape` is (states, actions).

        `terminal` marks states that end the episode on entry: they need no outcomes, and any they have are ignored.
        Without `start`, episodes begin uniformly on the other states.
        A pair is forbidden if it has no outcome, or one that pays -inf.
        """
        states, actions = shape
        ends = np.zeros(states, bool) if terminal is None else np.asarray(terminal, bool)
        x, u, y, p, r, done = map(
            np.ravel, np.broadcast_arrays(state, action, successor, probability, reward, terminated)
        )
        kept = (p > 0) & ~ends[x] & ~of_forbidden_pairs(x * actions + u, p, r)
        given = np.bincount((x * actions + u)[kept], minlength=states * actions).reshape(shape) > 0
        allowed = given | ~given.any(1, keepdims=True)  # nobody acts in a state with no outcomes
        idle = np.flatnonzero(~given)  # these pairs stay put and pay nothing
        pair = np.concatenate([(x * actions + u)[kept], idle])
        order = np.argsort(pair, kind="stable")

        def column(values: np.ndarray, when_idle: ArrayLike, dtype: type) -> np.ndarray:
            return np.concatenate([values[kept], np.broadcast_to(when_idle, idle.shape)]).astype(dtype)[order]

        pair, weight, to = pair[order], column(p, 1.0, float), column(y, idle // actions, int)
        first = np.asarray(~ends if start is None else start, float)
        return cls(
            states=states,
            actions=actions,
            pair=pair,
            successor=to,
            probability=weight / np.bincount(pair, weight)[pair],
            reward=column(r, 0.0, float),
            terminated=column(done, ~allowed.ravel()[idle], bool) | ends[to],
            start=first / first.sum(),
            mask=None if allowed.all() else allowed,
            start_is_default=start is None,
            **labels,
        )

    @classmethod
    def from_arrays(cls, transitions: ArrayLike, rewards: ArrayLike, **rest: Any) -> Self:
        """Build from P as (actions, states, states) and R as (states), (states, actions) or the shape of P."""
        p, r = np.asarray(transitions, float), np.asarray(rewards, float)
        u, x, y = np.nonzero(p)
        reward = r[{1: (x,), 2: (x, u), 3: (u, x, y)}[r.ndim]]
        return cls.from_outcomes((p.shape[1], p.shape[0]), x, u, y, p[u, x, y], reward, **rest)

    def with_absorbing_ends(self) -> Self:
        """The same model, in which entering an absorbing state ends the episode. At gamma 1 no value changes."""
        ends = self._absorbing()
        if not ends.any():
            return self
        start, elsewhere = self.start, self.start * ~ends
        if self.start_is_default and elsewhere.any():
            start = elsewhere / elsewhere.sum()
        return replace(self, terminated=self.terminated | ends[self.successor], start=start)

    def _absorbing(self) -> np.ndarray:
        """Marks each state, or set of states that reach one another, that nothing leaves, pays in or ends in."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        source, sink = self.pair[self.real] // self.actions, self.successor[self.real]
        links = coo_array((np.ones(len(source), bool), (source, sink)), (self.states, self.states))
        _, member = connected_components(links, connection="strong")
        eventful = (member[source] != member[sink]) | (self.reward[self.real] != 0) | self.terminated[self.real]
        return ~np.isin(member, member[source[eventful]])

    @property
    def pairs(self) -> int:
        return self.states * self.actions

    @cached_property
    def allowed(self) -> np.ndarray:
        """As (states, actions). Each state allows at least one action."""
        return np.ones((self.states, self.actions), bool) if self.mask is None else self.mask

    @cached_property
    def real(self) -> np.ndarray:
        """Marks the outcomes of allowed pairs."""
        return self.allowed.ravel()[self.pair]

    @property
    def endings(self) -> np.ndarray:
        """Marks the outcomes that end an episode. The idle ones of forbidden pairs do not."""
        return self.terminated & self.real

    @cached_property
    def live_pairs(self) -> np.ndarray:
        """The allowed pairs of the live states, in order."""
        state, action = np.nonzero(self.allowed[self.live])
        return self.live[state] * self.actions + action

    @cached_property
    def offsets(self) -> np.ndarray:
        """The outcomes of pair k are those from `offsets[k]` up to `offsets[k + 1]`."""
        return np.append(0, np.bincount(self.pair, minlength=self.pairs).cumsum())

    @cached_property
    def continuing(self) -> np.ndarray:
        """Each outcome's probability, or 0 where it ends the episode."""
        return self.probability * ~self.terminated

    @cached_property
    def mean_reward(self) -> np.ndarray:
        """As (states, actions). Large rewards that cancel leave the small ones whole."""
        terms = DoubleDouble.of(self.reward) * self.probability
        return terms.sums(self.offsets[:-1], self.pair).high.reshape(self.states, self.actions)

    @cached_property
    def live(self) -> np.ndarray:
        """The states in which an agent may have to act: reachable from the start, and not terminal."""
        reached = self.start > 0
        frontier = np.flatnonzero(reached).tolist()
        while frontier and not reached.all():
            state = frontier.pop()
            rows = slice(self.offsets[state * self.actions], self.offsets[(state + 1) * self.actions])
            successors = self.successor[rows][~self.terminated[rows]]
            frontier += np.unique(successors[~reached[successors]]).tolist()
            reached[successors] = True
        return np.flatnonzero(reached)

    @cached_property
    def deterministic(self) -> bool:
        first = self.offsets[self.pair]
        return all((column == column[first]).all() for column in (self.successor, self.reward, self.terminated))

    def sum_by_pair(self, per_outcome: np.ndarray) -> np.ndarray:
        return np.bincount(self.pair, per_outcome, self.pairs).reshape(self.states, self.actions)

    def dense(self) -> np.ndarray:
        """P(successor and no termination | state, action) as (states, actions, states). For small problems."""
        flat = np.bincount(self.pair * self.states + self.successor, self.continuing, self.pairs * self.states)
        return flat.reshape(self.states, self.actions, self.states)
