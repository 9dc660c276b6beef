"""The policies that are greedy for some weights, found without trying all policies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.theory.inclusion.halfspaces import THIN, interior, walls_of

MAX_CONES = 2000


@dataclass(frozen=True, eq=False)
class Cones:
    """The greedy cones of `features`, which are (states, actions, d). With two features they run anticlockwise."""

    features: np.ndarray
    policies: np.ndarray  # (cones, states)

    def __len__(self) -> int:
        return len(self.policies)

    @cached_property
    def _leads(self) -> np.ndarray:
        """Each action's features less the first action's, scaled so that all states count alike."""
        lead = self.features - self.features[:, :1]
        longest = np.linalg.norm(lead, axis=2).max(1)
        return lead / np.where(longest > 0, longest, 1)[:, None, None]

    @cached_property
    def scores(self) -> np.ndarray:
        """Theta lies in the cone k for which `scores[k] @ theta` is largest.

        That is the sum over states of the chosen action's lead, which the greedy policy maximises term by term.
        """
        return self._leads[np.arange(len(self.features)), self.policies].sum(1)

    def at(self, theta: np.ndarray) -> np.ndarray:
        return (theta @ self.scores.T).argmax(-1)

    def touching(self, theta: np.ndarray, slack: float) -> tuple[int, ...]:
        """The cones that hold theta, or miss it by a score of at most `slack`."""
        scores = self.scores @ theta
        return tuple(np.flatnonzero(scores >= scores.max() - slack).tolist())

    def within_error(self, theta: np.ndarray, error: np.ndarray) -> tuple[int, ...]:
        """The cones that may hold theta, if each weight is off by at most its `error`. Each state is judged alone."""
        states = np.arange(len(self.features))
        greedy = (self.features @ theta).argmax(1)
        behind = self.features[states, greedy, None] - self.features
        may_be_greedy = behind @ theta <= np.abs(behind) @ error
        return tuple(np.flatnonzero(may_be_greedy[states, self.policies].all(1)).tolist())

    def neighbours(self) -> np.ndarray:
        """Pairs of cones that may share a wall: every state in which they differ switches on the same plane."""
        from scipy.spatial.distance import cdist

        chosen = np.eye(self.features.shape[1])[self.policies]
        lengths = np.stack([cdist(leads, leads) for leads in self._leads])
        reach = np.einsum("ksa,sab->ksb", chosen, lengths).reshape(len(self), -1)
        total = reach @ chosen.reshape(len(self), -1).T
        # The length of a sum is the sum of the lengths only if all terms are parallel.
        return np.argwhere(np.triu(cdist(self.scores, self.scores) >= total * (1 - 1e-9), 1))

    def edges(self) -> np.ndarray:
        """With two features and several cones: the unit vector along which cone k ends and the next begins."""
        to_next = np.roll(self.scores, -1, 0) - self.scores
        return to_next[:, ::-1] * [1, -1] / np.linalg.norm(to_next, axis=1, keepdims=True)


def find_cones(features: np.ndarray, allowed: np.ndarray | None = None) -> Cones:
    """With `allowed`, as (states, actions), the policies take no other action."""
    allowed = np.ones(features.shape[:2], bool) if allowed is None else allowed
    # A forbidden action becomes a copy of its state's first allowed one, and so adds no cone and no wall.
    states = np.arange(len(features))
    copied = np.where(allowed, np.arange(allowed.shape[1]), allowed.argmax(1)[:, None])
    features = features[states[:, None], copied]
    return Cones(features, copied[states, _sweep(features) if features.shape[2] == 2 else _branch(features)])


def _sweep(features: np.ndarray) -> np.ndarray:
    """Turn theta once round the circle, from wall to wall."""
    policies, angle = [], THIN
    while angle < 2 * np.pi:
        policies.append((features @ [np.cos(angle), np.sin(angle)]).argmax(1))
        walls, _ = walls_of(features, policies[-1])
        turns = (np.arctan2(walls[:, 1], walls[:, 0]) + np.pi / 2 - angle) % (2 * np.pi)
        angle += turns.min(initial=2 * np.pi) + THIN
    _, first = np.unique(policies, axis=0, return_index=True)  # the first cone usually comes round again
    return np.array(policies)[np.sort(first)]


def _branch(features: np.ndarray) -> np.ndarray:
    """Choose actions state by state, and drop a choice as soon as no theta agrees with it."""
    _, actions, size = features.shape
    # States whose actions differ alike have the same greedy action.
    kinds, kind_of = np.unique(features - features[:, :1], axis=0, return_inverse=True)
    probes = np.random.default_rng(0).normal(size=(4 * MAX_CONES, size))
    _limit(len({(kinds @ theta).argmax(1).tobytes() for theta in probes}))

    branches: list[tuple[list[int], np.ndarray, np.ndarray]] = [([], np.empty((0, size)), probes[0])]
    for kind in kinds:
        choices = [walls_of(kind[None], np.array([action]))[0] for action in range(actions)]
        grown = []
        for policy, walls, theta in branches:
            for action, added in enumerate(choices):
                narrower = np.vstack([walls, added])
                witness = theta if (added @ theta > THIN).all() else interior(narrower)
                if witness is not None:
                    grown.append(([*policy, action], narrower, witness))
            _limit(len(grown))
        branches = grown
    return np.array([policy for policy, _, _ in branches])[:, kind_of]


def _limit(cones: int) -> None:
    if cones > MAX_CONES:
        raise Refusal(
            f"These features make more than {MAX_CONES:,} policies greedy, which is the analysis's limit. "
            "Use fewer features, states or actions, or study the learner with fgdqn train."
        )
