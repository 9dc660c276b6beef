"""What follows from which steps are possible, whatever their probabilities."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from fgdqn.problems.mdp import FiniteMDP


def recurrent_classes(steps: Any, ends: np.ndarray) -> np.ndarray:
    """The number of each state's closed class, or -1 if it is transient. `ends` marks where the chain may stop."""
    graph = csr_array(steps)
    count, component = connected_components(graph, connection="strong")
    source, target = np.repeat(component, np.diff(graph.indptr)), component[graph.indices]
    closed = np.ones(count, bool)
    closed[source[source != target]] = closed[component[ends]] = False
    return np.where(closed, closed.cumsum() - 1, -1)[component]


def can_reach(steps: Any, goals: np.ndarray) -> np.ndarray:
    """The states from which one of the marked `goals` can be reached."""
    if not goals.any():
        return goals
    return np.isfinite(dijkstra(csr_array(steps.T), indices=np.flatnonzero(goals), unweighted=True, min_only=True))


def repeatable(mdp: FiniteMDP, pairs: np.ndarray) -> np.ndarray:
    """Leaves out of the marked `pairs` those that plainly cannot recur under a policy made of them."""
    state = mdp.pair // mdp.actions
    used = pairs.flat[mdp.pair] & ~mdp.terminated
    graph = csr_array((mdp.probability[used], (state[used], mdp.successor[used])), (mdp.states, mdp.states))
    _, component = connected_components(graph, connection="strong")
    leaves = mdp.terminated | (component[state] != component[mdp.successor])
    return _closed(mdp, pairs & (mdp.sum_by_pair(leaves) == 0))


def _closed(mdp: FiniteMDP, pairs: np.ndarray) -> np.ndarray:
    """The largest part of `pairs` that leads only to states which keep a pair."""
    used = pairs.flat[mdp.pair]
    into = csr_array((mdp.probability[used], (mdp.successor[used], mdp.pair[used])), (mdp.states, mdp.pairs))
    kept, choices = pairs.ravel().tolist(), pairs.sum(1).tolist()
    lost = np.flatnonzero(~pairs.any(1)).tolist()
    while lost:
        state = lost.pop()
        for pair in into.indices[into.indptr[state] : into.indptr[state + 1]].tolist():
            if kept[pair]:
                kept[pair], source = False, pair // mdp.actions
                choices[source] -= 1
                if not choices[source]:
                    lost.append(source)
    return np.reshape(kept, pairs.shape)
