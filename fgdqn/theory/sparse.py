"""(I - gamma P) V = r for a large sparse chain, however slowly it mixes.

Well-mixed chains suit a Krylov method but fill an LU factor. Thin chains, such as queues and grids, are the reverse.
A chain that is neither has a thin part, its likely steps, whose factor makes the Krylov method quick again.
"""

from collections.abc import Callable
from itertools import count

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

Operator = Callable[[np.ndarray], np.ndarray]

THIN_WORK = 60_000  # operations for each state in a banded factorization; a grid of 300 x 300 needs 45,000
LIKELY = (0.02, 0.2, 0.5)  # shares of a state's ways out. Only one step can have more than half, which is always thin
FEW_FORKS = 200  # steps beyond each state's first. Paths that merge but seldom fork make no fill
FINEST = 1e-11  # the most that is asked of one Krylov run; refinement gives the other digits
PLAIN_PATIENCE, PRECONDITIONED_PATIENCE = 10, 500  # iterations in which the residual must fall tenfold


class SparseSolver:
    def __init__(self, steps: sparse.csr_array, thin: bool) -> None:
        """`steps` is gamma * P."""
        self._steps = steps
        self._inverse = _factor(steps) if thin else None
        self._preconditioner: Operator | None = None

    def solve(self, rewards: np.ndarray, accuracy: float) -> np.ndarray:
        """Uses the cheapest method that has not stalled on this chain. `accuracy` is relative to the largest reward."""
        if self._inverse:
            return self._inverse(rewards)
        accuracy = max(accuracy, FINEST)
        if not self._preconditioner:
            values = _bicgstab(self._steps, rewards, accuracy, lambda vector: vector, PLAIN_PATIENCE)
            if values is not None:
                return values
            self._preconditioner = _factor(_thin_part(self._steps))
        values = _bicgstab(self._steps, rewards, accuracy, self._preconditioner, PRECONDITIONED_PATIENCE)
        if values is not None:
            return values
        self._inverse = _factor(self._steps)
        return self._inverse(rewards)


def is_thin(graph: sparse.csr_array) -> bool:
    """Whether the states can be lined up so that steps stay near, which bounds the cost of an LU factor."""
    links = (graph + graph.T).tocsr()
    degree = np.diff(links.indptr)
    hubs = degree > max(np.sqrt(len(degree)), 10 * degree.mean())  # such as a reset: eliminated last, it fills one line
    if hubs.any():
        links = links[~hubs][:, ~hubs]
    order = reverse_cuthill_mckee(links, symmetric_mode=True)
    place = np.empty(len(order), int)
    place[order] = np.arange(len(order))
    linked = np.diff(links.indptr) > 0
    earliest = np.minimum.reduceat(place[links.indices], links.indptr[:-1][linked])
    widths = (place[linked] - earliest).clip(0) + hubs.sum()
    return bool(np.square(widths, dtype=float).sum() <= THIN_WORK * len(degree))


def _thin_part(steps: sparse.csr_array) -> sparse.csr_array:
    """As many of the likely steps as are cheap to factor."""
    entries = steps.tocoo()
    leaves = entries.row != entries.col
    ways_out = np.bincount(entries.row, entries.data * leaves)[entries.row]
    for share in LIKELY:
        likely = leaves & (entries.data > share * ways_out)
        kept = likely | ~leaves
        part = sparse.csr_array((entries.data[kept], (entries.row[kept], entries.col[kept])), steps.shape)
        forks = (np.bincount(entries.row[likely]) - 1).clip(0).sum()
        if forks <= FEW_FORKS or is_thin(part):
            break
    return part


def _factor(steps: sparse.csr_array) -> Operator:
    """Multiplies by the inverse of I - steps. That is diagonally dominant, so its diagonal serves as the pivots."""
    system = _hubs_last(sparse.eye_array(steps.shape[0], format="csr") - steps)
    return splu(system, diag_pivot_thresh=0, relax=1, panel_size=1, options={"SymmetricMode": True}).solve


def _hubs_last(system: sparse.csr_array) -> sparse.csc_array:
    """A full row fills the factor unless it comes last, and SuperLU orders by columns: so its column gets zeros."""
    lengths = np.diff(system.indptr)
    hubs = lengths > 10 * np.sqrt(len(lengths))
    if not hubs.any():
        return system.tocsc()
    entries = system.tocoo()
    mirrored = hubs[entries.row]
    rows, columns = np.append(entries.row, entries.col[mirrored]), np.append(entries.col, entries.row[mirrored])
    return sparse.csc_array((np.append(entries.data, np.zeros(mirrored.sum())), (rows, columns)), system.shape)


@np.errstate(all="ignore")  # a breakdown shows as a residual that does not fall
def _bicgstab(
    steps: sparse.csr_array, rewards: np.ndarray, accuracy: float, precondition: Operator, patience: int
) -> np.ndarray | None:
    """BiCGSTAB (van der Vorst 1992), or None if it stalls.

    SciPy's takes the right-hand side as the shadow residual, and so breaks down where few states have a reward.
    """
    values, unit = np.zeros(len(rewards)), np.abs(rewards).max()
    if unit == 0:
        return values
    shadow = np.random.default_rng(0).random(len(rewards))
    direction = residual = rewards / unit
    rho = _dot(shadow, residual)
    milestone, deadline = 1.0, 2 * patience  # the residual often rises at first
    for iteration in count():
        step = precondition(direction)
        effect = step - steps @ step
        alpha = rho / _dot(shadow, effect)
        values += alpha * step
        residual = residual - alpha * effect

        size = np.abs(residual).max()
        if size <= accuracy:
            return unit * values
        if size <= milestone / 10:
            milestone, deadline = size, iteration + patience
        if iteration >= deadline:
            break

        smoothing = precondition(residual)
        smoothing_effect = smoothing - steps @ smoothing
        omega = _dot(smoothing_effect, residual) / _dot(smoothing_effect, smoothing_effect)
        values += omega * smoothing
        residual -= omega * smoothing_effect
        previous_rho, rho = rho, _dot(shadow, residual)
        direction = residual + (rho / previous_rho) * (alpha / omega) * (direction - omega * effect)
    return None


def _dot(a: np.ndarray, b: np.ndarray) -> np.floating:
    return np.einsum("i,i", a, b)  # BLAS would use threads, and round by their number
