"""Update rules. For each sampled transition (x, u, r, y), a rule gives the two weights of

    theta += a * (now * grad Q(x, u) - next * gamma * grad Q(y, v*))

where the last term is absent after a termination. Checking a config imports this module, so it imports no JAX.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from jax import Array


class TD(NamedTuple):
    """Three estimates of each transition's TD error. With the plain mean they are the same."""

    sample: Array  # r + gamma * Q(y, v*) - Q(x, u)
    mean: Array  # averaged as replay.mean asks, where stored transitions allow it; else the sample
    independent: Array  # one that does not depend on this y, and so may multiply grad Q(y, v*) without bias


class Weights(NamedTuple):
    now: Array
    next: Array | None = None


def semi_gradient(td: TD) -> Weights:
    """Eqs. (9) and (12) to (14): the target counts as given."""
    return Weights(td.mean)


def full_gradient(td: TD) -> Weights:
    """Eq. (19). With the plain mean it is (26), and with the pooled mean (28)."""
    return Weights(td.mean, td.independent)


def residual(td: TD, eta: float) -> Weights:
    """Baird's mix of the two."""
    return Weights(td.mean, eta * td.independent)
