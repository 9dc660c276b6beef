"""Gymnasium's spaces as the learner sees them: an action is an index, an observation an index or float32 numbers."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple, flatdim, flatten, flatten_space

from fgdqn.core.errors import Refusal
from fgdqn.problems.gym.checks import as_floats, check_observation
from fgdqn.problems.gym.usable import unusable_parts, usable_space, usable_value
from fgdqn.problems.parts import MOST_JOINT
from fgdqn.problems.scaling import input_shape, scaled_inputs

MOST_STATES = 100_000
MOST_COORDINATES = 20_000_000  # entries in the table of one-hots
MOST_INPUTS = 1_000_000


def part_values(space: Space) -> list[range] | None:
    """The values of each integer in a finite space, or None for any other space."""
    match space:
        case Discrete():
            return [range(int(space.start), int(space.start) + int(space.n))]
        case MultiDiscrete():
            return [range(int(a), int(a) + int(n)) for a, n in zip(space.start.flat, space.nvec.flat, strict=True)]
        case MultiBinary():
            return [range(2)] * prod(space.shape)
        case Tuple() | Dict():
            parts = [part_values(part) for part in (space.values() if isinstance(space, Dict) else space)]
            return None if None in parts else [values for part in parts for values in part or ()]
    return None


def _integers(space: Space) -> Callable[[Any], Sequence[int]]:
    """The function that lists the integers of a finite space's element, in the order of `part_values`."""
    if isinstance(space, Tuple | Dict):
        keyed = space.items() if isinstance(space, Dict) else enumerate(space)
        parts = [(key, _integers(part)) for key, part in keyed]
        return lambda value: [integer for key, read in parts for integer in read(value[key])]
    if isinstance(space, Discrete):
        return lambda value: (value if isinstance(value, int) else np.asarray(value).item(),)
    return lambda value: np.ravel(value).tolist()


def _elements(space: Space) -> list[Any]:
    """Every element of a finite space; the last integer changes fastest."""
    if isinstance(space, Tuple):
        return list(product(*map(_elements, space)))
    if isinstance(space, Dict):
        return [dict(zip(space, values, strict=True)) for values in product(*map(_elements, space.values()))]
    rows = product(*part_values(space) or ())
    if isinstance(space, Discrete):
        return [value for (value,) in rows]
    return [np.array(row, space.dtype).reshape(space.shape or ()) for row in rows]


def actions(space: Space) -> list[Any]:
    """The environment's action for each index, in a finite space that is small enough to number."""
    ranges = part_values(space)
    if ranges is None or prod(map(len, ranges)) > MOST_JOINT:
        raise Refusal(
            f"The actions are {space}, but here they must be discrete, with at most {MOST_JOINT:,} combinations. "
            "Number them in one column, with the same number for actions that are alike."
        )
    return _elements(space)


def action_indices(space: Space, chosen: list[Any]) -> list[int | None]:
    """The index of each action, or None for one that a finite space does not hold."""
    ranges, integers = part_values(space), _integers(space)

    def index(action: Any) -> int | None:
        place = 0
        for values, integer in zip(ranges or (), integers(action), strict=True):
            if integer not in values:
                return None
            place = place * len(values) + values.index(integer)
        return place

    return [index(action) if ranges else None for action in chosen]


def part_sizes(space: Space) -> list[int]:
    return [len(values) for values in discrete_values(space)]


def discrete_values(space: Space) -> list[range]:
    """The values of each part of an action that is no Box."""
    if isinstance(space, Tuple | Dict):
        parts = space.values() if isinstance(space, Dict) else space
        return [values for part in parts for values in discrete_values(part)]
    return part_values(space) or []


def _indexed(space: Space) -> list[range] | None:
    """The ranges of an observation space that is small enough to number."""
    ranges = part_values(space)
    if not ranges or (states := prod(map(len, ranges))) > MOST_STATES:
        return None
    return ranges if len(ranges) == 1 or states * sum(map(len, ranges)) <= MOST_COORDINATES else None


def _shape(space: Space) -> tuple[int, ...]:
    size = 0 if unusable_parts(space) else flatdim(space)
    if not 0 < size <= MOST_INPUTS:
        raise Refusal(
            f"The observations, {space}, do not flatten to between 1 and {MOST_INPUTS:,} numbers. "
            "Turn them into a Box with a gymnasium.ObservationWrapper in env.wrappers."
        )
    return input_shape(space.shape if isinstance(space, Box) else (size,))


def describe(space: Space, numbered: bool = True) -> dict[str, Any]:
    """The fields of a Problem that its observation space decides. Unless `numbered`, even a finite one is a vector."""
    space = usable_space(space)
    if numbered and (ranges := _indexed(space)):
        sizes = [len(values) for values in ranges]
        if len(sizes) == 1:
            return {"states": sizes[0]}
        index = np.arange(prod(sizes))
        coordinates = np.zeros((len(index), sum(sizes)), np.float32)
        for part, first in enumerate(np.cumsum([0, *sizes[:-1]])):
            coordinates[index, first + index // prod(sizes[part + 1 :]) % sizes[part]] = 1
        return {"states": len(index), "coordinates": coordinates}
    _shape(space)  # refuses what cannot be flattened
    box: Any = space if isinstance(space, Box) else flatten_space(space)
    return scaled_inputs(box.low, box.high)


def encoder(space: Space, numbered: bool = True) -> Callable[[Any], np.ndarray]:
    """The function that checks an observation and turns it into a new array: environments may overwrite theirs."""
    if (usable := usable_space(space)) is not space:
        encode = encoder(usable, numbered)
        return lambda observation: encode(usable_value(usable, space, observation))
    if numbered and (ranges := _indexed(space)):
        return partial(_state_index, space, ranges, _integers(space))
    shape = _shape(space)
    if isinstance(space, Box):
        floats = partial(as_floats, space.shape)
        return floats if shape == space.shape else lambda observation: floats(observation).reshape(shape)
    return partial(_flattened, space)


def _state_index(
    space: Space, ranges: list[range], integers: Callable[[Any], Sequence[int]], observation: Any
) -> np.ndarray:
    check_observation(space, observation)
    index = 0
    for values, integer in zip(ranges, integers(observation), strict=True):
        index = index * len(values) + int(integer) - values.start
    return np.array(index, np.int32)


def _flattened(space: Space, observation: Any) -> np.ndarray:
    check_observation(space, observation)
    return np.array(flatten(space, observation), np.float32)
