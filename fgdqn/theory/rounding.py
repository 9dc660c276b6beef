"""How far rounding may have moved the numbers of a model from those that its author meant.

0.9 and 0.1 + 0.2 are not what they say, so a true tie arrives as a tiny difference. A probe rounds the whole model
another way. A difference that is no larger than what the probes do to it is a tie.
"""

from collections.abc import Callable, Iterable

import numpy as np

from fgdqn.problems.mdp import FiniteMDP
from fgdqn.theory.chain import EPSILON

PROBES = (
    0x5D42C3F1A97B6E85, 0x2F8E71B4C60D93A7, 0x73A9D05E1C48F2B3, 0x1B67E8A3F5924DC9,
    0x4C15B9D7830EA6F1, 0x68F3247ACD51B09D, 0x39DA5C08B7E6134F, 0x0E7C96F24A3BD86B,
)  # fmt: skip
ONE_ROUNDING = 2 * EPSILON
# A number that a script computed has been rounded many times. The cap keeps a large constant from hiding anything.
MANY_ROUNDINGS, MANY_ROUNDINGS_CAP = 128 * EPSILON, 1e-9
LARGEST_SHIFT = ONE_ROUNDING + MANY_ROUNDINGS


def td_shifts(mdp: FiniteMDP, gamma: float, next_values: np.ndarray, td_errors: np.ndarray, probe: int) -> np.ndarray:
    """What one of PROBES adds to each outcome's term in the mean TD error, to first order and at fixed values."""
    by_discount = _direction(np.array([gamma], float), probe) * ONE_ROUNDING * next_values
    return mdp.probability * (by_reward(mdp, probe) + by_probability(mdp, td_errors, probe) + by_discount)


def by_reward(mdp: FiniteMDP, probe: int) -> np.ndarray:
    return _direction(mdp.reward, probe) * _rounding_of(mdp.reward)


def by_probability(mdp: FiniteMDP, td_errors: np.ndarray, probe: int) -> np.ndarray:
    return _direction(mdp.probability, probe) * _rounding_of(td_errors)


def without_ties(
    differences: np.ndarray,
    errors: np.ndarray,
    largest_shift: np.ndarray | float,
    shifts: Callable[[], Iterable[np.ndarray]],
) -> np.ndarray:
    """Zero where the arithmetic's errors and the probes' shifts explain a difference. Most need no probe."""
    excess = np.abs(differences) - errors
    if ((excess > 0) & (excess <= 2 * largest_shift)).any():
        excess -= np.max([np.abs(shift) for shift in shifts()], axis=0)
    return np.where(excess > 0, differences, 0)


def _rounding_of(terms: np.ndarray) -> np.ndarray:
    return ONE_ROUNDING * terms + (MANY_ROUNDINGS * terms).clip(-MANY_ROUNDINGS_CAP, MANY_ROUNDINGS_CAP)


def _direction(numbers: np.ndarray, probe: int) -> np.ndarray:
    """A hash between -1 and 1, so that equal numbers are rounded alike. Whole numbers and quarters are exact."""
    size = np.abs(numbers)
    quarters = 4 * np.minimum(size, 2.0**50)
    exact = (quarters == np.floor(quarters)) & (size < 2.0**50)
    return np.where(exact, 0, size.view(np.int64) * probe / 2.0**63)
