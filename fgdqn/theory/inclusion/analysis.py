"""Where a linear learner can end up: the rest points that algebra finds, completed by integration."""

from dataclasses import dataclass, replace

import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.problems.mdp import FiniteMDP
from fgdqn.theory.inclusion.cones import find_cones
from fgdqn.theory.inclusion.field import Field, Learner, mean_field
from fgdqn.theory.inclusion.flow import AT_REST, BLUR, NEAR, SHARPEST, UNSETTLED, follow
from fgdqn.theory.inclusion.rest import RestPoint, contracts, rest_points, runs_away

MAX_STATES, MAX_PAIRS, MAX_FEATURES = 200, 1000, 32


@dataclass(frozen=True, eq=False)
class Analysis:
    """Everything here is in the coordinates of `basis`: the weights are `basis @ theta`."""

    basis: np.ndarray  # the identity, unless the features lack full column rank
    field: Field
    rests: list[RestPoint]
    starts: np.ndarray
    fates: np.ndarray  # of each start: an attractor's index in `rests`, DIVERGED or UNSETTLED
    ends: np.ndarray  # where each start's path was left
    bounded: bool | None  # True: proved of every path. False: some provably diverge. None: neither is proved

    def share(self, fate: int) -> float:
        return float(np.mean(self.fates == fate))


def check_size(mdp: FiniteMDP, features: int) -> None:
    for count, limit, what in (
        (features, MAX_FEATURES, "features (a table has one for each pair)"),
        (len(mdp.live), MAX_STATES, "reachable states"),
        (len(mdp.live) * mdp.actions, MAX_PAIRS, "reachable state-action pairs, allowed or not"),
    ):
        if count > limit:
            raise Refusal(
                f"The analysis takes at most {limit:,} {what}, and this problem has {count:,}. "
                "Use a smaller problem, or study the learner with fgdqn train."
            )


def analyze(mdp: FiniteMDP, features: np.ndarray, learner: Learner, starts: np.ndarray) -> Analysis:
    """`features` are (states, actions, d), and `starts` are (n, d) weights drawn as training draws them.

    Large problems follow only the first of the starts.
    """
    check_size(mdp, features.shape[2])
    features, allowed = np.asarray(features, float)[mdp.live], mdp.allowed[mdp.live]
    basis = _row_space(features[allowed])
    field = mean_field(mdp, learner, find_cones(features @ basis, allowed))
    rests = rest_points(field)
    starts = starts[: affordable(field)] @ basis
    fates, ends = destinations(field, rests, starts)
    bounded = True if contracts(field.matrices) else False if runs_away(field) else None
    return Analysis(basis, field, rests, starts, fates, ends, bounded)


def destinations(field: Field, rests: list[RestPoint], starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each start's fate and last position. Attractors that only integration finds are entered in `rests`."""
    rng = np.random.default_rng(0)
    # Training is noisy, so a start that sits on a saddle does not stay there.
    fates, ends = _arrivals(field, rests, starts + BLUR * field.size(starts)[:, None] * rng.normal(size=starts.shape))
    for index, rest in enumerate(rests):
        caught = fates == index
        if rest.stability != "attracting" and caught.any():
            # Paths slide into an unstable origin in finite time, and noise sends them on through its exits.
            exits = np.empty((0, starts.shape[1])) if rest.exits is None else rest.exits
            exit_fates, _ = _arrivals(field, rests, 3 * NEAR * field.size(rest.theta) * exits)
            escapes = [fate for fate in exit_fates if fate < 0 or rests[fate].stability == "attracting"]
            fates[caught] = rng.choice(escapes or [UNSETTLED], caught.sum())
    return fates, ends


def _arrivals(field: Field, rests: list[RestPoint], starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    attracting = [index for index, rest in enumerate(rests) if rest.stability == "attracting"]
    fates, ends = follow(field, starts, np.reshape([rests[k].theta for k in attracting], (-1, starts.shape[1])))
    fates[fates >= 0] = np.array(attracting, int)[fates[fates >= 0]]
    for start in np.flatnonzero(fates == AT_REST):
        found = _rest_at(field, ends[start])
        fates[start] = index = next((k for k, rest in enumerate(rests) if _same(field, rest, found)), len(rests))
        if index == len(rests):
            rests.append(found)
        if rests[index].stability == "undecided":
            rests[index] = replace(rests[index], stability="attracting", proved=False)
    return fates, ends


def affordable(field: Field) -> int:
    """How many paths can be followed in a few seconds."""
    cones, size = field.offsets.shape
    return max(100, 200_000 // ((cones + size) * size))


def _row_space(features: np.ndarray) -> np.ndarray:
    """Updates never leave the span of the features, and Q never sees the rest of theta."""
    size = features.shape[1]
    _, strengths, directions = np.linalg.svd(features, full_matrices=False)
    rank = int((strengths > 1e-6 * strengths[0]).sum())  # A squares this ratio, and training is in float32
    if rank == 0:
        raise Refusal("Every feature is zero, so Q is zero whatever is learned. Give features that are not.")
    return np.eye(size) if rank == size else directions[:rank].T


def _rest_at(field: Field, theta: np.ndarray) -> RestPoint:
    size = field.size(theta)
    cones = field.cones.touching(theta, 30 * SHARPEST * size)
    still = np.abs(field.within(np.array(cones), theta)).max() <= 100 * SHARPEST * field.rate * size
    return RestPoint(theta, "point" if still else "sliding", "undecided", cones)


def _same(field: Field, known: RestPoint, found: RestPoint) -> bool:
    """Close together; or where the same cones' own fields vanish, which is a connected set."""
    flat = known.cones == found.cones and known.kind == found.kind == "point"
    return flat or bool(np.linalg.norm(known.theta - found.theta) < NEAR * field.size(known.theta))
